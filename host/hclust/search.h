// The engines that search the points of a hierarchical clustering.
#pragma once

#include "host/hclust/points.h"

namespace botrys {

/// It chooses between a k-d tree on the CPU and scans on either device, and orders the points to suit.
class LinkageSearch {
 public:
  explicit LinkageSearch(LinkagePoints& points);

  const LinkagePoints& points() const { return points_; }
  const std::string& device() const { return device_; }
  bool has_tree() const { return tree_.has_value(); }

  /// Whether searches are cheapest if the clusters grow evenly.
  bool wants_even_growth() const {
    return tree_ && (points_.linkage() == Linkage::average || points_.linkage() == Linkage::weighted);
  }

  /// Calls `search(first, count)` on pieces of `total` queries, and reports progress between them.
  void in_pieces(Index total, const std::function<void(Index, Index)>& search, std::string_view stage,
                 double from = 0, double to = 1) const;

  // Only one engine can be made.
  std::unique_ptr<kernels::NeighbourEngine> neighbour_engine();
  std::unique_ptr<kernels::ClusterEngine> cluster_engine();

 private:
  /// Returns the order that it leaves the points in.
  std::vector<Place> try_tree();
  std::unique_ptr<kernels::ClusterEngine> centroid_scan();
  std::unique_ptr<kernels::ClusterEngine> cached_rows(std::span<const kernels::Join> history);

  LinkagePoints& points_;
  Runtime& runtime_;
  const Features& features_;
  std::optional<kernels::TreeProblem> tree_;
  std::optional<PairSpace> space_;
  bool caches_rows_ = false;
  std::string device_ = "cpu";
};

}  // namespace botrys
