#include "host/io/totals.h"

#include <botrys/error.h>
#include <fmt/format.h>

#include "host/io/cell.h"
#include "host/shuffle.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr Index kMaxTestedColumns = 64;
constexpr Index kSampleRows = 100;

enum class RowLabel { none, other, empty, sum, mean };

struct StatedValue {
  double value = NAN;   // NaN if the cell is not a number.
  double rounding = 0;  // Half a unit of its last digit.
};

struct StatedRow {
  Index row = 0;
  RowLabel label = RowLabel::none;
  std::vector<StatedValue> values;  // By tested column.
};

RowLabel find_label(const RowText& text, char decimal) {
  RowLabel label = text.cells[0].empty() ? RowLabel::empty : RowLabel::none;
  for (const std::string_view cell : text.cells) {
    const std::string word = lower_case(cell.ends_with(':') ? cell.substr(0, cell.size() - 1) : cell);
    if (word == "total" || word == "totals" || word == "grand total" || word == "sum" || word == "all")
      return RowLabel::sum;
    if (word == "mean" || word == "average" || word == "avg") return RowLabel::mean;
    if (!cell.empty() && !parse_number(cell, decimal)) label = RowLabel::other;
  }
  return label;
}

StatedValue parse_stated_value(std::string_view cell, char decimal) {
  const std::size_t mark = cell.find(decimal);
  const std::string_view fraction = mark == std::string_view::npos ? "" : cell.substr(mark + 1);
  const std::size_t digit_count = std::min(fraction.find_first_not_of("0123456789"), fraction.size());
  const double value = parse_number(cell, decimal).value_or(NAN);
  const bool has_exponent = cell.find_first_of("eE") != std::string_view::npos;
  return {value,
          0.5 * std::pow(10, -static_cast<double>(digit_count)) * (has_exponent ? std::abs(value) : 1)};
}

bool is_blank_row(const RowText& text) { return std::ranges::all_of(text.cells, &std::string_view::empty); }

StatedRow parse_row(const Table& table, std::span<const Index> columns, Index row, const RowText& text) {
  StatedRow parsed{row, find_label(text, table.decimal()), {}};
  for (const Index column : columns)
    parsed.values.push_back(parse_stated_value(text.cells[column], table.decimal()));
  return parsed;
}

// The last rows that have a cell, from the last one up.
std::vector<StatedRow> read_last_rows(const Table& table, std::span<const Index> columns) {
  std::vector<StatedRow> rows;
  RowText text;
  for (Index row = table.rows() - 1; row >= 0 && std::ssize(rows) <= kMaxSummaryRows; --row) {
    table.text(row, text);
    if (!is_blank_row(text)) rows.push_back(parse_row(table, columns, row, text));
  }
  // "Average" is a category if other rows have it too.
  const auto has_mean_label = [&](Index row) {
    table.text(row, text);
    return find_label(text, table.decimal()) == RowLabel::mean;
  };
  const auto last_mean = std::ranges::find(rows, RowLabel::mean, &StatedRow::label);
  if (last_mean != rows.end() &&
      std::ranges::any_of(evenly_spaced(last_mean->row, kSampleRows), has_mean_label)) {
    for (StatedRow& row : rows) row.label = row.label == RowLabel::mean ? RowLabel::other : row.label;
  }
  return rows;
}

// Whether `last`, in a sample of the `row_count` first rows, is either far above
// some column or near the mean of every column. It spares other files a pass over all rows.
bool may_be_summary(const Table& table, std::span<const Index> columns, const StatedRow& last,
                    Index row_count) {
  if (row_count <= kSampleRows) return true;
  std::vector<ColumnSum> sums(columns.size());
  std::vector<double> values(columns.size());
  RowText text;
  for (const Index row : evenly_spaced(row_count, kSampleRows)) {
    table.text(row, text);
    for (std::size_t i = 0; i < columns.size(); ++i)
      values[i] = parse_number(text.cells[columns[i]], table.decimal()).value_or(NAN);
    add_column_sums({row_major(std::as_const(values).data(), 1, std::ssize(values)), nullptr}, sums);
  }
  bool is_near_means = last.label != RowLabel::none;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto [value, rounding] = last.values[i];
    if (std::isnan(value) || sums[i].count == 0) continue;
    if (std::abs(value) > 3 * std::max(-sums[i].min, sums[i].max)) return true;
    is_near_means = is_near_means && std::abs(value - sums[i].sum / sums[i].count) <=
                                         0.15 * (sums[i].max - sums[i].min) + rounding;
  }
  return is_near_means;
}

