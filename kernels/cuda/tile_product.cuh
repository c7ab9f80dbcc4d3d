// Dot products of a block's rows with every centre, on tensor cores, one tile of centres at a time. Chunks of
// 32 columns flow through a ring in shared memory; rows of up to 128 columns are loaded once and stay there.
#pragma once

#include "kernels/cuda/codes.cuh"
#include "kernels/cuda/runtime/ptx.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {

/// Lane 4g + t of a warp holds rows g, g + 8, g + 16 and g + 24, which are its slots 0 to 3, against the
/// tile's centres 8n + 2t and 8n + 2t + 1. It owns the row in slot t.
class TileProduct {
 public:
  static constexpr int kRows = tuning::kTensorThreads, kCentres = tuning::kTensorCentres, kSlots = 4;
  static constexpr int kPerSlot = kCentres / 4;

  struct Stage {
    uint4 rows[kRows * 4], centres[kCentres * 4];
    float4 norms[kCentres / 2];
  };
  static constexpr int kSharedBytes = sizeof(Stage) * tuning::kTensorStages;

  __device__ static int owned_row() { return warp_id() * kWarp + lane_id() % 4 * 8 + lane_id() / 4; }

  /// The tile's centre behind a lane's score number `i` of a slot.
  __device__ static int centre_of(int lane, int i) { return i / 2 * 8 + lane % 4 * 2 + i % 2; }

  /// A value of each of the lane's slots, from the lanes that own them.
  template <class T>
  __device__ static void spread(T owned, T (&slots)[kSlots]) {
#pragma unroll
    for (int s = 0; s < kSlots; ++s) slots[s] = __shfl_sync(kAllLanes, owned, (lane_id() & ~3) + s);
  }

  /// From a value for each of the lane's slots to the four lanes' values for the row that it owns.
  __device__ static void collect(float (&values)[kSlots]) {
#pragma unroll
    for (int distance = 1; distance < kSlots; distance *= 2) {
      const bool upper = (lane_id() & distance) != 0;
#pragma unroll
      for (int s = 0; s < kSlots; ++s) {
        if ((s & distance) != 0) continue;
        const float low = values[s], high = values[s + distance];
        const float other = __shfl_xor_sync(kAllLanes, upper ? low : high, distance);
        values[s] = upper ? other : low;
        values[s + distance] = upper ? high : other;
      }
    }
  }

  /// From the products with the tile's centres 8n to 8n + 7. `scales` are the slots' own, times -2.
  template <class OnScore>
  __device__ static void score(const float (&upper)[4], const float (&lower)[4], const float4* norms, int n,
                               const float (&scales)[kSlots], OnScore& on_score) {
    const float4 two = norms[4 * n + lane_id() % 4];
#pragma unroll
    for (int s = 0; s < kSlots; ++s) {
      const float* dots = (s < 2 ? upper : lower) + s % 2 * 2;
      on_score(s, 2 * n, fmaf(dots[0] * two.x, scales[s], two.y));
      on_score(s, 2 * n + 1, fmaf(dots[1] * two.z, scales[s], two.w));
    }
  }

