#include "host/prepare/scales.h"

#include <botrys/error.h>

#include "host/checks.h"
#include "host/labels.h"
#include "host/matrices.h"
#include "host/prepare/estimators.h"
#include "host/prepare/summaries.h"
#include "host/text.h"
#include "kernels/cpu/scaling.h"

namespace botrys {
namespace {

using Kind = ScaleMethod::Kind;

constexpr std::array<std::string_view, 19> kNames{
    "none", "mean", "median", "sum",    "euclen", "ustd", "std",     "range", "midrange", "maxabs",
    "iqr",  "mad",  "abw",    "ahuber", "awave",  "agk",  "spacing", "l",     "in"};

void check_groups(std::span<const Label> groups, Index rows, Index count) {
  const auto outside = [&](Label group) { return group < 0 || group >= count; };
  if ((!groups.empty() && std::ssize(groups) != rows) || std::any_of(groups.begin(), groups.end(), outside)) {
    throw UsageError("each row needs a group, from 0");
  }
}

// The rows of each group, in order.
struct Members {
  std::vector<Index> starts{0}, rows;

  Members(std::span<const Label> groups, Index count) {
    if (groups.empty()) {
      starts.push_back(count);
      return;
    }
    for (const Index size : cluster_sizes(groups, *std::max_element(groups.begin(), groups.end()) + 1))
      starts.push_back(starts.back() + size);
    rows.resize(count);
    std::vector<Index> next = starts;
    for (Index r = 0; r < count; ++r) rows[next[groups[r]]++] = r;
  }
};

constexpr Index kValuesAhead = 1024;

// The values of one column that count, and their weights.
class ColumnValues {
 public:
  // Of the rows begin .. end, or of those at these places in `rows` if it has any.
  template <class T>
  void gather(MatrixView<T> view, Index c, std::span<const double> weights, std::span<const Index> rows,
              Index begin, Index end) {
    if (buffer_.size() < 2 * (end - begin)) buffer_ = kernels::Buffer<double>(2 * (end - begin));
    double *const xs = buffer_.data(), *const ws = xs + (end - begin);
    std::size_t count = 0;
    for (Index i = begin; i < end; ++i) {
      const Index r = rows.empty() ? i : rows[i];
      const double value = view(r, c);
      __builtin_prefetch(&view(r, c) + kValuesAhead);
      if (!(std::abs(value) <= kLargestValue)) [[unlikely]] {
        if (!std::isnan(value)) check_values(view, NaNs::allowed);
        continue;
      }
      xs[count] = value;
      if (!weights.empty()) ws[count] = weights[r];
      count += weights.empty() || weights[r] > 0 ? 1 : 0;
    }
    x = {xs, count}, w = {ws, weights.empty() ? 0 : count};
  }

  std::span<double> x, w;

 private:
  kernels::Buffer<double> buffer_;
};

ColumnScale made_positive(const ColumnScale& scale) {
  return scale.scale > 0 ? scale : ColumnScale{scale.location, 1, true};
}

ColumnScale fit_values(const ScaleMethod& method, std::span<double> x, std::span<const double> w,
                       Index column) {
  if (x.empty()) return {0, 1, true};
  const ColumnScale scale = estimate_scale(method, x, w);
  if (method.kind == Kind::agk && x.size() > 1 && std::isnan(scale.scale)) {
    throw CellError(
        -1, column,
        fmt::format("agk:{} keeps no pair of {} values; raise the proportion", method.parameter, x.size()));
  }
  return made_positive(scale);
}

// Without groups, several narrow rows make one run.
template <class T>
Matrix scale_rows(Runtime& runtime, MatrixView<T> view, const Scaling& scaling, std::span<const Label> groups,
                  Direction direction) {
  const Index cols = view.cols,
              step = groups.empty() && view.is_row_major() ? kernels::ceil_div(256, cols) : 1;
  std::vector<double> locations(step * scaling.scales.size()), scales(locations.size());
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const ColumnScale& scale = scaling.scales[i % scaling.scales.size()];
    locations[i] = scale.location, scales[i] = scale.scale;
  }
  runtime.require_memory(2 * bytes_of(view), fmt::format("standardizing {} x {} values", view.rows, cols));
  const MatrixBuilder<T> matrix(runtime, view.rows, cols);
  // Large pieces keep two threads from clearing the same new huge page.
  const Index grain = std::clamp(view.rows / 4 / runtime.pool().size(), kernels::grain_for(cols),
                                 8 * kernels::grain_for(cols));
  runtime.pool().parallel_for(view.rows, grain, [&](Index begin, Index end, int) {
    for (Index r = begin; r < end; r += step) {
      const Index count = std::min(step, end - r) * cols, own = groups.empty() ? 0 : groups[r] * cols;
      T* const out = matrix.row(r);
      for (Index c = 0; c < cols && view.col_stride != 1; ++c) out[c] = view(r, c);
      const kernels::ScaleRun run{&locations[own], &scales[own], count, direction == Direction::inverse};
      if (kernels::scale_run(view.col_stride != 1 ? out : &view(r, 0), run, out)) continue;
      const Index i = std::find_if(out, out + count, [](T value) { return std::isinf(value); }) - out;
      throw CellError(r + i / cols, i % cols, "the value is infinite, or becomes so when it is scaled");
    }
  });
  return matrix.done();
}

}  // namespace