void add_rows(Context& context, const Table& table, std::span<const Index> columns, Index begin, Index end,
              std::span<ColumnSum> sums) {
  constexpr Index kBlockValues = 1 << 17;
  const Index block_rows = kBlockValues / std::ssize(columns);
  for (Index first = begin; first < end; first += block_rows)
    add_column_sums(
        table.part(first, std::min(block_rows, end - first))->numbers(context, columns, Precision::float64),
        sums);
}

enum class Verdict { row, summary, ambiguous };

// Without a label that says so, the match must be too unlikely for chance. That chance is the product, over
// the columns, of the tolerance over the column's range.
Verdict judge_last_row(const StatedRow& last, std::span<const ColumnSum> sums) {
  const bool is_labeled = last.label >= RowLabel::sum;
  double chance = 1;
  double row_count = 0;
  Index sum_count = 0;
  Index mean_count = 0;
  Index mismatch_count = 0;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const auto [value, rounding] = last.values[i];
    const ColumnSum& column = sums[i];
    if (std::isnan(value) || column.count < 2 || (value == 0 && column.sum == 0)) continue;
    row_count = std::max(row_count, column.count);
    // Under a label, the rows above may have been rounded for display too.
    const double tolerance = rounding + std::abs(value) * (is_labeled ? 1e-3 : 1e-9);
    const double range = std::max(column.max, value) - std::min(column.min, value);
    const bool is_sum = std::abs(value - column.sum) <= tolerance;
    const bool is_mean = !is_sum && std::abs(value - column.sum / column.count) <= tolerance;
    sum_count += is_sum ? 1 : 0;
    mean_count += is_mean ? 1 : 0;
    mismatch_count += is_sum || is_mean ? 0 : 1;
    if (is_sum || is_mean) chance *= std::min(1.0, 2 * tolerance / range);
  }
  if (mismatch_count > 0) {
    const bool is_partial_sum = last.label == RowLabel::sum ? sum_count > 0 && chance < 0.15
                                                            : last.label != RowLabel::none && sum_count > 1 &&
                                                                  chance < 1e-3 && row_count > 3;
    return is_partial_sum ? Verdict::ambiguous : Verdict::row;
  }
  bool is_summary = false;
  if (sum_count > 0) {
    is_summary = is_labeled || last.label == RowLabel::empty ||
                 (last.label == RowLabel::other ? chance < (row_count > 2 ? 0.15 : 1e-3)
                                                : chance < 1e-3 && row_count > 3);
  } else if (mean_count > 0) {
    is_summary =
        last.label == RowLabel::mean || (last.label != RowLabel::none && row_count > 2 && chance < 1e-4);
  }
  return is_summary ? Verdict::summary : Verdict::row;
}

// Whether `stated` is labeled as a total and is half of `sums`, which then count every row twice.
bool is_half_of_sums(StatedRow stated, std::span<const ColumnSum> sums) {
  for (StatedValue& value : stated.values) value = {2 * value.value, 2 * value.rounding};
  return stated.label == RowLabel::sum && sums[0].count > 2 &&
         judge_last_row(stated, sums) == Verdict::summary;
}

// Whether the first row holds the totals of the others.
bool starts_with_totals(Context& context, const Table& table, std::span<const Index> columns) {
  RowText text;
  table.text(0, text);
  const StatedRow first = parse_row(table, columns, 0, text);
  if (first.label != RowLabel::sum) return false;
  std::vector<ColumnSum> sums(columns.size());
  add_rows(context, table, columns, 0, table.rows(), sums);
  return is_half_of_sums(first, sums);
}

struct Totals {
  Index kept_row_count;
  Index first_row = -1;  // Of the summary rows.
  Index ambiguous_row = -1;
  Index inner_total_row = -1;  // Its totals show that the table has summary rows that are no footer.
};

