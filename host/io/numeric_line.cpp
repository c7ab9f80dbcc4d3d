#include "host/io/numeric_line.h"

#include <cmath>

#include "host/io/cell.h"

namespace botrys {
namespace {

std::optional<double> parse_with_either_mark(std::string_view text) {
  const std::optional<double> value = parse_number(text, '.');
  return value ? value : parse_number(text, ',');
}

struct Numbers {
  std::vector<double> values;
  bool fractional = false, point_zero = false, quoted = true, beside_text = false;

  explicit Numbers(const Record& record) {
    for (const Field& field : record.fields) {
      const std::optional<double> value = parse_with_either_mark(field.text);
      beside_text = beside_text || (!value && !field.text.empty());
      if (!value) continue;
      values.push_back(*value);
      fractional = fractional || field.text.find_first_of(".,") != std::string_view::npos;
      point_zero = point_zero || field.text.ends_with(".0");
      quoted = quoted && field.quoted;
    }
    quoted = quoted && !values.empty();
  }

  bool near_years() const {
    return !values.empty() && !fractional && values.front() >= 1800 && values.front() <= 2200;
  }

  // At least two, all rising or all falling.
  bool ordered() const {
    const auto strictly = [&](auto wrong) {
      return std::adjacent_find(values.begin(), values.end(), wrong) == values.end();
    };
    return values.size() >= 2 && (strictly(std::greater_equal<>()) || strictly(std::less_equal<>()));
  }

  bool years() const { return near_years() && ordered() && values.back() >= 1800 && values.back() <= 2200; }

  bool count_from(double first) const {
    return !values.empty() && !fractional &&
           std::all_of(values.begin(), values.end(), [&](double v) { return v == first++; });
  }
};

// How the numbers of the first record compare with those below.
struct Contrast {
  double min_column_gap = HUGE_VAL;  // From a number to the range of its column, in units of that range.
  double min_table_gap = HUGE_VAL;   // The same for the range of all columns.
  double fraction_rate = 0;          // Of the numbers below that have a fraction.
};

Contrast compare_with_rows(std::span<const Record> records) {
  struct Range {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;

    void add(double value) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    double get_gap(double value) const {
      return high > low ? std::max(low - value, value - high) / (high - low) : 0;
    }
  };
  Contrast contrast;
  Range table_range;
  std::vector<double> first_values;
  double count = 0;
  for (Index c = 0; c < records[0].size(); ++c) {
    const std::optional<double> first_value = parse_with_either_mark(records[0].fields[c].text);
    if (!first_value) continue;
    Range column_range;
    for (const Record& record : records.subspan(1)) {
      const std::optional<double> value =
          c < record.size() ? parse_with_either_mark(record.fields[c].text) : std::nullopt;
      if (!value) continue;
      column_range.add(*value);
      table_range.add(*value);
      ++count;
      contrast.fraction_rate += record.fields[c].text.find_first_of(".,") != std::string_view::npos ? 1 : 0;
    }
    first_values.push_back(*first_value);
    contrast.min_column_gap = std::min(contrast.min_column_gap, column_range.get_gap(*first_value));
  }
  for (const double value : first_values)
    contrast.min_table_gap = std::min(contrast.min_table_gap, table_range.get_gap(value));
  contrast.fraction_rate /= std::max(count, 1.0);
  return contrast;
}

// Whether the first record has the marks of column labels, such as times or doses: integers above fractions,
// in order, or far outside the values below. Any two of those leave it ambiguous.
bool may_be_labels(const Numbers& first, std::span<const Record> records) {
  const Contrast contrast = compare_with_rows(records);
  const std::size_t row_count = records.size() - 1;
  const bool is_wide = first.beside_text || first.values.size() > 2;
  const bool has_other_format = !first.fractional && contrast.fraction_rate >= 0.8;
  const bool is_outside = row_count >= 5 ? contrast.min_column_gap > 1 : contrast.min_table_gap > 3;
  if (first.values.empty() || !is_wide) return false;
  if (is_outside) return has_other_format || (first.ordered() && (row_count >= 5 || first.beside_text));
  return first.ordered() && has_other_format && row_count >= 5;
}

}  // namespace

bool has_label_numbers(const Record& record) {
  const Numbers numbers(record);
  return numbers.years() || (numbers.values.size() >= 2 && (numbers.count_from(0) || numbers.count_from(1)));
}

NumericLine judge_numeric_line(std::span<const Record> records) {
  const Numbers first(records[0]);
  const std::vector<Numbers> below(records.begin() + 1, records.end());
  const auto count = [&](auto test) {
    return static_cast<std::size_t>(std::count_if(below.begin(), below.end(), test));
  };
  const bool fractions = count([](const Numbers& row) { return row.fractional; }) == below.size();
  const std::size_t width = first.values.size();

  // An empty corner above row names or row numbers.
  const auto names_row = [&, number = 0.0](const Record& record) mutable {
    const auto value = parse_number(record.fields[0].text, '.');
    return value ? *value == number++ : !record.fields[0].text.empty();
  };
  const bool corner = records[0].fields[0].text.empty() && !first.beside_text &&
                      (first.ordered() || first.count_from(0)) &&
                      std::all_of(records.begin() + 1, records.end(), names_row);
  const bool quoted_alone =
      first.quoted && !first.fractional && count([](const Numbers& row) { return row.quoted; }) == 0;
  const bool years =
      first.years() && 2 * count([](const Numbers& row) { return row.near_years(); }) < below.size();
  // A writer that puts a point in whole numbers would have put one in the first row too.
  const bool points = count([](const Numbers& row) { return row.point_zero; }) > 0;
  const bool from_pandas =
      first.count_from(0) && fractions && (width > 2 || (width == 2 && (points || below.size() >= 20)));
  if (corner || quoted_alone || years || from_pandas) return NumericLine::names;

  const bool is_only_ordered_line =
      2 * count([](const Numbers& row) { return row.ordered(); }) < below.size();
  const std::size_t min_width = (fractions ? 3 : 5) - (first.beside_text ? 1 : 0);
  const bool counts_from_one =
      first.count_from(1) && (fractions || is_only_ordered_line) && below.size() >= 5 && width >= min_width;
  if (counts_from_one || may_be_labels(first, records)) return NumericLine::unclear;
  return first.count_from(0) && (fractions || (width > 1 && below.size() >= 5)) ? NumericLine::probably_row
                                                                                : NumericLine::row;
}

}  // namespace botrys
