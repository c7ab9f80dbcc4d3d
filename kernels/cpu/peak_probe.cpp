// The CPU's peak rates, on the SIMD target in use and all of the pool's threads.
#include "kernels/cpu/cpu_backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/peak_probe.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

class Probe final : public PeakProbe {
 public:
  Probe(ThreadPool& pool, Index bytes)
      : pool_(pool), values_(round_up(bytes / 4, kPiece), 1), sinks_(Index{16} * pool.size()) {}

  double read_memory() override {
    pool_.parallel_for(values_.size(), kPiece, [&](Index begin, Index end, int worker) {
      constexpr Index kStreams = 4, kAhead = 512;
      auto sum = hn::Zero(Tag<int32_t>());
      for (Index i = begin; i < begin + (end - begin) / kStreams; i += kLanes<int32_t>) {
        for (Index at = i; at < end; at += kPiece / kStreams) {
          __builtin_prefetch(values_.data() + at + kAhead);
          sum = hn::Xor(sum, hn::Load(Tag<int32_t>(), &values_[at]));
        }
      }
      sink(worker) += sum_lanes<int32_t>(sum);
    });
    return 4 * static_cast<double>(values_.size());
  }

  double multiply_floats() override { return 2 * repeat<float>(); }
  double multiply_codes() override { return 4 * repeat<int32_t>(); }

 private:
  static constexpr Index kPiece = 1 << 19;
  static constexpr int kChains = kHas32Registers ? 24 : 12;  // Enough to hide the instructions' latency.

  double& sink(int worker) { return sinks_[Index{16} * worker]; }

  // Returns how many lanes took a step.
  template <class T>
  double repeat() {
    constexpr Index kRounds = 1 << 16;
    const Index pieces = Index{8} * pool_.size();
    pool_.parallel_for(pieces, 1, [&](Index, Index, int worker) { sink(worker) += chains<T>(kRounds); });
    return static_cast<double>(pieces * kRounds * kChains * kLanes<T>);
  }

  template <class T>
  HWY_NOINLINE double chains(Index rounds) const {
    const Tag<T> d;
    const auto one = hn::Set(d, static_cast<T>(values_[0]));
    Vec<T> sums[kChains];
    for (int i = 0; i < kChains; ++i) sums[i] = hn::Iota(d, i);
    for (Index round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
      for (auto& sum : sums) {
        if constexpr (std::is_same_v<T, float>) {
          sum = hn::MulAdd(sum, one, one);
        } else {
          sum = add_pair_products(one, one, sum);
        }
      }
    }
    double total = 0;
#pragma GCC unroll 24
    for (const auto& sum : sums) total += sum_lanes<T>(sum);
    return total;
  }

  ThreadPool& pool_;
  Buffer<std::int32_t> values_;
  std::vector<double> sinks_;
};

std::unique_ptr<PeakProbe> make_probe(ThreadPool& pool, Index bytes) {
  return std::make_unique<Probe>(pool, bytes);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_probe);

std::unique_ptr<PeakProbe> CpuBackend::peak_probe(Index bytes) {
  return HWY_DYNAMIC_DISPATCH(make_probe)(pool_, bytes);
}

}  // namespace botrys::kernels
#endif
