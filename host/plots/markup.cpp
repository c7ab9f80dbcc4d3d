#include "host/plots/markup.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/text.h"

namespace botrys::plots {
namespace {

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// In ems, for the character that this byte begins.
double width_of(char byte) {
  const auto among = [&](std::string_view some) { return some.find(byte) != std::string_view::npos; };
  const auto code = static_cast<unsigned char>(byte);
  if (code >= 0x80) return continues_character(byte) ? 0 : code < 0xe0 ? 0.85 : code < 0xf0 ? 1.05 : 1.3;
  if (among(" ijlftrI.,:;'!|/\\()[]-")) return 0.35;
  if (among("mwMW@%")) return 0.98;
  return std::isupper(code) != 0 || among("&") ? 0.76 : 0.59;
}

// The bytes of the longest start that is no wider.
std::size_t start_within(std::string_view text, double ems) {
  std::size_t end = 0;
  while (end < text.size() && (ems -= width_of(text[end])) >= 0) ++end;
  return end;
}

}  // namespace

std::string escaped(std::string_view text) {
  const std::string valid = as_utf8(text);
  std::string result;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const char c = valid[i];
    const bool forbidden =
        (c == '\xbe' || c == '\xbf') && result.ends_with("\xef\xbf");  // U+FFFE and U+FFFF.
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      result += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : "&#39;";
    } else {
      result += forbidden ? '\xbd' : static_cast<unsigned char>(c) < ' ' || c == 0x7f ? ' ' : c;
    }
  }
  return result;
}

double text_width(std::string_view text, double size) {
  double ems = 0;
  for (const char byte : as_utf8(text)) ems += width_of(byte);
  return ems * size;
}

// Long names often differ only at the end.
std::string fitted(std::string_view text, double size, double width) {
  std::string valid = as_utf8(text);
  if (text_width(valid, size) <= width) return valid;
  const double ems = width / size - 1.05;
  std::size_t tail = valid.size();
  for (double left = ems * 0.35; tail > 0 && (left -= width_of(valid[tail - 1])) >= 0;) --tail;
  while (tail < valid.size() && continues_character(valid[tail])) ++tail;
  return valid.substr(0, start_within(valid, ems * 0.65)) + "…" + valid.substr(tail);
}

std::vector<std::string> wrapped(std::string_view text, double size, double width) {
  std::vector<std::string> lines;
  const std::string valid = as_utf8(text);
  for (std::string_view rest = valid; !rest.empty();) {
    std::size_t end = start_within(rest, width / size);
    if (const std::size_t space = rest.rfind(' ', end); end < rest.size() && space != std::string_view::npos)
      end = space + 1;
    lines.emplace_back(rest.substr(0, end));
    rest.remove_prefix(end);
  }
  return lines;
}

std::string rounded(double value, double step) {
  if (!std::isfinite(value)) return "–";
  if (!(step > 0 && step < HUGE_VAL)) return fmt::format("{:.7g}", value);
  if (std::abs(value) < step / 20) value = 0;
  const int last = static_cast<int>(std::floor(std::log10(step) + 1e-9));
  const int first = value == 0 ? last : static_cast<int>(std::floor(std::log10(std::abs(value)) + 1e-9));
  if (last < -5 || last > 6)
    return value == 0 ? "0" : fmt::format("{:.{}e}", value, std::clamp(first - last, 0, 16));
  if (first >= 4 && first < 18 && last >= 0)
    return fmt::format("{}{}", value < 0 ? "-" : "", fmt::group_digits(std::llround(std::abs(value))));
  return first >= 18 ? fmt::format("{:.16g}", value) : fmt::format("{:.{}f}", value, std::max(0, -last));
}

std::string amount(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::string percent(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return fmt::format("{:.{}f}%", 100 * share,
                     (share > 0 && share < 0.095) || (share > 0.995 && share < 1) ? 1 : 0);
}

}  // namespace botrys::plots
