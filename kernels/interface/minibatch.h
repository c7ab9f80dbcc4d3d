// The device operations of mini-batch k-means. Every engine gives the same bits.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/math/minibatch.h"
#include "kernels/math/row_matrix.h"

namespace botrys::kernels {

struct MiniBatchConfig {
  Index cluster_count = 0;
  int limb_count = 1;  ///< Batch sums keep this many leading limbs of the problem's SumFormat.
};

/// Consecutive positions of one batch.
struct BatchSlice {
  BatchSampler sampler;
  Index first_position = 0;
  Index count = 0;
  Index first_row = 0;  ///< The sampler's index of the engine's row 0.

  /// If not null, these `count` rows in host memory replace the engine's rows. They have its element type.
  const void* gathered_rows = nullptr;
  const double* gathered_weights = nullptr;

  /// The index, among the engine's or the gathered rows, of item `index` of the slice.
  BOTRYS_HD Index get_local_row(Index index) const {
    return gathered_rows != nullptr ? index : sampler.get_row(first_position + index) - first_row;
  }
};

/// Keeps the MiniBatchArrays on its device. It must not outlive the KMeansEngine that made it.
class MiniBatchEngine {
 public:
  virtual ~MiniBatchEngine() = default;

  /// Starts from these centers, in host memory, with no mass.
  virtual void initialize(const RowMatrix& centers) = 0;

  /// The state has MiniBatchArrays::get_state_size values, and the centers come first.
  virtual void set_state(std::span<const double> state) = 0;

  /// Copies the first `state.size()` values of the state.
  virtual void copy_state(std::span<double> state) = 0;

  /// Adds each row of the slice to the sums of one half of its nearest cluster.
  virtual void accumulate(const BatchSlice& slice) = 0;

  /// `cells` is indexed by half, limb and column, with the weight last.
  virtual void add_sums(Index* cells) = 0;
  virtual void set_sums(const Index* cells) = 0;

  /// Folds the sums into the moving averages, and resets them to zero.
  virtual void update(MovingAverage average) = 0;

  /// `order` is a permutation of the clusters. The neighbor of each of its first size / 2 clusters is the
  /// nearest of the others, and conversely; a tie goes to the earliest in `order`. The result is indexed by
  /// cluster.
  virtual std::vector<ClusterScore> score_clusters(std::span<const Label> order) = 0;

  /// No cluster may occur twice.
  virtual void relocate(std::span<const Relocation> relocations) = 0;

  /// Moves each center to the mean of its rows in the updates that had `is_last_epoch`.
  virtual void finish() = 0;
};

/// An engine, and the rows that it serves.
struct MiniBatchShard {
  std::unique_ptr<MiniBatchEngine> engine;
  Index first_row = 0;
  Index row_count = 0;
  Index block_rows = 0;  ///< 0 if the engine has the rows. Otherwise the most rows of one gathered slice.
};

}  // namespace botrys::kernels
