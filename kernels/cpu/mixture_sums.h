// The order in which the CPU adds a mixture's sums over rows. Runs of kMixtureRun rows are the leaves of a
// binary tree, so blocks of a power of two of runs can be summed apart, and give the same bits.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>

#include "kernels/cpu/cpu_backend.h"

namespace botrys::kernels {

inline constexpr Index kRunPanels = 8, kMixtureRun = kRunPanels * kMixturePanel;

/// The runs whose sums the engine keeps at once: all, or a power of two.
inline Index runs_at_once(const MixturePlan& plan, Index rows) {
  const auto most = greater<Index>(cpu_runs(plan, rows), 1);
  return most * kMixtureRun >= rows ? most
                                    : static_cast<Index>(std::bit_floor(static_cast<std::size_t>(most)));
}

/// Between the columns of scratch arrays. It is no power of two, so that they spread over the cache's sets.
inline constexpr Index kPitch = kMixturePanel + 16;

/// The values that each of the CPU's workers keeps for the largest plan of a batch.
inline Index mixture_scratch(const MixturePlan& plan) { return (plan.k + plan.padded()) * kPitch; }

/// The tree's upper levels, over the sums of equal blocks. The last block may be short.
class PairwiseSum {
 public:
  /// The most arrays that it keeps for so many blocks.
  static Index depth(Index blocks) {
    return static_cast<Index>(std::bit_width(static_cast<std::size_t>(greater<Index>(blocks - 1, 0))));
  }

  /// It changes `sums`. Those of the `last` block become the total.
  void add(std::span<double> sums, bool last) {
    for (Index merges = last ? std::ssize(waiting_) : std::countr_one(blocks_); merges > 0; --merges) {
      std::ranges::transform(sums, waiting_.back(), sums.begin(), std::plus());
      waiting_.pop_back();
    }
    if (!last) waiting_.emplace_back(sums.begin(), sums.end());
    ++blocks_;
  }

 private:
  std::vector<std::vector<double>> waiting_;
  std::size_t blocks_ = 0;
};

}  // namespace botrys::kernels
