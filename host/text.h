// Wording shared by messages.
#pragma once

#include <botrys/view.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace botrys {

/// A user's text in quotes, cut to a readable length, on one line and without control characters.
std::string quote(std::string_view text);

/// The first few names, quoted, and how many more there are.
std::string quote_list(std::span<const std::string> names);

/// "1 row", "2 rows".
std::string counted(Index count, std::string_view noun);

bool equal_ignoring_case(std::string_view a, std::string_view b);
bool is_utf8(std::string_view text);

/// With U+FFFD for whatever is not UTF-8.
std::string as_utf8(std::string_view text);

std::string lower_case(std::string_view text);

/// A cell without the apostrophe that keeps a spreadsheet from running it.
std::string_view without_guard(std::string_view cell);

/// NAME or NAME:ARGUMENT, where NAME is one of a list, in any letter case.
struct Choice {
  std::size_t index = 0;
  std::optional<std::string_view> argument;
};

/// Throws UsageError, which lists the names.
Choice parse_choice(std::string_view text, std::span<const std::string_view> names, std::string_view what);

/// NaN if it is absent or no number.
double number_argument(std::optional<std::string_view> argument);

}  // namespace botrys
