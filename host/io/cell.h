// What the text of one cell means.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace botrys {

template <class T>
inline constexpr T kMissing = std::numeric_limits<T>::quiet_NaN();

/// A number as programs and spreadsheets write one: with either sign, digits grouped in threes, or Fortran's
/// exponent letter, and with a currency symbol or percent sign, which is ignored. "inf" and "nan" count.
std::optional<double> parse_number(std::string_view text, char decimal);

/// The currency symbol or percent sign at either end of `text`; empty if there is none.
std::string_view find_unit(std::string_view text);

/// "1" for "1.0", which is how data frames write integer codes beside missing cells; otherwise `text`.
std::string_view strip_zero_fraction(std::string_view text, char decimal);

/// The value of `text` if that is its shortest spelling, apart from a fraction of zeros. Unlike "01.10", such
/// a category can be matched by value.
std::optional<double> parse_canonical_number(std::string_view text, char decimal);

/// Whether it is a number under either decimal mark.
bool looks_numeric(std::string_view text);

/// What some cells say about the decimal mark.
class DecimalVotes {
 public:
  /// Returns whether the cell is a number under either mark.
  bool count(std::string_view cell, char delimiter);
  void add(const DecimalVotes& other);

  char mark() const { return commas_ > points_ ? ',' : '.'; }

  /// A cell such as 2.125, if no cell requires a decimal comma; otherwise empty.
  std::string_view get_ambiguous_point_cell() const {
    return commas_ == 0 ? ambiguous_point_cell_ : std::string_view();
  }

  /// If no cell settles the mark and one such as 1,234 depends on it: a message about that cell.
  std::optional<std::string> doubt() const;

 private:
  std::int64_t points_ = 0, commas_ = 0;
  std::string unsure_;
  std::string ambiguous_point_cell_;
};

class MissingSpellings {
 public:
  /// `given` are the user's spellings; those that are numbers also match by value.
  MissingSpellings(std::vector<std::string> given, char decimal, bool has_defaults = true);

  /// Numeric spellings also match after rounding to a floating-point type with `significand_bits`.
  void add_rounded_codes(int significand_bits);

  /// In a column of numbers: an empty cell, a given spelling, or a common one such as NA, NaN, ? or a dash.
  bool among_numbers(std::string_view text) const;

  /// Among categories, the common spellings are only NA, N/A, NULL and NaN.
  bool matches(std::string_view text, bool numbers, char decimal) const;

  bool has_codes() const { return !codes_.empty(); }
  bool is_code(double value) const {
    return has_codes() && std::find(codes_.begin(), codes_.end(), value) != codes_.end();
  }

 private:
  std::vector<std::string> given_;
  std::vector<double> codes_;
  bool has_defaults_;
};

}  // namespace botrys
