// Cuts delimited text into records and fields. Quotes follow RFC 4180; a quote inside a field is plain text.
#pragma once

#include <botrys/table.h>

#include <cstring>

namespace botrys {

inline constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 20;

struct Dialect {
  char delimiter = ',';  ///< A space stands for any run of spaces and tabs.
  char newline = '\n';

  bool is_padding(char c) const {
    return c == ' ' || (c == '\t' && delimiter != '\t') || (c == '\r' && newline != '\r');
  }
  bool ends_field(char c) const { return c == delimiter || c == newline || (c == '\t' && delimiter == ' '); }
};

struct Field {
  std::string_view text;  ///< Without padding and outer quotes; inner quotes are still doubled.
  bool quoted = false;
  std::string_view quoted_text{};  ///< If it is quoted: `text` with the spaces inside the quotes.
};

/// Reads the fields of one record, in order.
class FieldReader {
 public:
  FieldReader(const char* begin, const char* end, Dialect dialect)
      : at_(begin), end_(end), dialect_(dialect) {
    if (dialect.delimiter == ' ') skip_padding();
  }

  /// Whether the record has no more fields. Then position() is where the next record begins.
  bool done() const { return done_; }
  bool unclosed_quote() const { return unclosed_; }

  /// Whether a quote that opens a field was closed in the middle of a field on a later line.
  bool has_stray_quote() const { return has_stray_quote_; }
  const char* position() const { return at_; }

  Field next();

  /// Takes the field if its text ends at `stop`, as it does when a number has been parsed in place.
  bool take_if_ends_at(const char* stop) {
    if (stop != end_ && *stop == '\r' && stop + 1 != end_ && stop[1] == dialect_.newline) ++stop;
    if (stop != end_ && !dialect_.ends_field(*stop)) return false;
    at_ = stop;
    pass_separator();
    return true;
  }

  void skip_padding() {
    while (at_ != end_ && dialect_.is_padding(*at_)) ++at_;
  }

 private:
  void pass_separator() {
    if (dialect_.delimiter == ' ') skip_padding();
    done_ = at_ == end_ || *at_ == dialect_.newline;
    if (at_ != end_ && (done_ || dialect_.delimiter != ' ')) ++at_;
  }

  const char* at_;
  const char* end_;
  Dialect dialect_;
  bool done_ = false, unclosed_ = false;
  bool has_stray_quote_ = false;
};

/// The field's text with doubled quotes made single. It is appended to `storage` only if it has any.
std::string_view unescaped(Field field, std::string& storage);

/// Whether a record holds nothing but padding, delimiters and quotes.
bool is_blank(std::string_view record, Dialect dialect);

/// Whether it holds nothing but padding, and so not even an empty cell.
bool is_empty_line(std::string_view record, Dialect dialect);

/// The line, from 1, on which an offset lies.
Index line_at(std::string_view text, Index offset, Dialect dialect);

}  // namespace botrys
