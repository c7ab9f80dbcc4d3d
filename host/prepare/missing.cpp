#include "host/prepare/missing.h"

#include <map>
#include <numeric>

#include "host/checks.h"
#include "host/matrices.h"
#include "host/prepare/estimators.h"
#include "host/text.h"
#include "kernels/cpu/magnitudes.h"

namespace botrys {
namespace {

bool is_nan(double value) { return std::isnan(value); }

double most_frequent(const std::vector<double>& values) {
  std::map<double, Index> counts;
  for (const double value : values) ++counts[value];
  return std::max_element(counts.begin(), counts.end(), [](auto a, auto b) { return a.second < b.second; })
      ->first;
}

template <class T>
double fill_value(MatrixView<T> view, Index column, ColumnKind kind, Missing policy) {
  std::vector<double> present;
  for (Index r = 0; r < view.rows; ++r) {
    if (std::isinf(view(r, column))) throw CellError(r, column, "the value is infinite");
    if (!std::isnan(view(r, column))) present.push_back(view(r, column));
  }
  if (present.empty()) throw CellError(-1, column, "every cell of the column is missing");
  if (kind != ColumnKind::interval) return most_frequent(present);
  return estimate_scale({policy == Missing::mean ? ScaleMethod::Kind::mean : ScaleMethod::Kind::median},
                        present, {})
      .location;
}

template <class T>
Matrix filled(Runtime& runtime, MatrixView<T> view, std::span<const ColumnRecipe> columns, Gaps& gaps) {
  gaps.filled += std::count_if(view.data, view.data + view.rows * view.cols, is_nan);
  return build_rows<T>(runtime, view.rows, view.cols, [&](Index r, T* out) {
    for (Index c = 0; c < view.cols; ++c)
      out[c] = std::isnan(view(r, c)) ? static_cast<T>(columns[c].fill) : view(r, c);
  });
}

template <class T>
void keep_only(std::vector<T>& values, const std::vector<Index>& rows) {
  if (values.empty()) return;
  for (std::size_t i = 0; i < rows.size(); ++i) values[i] = values[rows[i]];
  values.resize(rows.size());
}

template <class T>
void drop_rows(Runtime& runtime, Dataset& dataset, MatrixView<T> view, std::optional<Index> group,
               Missing policy, Gaps& gaps) {
  // The table's column for which a row is dropped; -1 for a group from another file.
  const auto fault_of = [&](Index r) -> std::optional<Index> {
    const T *begin = &view(r, 0), *end = begin + view.cols, *gap = std::find_if(begin, end, is_nan);
    if (gap != end && (policy != Missing::pairwise || std::all_of(begin, end, is_nan)))
      return dataset.columns[gap - begin];
    if (dataset.weights_column && std::isnan(dataset.weights[r])) return dataset.weights_column;
    if (!dataset.groups.empty() && dataset.groups[r] < 0) return group.value_or(-1);
    return std::nullopt;
  };
  dataset.kept.reserve(view.rows);
  gaps.column_names = dataset.names;
  gaps.missing_counts.resize(view.cols);
  for (Index r = 0; r < view.rows; ++r) {
    const std::optional<Index> fault = fault_of(r);
    if (!fault) dataset.kept.push_back(r);
    for (Index c = 0; fault && c < view.cols; ++c) gaps.missing_counts[c] += std::isnan(view(r, c)) ? 1 : 0;
    if (!fault || !gaps.first_place.empty()) continue;
    gaps.first_place = dataset.table->place(r, *fault) + (*fault < 0 ? ", which has no label" : "");
    if (policy == Missing::error && *fault >= 0) throw InputError(gaps.refusal());
  }
  const Index rows = std::ssize(dataset.kept);
  if (rows == view.rows) return dataset.kept.clear();
  gaps.dropped += view.rows - rows;
  keep_only(dataset.weights, dataset.kept);
  keep_only(dataset.groups, dataset.kept);
  dataset.values = rows_at(runtime, view, dataset.kept);
}

// NaN counts as infinite there.
bool any_infinite(std::span<const kernels::Magnitudes> columns) {
  return std::ranges::any_of(columns, [](auto m) { return std::isinf(m.largest); });
}

bool fills(Missing policy) { return policy == Missing::mean || policy == Missing::median; }

// The end of a notice that names the three columns with the most missing cells, if 5% of the rows were
// dropped.
std::string format_costliest_columns(const Gaps& gaps) {
  std::vector<Index> columns(gaps.missing_counts.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::erase_if(columns, [&](Index c) { return gaps.missing_counts[c] == 0; });
  std::ranges::stable_sort(columns, std::greater(), [&](Index c) { return gaps.missing_counts[c]; });
  columns.resize(20 * gaps.dropped >= gaps.rows && gaps.dropped > 1 ? std::min<std::size_t>(columns.size(), 3)
                                                                    : 0);
  std::string text;
  for (const Index c : columns)
    text += fmt::format("{}{} ({})", text.empty() ? ". Most often missing: " : ", ",
                        quote(gaps.column_names[c]), counted(gaps.missing_counts[c], "row"));
  return text;
}

}  // namespace

bool any_not_finite(Runtime& runtime, const AnyMatrixView& values) {
  return any_infinite(
      std::visit([&](auto view) { return kernels::column_magnitudes(runtime.pool(), view); }, values));
}

bool has_missing(Runtime& runtime, const AnyMatrixView& values) {
  return any_infinite(checked_magnitudes(runtime, packed(runtime, values), NaNs::allowed));
}

std::string Gaps::refusal() const {
  return fmt::format("{}: the value is missing (NaN); give --missing drop{} to go on", first_place,
                     can_fill ? ", mean or median" : "");
}

void Gaps::require_rows() const {
  if (dropped == rows)
    throw InputError(fmt::format("every row has a missing cell, which leaves 0 rows; the first is at {}{}",
                                 first_place, format_costliest_columns(*this)));
}

void Gaps::report(const Runtime& runtime, Missing policy) const {
  if (filled > 0) {
    runtime.notice(fmt::format("filled {} with the column's {}", counted(filled, "missing cell"),
                               policy == Missing::mean ? "mean" : "median"));
  }
  if (dropped == 0) return;
  runtime.notice(fmt::format("dropped {} of {} for missing cells (empty, NA or NaN); the first is at {}{}",
                             dropped, counted(rows, "row"), first_place, format_costliest_columns(*this)));
}

void close_gaps(Runtime& runtime, Dataset& dataset, std::span<const ColumnRecipe> columns,
                std::optional<Index> group, Missing policy, Gaps& gaps) {
  if (policy == Missing::automatic) {
    policy = dataset.metric.kind == Metric::Kind::gower ? Missing::pairwise
             : dataset.table->expects_missing()         ? Missing::drop
                                                        : Missing::error;
  }
  gaps.rows += dataset.table->rows();
  std::visit(
      [&]<class T>(MatrixView<T> view) {
        const bool suspect = any_not_finite(runtime, view);
        const bool ungrouped = std::ranges::find(dataset.groups, -1) != dataset.groups.end();
        if (!suspect && !ungrouped && std::ranges::none_of(dataset.weights, is_nan)) return;
        if (suspect && fills(policy)) {
          dataset.values = filled(runtime, view, columns, gaps);
          view = std::get<MatrixView<T>>(dataset.values.view);
        }
        drop_rows(runtime, dataset, view, group, policy, gaps);
      },
      dataset.values.view);
}

void resolve_missing(Runtime& runtime, Dataset& dataset, std::optional<Index> group, Missing policy) {
  runtime.pool().parallel_for(fills(policy) ? dataset.values.cols() : 0, 1, [&](Index c, Index, int) {
    dataset.recipe.columns[c].fill = std::visit(
        [&](auto view) { return fill_value(view, c, dataset.kinds[c], policy); }, dataset.values.view);
  });
  Gaps gaps{.can_fill = true};
  close_gaps(runtime, dataset, dataset.recipe.columns, group, policy, gaps);
  gaps.require_rows();
  gaps.report(runtime, policy);
}

}  // namespace botrys