  /// Calls `on_score(slot, i, score)` for each of the lane's scores in a tile, slot 0 first, and then
  /// `on_tile(first_centre)`. A score is a filtered squared distance less the row's norm. `row` is the lane's
  /// own.
  template <class OnScore, class OnTile>
  __device__ static void run(Stage* ring, const Codes& rows, Index row, float row_scale, const Codes& centres,
                             int k, OnScore on_score, OnTile on_tile) {
    constexpr int kStages = tuning::kTensorStages;
    const int chunks = rows.chunks, tiles = static_cast<int>(ceil_div(k, kCentres));
    const bool resident = chunks <= kStages;
    const uint4* slot_rows[kSlots];
    Index slot_numbers[kSlots];
    float scales[kSlots];
    spread(row, slot_numbers);
#pragma unroll
    for (int s = 0; s < kSlots; ++s) slot_rows[s] = rows.part(slot_numbers[s], 0, lane_id() % 4);
    spread(-2 * row_scale, scales);

    int next_tile = 0, next_chunk = 0, next_stage = 0;
    const auto fetch = [&] {
      if (next_tile < tiles) {
        if (!resident || next_tile == 0) fetch_rows(ring[next_stage], slot_rows, next_chunk);
        fetch_centres(ring[next_stage], centres, next_tile, next_chunk);
      }
      ptx::cp_async_commit();
      next_stage = (next_stage + 1) % kStages;
      if (++next_chunk == chunks) next_chunk = 0, ++next_tile;
    };
    __syncthreads();
    for (int s = 0; s + 1 < kStages; ++s) fetch();

    for (int tile = 0, stage = kStages - 1; tile < tiles; ++tile) {
      float dots[2][kCentres / 8][4] = {};
#pragma unroll 1
      for (int chunk = 0; chunk < chunks; ++chunk) {
        ptx::cp_async_wait<kStages - 2>();
        __syncthreads();
        fetch();
        stage = (stage + 1) % kStages;
        multiply(ring[resident ? chunk : stage].rows, ring[stage].centres, dots);
      }
#pragma unroll
      for (int n = 0; n < kCentres / 8; ++n)
        score(dots[0][n], dots[1][n], ring[stage].norms, n, scales, on_score);
      on_tile(tile * kCentres);
    }
  }

 private:
  // A row of a chunk is four 16-byte parts, shuffled so that ldmatrix meets no bank twice. The
  // pattern repeats every 8 rows.
  __device__ static int place(int row, int part) { return row * 4 + (part ^ (row >> 1 & 3)); }

  __device__ static void fetch_rows(Stage& stage, const uint4* const (&slot_rows)[kSlots], int chunk) {
#pragma unroll
    for (int s = 0; s < kSlots; ++s) {
      const int first = place(warp_id() * kWarp + lane_id() / 4, lane_id() % 4);
      ptx::cp_async_16(&stage.rows[first + 8 * s * 4], slot_rows[s] + 4 * chunk);
    }
  }

  __device__ static void fetch_centres(Stage& stage, const Codes& centres, int tile, int chunk) {
#pragma unroll
    for (int pass = 0; pass < kCentres * 4 / kRows; ++pass) {
      const int i = pass * kRows + static_cast<int>(threadIdx.x);
      ptx::cp_async_16(&stage.centres[place(i / 4, i % 4)],
                       centres.part(Index{tile} * kCentres + i / 4, chunk, i % 4));
    }
    if (chunk + 1 == centres.chunks && threadIdx.x < kCentres / 2) {
      ptx::cp_async_16(&stage.norms[threadIdx.x], centres.norms + Index{tile} * kCentres + 2 * threadIdx.x);
    }
  }

  __device__ static void multiply(const uint4* rows, const uint4* centres,
                                  float (&dots)[2][kCentres / 8][4]) {
    const int lane = lane_id();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      std::uint32_t a[2][4];
#pragma unroll
      for (int m = 0; m < 2; ++m)
        ptx::ldmatrix_x4(a[m],
                         rows + place(warp_id() * kWarp + lane % 16, 2 * half + lane / 16) + 16 * m * 4);
#pragma unroll
      for (int n = 0; n < kCentres / 8; n += 2) {
        std::uint32_t b[4];
        ptx::ldmatrix_x4(b, centres + place(lane / 16 * 8 + lane % 8, 2 * half + lane / 8 % 2) + 8 * n * 4);
#pragma unroll
        for (int m = 0; m < 2; ++m) {
          ptx::mma(dots[m][n], a[m], b[0], b[1]);
          ptx::mma(dots[m][n + 1], a[m], b[2], b[3]);
        }
      }
    }
  }
};

}  // namespace botrys::kernels::cuda
