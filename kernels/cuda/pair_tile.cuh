// The metric half of the GPU's pairs engine. Each thread owns a point, and meets 16 others at a time, which
// are broadcast from shared memory. Up to 128 bytes of each point are loaded once and stay there; wider
// points flow through in chunks of that size.
#pragma once

#include "kernels/cuda/lanes.cuh"
#include "kernels/cuda/runtime/ptx.cuh"
#include "kernels/cuda/tuning.cuh"
#include "kernels/pairs.h"

namespace botrys::kernels::cuda {

#define BOTRYS_LANE __device__ __forceinline__
#include "kernels/pair_formulas-inl.h"
#undef BOTRYS_LANE

template <class T>
class PairTile {
 public:
  static constexpr int kThreads = tuning::kPairThreads, kOthers = tuning::kPairOthers;
  static constexpr int kChunk = tuning::kPairChunkBytes / sizeof(T);

  struct alignas(16) Group {
    T of[kOthers];

    /// By halving, as an index would move a group from registers to local memory.
    template <int Count = kOthers, int First = 0>
    __device__ T pick(int at) const {
      if constexpr (Count == 1) {
        return of[First];
      } else {
        const T low = pick<Count / 2, First>(at), high = pick<Count / 2, First + Count / 2>(at);
        return (at & Count / 2) != 0 ? high : low;
      }
    }
  };
  struct Shared {
    T own[kChunk][kThreads];
    Group others[kChunk][kPanel / kOthers], weights[kPanel / kOthers];
    ColumnRule<T> rules[kChunk];
  };

  /// The block's points begin at `first`; a thread past the end repeats the last place.
  __device__ PairTile(Shared& shared, const PairMetric& metric, const PairPoints<T>& owners, Index first,
                      const PairPoints<T>& others)
      : shared_(shared), metric_(metric), points_(others), cols_(static_cast<int>(others.cols)) {
    const Index place = lesser<Index>(first + threadIdx.x, owners.padded() - 1);
    own_ = owners.panel(place / kPanel) + place % kPanel;
  }

  /// Calls `reduce(first, distances, weights)` for each group of others that has any of begin .. end. A warp
  /// that is not `busy` only helps to load them, and its distances mean nothing. `Rough` allows roots
  /// that are not correctly rounded, for a reducer that only adds them up.
  template <Form F, bool Counted, bool Rough = false, class Reduce>
  __device__ void sweep(Index begin, Index end, Reduce& reduce, bool busy = true) const {
    const auto total = static_cast<T>(metric_.total), power = static_cast<T>(metric_.power);
    const bool resident = cols_ <= kChunk;
    const Index start = begin / kOthers * kOthers;
    for (Index first = start; first < end; first += kOthers) {
      const int group = static_cast<int>(first % kPanel) / kOthers;
      PairSum<T, F, Counted> sums[kOthers];
#pragma unroll
      for (auto& sum : sums) sum.clear();
      for (int chunk = 0; chunk < cols_; chunk += kChunk) {
        if (!resident || first == start || group == 0)
          stage(first, chunk, !resident || first == start, resident);
        for (int c = 0; c < lesser(kChunk, cols_ - chunk) && F != Form::stored && busy; ++c) {
          const T a = shared_.own[c][threadIdx.x];
          const Group b = shared_.others[c][group];
          const ColumnRule<T> rule = shared_.rules[c];
#pragma unroll
          for (int j = 0; j < kOthers; ++j) sums[j].add(a, b.of[j], rule, power);
        }
      }
      Group distances;
      bool rooted = false;
      if constexpr (Rough && F == Form::squares && !Counted && sizeof(T) == 4) {
        rooted = metric_.root;
#pragma unroll
        for (int j = 0; j < kOthers; ++j) distances.of[j] = ptx::root(sums[j].sum);
      }
#pragma unroll
      for (int j = 0; j < kOthers && !rooted; ++j) {
        distances.of[j] = F == Form::stored
                              ? points_.stored.at(Lanes<T>::word(shared_.others[0][group].of[j]),
                                                  Lanes<T>::word(shared_.own[0][threadIdx.x]))
                              : sums[j].finish(metric_, total, power);
      }
      reduce(first, distances, shared_.weights[group]);
    }
  }

 private:
  // A whole panel of others if the points are resident, and otherwise only the group at `first`.
  __device__ void stage(Index first, int chunk, bool own_too, bool whole_panel) const {
    const int width = lesser(kChunk, cols_ - chunk), thread = static_cast<int>(threadIdx.x);
    const int shift = whole_panel ? 6 : 4, from = whole_panel ? 0 : static_cast<int>(first % kPanel);
    static_assert(kPanel == 1 << 6 && kOthers == 1 << 4);
    const T* panel = points_.panel(first / kPanel) + chunk * kPanel;
    __syncthreads();
    for (int c = 0; c < width && own_too; ++c) shared_.own[c][thread] = own_[Index{chunk + c} * kPanel];
    if (own_too && thread < width) shared_.rules[thread] = points_.rules[chunk + thread];
    for (int i = thread; i < width << shift; i += kThreads) {
      const int at = (i >> shift) * kPanel + from + (i & ((1 << shift) - 1));
      reinterpret_cast<T*>(shared_.others)[at] = panel[at];
    }
    if (thread < kPanel && chunk == 0)
      reinterpret_cast<T*>(shared_.weights)[thread] = points_.weights[first / kPanel * kPanel + thread];
    __syncthreads();
  }

  Shared& shared_;
  const PairMetric& metric_;
  const PairPoints<T>& points_;
  int cols_;
  const T* own_;
};

}  // namespace botrys::kernels::cuda
