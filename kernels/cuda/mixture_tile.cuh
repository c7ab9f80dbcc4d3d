// Distances and moments over a tile of rows that a block holds. A lane has 16 bytes of each column. For
// distances a warp takes a component; for moments a thread takes a few of them and goes down the rows.
#pragma once

#include "kernels/cuda/tuning.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/mixtures.h"

namespace botrys::kernels::cuda {

template <class T>
struct MixtureTile {
  static constexpr int kThreads = tuning::kMixtureThreads, kWarps = kThreads / kWarp;
  static constexpr int kOwn = 16 / sizeof(T), kRows = kWarp * kOwn;
  static constexpr int kSide = 4;  // Of a thread's square of moments.

  struct alignas(16) Own {
    T of[kOwn];
  };
  struct alignas(16) Band {
    T of[kBand];
  };

  /// Neighbouring threads that split the rows, if there are too few moments to go round.
  BOTRYS_HD static int slices_for(Index items) {
    int slices = 1;
    while (slices < kWarp && 2 * slices * items <= kThreads) slices *= 2;
    return slices;
  }
  BOTRYS_HD static Index sides(const MixturePlan& plan) { return ceil_div(plan.cols, kSide); }
  BOTRYS_HD static Index squares(const MixturePlan& plan) {
    return plan.seconds == Seconds::full ? sides(plan) * (sides(plan) + 1) / 2 : 0;
  }
  BOTRYS_HD static int slices(const MixturePlan& plan) {
    return slices_for(plan.k * greater(sides(plan), squares(plan)));
  }

  /// Between the components' cells, so that the threads of a quarter warp read different banks.
  BOTRYS_HD static int pitch(const MixturePlan& plan) { return kRows + slices(plan) % 8 * kOwn; }

  /// In values: the columns and the weights, their whitened copy, and the cells.
  BOTRYS_HD static Index column_room(const MixturePlan& plan) {
    return (round_up(plan.cols + 1, kSide) + (plan.spread == Spread::shared ? plan.padded() : 0)) * kRows;
  }
  BOTRYS_HD static Index room(const MixturePlan& plan) {
    return column_room(plan) + Index{plan.k} * pitch(plan);
  }

  const MixturePlan& plan;
  const T* head;       ///< The constants, factors and anchors, and the shapes unless they are triangles.
  const T* triangles;  ///< In global memory, from the plan's first parameter.
  T* columns;
  Band* staged;  ///< The warp's own 32.

  __device__ T* cells() const { return columns + column_room(plan); }
  __device__ T* weights() const { return columns + plan.cols * kRows; }

  __device__ void load(const T* from) const {
    for (int c = warp_id(); c <= plan.cols; c += kWarps)
      column(c)[lane_id()] = reinterpret_cast<const Own*>(from + c * kMixturePanel)[lane_id()];
  }

  /// Fills the cells with squared distances.
  __device__ void measure() const {
    if (plan.spread == Spread::shared) {
      for (int band = warp_id(); band * kBand < plan.cols; band += kWarps)
        transform(band, head + plan.anchor(0), triangles + plan.shared_triangle(),
                  [&](int row, const Own& y) { column(plan.cols + 1 + row)[lane_id()] = y; });
      __syncthreads();
    }
    for (int j = warp_id(), stride = pitch(plan); j < plan.k; j += kWarps) {
      Own q{};
      const T* anchor = head + plan.anchor(j);
      if (plan.spread == Spread::spherical) add_squares<false>(0, anchor, anchor, q);
      if (plan.spread == Spread::diagonal) add_squares<true>(0, anchor, head + plan.shape(j), q);
      if (plan.spread == Spread::shared) add_squares<false>(plan.cols + 1, head + plan.shape(j), anchor, q);
      for (int band = 0; plan.spread == Spread::full && band * kBand < plan.cols; ++band) {
        transform(band, anchor, triangles + plan.shape(j), [&](int, const Own& y) {
#pragma unroll
          for (int r = 0; r < kOwn; ++r) q.of[r] = fma(y.of[r], y.of[r], q.of[r]);
        });
      }
      reinterpret_cast<Own*>(cells() + j * stride)[lane_id()] = q;
    }
  }

  /// Adds the moments by the shares in the cells. Each sum has one owner.
  __device__ void add_moments(double* sums) const {
    const int split = slices(plan), k = plan.k;
    for (int first = 0, items = k * static_cast<int>(sides(plan)); first < items * split; first += kThreads) {
      const int item = (first + static_cast<int>(threadIdx.x)) / split;
      if ((first + warp_id() * kWarp) / split < items)
        add_columns(item % k, lesser(item, items - 1) / k * kSide, split, item < items ? sums : nullptr);
    }
    for (int first = 0, items = k * static_cast<int>(squares(plan)); first < items * split;
         first += kThreads) {
      const int item = (first + static_cast<int>(threadIdx.x)) / split, square = lesser(item, items - 1) / k;
      int down = static_cast<int>((sqrtf(8.0F * static_cast<float>(square) + 1.5F) - 1) / 2);
      down -= down * (down + 1) / 2 > square ? 1 : 0;
      if ((first + warp_id() * kWarp) / split < items)
        add_products(item % k, square, down * kSide, (square - down * (down + 1) / 2) * kSide, split,
                     item < items ? sums : nullptr);
    }
  }

 private:
  __device__ Own* column(int c) const { return reinterpret_cast<Own*>(columns + c * kRows); }

