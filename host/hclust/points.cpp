#include "host/hclust/points.h"

#include "host/matrices.h"

namespace botrys {
namespace {

constexpr Index kBytesPerRow = 200;  // For the tree that is built, and the state of the search.

// A column whose values are all within a factor of two is moved to the origin, which is exact.
template <class T>
std::vector<double> origin_of(MatrixView<T> values) {
  std::vector<double> origin(values.cols);
  for (Index c = 0; c < values.cols; ++c) {
    const double sign = values(0, c) < 0 ? -1 : 1;
    double low = sign * values(0, c), high = low;
    for (Index r = 1; r < values.rows && 2 * low > high; ++r)
      low = std::min(low, sign * values(r, c)), high = std::max(high, sign * values(r, c));
    origin[c] = 2 * low > high ? sign * high : 0;
  }
  return origin;
}

}  // namespace

LinkagePoints::LinkagePoints(Runtime& runtime, const Features& features, const HclustOptions& options)
    : runtime_(runtime),
      features_(features),
      linkage_(options.linkage),
      weights_(options.weights),
      what_(fmt::format("{} linkage of {} rows", linkage_name(linkage_), features.points)) {
  runtime.require_memory(base_bytes(), what_);
  distinct_ = distinct_points(runtime, features);
  std::vector<Place> order(distinct_.count());
  std::iota(order.begin(), order.end(), 0);
  arrange(order);
}

void LinkagePoints::arrange(std::span<const Place> order) {
  const std::vector<double> masses = distinct_.masses(weights_);
  rows_.resize(order.size()), names_.resize(order.size());
  masses_.resize(order.size()), inverses_.resize(order.size());
  for (Index p = 0; p < count(); ++p) {
    rows_[p] = distinct_.firsts[order[p]];
    names_[p] = static_cast<Place>(rows_[p]);
    masses_[p] = masses[order[p]];
    inverses_[p] = inverse_of(linkage_, masses_[p]);
  }
}

kernels::ClusterPoints LinkagePoints::copy() {
  const Index cols = features_.values.cols();
  kernels::ClusterPoints points{std::vector<double>(count() * cols), cols, names_, inverses_};
  std::visit(
      [&](auto values) {
        if (origin_.empty()) origin_ = origin_of(values);
        runtime_.pool().parallel_for(count(), kernels::grain_for(cols), [&](Index begin, Index end, int) {
          for (Index p = begin; p < end; ++p) {
            const auto* from = &values(rows_[p], 0);
            for (Index c = 0; c < cols; ++c) points.values[p * cols + c] = from[c] - origin_[c];
          }
        });
      },
      features_.values.view);
  return points;
}

Index LinkagePoints::base_bytes() const {
  return bytes_of(features_.values.view) + kBytesPerRow * features_.points;
}

PairJob LinkagePoints::job(Index extra_bytes) const {
  return {what_,
          3 * std::pow(static_cast<double>(count()), 2),
          kBytesPerRow * features_.points + extra_bytes,
          rows_,
          {},
          0,
          static_cast<double>(count()) / 16};
}

}  // namespace botrys
