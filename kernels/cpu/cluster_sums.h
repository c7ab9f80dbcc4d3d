// Each cluster's exact weighted sum of rows, kept up to date as rows move.
#pragma once

#include <memory>

#include "kernels/cpu/thread_pool.h"
#include "kernels/interface/kmeans.h"

namespace botrys::kernels {

struct Move {
  const void*
      values;  ///< The row, in the problem's element type. A compact one lies in the problem's values.
  double weight;
  Label from;  ///< Negative if the row had no cluster.
  Label to;
};

class ClusterSums {
 public:
  virtual ~ClusterSums() = default;

  /// Workers may call this at once. `cold` rows are prefetched.
  virtual void apply(std::span<const Move> moves, int worker, bool cold) = 0;

  /// Returns the number of clusters with no weight. Unless `centres` is null, the centres of the clusters
  /// that changed since they were last written become their means.
  virtual Index update(double* centres) = 0;

  /// As KMeansShard::add_sums. Call it after `update`.
  virtual void add_to(Index* totals) const = 0;

  /// A cluster's cells, by limb and column, which the caller may change. Each limb is padded alike. Workers
  /// may call this at once for different clusters.
  virtual std::span<Index> merge_cluster(Index cluster) = 0;

  /// Makes the next update write every centre.
  virtual void invalidate() = 0;
};

Index cluster_sums_bytes(const KMeansProblem& problem, Index k, int threads);

/// Sums of k empty clusters.
std::unique_ptr<ClusterSums> make_cluster_sums(ThreadPool& pool, const KMeansProblem& problem, Index k);

}  // namespace botrys::kernels
