// Merges as edges between rows, which is how every linkage gives its result.
#pragma once

#include <botrys/hclust.h>

#include <numeric>
#include <tuple>

#include "kernels/clusters.h"

namespace botrys {

using kernels::Place;

/// Its order is R's: by cost, and then by the first rows.
struct Edge {
  double cost;
  Place low, high;

  static Edge between(Place a, Place b, double cost) { return {cost, std::min(a, b), std::max(a, b)}; }
  bool operator<(const Edge& other) const {
    return std::tie(cost, low, high) < std::tie(other.cost, other.low, other.high);
  }

  /// The same order, but costs within the relative `tolerance` are tied.
  bool is_before(const Edge& other, double tolerance) const {
    if (kernels::is_lower_cost(cost, other.cost, tolerance)) return true;
    return !kernels::is_lower_cost(other.cost, cost, tolerance) &&
           std::tie(low, high) < std::tie(other.low, other.high);
  }
};

class DisjointSets {
 public:
  explicit DisjointSets(Index count) : parents_(count, -1) {}

  Place find(Place item) {
    for (; parents_[item] >= 0; item = parents_[item]) {
      if (const Place above = parents_[parents_[item]]; above >= 0) parents_[item] = above;
    }
    return item;
  }

  Place size_of(Place root) const { return -parents_[root]; }

  /// Of two roots. Returns the one that stays.
  Place unite(Place a, Place b) {
    if (size_of(a) < size_of(b)) std::swap(a, b);
    parents_[a] += parents_[b];
    return parents_[b] = a;
  }

 private:
  std::vector<Place> parents_;  // A root has minus its size.
};

/// The edges span the rows, and each merges the clusters that hold its ends by then, at its cost.
Tree tree_from(std::span<const Edge> edges);

}  // namespace botrys
