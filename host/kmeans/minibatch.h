// Mini-batch k-means, for every device. docs/kmeans.md defines it. It follows e-means (Bessa et al. 2026).
#pragma once

#include "host/kmeans/problem.h"

namespace botrys {

class MiniBatchTrainer {
 public:
  /// `data` and `engine` must outlive the trainer. All ranks make every call together.
  MiniBatchTrainer(const PreparedProblem& data, kernels::KMeansEngine& engine, Index cluster_count);

  /// `centers` is a row-major host matrix.
  void initialize(const AnyMatrixView& centers);

  /// The state is that of kernels::MiniBatchArrays.
  void set_state(std::span<const double> state);
  std::vector<double> get_state() const;

  /// Runs `epochs` passes from the initial centers, or resumes them from the checkpoint records under
  /// `checkpoint_key`. `on_progress` receives the completed fraction. Returns the number of updates.
  Index train(double epochs, kernels::RandomStream random, std::size_t checkpoint_key,
              const std::function<void(double)>& on_progress);

  /// One update whose batch is all of the rows. `update_index` counts the earlier ones.
  void update_incrementally(Index update_index, kernels::RandomStream random);

  /// Starts a fit of the engine from the current centers.
  void start_engine() const;

 private:
  void update(const kernels::BatchSampler& sampler, kernels::MovingAverage average);
  void accumulate(const kernels::MiniBatchShard& shard, const kernels::BatchSampler& sampler) const;
  void relocate_centers(kernels::RandomStream random);

  const PreparedProblem& data_;
  kernels::KMeansEngine& engine_;
  kernels::MiniBatchConfig config_;
  std::vector<kernels::MiniBatchShard> shards_;
  std::vector<Index> cells_;
};

}  // namespace botrys