ScaleMethod ScaleMethod::parse(std::string_view text) {
  const auto [index, argument] = parse_choice(text, kNames, "standardization");
  ScaleMethod method{static_cast<Kind>(index), number_argument(argument), std::string(argument.value_or(""))};
  const double p = method.parameter;
  const auto require = [&](bool met, std::string_view what) {
    if (!met)
      throw UsageError(fmt::format("the standardization {} takes {}",
                                   kNames.at(static_cast<std::size_t>(method.kind)), what));
  };
  if (method.kind < Kind::abw) require(!argument, "no parameter");
  if (method.kind >= Kind::abw && method.kind <= Kind::awave)
    require(p > 0 && std::isfinite(p), "a positive constant, as in abw:4");
  if (method.kind == Kind::agk || method.kind == Kind::spacing)
    require(p > 0 && p <= 1, "a proportion up to 1, as in agk:0.2");
  if (method.kind == Kind::l) require(p >= 1 && std::isfinite(p), "a power from 1, as in l:1.5");
  if (method.kind == Kind::in) require(!method.file.empty(), "a file, as in in:stats.csv");
  return method;
}

Scaling fit_scales(Runtime& runtime, const AnyMatrixView& data, std::span<const ScaleMethod> methods,
                   std::span<const double> weights, std::span<const Label> groups) {
  const Index rows = rows_of(data), cols = cols_of(data);
  if (std::ssize(methods) != cols) throw UsageError("there must be one method for each column");
  check_weights(weights, rows);
  check_groups(groups, rows, rows);
  const Members members(groups, rows);
  const Index count = std::ssize(members.starts) - 1;
  Scaling scaling{cols, std::vector<ColumnScale>(count * cols)};
  const auto summarized = groups.empty() && weights.empty() ? summarized_scales(runtime, data, methods)
                                                            : std::vector<std::optional<ColumnScale>>(cols);
  std::vector<Index> others;
  for (Index c = 0; c < cols; ++c) {
    if (const auto& scale = summarized[c]) {
      scaling.scales[c] = made_positive(*scale);
    } else if (methods[c].kind != Kind::none && methods[c].kind != Kind::in) {
      others.push_back(c);
    }
  }
  // A worker gathers a column with its weights, and an estimator may copy it.
  const Index worker_count = std::min<Index>(runtime.pool().size(), count * std::ssize(others));
  runtime.require_memory(bytes_of(data) + worker_count * rows * (weights.empty() ? 16 : 32),
                         fmt::format("the statistics of {} x {} values", rows, cols));
  std::vector<ColumnValues> scratch(runtime.pool().size());
  const auto fit_some = [&](Index begin, Index end, int worker) {
    for (Index i = begin; i < end; ++i) {
      const Index group = i / std::ssize(others), c = others[i % std::ssize(others)];
      ColumnValues& values = scratch[worker];
      std::visit(
          [&](auto view) {
            values.gather(view, c, weights, members.rows, members.starts[group], members.starts[group + 1]);
          },
          data);
      scaling.at(group, c) = fit_values(methods[c], values.x, values.w, c);
    }
  };
  runtime.pool().parallel_for(count * std::ssize(others), kernels::grain_for(2 * rows / count), fit_some);
  return scaling;
}

Matrix apply_scales(Runtime& runtime, const AnyMatrixView& data, const Scaling& scaling,
                    std::span<const Label> groups, Direction direction) {
  if (scaling.cols != cols_of(data) || scaling.scales.empty())
    throw UsageError("the scaling is for another number of columns");
  check_groups(groups, rows_of(data), std::ssize(scaling.scales) / scaling.cols);
  return std::visit([&](auto view) { return scale_rows(runtime, view, scaling, groups, direction); }, data);
}

Scaling fit_scaling(Context& context, const AnyMatrixView& data, std::span<const ScaleMethod> methods,
                    std::span<const double> weights, std::span<const Label> groups) {
  const Runtime::CallScope scope(context.runtime());
  return fit_scales(context.runtime(), data, methods, weights, groups);
}

Matrix apply_scaling(Context& context, const AnyMatrixView& data, const Scaling& scaling,
                     std::span<const Label> groups, Direction direction) {
  return apply_scales(context.runtime(), data, scaling, groups, direction);
}

}  // namespace botrys
