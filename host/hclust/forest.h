// The clusters of an agglomeration, and the merges so far.
#pragma once

#include "host/hclust/search.h"

namespace botrys {

class Forest {
 public:
  explicit Forest(LinkageSearch& search);

  Index count() const { return count_; }
  Place name(Place cluster) const { return clusters_[cluster].name; }

  Place size(Place cluster) const { return clusters_[cluster].points; }
  double get_tie_tolerance() const { return search_.points().get_tie_tolerance(); }
  bool wants_even_growth() const { return search_.wants_even_growth(); }

  /// Every cluster, in rising order, among some that are gone.
  std::span<const Place> places() const { return places_; }

  /// The nearest other cluster to each. The result lasts until the next call.
  std::span<const kernels::Neighbour> nearest(std::span<const Place> queries);

  /// Returns the cluster that stays. Neither is merged again before the next search.
  Place merge(Place a, Place b, double cost);

  /// With heights as costs, in the order in which merging the closest pair each time would give them.
  std::vector<Edge> edges() &&;

 private:
  struct Cluster {
    double mass;
    Place name, points;
  };
  struct Made {
    Edge rank;  // The merge itself, and after sort_merges the greatest merge in its cluster.
    Place low, high;
  };

  void sort_merges();

  LinkageSearch& search_;
  Linkage linkage_;
  bool reducible_;
  std::unique_ptr<kernels::ClusterEngine> engine_;
  Index count_;
  std::vector<Cluster> clusters_;
  std::vector<Place> places_;
  std::vector<kernels::Join> pending_;
  std::vector<kernels::Neighbour> found_;
  std::vector<Made> made_;
};

/// For a reducible linkage.
void merge_in_rounds(Forest& forest);

void merge_closest_first(Forest& forest);

}  // namespace botrys
