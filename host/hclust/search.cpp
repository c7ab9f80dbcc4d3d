#include "host/hclust/search.h"

#include "host/checks.h"
#include "host/hclust/cached_rows.h"
#include "host/matrices.h"
#include "host/shuffle.h"
#include "kernels/cpu/point_tree.h"

namespace botrys {
namespace {

using kernels::ClusterEngine;
using kernels::Form;
using kernels::Join;

constexpr Index kMostTreeColumns = 128;

bool blends_points(Linkage linkage) { return linkage >= Linkage::complete && linkage <= Linkage::weighted; }

// Gower's coefficient caps each gap at 1, so it is a norm only if no gap is greater.
bool is_norm(Runtime& runtime, const Features& features) {
  return features.metric.form != Form::gower ||
         std::ranges::all_of(checked_magnitudes(runtime, features.values),
                             [](auto m) { return m.largest <= 1 + 1e-12; });
}

// A mean between two large clusters needs all their pairs, and a tree asks for it again and again. So once
// the clusters are large or few, rows take over, which need each pair only twice.
class TreeThenRows final : public ClusterEngine {
 public:
  using MakeRows = std::function<std::unique_ptr<ClusterEngine>(std::span<const Join>)>;

  TreeThenRows(std::unique_ptr<ClusterEngine> tree, Index points, MakeRows make_rows)
      : engine_(std::move(tree)), make_rows_(std::move(make_rows)), sizes_(points, 1) {}

  void nearest(std::span<const Place> queries, kernels::Neighbour* out) override {
    engine_->nearest(queries, out);
  }
  void keep(std::span<const Place> live) override { engine_->keep(live); }

  void join(std::span<const Join> joins) override {
    if (!make_rows_) return engine_->join(joins);
    history_.insert(history_.end(), joins.begin(), joins.end());
    for (const Join& join : joins) squares_ += std::pow(sizes_[join.kept] += sizes_[join.gone], 2);
    if (squares_ < std::max(std::pow(sizes_.size(), 2) / 300, 1e6)) return engine_->join(joins);
    engine_.reset();
    engine_ = std::exchange(make_rows_, nullptr)(std::exchange(history_, {}));
  }

