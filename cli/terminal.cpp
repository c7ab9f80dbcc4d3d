#include "cli/terminal.h"

#include <botrys/error.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <system_error>
#include <tuple>

#include "cli/ranks.h"

namespace botrys::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> bar_shown = false;

// C1 controls, line separators, and the controls of bidirectional text, which can reorder a line on the
// screen.
bool is_unicode_control(char32_t code) {
  return (code >= 0x80 && code <= 0x9f) || code == 0x61c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// ASCII controls become spaces, except those in `kept`. Other controls become escapes, which JSON strings
// allow too.
std::string printable(std::string_view text, std::string_view kept = "") {
  std::string result;
  for (std::size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    const auto first_byte = static_cast<unsigned char>(text[0]);
    const auto expected_length = static_cast<std::size_t>(std::countl_one(first_byte));
    char32_t code = expected_length > 1 ? first_byte & 0x7f >> expected_length : first_byte;
    for (length = 1; length < std::min(expected_length, text.size()) && (text[length] & 0xc0) == 0x80;
         ++length)
      code = code << 6 | (text[length] & 0x3f);
    if (is_unicode_control(code)) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    } else if ((first_byte < ' ' || first_byte == 0x7f) && kept.find(text[0]) == std::string_view::npos) {
      result += ' ';
    } else {
      result += text.substr(0, length);
    }
  }
  return result;
}

}  // namespace

void print_result(std::string_view result) {
  if (!is_first_rank()) return;
  const std::string text = printable(result, "\n\t");
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw FileError("cannot write standard output: " + std::generic_category().message(errno));
}

void print_message(std::string_view message) {
  if (is_first_rank()) print_error(message);
}

void print_error(std::string_view message) {
  clear_progress();
  std::fputs(("botrys: " + printable(message) + "\n").c_str(), stderr);
}

void show_progress(const Progress& progress) {
  using std::chrono_literals::operator""ms;
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  static Clock::time_point next_draw = Clock::now() + 400ms, stage_began;
  static std::string stage;
  static double fraction = 0;
  if (!terminal || !is_first_rank()) return;
  const Clock::time_point now = Clock::now();
  if (stage != progress.stage)
    std::tie(stage, stage_began, fraction) = std::tuple(std::string(progress.stage), now, 0.0);
  fraction = std::max(fraction, progress.fraction);
  if (now < next_draw) return;
  next_draw = now + 100ms;

  constexpr std::size_t kWidth = 30;
  const double elapsed = std::chrono::duration<double>(now - stage_began).count();
  const std::string left =
      elapsed > 2 && fraction > 0 ? fmt::format(", about {:.0f} s left", elapsed * (1 / fraction - 1)) : "";
  const std::string done(static_cast<std::size_t>(fraction * kWidth), '#');
  bar_shown = true;
  std::fputs(fmt::format("\r{} [{:<{}}] {:3.0f}%{}\033[K", stage, done, kWidth, 100 * fraction, left).c_str(),
             stderr);
}

void clear_progress() {
  constexpr std::string_view kEraseLine = "\r\033[K";
  if (bar_shown.exchange(false)) std::ignore = write(STDERR_FILENO, kEraseLine.data(), kEraseLine.size());
}

std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t c = 0; c < row.size(); ++c) {
      const auto characters =
          std::ranges::count_if(printable(row[c]), [](char byte) { return (byte & 0xc0) != 0x80; });
      widths[c] = std::max(widths[c], static_cast<std::size_t>(characters));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t c = 0; c < row.size(); ++c)
      text += fmt::format("{}{:>{}}", c > 0 ? "  " : "", printable(row[c]), widths[c]);
    text += '\n';
  }
  return text;
}

std::string abridged(std::vector<std::vector<std::string>> rows, std::size_t omitted_row_count) {
  const std::size_t height = rows.size() + omitted_row_count;
  const std::size_t width = rows[0].size();
  rows.resize(std::min(height, kMaxShownRows));
  for (auto& row : rows) row.resize(std::min(row.size(), kMostColumns));
  if (height <= kMaxShownRows && width <= kMostColumns) return aligned(rows);
  return aligned(rows) + fmt::format("({} of {} rows and {} of {} columns; --json has them all)\n",
                                     rows.size() - 1, height - 1, rows[0].size(), width);
}

std::string with_commas(Index number) { return fmt::format("{}", fmt::group_digits(number)); }

}  // namespace botrys::cli
