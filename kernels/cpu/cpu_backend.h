// The CPU as a device.
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/thread_pool.h"

namespace botrys::kernels {

inline Index cpu_runs(const MixturePlan& plan, Index rows) {
  return plan.runs(ceil_div(rows, kMixturePanel), 8, 128);
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(ThreadPool& pool) : pool_(pool) {}

  std::string name() const override { return "cpu"; }
  Index estimate_kmeans_bytes(const KMeansProblem& problem) const override;
  std::unique_ptr<KMeansShard> make_kmeans_engine(const KMeansProblem& problem) override;
  std::unique_ptr<PairEngine> pair_engine(const PairProblem& problem) override;
  std::unique_ptr<ClusterEngine> centroid_engine(CentroidProblem problem) override;
  Index mixture_bytes(const MixturePlan& plan, Index rows) const override;
  std::unique_ptr<MixtureEngine> mixture_engine(const MixtureProblem& problem) override;
  std::unique_ptr<Conveyor> conveyor(Index bytes) override { return std::make_unique<Slots>(bytes); }

  std::unique_ptr<PeakProbe> peak_probe(Index bytes) override;

 private:
  class Slots final : public Conveyor {
   public:
    explicit Slots(Index bytes) : slots_{Buffer<char>(bytes), Buffer<char>(bytes)} {}
    void* stage(int slot) override { return slots_[slot].data(); }
    void send(int /*slot*/, Index /*bytes*/) override {}
    const void* arrival(int slot) override { return slots_[slot].data(); }

   private:
    Buffer<char> slots_[2];  // NOLINT(modernize-use-default-member-init): it depends on an argument.
  };

  ThreadPool& pool_;
};

}  // namespace botrys::kernels
