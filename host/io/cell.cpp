#include "host/io/cell.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "host/text.h"

namespace botrys {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits =
      text.substr(0, std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_plain(std::string_view text, char decimal) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars_advanced(
      text.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, decimal));
  return error != std::errc::invalid_argument && stop == end ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_grouped(std::string_view text, char decimal) {
  std::string plain = take(text, "-") || take(text, "\u2212") ? "-" : "";
  if (plain.empty()) take(text, "+");
  if (text.empty() || text[0] == '-') return std::nullopt;

  const std::string_view first = take_digits(text);
  plain += first;
  const std::array<std::string_view, 6> separators{
      decimal == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"};
  for (const std::string_view separator : separators) {
    if (first.empty() || first.size() > 3 || first[0] == '0' || !text.starts_with(separator)) continue;
    while (take(text, separator)) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
    break;
  }
  const std::size_t letter = text.find_first_of("dD");
  const bool fortran = letter != std::string_view::npos && text.find(decimal) < letter;
  plain += text;
  if (fortran) plain[plain.size() - text.size() + letter] = 'e';
  return parse_plain(plain, decimal);
}

// Removes `unit`, which is a part of `text`, with the spaces beside it. Accounting's parentheses become a
// minus sign, and its lone dash 0.
std::string remove_unit(std::string_view text, std::string_view unit) {
  std::string_view before = text.substr(0, unit.data() - text.data());
  std::string_view after = text.substr(before.size() + unit.size());
  for (const std::string_view space : {" ", "\u00a0", "\u202f"}) {
    while (before.ends_with(space)) before.remove_suffix(space.size());
    while (after.starts_with(space)) after.remove_prefix(space.size());
  }
  const std::string number = std::string(before).append(after);
  if (number == "-" && unit != "%") return "0";
  return number.starts_with('(') && number.ends_with(')') ? "-" + number.substr(1, number.size() - 2)
                                                          : number;
}

}  // namespace

std::string_view find_unit(std::string_view text) {
  constexpr std::array<std::string_view, 9> kUnits{"%",      "R$",     "$",      "\u20ac", "\u00a3",
                                                   "\u00a5", "\u20b9", "\u20a9", "\u20bd"};
  if (!text.empty() && std::string_view("(+-").find(text.front()) != std::string_view::npos)
    text.remove_prefix(1);
  if (text.ends_with(')')) text.remove_suffix(1);
  if (text.empty() || (is_digit(text.front()) && is_digit(text.back()))) return {};
  for (const std::string_view unit : kUnits) {
    if (text.ends_with(unit)) return text.substr(text.size() - unit.size());
    if (text.starts_with(unit) && unit != "%") return text.substr(0, unit.size());
  }
  return {};
}

std::optional<double> parse_number(std::string_view text, char decimal) {
  if (const auto value = parse_plain(text, decimal)) return value;
  const std::string_view unit = find_unit(text);
  return unit.empty() ? parse_grouped(text, decimal) : parse_grouped(remove_unit(text, unit), decimal);
}

std::string_view strip_zero_fraction(std::string_view text, char decimal) {
  std::string_view rest = text;
  take(rest, "-");
  const bool has_integer_part = !take_digits(rest).empty();
  const bool has_zero_fraction =
      rest.size() > 1 && rest[0] == decimal && rest.find_first_not_of('0', 1) == std::string_view::npos;
  return has_integer_part && has_zero_fraction ? text.substr(0, text.size() - rest.size()) : text;
}

std::optional<double> parse_canonical_number(std::string_view text, char decimal) {
  const std::optional<double> value = parse_plain(text, decimal);
  if (!value || !(std::abs(*value) < 0x1p53)) return std::nullopt;
  std::string shortest = fmt::format("{}", *value);
  std::ranges::replace(shortest, '.', decimal);
  return shortest == strip_zero_fraction(text, decimal) ? value : std::nullopt;
}

bool looks_numeric(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

bool DecimalVotes::count(std::string_view cell, char delimiter) {
  const bool with_point = parse_number(cell, '.').has_value();
  if (cell.find_first_of(".,") == std::string_view::npos) return with_point;
  // Amounts in dollars and pounds have a decimal point, and those in euros and reais may have either mark.
  const std::string_view unit = find_unit(cell);
  const bool implies_point = with_point && (unit == "$" || unit == "\u00a3");
  const bool with_comma = !implies_point && parse_number(cell, ',').has_value();
  points_ += with_point && !with_comma ? 1 : 0;
  commas_ += with_comma && !with_point ? 1 : 0;
  if (with_point && with_comma && ambiguous_point_cell_.empty() && cell.find('.') != std::string_view::npos)
    ambiguous_point_cell_ = cell;
  // Semicolons come from places where a point groups digits.
  if (with_point && with_comma && unsure_.empty() &&
      (delimiter == ';' || unit == "\u20ac" || unit == "R$" || cell.find(',') != std::string_view::npos))
    unsure_ = cell;
  return with_point || with_comma;
}

void DecimalVotes::add(const DecimalVotes& other) {
  points_ += other.points_;
  commas_ += other.commas_;
  if (unsure_.empty()) unsure_ = other.unsure_;
  if (ambiguous_point_cell_.empty()) ambiguous_point_cell_ = other.ambiguous_point_cell_;
}

std::optional<std::string> DecimalVotes::doubt() const {
  if (points_ + commas_ > 0 || unsure_.empty()) return std::nullopt;
  return "the mark in " + quote(unsure_) +
         " may be a decimal mark or group digits; give --decimal , or --decimal .";
}

MissingSpellings::MissingSpellings(std::vector<std::string> given, char decimal, bool has_defaults)
    : given_(std::move(given)), has_defaults_(has_defaults) {
  for (const std::string& spelling : given_) {
    std::optional<double> code = parse_number(spelling, decimal);
    if (!code) code = parse_number(spelling, '.');
    if (code && !std::isnan(*code)) codes_.push_back(*code);
  }
}

void MissingSpellings::add_rounded_codes(int significand_bits) {
  for (std::size_t i = 0, count = codes_.size(); i < count; ++i) {
    int exponent = 0;
    const double significand = std::ldexp(std::frexp(codes_[i], &exponent), significand_bits);
    codes_.push_back(std::ldexp(std::nearbyint(significand), exponent - significand_bits));
  }
}

bool MissingSpellings::matches(std::string_view text, bool numbers, char decimal) const {
  if (numbers) return among_numbers(text) || is_code(parse_number(text, decimal).value_or(kMissing<double>));
  constexpr std::array<std::string_view, 8> kCommon{"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "NaN", "nan"};
  if (text.empty() || std::find(given_.begin(), given_.end(), text) != given_.end()) return true;
  return has_defaults_ && std::find(kCommon.begin(), kCommon.end(), text) != kCommon.end();
}

bool MissingSpellings::among_numbers(std::string_view text) const {
  constexpr std::array<std::string_view, 19> kCommon{
      "",    "NA",      "N/A", "#N/A", "<NA>", "n.a.", "NaN", "-NaN",   "NULL",  "None",
      "nil", "missing", "\\N", ".",    "?",    "-",    "--",  "\u2013", "\u2014"};
  if (text == "Na") return false;  // Sodium.
  if (given_.empty() && !text.empty() && is_digit(text.back())) return false;
  const auto matches = [&](std::string_view spelling) { return equal_ignoring_case(text, spelling); };
  return std::any_of(kCommon.begin(), kCommon.end(), matches) ||
         std::any_of(given_.begin(), given_.end(), matches);
}

}  // namespace botrys
