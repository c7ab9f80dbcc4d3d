// The two kinds of Table.
#pragma once

#include <botrys/table.h>

#include "host/io/cell.h"
#include "host/io/file_bytes.h"
#include "host/io/records.h"

namespace botrys {

inline constexpr Index kMaxColumns = 1'000'000;

struct Input {
  std::shared_ptr<const FileBytes> file;  ///< Text is in UTF-8.
  std::string source;                     ///< Its name in messages.
  bool is_array = false;
};

std::string source_name(const std::string& path);

/// From a file's first bytes. Throws InputError if it is empty or of another format.
bool is_array_file(std::string_view bytes, const std::string& path);

Input open_input(Runtime& runtime, const std::string& path, const ReadOptions& options);

std::shared_ptr<Table> open_npy_table(std::shared_ptr<const FileBytes> file, const std::string& source,
                                      const ReadOptions& options);

/// What the blocks of a text file so far have settled.
struct TextSoFar {
  std::vector<Column> columns;  ///< Empty before the first block.
  bool has_header = false;
  Dialect dialect;
  std::vector<DecimalVotes> votes;  ///< By column.
  Index rows = 0, lines = 0;
  bool goes_on = false;  ///< The caller sets it if more text follows this block.
  Index taken = 0;       ///< Bytes of the last block. The rest, which may be a footer, belongs to the next.
};

/// `so_far` is null for a whole file. A block ends at a line break, and may have no rows.
std::shared_ptr<Table> open_text_table(Runtime& runtime, std::shared_ptr<const FileBytes> file,
                                       const std::string& source, const ReadOptions& options,
                                       TextSoFar* so_far = nullptr);

}  // namespace botrys
