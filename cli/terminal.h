// Standard output for results; standard error for messages and the progress bar.
#pragma once

#include <botrys/context.h>

#include <string>
#include <vector>

namespace botrys::cli {

/// Throws FileError if standard output cannot take it.
void print_result(std::string_view text);

/// One line on standard error: from the first rank only, or from any.
void print_message(std::string_view message);
void print_error(std::string_view message);

/// Draws the bar if standard error is a terminal and the run has lasted a while.
void show_progress(const Progress& progress);

/// Safe in a signal handler.
void clear_progress();

/// Rows of cells as aligned text: right-aligned, with control characters shown as spaces.
std::string aligned(const std::vector<std::vector<std::string>>& rows);

inline constexpr std::size_t kMostColumns = 14;
inline constexpr std::size_t kMaxShownRows = 41;

/// The same, cut to what fits a screen, with a line that says so. The first row is the header. The caller may
/// omit rows past kMaxShownRows.
std::string abridged(std::vector<std::vector<std::string>> rows, std::size_t omitted_row_count = 0);

/// 1234567 as "1,234,567".
std::string with_commas(Index number);

}  // namespace botrys::cli
