// Writes delimited text that a spreadsheet opens safely.
#pragma once

#include <fmt/compile.h>

#include "host/io/output_file.h"
#include "host/runtime.h"

namespace botrys {

struct TextStyle {
  char delimiter = ',';
  char decimal = '.';
  bool escapes_formulas = true;
};

/// The style for a path, given that of the input: tabs for .tsv, and otherwise the input's delimiter unless
/// that was white space.
TextStyle style_for(const std::string& path, TextStyle input = {});

/// Builds lines in memory.
class LineBuffer {
 public:
  explicit LineBuffer(TextStyle style) : style_(style) {}

  /// Quotes it if need be. Text that a spreadsheet would run as a formula gets an apostrophe before it.
  void text(std::string_view cell);

  /// The shortest text that reads back as the same value; nothing for NaN.
  template <class T>
  void number(T value) {
    std::array<char, 32> digits;
    char* end = !std::isnan(value) ? fmt::format_to(digits.data(), FMT_COMPILE("{}"), value) : digits.data();
    if (style_.decimal == '.') {
      bytes_.append(digits.data(), end).push_back(style_.delimiter);
    } else {
      std::replace(digits.data(), end, '.', style_.decimal);
      text({digits.data(), end});
    }
  }

  void end_line() { bytes_.back() = '\n'; }
  std::string_view bytes() const { return bytes_; }
  Index get_escape_count() const { return escape_count_; }
  void clear() {
    bytes_.clear();
    escape_count_ = 0;
  }

 private:
  TextStyle style_;
  std::string bytes_;
  Index escape_count_ = 0;
};

/// Writes `rows` lines of about `width` cells. `fill(begin, end, lines)` makes them, in parallel. Returns
/// the number of escaped cells.
Index write_lines(Runtime& runtime, OutputFile& file, TextStyle style, Index rows, Index width,
                  const std::function<void(Index, Index, LineBuffer&)>& fill,
                  const std::function<void(Index)>& on_rows);

void report_escaped_cells(const Runtime& runtime, const std::string& path, Index escape_count);

}  // namespace botrys
