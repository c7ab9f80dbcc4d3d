// Any linkage under any metric, in the memory that there is. A cluster's row of distances to all others is
// kept while there is room, the largest clusters' first, and is otherwise computed again from its points.
// With room for every row this is the usual stored matrix.
#pragma once

#include <set>

#include "host/hclust/points.h"

namespace botrys {

struct RowBudget {
  RowBudget(Index points, Index clusters);

  Index least_bytes() const;
  kernels::RowProblem problem(const LinkagePoints& points, const PairSpace& space) const;

  Index padded, clusters, stride;
};

class CachedRows final : public kernels::ClusterEngine {
 public:
  /// `history` has the joins that were made before.
  CachedRows(const LinkagePoints& points, kernels::PairEngine& pairs, const kernels::RowProblem& problem,
             std::span<const kernels::Join> history);

  void nearest(std::span<const Place> queries, kernels::Neighbour* out) override;
  void join(std::span<const kernels::Join> joins) override;
  void keep(std::span<const Place> live) override;

 private:
  struct Cluster {
    Place column, row = -1;
    Place size = 1, next = -1, last;  // Its points are a list from its own place.
  };
  // By size and place. The smallest cluster gives up its row first.
  using Rank = std::pair<Place, Place>;

  kernels::RowJoin record(const kernels::Join& join);
  std::vector<Place> renumber(std::span<const Place> live);
  void fill(std::span<const Place> clusters);
  void pin(Place cluster);
  void unpin(Place cluster);

  kernels::RowProblem problem_;
  kernels::RowColumns columns_;
  std::unique_ptr<kernels::RowEngine> engine_;
  std::vector<Cluster> clusters_;
  std::vector<Place> place_at_, free_rows_;
  std::set<Rank> evictable_;
};

}  // namespace botrys
