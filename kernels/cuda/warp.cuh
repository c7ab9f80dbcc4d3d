// What the lanes of a warp do together.
#pragma once

#include <bit>

#include "kernels/block_sums.h"

namespace botrys::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;
static_assert(kStrands == kWarp);

__device__ inline int lane_id() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline int warp_id() { return static_cast<int>(threadIdx.x / kWarp); }

/// How many of a ballot's votes come from lower lanes.
__device__ inline int lanes_before(unsigned votes) { return __popc(votes & ((1U << lane_id()) - 1)); }

__device__ inline Index atomic_add(Index* to, Index amount) {
  return static_cast<Index>(
      atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(amount)));
}

/// Moves a value of any size between lanes; `shuffle` moves one word.
template <class T, class Shuffle>
__device__ T by_words(T value, Shuffle shuffle) {
  struct Words {
    unsigned of[sizeof(T) / 4];
  };
  auto words = std::bit_cast<Words>(value);
#pragma unroll
  for (unsigned& word : words.of) word = shuffle(word);
  return std::bit_cast<T>(words);
}

/// Combines the values of each run of `Width` lanes, in every lane of the run, and in the order of
/// fold_strands.
template <int Width = kWarp, class T, class Combine>
__device__ T warp_fold(T value, Combine combine) {
  for (int half = Width / 2; half > 0; half /= 2)
    value = combine(value,
                    by_words(value, [&](unsigned word) { return __shfl_xor_sync(kAllLanes, word, half); }));
  return value;
}

template <int Width = kWarp, class T>
__device__ T warp_sum(T value) {
  return warp_fold<Width>(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ T warp_least(T value) {
  return warp_fold(value, [](const T& a, const T& b) { return lesser(a, b); });
}

/// The calling lane's half of its warp. The two halves hold different data, and make each call together.
struct HalfWarp {
  static constexpr int kLanes = kWarp / 2;
  const int lane = lane_id() % kLanes;

  /// This half's bits of a ballot.
  __device__ unsigned own(unsigned votes) const { return votes >> (lane_id() - lane) & 0xffff; }

  template <class T>
  __device__ T read(T value, int from) const {
    return by_words(value, [&](unsigned word) { return __shfl_sync(kAllLanes, word, from, kLanes); });
  }
};

/// One warp adds a block's values in the order of block_sums.h.
template <class T>
__device__ T sum_block(const T* values) {
  T strand = 0;
  for (int r = lane_id(); r < kBlockRows; r += kStrands) strand += values[r];
  return warp_sum(strand);
}

inline constexpr int kStripColumns = 16;
inline constexpr int kStripTile = (kWarp + 1) * kStripColumns;

/// Where a row of a tile in shared memory begins. A spare word wherever the starts come back to bank 0 keeps
/// both row and column order free of conflicts.
__device__ inline int row_start(int row, int width) { return row * width + row * (width & -width) / kWarp; }

/// Turns 32 row-major rows around through `tile`, the warp's own shared memory. `produce(r, c)` is called
/// with neighbouring lanes on neighbouring cells; then `consume(c, value)` gets lane r's row in column order.
template <class T, class Produce, class Consume>
__device__ void turn_strip(T* tile, int cols, Produce produce, Consume consume) {
  for (int first = 0; first < cols; first += kStripColumns) {
    const int width = lesser(kStripColumns, cols - first);
    if (width == kStripColumns) {  // All reads are under way before the first is stored.
      constexpr int kAbreast = kWarp / kStripColumns;
      const int r = lane_id() / kStripColumns, c = lane_id() % kStripColumns;
      T values[kStripColumns];
#pragma unroll
      for (int i = 0; i < kStripColumns; ++i) values[i] = produce(i * kAbreast + r, first + c);
#pragma unroll
      for (int i = 0; i < kStripColumns; ++i)
        tile[row_start(i * kAbreast + r, kStripColumns) + c] = values[i];
    } else {
#pragma unroll 4
      for (int i = lane_id(); i < kWarp * width; i += kWarp)
        tile[row_start(i / width, width) + i % width] = produce(i / width, first + i % width);
    }
    __syncwarp();
#pragma unroll 8
    for (int c = 0; c < width; ++c) consume(first + c, tile[row_start(lane_id(), width) + c]);
    __syncwarp();
  }
}

}  // namespace botrys::kernels::cuda
