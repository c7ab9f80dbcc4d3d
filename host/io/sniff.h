// Works out how a text file is delimited, from its first records.
#pragma once

#include "host/io/records.h"

namespace botrys {

struct Record {
  Index begin = 0, end = 0;  ///< Offsets in the text.
  std::vector<Field> fields;

  Index size() const { return std::ssize(fields); }

  /// The number of fields up to the last that is not empty.
  Index filled() const;

  /// Whether it begins with #, and is no row such as "#1,2.5" or "#N/A,2.5".
  bool is_comment() const;
};

struct Opening {
  Dialect dialect;
  std::vector<Record> records;  ///< The first that are not blank.
  Index width = 0;              ///< The usual number of fields.
  Index begin = 0;              ///< The offset after the skipped lines.
};

/// Passes over a byte-order mark, the lines to skip, and Excel's "sep=" line.
Opening sniff(std::string_view text, const ReadOptions& options, const std::string& source);

}  // namespace botrys
