// Linkage for few points, where a SIMD pass over all of them costs less than a search. A TreeProblem's points
// are measured as the k-d tree measures them, but they must be in order of their names.
#pragma once

#include "kernels/cpu/tree_engines.h"

namespace botrys::kernels {

struct PlacePair {
  double cost;
  Place low, high;
};

/// The minimum spanning tree, in no order. Of equal edges it prefers that with the first places.
std::vector<PlacePair> dense_spanning_tree(const TreeProblem& problem);

/// Costs are those of a ClusterEngine. A cluster has the place of its first point.
class DenseClusters {
 public:
  virtual ~DenseClusters() = default;

  /// Of equal pairs, that with the first places. The cost is infinite if all have overflowed.
  virtual PlacePair closest() = 0;

  /// Of that pair. `kept` is the heavier.
  virtual void join(const Join& join) = 0;
};

struct DenseRule {
  Blend blend;
  bool ward;
  std::span<const double> inverses;
  double tie_tolerance;
};

/// Clusters as centroids, under Euclidean distance.
std::unique_ptr<DenseClusters> dense_centroids(const TreeProblem& problem, const DenseRule& rule);

/// Clusters as the upper triangle of their blended distances, which takes about 4 n² bytes.
std::unique_ptr<DenseClusters> dense_table(ThreadPool& pool,
                                           std::variant<const TreeProblem*, const PairProblem*> problem,
                                           const DenseRule& rule, const OnShare& on_share);

}  // namespace botrys::kernels
