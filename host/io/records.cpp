#include "host/io/records.h"

#include <algorithm>

namespace botrys {

Field FieldReader::next() {
  skip_padding();
  const char* begin = at_;
  if (at_ != end_ && *at_ == '"') {
    const char* closing = at_;
    do {
      closing = static_cast<const char*>(
          std::memchr(closing + 1, '"', static_cast<std::size_t>(end_ - closing - 1)));
      if (closing == nullptr) {
        unclosed_ = done_ = true;
        at_ = end_;
        return {{begin + 1, end_}, true, {begin + 1, end_}};
      }
    } while (closing + 1 != end_ && closing[1] == '"' && ++closing != nullptr);
    for (at_ = closing + 1; at_ != end_ && !dialect_.ends_field(*at_) && dialect_.is_padding(*at_);) ++at_;
    if (take_if_ends_at(at_)) {
      std::string_view text(begin + 1, closing);
      text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
      return {text.substr(0, text.find_last_not_of(' ') + 1), true, {begin + 1, closing}};
    }
    has_stray_quote_ |= std::find(begin, closing, dialect_.newline) != closing;
  }
  while (at_ != end_ && !dialect_.ends_field(*at_)) ++at_;
  const char* last = at_;
  while (last != begin && dialect_.is_padding(last[-1])) --last;
  pass_separator();
  return {{begin, last}, false};
}

std::string_view unescaped(Field field, std::string& storage) {
  if (!field.quoted || field.text.find('"') == std::string_view::npos) return field.text;
  const std::size_t begin = storage.size();
  for (std::size_t i = 0; i < field.text.size(); i += field.text[i] == '"' ? 2 : 1) storage += field.text[i];
  return std::string_view(storage).substr(begin);
}

bool is_blank(std::string_view record, Dialect dialect) {
  return std::all_of(record.begin(), record.end(), [&](char c) {
    return dialect.is_padding(c) || dialect.ends_field(c) || c == '"' || c == '\x1a';
  });
}

bool is_empty_line(std::string_view record, Dialect dialect) {
  return std::ranges::all_of(
      record, [&](char c) { return dialect.is_padding(c) || c == dialect.newline || c == '\x1a'; });
}

Index line_at(std::string_view text, Index offset, Dialect dialect) {
  return std::count(text.begin(), text.begin() + offset, dialect.newline) + 1;
}

}  // namespace botrys
