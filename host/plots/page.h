// An HTML page that needs nothing outside itself.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace botrys::plots {

class Page {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  explicit Page(std::string title) : title_(std::move(title)) {}

  /// Markup, in which any text must be escaped already. All other calls take plain text.
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(body_), format, std::forward<Arguments>(arguments)...);
  }

  /// It gets a link at the top.
  void chapter(std::string_view name, std::string_view heading);
  void paragraph(std::string_view text);
  void aside(std::string_view text);
  void list(const std::vector<std::string>& items);

  /// The first row is the header, or else the first column is.
  void table(const Rows& rows, bool has_header = true);

  std::string finish(std::string_view lead) const;

 private:
  std::string title_, links_, body_;
};

}  // namespace botrys::plots
