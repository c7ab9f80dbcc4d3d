// Finds where each record of delimited text begins.
#pragma once

#include "host/io/file_bytes.h"
#include "host/io/records.h"
#include "kernels/cpu/buffer.h"

namespace botrys {

struct RowScan {
  Dialect dialect;
  Index begin = 0;             ///< The offset of the first record.
  Index column_count = 0;      ///< If it is above 0, a record of empty cells is a row.
  bool has_more_text = false;  ///< Then a record that is still open at the end is left out.
  Index lines_before = 0;      ///< For messages.
};

/// The offset of each row, and then that of the end of the last.
kernels::Buffer<Index> index_rows(Runtime& runtime, const FileBytes& file, const RowScan& scan,
                                  const std::string& source);

}  // namespace botrys
