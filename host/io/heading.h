// Tells a title, a header and the first row apart.
#pragma once

#include "host/io/cell.h"
#include "host/io/sniff.h"

namespace botrys {

struct Heading {
  std::vector<Column> columns;  ///< With names only.
  bool has_header = false;
  Index body = 0;  ///< The offset at which the rows begin.
  std::vector<std::string> notices;
};

/// Throws InputError if the first line could as well be a header as a row.
Heading read_heading(std::string_view text, const Opening& opening, const ReadOptions& options,
                     const std::string& source);

}  // namespace botrys
