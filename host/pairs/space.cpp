#include "host/pairs/space.h"

#include <atomic>
#include <bit>

#include "host/matrices.h"
#include "kernels/cpu/pair_source.h"

namespace botrys {

using kernels::kPanel;

namespace {

std::atomic<bool> tables_forbidden = false;

// So many rows go together that each store fills a line of the cache.
template <class T>
void turn_panel(const T* const* rows, Index cols, T* __restrict out) {
  constexpr Index kAbreast = 8;
  for (Index first = 0; first < kPanel; first += kAbreast) {
    for (Index c = 0; c < cols; ++c) {
      for (Index i = first; i < first + kAbreast; ++i) out[c * kPanel + i] = rows[i][c];
    }
  }
}

}  // namespace

template <class T>
void PairSpace::lay_out(Runtime& runtime, const Features& features, MatrixView<T> values,
                        const PairJob& job) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const bool stored = features.metric.form == kernels::Form::stored;
  kernels::PairPoints<T> points;
  points.count = job.order.empty() ? features.points : std::ssize(job.order);
  points.cols = stored ? 1 : values.cols;
  if (stored) points.stored = {values.data, features.points, values.rows != values.cols};

  const Index cols = points.cols, padded = points.padded(),
              bytes = (padded * (cols + 1) + 2 * cols) * Index{sizeof(T)};
  const Index on_device = bytes + (stored ? bytes_of(values) : 0);
  const double vectors = job.pairs * static_cast<double>((cols + 6) * Index{sizeof(T)}) / 64;
  const Effort effort{5e-10 * vectors, static_cast<double>(on_device) + job.pairs_returned * sizeof(T),
                      job.calls};
  const JobCost cost{job.what, effort, bytes_of(values) + bytes + job.extra_bytes,
                     [&](const kernels::Backend& device) {
                       return device.name() == "cpu" ? 0 : on_device + job.extra_bytes;
                     }};
  kernels::Backend& backend = runtime.backend_for(cost);
  spare_bytes_ = runtime.spare_bytes(backend, cost);

  storage_ = kernels::Buffer<char>(bytes);
  T *panels = reinterpret_cast<T*>(storage_.data()), *weights = panels + padded * cols;
  auto* rules = reinterpret_cast<kernels::ColumnRule<T>*>(weights + padded);
  runtime.pool().parallel_for(
      padded, kPanel * kernels::grain_for(kPanel * cols), [&](Index begin, Index end, int) {
        const T* rows[kPanel];
        for (Index first = begin; first < end; first += kPanel) {
          T* panel = panels + first * cols;
          for (Index i = 0, place = first; i < kPanel; ++i, ++place) {
            const Index real = std::min(place, points.count - 1),
                        row = job.order.empty() ? real : job.order[real];
            weights[place] = place != real ? 0 : job.weights.empty() ? 1 : static_cast<T>(job.weights[place]);
            if (stored) panel[i] = std::bit_cast<T>(static_cast<Word>(row));
            rows[i] = stored ? nullptr : &values(row, 0);
          }
          if (!stored) turn_panel(rows, cols, panel);
        }
      });
  for (Index c = 0; c < cols; ++c)
    rules[c] = {static_cast<T>(features.rules[c].weight), static_cast<T>(features.rules[c].floor)};
  points.panels = panels;
  points.weights = weights;
  points.rules = rules;
  problem_ = {features.metric, points};
  device_ = backend.name();
  engine_ = backend.pair_engine(problem_);
}

PairSpace::PairSpace(Runtime& runtime, const Features& features, const PairJob& job) {
  std::visit([&](auto values) { lay_out(runtime, features, values, job); }, features.values.view);
}

bool PairSpace::tabulate(Runtime& runtime) {
  const Index bytes = std::visit(
      [](const auto& points) { return points.padded() * points.padded() * Index{sizeof(*points.panels)}; },
      problem_.points);
  if (device_ != "cpu" || !may_tabulate(runtime, runtime.memory_limit() - spare_bytes_, bytes)) return false;
  spare_bytes_ -= bytes;
  engine_ = kernels::tabulated_pair_engine(runtime.pool(), problem_,
                                           [&](double share) { runtime.progress("distances", share, 1); });
  return true;
}

bool may_tabulate(const Runtime& runtime, Index used, Index more) {
  return !tables_forbidden && 2 * more <= runtime.memory_limit() - used;
}

void forbid_tables(bool forbidden) { tables_forbidden = forbidden; }

void name_undefined_pair(const Features& features, Index row) {
  const Matrix& values = features.values;
  for (Index other = 0; other < values.rows(); ++other) {
    bool shared = false;
    for (Index c = 0; c < values.cols() && !shared; ++c)
      shared = features.rules[c].weight > 0 && !std::isnan(values.at(row, c) + values.at(other, c));
    if (!shared) throw PairError(std::min(row, other), std::max(row, other));
  }
  throw CellError(row, -1, "its distances overflow; give --precision 64");
}

}  // namespace botrys