 private:
  std::unique_ptr<ClusterEngine> engine_;
  MakeRows make_rows_;
  std::vector<Place> sizes_;
  std::vector<Join> history_;
  double squares_ = 0;
};

}  // namespace

LinkageSearch::LinkageSearch(LinkagePoints& points)
    : points_(points), runtime_(points.runtime()), features_(points.features()) {
  std::vector<Place> order = try_tree();
  // In a sorted file every point of a scan would be the best so far. A given matrix is best read in order.
  if (tree_ || features_.metric.form == Form::stored) return;
  shuffle(std::span(order), kernels::RandomStream());
  points.arrange(order);
}

std::vector<Place> LinkageSearch::try_tree() {
  const Linkage linkage = points_.linkage();
  const Index count = points_.count(), cols = features_.values.cols();
  const Index bytes = points_.base_bytes() + count * (8 * cols + 16) * (blends_points(linkage) ? 5 : 3);
  std::vector<Place> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (runtime_.device().kind == Device::Kind::cuda || !suits_tree(features_.metric) ||
      cols > kMostTreeColumns || (is_geometric(linkage) && !points_.has_centroids()) ||
      (blends_points(linkage) && !is_norm(runtime_, features_))) {
    return order;
  }
  // The trial runs under any memory limit, because the tree rounds otherwise than a scan.
  runtime_.require_memory(points_.base_bytes() + count * (8 * cols + 16) * 2, points_.job(0).what);
  kernels::kd_sort(runtime_.pool(), row_major(points_.copy().values.data(), count, cols), order);
  points_.arrange(order);
  kernels::TreeProblem problem{features_.metric, features_.rules, points_.copy()};

  // The factors are how much more a point costs the tree than a scan, as measured.
  const auto points = static_cast<double>(count);
  const double factor = (blends_points(linkage) ? std::max(4.0, static_cast<double>(cols) / 3.5) : 8) *
                        (runtime_.expects_gpu({points * points * 2e-9, 0, points / 16}) ? 30 : 1);
  if (points_.is_small() || cols <= 3 ||
      factor * kernels::tree_visits(runtime_.pool(), problem) < points + (cols <= 6 ? 4e3 : 0)) {
    runtime_.require_memory(bytes, points_.job(0).what);
    tree_ = std::move(problem);
  }
  return order;
}

void LinkageSearch::in_pieces(Index total, const std::function<void(Index, Index)>& search,
                              std::string_view stage, double from, double to) const {
  // The pieces decide which rows are kept, and so how their means round. They must not follow the threads.
  const Index scan =
      kernels::round_up((Index{1} << 30) / (points_.count() * 32) + 1,
                        Index{4} * kernels::kPanel * (caches_rows_ ? 2 : runtime_.pool().size()));
  const Index piece = device_ != "cpu" ? 1 << 17 : tree_ && !space_ ? 1 << 16 : scan;
  for (Index first = 0; first < total; first += piece) {
    runtime_.progress(stage, from + (to - from) * static_cast<double>(first) / static_cast<double>(total), 1);
    search(first, std::min(piece, total - first));
  }
}

std::unique_ptr<kernels::NeighbourEngine> LinkageSearch::neighbour_engine() {
  if (tree_) return kernels::tree_neighbours(runtime_.pool(), std::move(*tree_));
  device_ = space_.emplace(runtime_, features_, points_.job(0)).device();
  return space_->engine().neighbour_engine(points_.names());
}

std::unique_ptr<ClusterEngine> LinkageSearch::cluster_engine() {
  if (points_.has_centroids())
    return tree_ ? kernels::tree_centroids(runtime_.pool(), std::move(*tree_)) : centroid_scan();
  if (!tree_) return cached_rows({});
  auto clouds = kernels::tree_clouds(runtime_.pool(), std::move(*tree_), blend_of(points_.linkage()));
  if (points_.linkage() == Linkage::complete) return clouds;
  return std::make_unique<TreeThenRows>(std::move(clouds), points_.count(),
                                        [this](auto history) { return cached_rows(history); });
}

std::unique_ptr<ClusterEngine> LinkageSearch::centroid_scan() {
  const Index count = points_.count(), cols = features_.values.cols(), points = count * 8 * cols,
              copies = count * (4 * cols + 24);
  const PairJob work = points_.job(0);
  kernels::Backend& backend = runtime_.backend_for(
      {work.what,
       {3e-11 * work.pairs * static_cast<double>(cols + 6), static_cast<double>(points), work.calls},
       points_.base_bytes() + points,
       [&](const kernels::Backend& device) {
         return device.name() == "cpu" ? copies : points + 2 * copies + (64 << 20);
       }});
  device_ = backend.name();

  // The origin is the median of a sample, which the shuffle has put first.
  kernels::CentroidProblem problem{points_.copy(), {}, 1};
  const std::vector<double>& values = problem.points.values;
  std::vector<double> sample(std::min<Index>(count, 101));
  for (Index c = 0; c < cols; ++c) {
    for (Index p = 0; p < std::ssize(sample); ++p) sample[p] = values[p * cols + c];
    std::ranges::sort(sample);
    problem.origin.push_back(sample[sample.size() / 2]);
  }
  std::vector<double> reaches(count, 1e-280);
  for (Index i = 0; i < count * cols; ++i)
    reaches[i / cols] = std::max(reaches[i / cols], std::abs(values[i] - problem.origin[i % cols]));
  const double largest = std::ranges::max(reaches);
  std::ranges::nth_element(reaches, reaches.begin() + count / 2);
  problem.scale = std::ldexp(1.0, 40 - std::ilogb(std::min(largest, 0x1p60 * reaches[count / 2])));
  return backend.centroid_engine(std::move(problem));
}

std::unique_ptr<ClusterEngine> LinkageSearch::cached_rows(std::span<const Join> history) {
  const RowBudget budget(points_.count(), points_.count() - std::ssize(history));
  const PairSpace& space = space_.emplace(runtime_, features_, points_.job(budget.least_bytes()));
  device_ = space.device();
  caches_rows_ = true;
  return std::make_unique<CachedRows>(points_, space.engine(), budget.problem(points_, space), history);
}

}  // namespace botrys
