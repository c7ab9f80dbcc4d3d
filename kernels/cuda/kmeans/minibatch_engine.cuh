// The GPU's MiniBatchEngine.
#pragma once

#include "kernels/cuda/kmeans/sum_updater.cuh"
#include "kernels/cuda/nearest/nearest_search.cuh"

namespace botrys::kernels::cuda {

class GpuMiniBatchEngine final : public MiniBatchEngine {
 public:
  /// `points` is `problem` on the device, and `search` has its rows unless they are streamed. `scales` is the
  /// device copy of the problem's SumFormat::scales.
  GpuMiniBatchEngine(const Queue& queue, const KMeansProblem& problem, const MiniBatchConfig& config,
                     const Points& points, const double* scales, nearest::NearestSearch& search);

  /// Beside the memory of the NearestSearch.
  static Index estimate_bytes(const KMeansProblem& problem);

  const double* get_device_centers() const { return arrays_.centers; }

  void initialize(const RowMatrix& centers) override;
  void set_state(std::span<const double> state) override;
  void copy_state(std::span<double> state) override;
  void accumulate(const BatchSlice& slice) override;
  void add_sums(Index* cells) override;
  void set_sums(const Index* cells) override;
  void update(MovingAverage average) override;
  std::vector<ClusterScore> score_clusters(std::span<const Label> order) override;
  void relocate(std::span<const Relocation> relocations) override;
  void finish() override;

 private:
  void upload_gathered_rows(const BatchSlice& slice);

  const Queue& queue_;
  nearest::NearestSearch& search_;
  Points points_;
  int cluster_count_;
  DeviceArray<double> state_;
  DeviceArray<float> normals_;
  DeviceArray<float> offsets_;
  DeviceArray<double> split_gains_;
  DeviceArray<double> units_;
  DeviceArray<Index> cells_;
  SumUpdater sum_updater_;
  MiniBatchArrays arrays_;
  Sums sums_;
  DeviceArray<char> gathered_rows_;
  DeviceArray<double> gathered_weights_;
  DeviceArray<double> ordered_centers_;
  std::optional<nearest::NearestSearch> center_search_;
  Staged<Label> order_;
  Staged<ClusterScore> scores_;
  Staged<Relocation> relocations_;
};

}  // namespace botrys::kernels::cuda
