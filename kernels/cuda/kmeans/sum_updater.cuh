// Applies a list of moves to the clusters' fixed-point sums. The moves are counting-sorted by cluster, so
// that a thread adds a run of rows in registers, and needs an atomic only where the cluster changes.
#pragma once

#include "kernels/cuda/kmeans/step.cuh"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

/// What a kernel needs to record moves.
struct MoveList {
  std::uint32_t* rows;
  int2* clusters;  ///< The source, negative if the row had no cluster, and the target.
  int* move_count;
  int* cluster_counts;  ///< Additions plus removals; cluster j is at j * counter_stride.
  int counter_stride;

  /// `index` is below the final `*move_count`, which the caller maintains.
  __device__ void record(int index, std::uint32_t row, Label source, Label target) const {
    rows[index] = row;
    clusters[index] = {source, target};
    atomicAdd(cluster_counts + target * counter_stride, 1);
    if (source >= 0) atomicAdd(cluster_counts + source * counter_stride, 1);
  }
};

class SumUpdater {
 public:
  SumUpdater(const Queue& queue, Index max_move_count, Index max_cluster_count);

  static Index estimate_bytes(Index max_move_count, Index max_cluster_count) {
    return 28 * max_move_count + 8 * max_cluster_count * get_counter_stride(max_cluster_count);
  }

  MoveList get_moves() const;

  /// Applies the recorded moves of rows of `points`, and empties the list.
  void enqueue_apply(const Points& points, const Sums& sums, int cluster_count) const;

 private:
  /// Few counters each get a cache line, since atomics on one line serialize.
  static int get_counter_stride(Index cluster_count) { return cluster_count <= 512 ? 32 : 1; }

  const Queue& queue_;
  int counter_stride_;
  DeviceArray<std::uint32_t> rows_;
  DeviceArray<int2> clusters_;
  DeviceArray<uint2> entries_;
  DeviceArray<int> totals_;
  DeviceArray<int> cluster_counts_;
  DeviceArray<int> cursors_;
};

}  // namespace botrys::kernels::cuda