  template <bool Scaled>
  __device__ void add_squares(int first, const T* centre, const T* factors, Own& q) const {
#pragma unroll 4
    for (int c = 0; c < plan.cols; ++c) {
      const Own x = column(first + c)[lane_id()];
      const T middle = centre[c], factor = Scaled ? factors[c] : 1;
#pragma unroll
      for (int r = 0; r < kOwn; ++r) {
        const T gap = Scaled ? (x.of[r] - middle) * factor : x.of[r] - middle;
        q.of[r] = fma(gap, gap, q.of[r]);
      }
    }
  }

  // Calls `take(row of W, products)` for one band of W (x - centre).
  template <class Take>
  __device__ void transform(int band, const T* centre, const T* triangle, const Take& take) const {
    Own y[kBand] = {};
    const int end = lesser(band * kBand + kBand, plan.cols);
    for (int left = 0; left < end; left += kWarp) {
      const int count = lesser(kWarp, end - left);
      __syncwarp();
      for (int i = lane_id(); i < count * kBand / kOwn; i += kWarp)
        reinterpret_cast<Own*>(staged)[i] =
            reinterpret_cast<const Own*>(triangle + band_start(band) + left * kBand)[i];
      __syncwarp();
#pragma unroll 1
      for (int c = 0; c < count; ++c) {
        const Own x = column(left + c)[lane_id()];
        const Band w = staged[c];
        const T middle = centre[left + c];
#pragma unroll
        for (int s = 0; s < kBand * kOwn; ++s)
          y[s / kOwn].of[s % kOwn] = fma(x.of[s % kOwn] - middle, w.of[s / kOwn], y[s / kOwn].of[s % kOwn]);
      }
    }
#pragma unroll
    for (int row = 0; row < kBand; ++row) take(band * kBand + row, y[row]);
  }

  template <int N>
  __device__ static void fold(T (&values)[N], int split) {
    __syncwarp();
    for (int half = split / 2; half > 0; half /= 2) {
#pragma unroll
      for (T& value : values) value += __shfl_xor_sync(kAllLanes, value, half);
    }
  }

  struct Side {
    const Own* columns;  // A side may reach past the last column, into values whose sums are dropped.
    T centres[kSide];
  };

  __device__ Side side(int j, int first) const {
    Side side{column(first), {}};
#pragma unroll
    for (int c = 0; c < kSide; c += kOwn) {
      const Own centres = *reinterpret_cast<const Own*>(head + plan.anchor(j) + first + c);
#pragma unroll
      for (int i = 0; i < kOwn; ++i) side.centres[c + i] = centres.of[i];
    }
    return side;
  }

  // Threads with other columns go through the rows in another order, so that they read other banks.
  __device__ static int twist(int piece, int split) { return piece * split % kWarp; }

  __device__ void add_columns(int j, int left, int split, double* sums) const {
    const Side own = side(j, left);
    const Own* shares = reinterpret_cast<const Own*>(cells() + j * pitch(plan));
    T totals[2 * kSide + 1] = {};
    for (int turn = static_cast<int>(threadIdx.x) % split; turn < kWarp; turn += split) {
      const int i = turn ^ twist(left / kSide, split);
      const Own share = shares[i];
#pragma unroll
      for (int c = 0; c < kSide; ++c) {
        const Own x = own.columns[c * kWarp + i];
#pragma unroll
        for (int r = 0; r < kOwn; ++r) {
          const T gap = x.of[r] - own.centres[c], weighted = gap * share.of[r];
          totals[c] += weighted;
          totals[kSide + c] = fma(weighted, gap, totals[kSide + c]);
          if (c == 0) totals[2 * kSide] += share.of[r];
        }
      }
    }
    fold(totals, split);
    if (sums != nullptr && threadIdx.x % split == 0) {
      if (left == 0) sums[plan.mass(j)] += totals[2 * kSide];
#pragma unroll
      for (int c = 0; c < kSide; ++c) {
        if (left + c < plan.cols) sums[plan.first(j, left + c)] += totals[c];
        if (left + c < plan.cols && plan.seconds == Seconds::diagonal)
          sums[plan.first(j, plan.cols + left + c)] += totals[kSide + c];
      }
    }
    __syncwarp();
  }

  __device__ void add_products(int j, int square, int top, int left, int split, double* sums) const {
    const Side down = side(j, top), across = side(j, left);
    const Own* shares = reinterpret_cast<const Own*>(cells() + j * pitch(plan));
    T totals[kSide * kSide] = {};
    for (int turn = static_cast<int>(threadIdx.x) % split; turn < kWarp; turn += split) {
      const int i = turn ^ twist(square, split);
      const Own share = shares[i];
      Own gaps[kSide];
#pragma unroll
      for (int c = 0; c < kSide; ++c) gaps[c] = across.columns[c * kWarp + i];
#pragma unroll
      for (int s = 0; s < kSide * kOwn; ++s) gaps[s / kOwn].of[s % kOwn] -= across.centres[s / kOwn];
#pragma unroll
      for (int a = 0; a < kSide; ++a) {
        const Own x = down.columns[a * kWarp + i];
#pragma unroll
        for (int r = 0; r < kOwn; ++r) {
          const T weighted = (x.of[r] - down.centres[a]) * share.of[r];
#pragma unroll
          for (int b = 0; b < kSide; ++b)
            totals[a * kSide + b] = fma(weighted, gaps[b].of[r], totals[a * kSide + b]);
        }
      }
    }
    fold(totals, split);
#pragma unroll
    for (int s = 0; s < kSide * kSide; ++s) {
      const int a = top + s / kSide, b = left + s % kSide;
      if (sums != nullptr && threadIdx.x % split == 0 && a < plan.cols && b <= a)
        sums[plan.second(j, a, b)] += totals[s];
    }
    __syncwarp();
  }
};

}  // namespace botrys::kernels::cuda