Totals find_totals(Context& context, const Table& table, std::span<const Index> columns,
                   std::span<const ColumnSum> earlier_sums) {
  const std::vector<StatedRow> last_rows = read_last_rows(table, columns);
  const bool has_earlier_rows = !earlier_sums.empty();
  Totals totals{table.rows()};
  if (last_rows.size() < 2) return totals;
  if (!has_earlier_rows && starts_with_totals(context, table, columns)) totals.inner_total_row = 0;
  const bool has_label =
      std::ranges::any_of(last_rows, [](const StatedRow& last) { return last.label >= RowLabel::sum; });
  if (!has_earlier_rows && !has_label && !may_be_summary(table, columns, last_rows[0], last_rows.back().row))
    return totals;
  std::vector<ColumnSum> sums(earlier_sums.begin(),
                              earlier_sums.begin() + (has_earlier_rows ? std::ssize(columns) : 0));
  sums.resize(columns.size());
  Index summed_row_count = 0;
  for (Index count = std::ssize(last_rows) - 1; count > 0; --count) {
    const Index end = last_rows[count].row + 1;
    add_rows(context, table, columns, std::exchange(summed_row_count, end), end, sums);
    const auto candidates = std::span(last_rows).first(count);
    const auto is_summary = [&](const StatedRow& last) {
      return judge_last_row(last, sums) == Verdict::summary;
    };
    if (std::ranges::all_of(candidates, is_summary)) return {end, candidates.back().row};
    const StatedRow& top = candidates.back();
    const Verdict verdict = judge_last_row(top, sums);
    // Other rows, such as Count or SD, follow a total.
    const bool precedes_others = verdict == Verdict::summary && top.label == RowLabel::sum;
    if (totals.ambiguous_row < 0 && (verdict == Verdict::ambiguous || precedes_others))
      totals.ambiguous_row = top.row;
    if (count == 1 && verdict == Verdict::row && is_half_of_sums(top, sums)) totals.inner_total_row = top.row;
  }
  return totals;
}

std::shared_ptr<const Table> remove_summary_rows(Context& context, std::shared_ptr<const Table> table,
                                                 std::span<const Index> columns,
                                                 std::span<const ColumnSum> earlier_sums,
                                                 bool rejects_ambiguity) {
  if (!table->may_end_with_totals() || columns.empty()) return table;
  Totals totals{table->rows()};
  try {
    totals = find_totals(context, *table, columns.first(std::min(std::ssize(columns), kMaxTestedColumns)),
                         earlier_sums);
  } catch (const InputError&) {
    return table;  // Reading the rows in order will name the first fault.
  }
  if (totals.inner_total_row >= 0 && rejects_ambiguity) {
    throw InputError(
        fmt::format("{}: this total shows that the table has totals or subtotals among its rows; remove "
                    "them, or give --skip-footer 0 if they are data",
                    table->place(totals.inner_total_row)));
  }
  if (totals.ambiguous_row >= 0 && rejects_ambiguity) {
    throw InputError(
        fmt::format("{}: the row has the totals of only some columns, or other rows follow it; give "
                    "--skip-footer with the "
                    "number of rows of totals, or 0 if it is data",
                    table->place(totals.ambiguous_row)));
  }
  if (totals.first_row < 0) return table;
  context.report_notice(
      fmt::format("{}: left out the totals from this line on; give --skip-footer 0 if they are data",
                  table->place(totals.first_row)));
  return table->part(0, totals.kept_row_count);
}

}  // namespace

void add_column_sums(const Matrix& values, std::span<ColumnSum> sums) {
  std::visit(
      [&](auto view) {
        for (Index r = 0; r < view.rows; ++r) {
          for (Index c = 0; c < view.cols; ++c) {
            const double value = view(r, c);
            if (std::isnan(value)) continue;
            sums[c] = {sums[c].sum + value, sums[c].count + 1, std::min(sums[c].min, value),
                       std::max(sums[c].max, value)};
          }
        }
      },
      values.view);
}

std::shared_ptr<const Table> remove_totals(Context& context, std::shared_ptr<const Table> table) {
  std::vector<Index> columns;
  for (Index c = 0; c < std::ssize(table->columns()); ++c) {
    if (table->columns()[c].content == Column::Content::numbers) columns.push_back(c);
  }
  return remove_summary_rows(context, std::move(table), columns, {}, false);
}

std::shared_ptr<const Table> resolve_table(Context& context, std::shared_ptr<const Table> table,
                                           std::span<const Index> columns,
                                           std::span<const ColumnSum> earlier_sums) {
  if (auto resolved = table->resolve_decimal_mark(columns)) table = std::move(resolved);
  return remove_summary_rows(context, std::move(table), columns, earlier_sums, true);
}

}  // namespace botrys
