#include "host/text.h"

#include <botrys/error.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

namespace botrys {

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  const std::string escaped =
      nlohmann::json(text.substr(0, kLongest)).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return fmt::format("'{}{}'", escaped.substr(1, escaped.size() - 2), text.size() > kLongest ? "..." : "");
}

std::string quote_list(std::span<const std::string> names) {
  constexpr std::size_t kMost = 12;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), kMost))) {
    list += (list.empty() ? "" : ", ") + quote(name);
  }
  return names.size() > kMost ? fmt::format("{} and {} more", list, names.size() - kMost) : list;
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || strncasecmp(a.data(), b.data(), a.size()) == 0);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view without_guard(std::string_view cell) {
  return cell.starts_with('\'') && cell.find_first_of("=@+-") == 1 ? cell.substr(1) : cell;
}

Choice parse_choice(std::string_view text, std::span<const std::string_view> names, std::string_view what) {
  const std::size_t colon = text.find(':');
  const auto found = std::find(names.begin(), names.end(), lower_case(text.substr(0, colon)));
  if (found == names.end())
    throw UsageError(fmt::format("unknown {} {}; use one of {}", what, quote(text), fmt::join(names, ", ")));
  return {static_cast<std::size_t>(found - names.begin()),
          colon == std::string_view::npos ? std::nullopt : std::optional(text.substr(colon + 1))};
}

double number_argument(std::optional<std::string_view> argument) {
  const std::string_view text = argument.value_or("");
  double value = NAN;
  return std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size()
             ? value
             : NAN;
}

std::string as_utf8(std::string_view text) {
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

bool is_utf8(std::string_view text) {
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

}  // namespace botrys
