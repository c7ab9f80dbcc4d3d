// The search main loop for compute capability 8.0 and later, within 99 KB of shared memory. A block takes 256
// rows against tiles of 128 points, and a warp takes 32 of the rows.
#pragma once

#include "kernels/cuda/nearest/layout.cuh"
#include "kernels/cuda/runtime.cuh"
#include "kernels/cuda/runtime/ptx.cuh"

namespace botrys::kernels::cuda::nearest {

struct MmaTile {
  static constexpr int kRows = 256;
  static constexpr int kPoints = 128;
  static constexpr int kPanels = kPoints / kPanelPoints;
  static constexpr int kThreads = 256;
  static constexpr int kRowBytes = kRows * kChunkBytes;
  static constexpr int kStageBytes = kRowBytes + kPoints * kChunkBytes;
  static constexpr int kPanelBytes = kPanels * sizeof(PanelStats);

  /// Double-buffered. A stage has one chunk of the rows, then one chunk of the points.
  struct alignas(128) SharedStorage {
    std::uint8_t stages[2][kStageBytes];
    PanelStats panels[2][kPanels];
  };
  static_assert(sizeof(SharedStorage) <= 99 << 10);
};

/// Copies the block's stages in the order in which the main loop uses them. Four lanes copy 64 bytes of a
/// row.
class MmaStageLoader {
 public:
  __device__ explicit MmaStageLoader(const SearchOperands& operands)
      : row_tile_(static_cast<int>(blockIdx.x)) {
    load_row_tile(operands);
  }

  /// `stage` and `panels` are shared-memory addresses. `panels` is written only for the first chunk of a
  /// tile.
  __device__ void prefetch_stage(const SearchOperands& operands, std::uint32_t stage, std::uint32_t panels) {
    if (point_count_ > 0) {
      copy_stage(operands, stage, panels);
      advance(operands);
    }
    ptx::cp_async_commit();
  }

 private:
  // Rows r and r + 4 swizzle to opposite halves of the banks, so neighboring lane groups take those.
  __device__ static int get_row_offset() {
    return static_cast<int>(threadIdx.x / kWarp * kWarp + threadIdx.x / 4 % 2 * 4 + threadIdx.x / 8 % 4);
  }

  __device__ void load_row_tile(const SearchOperands& operands) {
    const RowTile<MmaTile::kRows> tile(operands, row_tile_);
    point_count_ = tile.get_point_count();
#pragma unroll
    for (int i = 0; i < 4; ++i) rows_[i] = tile.load_row(operands, get_row_offset() + 8 * i);
  }

  __device__ void copy_stage(const SearchOperands& operands, std::uint32_t stage,
                             std::uint32_t panels) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int unit = static_cast<int>(threadIdx.x % 4) + 4 * half;
      const std::uint32_t destination =
          stage + get_row_offset() * kChunkBytes + 16 * (unit ^ (get_row_offset() & 7));
#pragma unroll
      for (int i = 0; i < 4; ++i)
        ptx::cp_async_16(destination + 8 * i * kChunkBytes,
                         operands.get_row_codes(rows_[i], byte_ + 16 * unit));
    }
    const std::uint8_t* point_codes =
        operands.get_point_codes(first_slot_) + (byte_ * kBlockPoints + 16 * threadIdx.x);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      ptx::cp_async_16(stage + MmaTile::kRowBytes + 16 * threadIdx.x + 4096 * i, point_codes + 4096 * i);
    if (byte_ == 0 && 16 * threadIdx.x < MmaTile::kPanelBytes) {
      const auto* source = reinterpret_cast<const uint4*>(operands.panel_stats + first_slot_ / kPanelPoints);
      ptx::cp_async_16(panels + 16 * threadIdx.x, source + threadIdx.x);
    }
  }

  __device__ void advance(const SearchOperands& operands) {
    byte_ += kChunkBytes;
    if (byte_ < operands.row_code_bytes) return;
    byte_ = 0;
    first_slot_ += MmaTile::kPoints;
    if (first_slot_ < point_count_) return;
    first_slot_ = 0;
    row_tile_ += static_cast<int>(gridDim.x);
    load_row_tile(operands);
  }

  std::uint32_t rows_[4];
  int row_tile_;
  int point_count_;
  int first_slot_ = 0;
  int byte_ = 0;
};

/// Adds the products of 32 bytes of the warp's 32 rows and the tile's 128 points. The addresses are the
/// lane's.
template <class Dot>
__device__ void multiply_step(Dot (&dots)[2][MmaTile::kPoints / 2], std::uint32_t row_address,
                              std::uint32_t point_address) {
  std::uint32_t a[2][4];
  std::uint32_t b[4];
#pragma unroll
  for (int m = 0; m < 2; ++m) ptx::ldmatrix_x4(a[m], row_address + m * 16 * kChunkBytes);
#pragma unroll
  for (int n = 0; n < 8; ++n) {
    ptx::ldmatrix_x4(b, point_address + n * 16 * kChunkBytes);
#pragma unroll
    for (int m = 0; m < 2; ++m) {
      ptx::mma(dots[m] + 8 * n, a[m], b[0], b[1]);
      ptx::mma(dots[m] + 8 * n + 4, a[m], b[2], b[3]);
    }
  }
}

template <class Dot, class Epilogue>
__global__ void __launch_bounds__(MmaTile::kThreads, 1)
    search_mma_kernel(SearchOperands operands, typename Epilogue::Params params) {
  extern __shared__ MmaTile::SharedStorage mma_storage[];
  MmaTile::SharedStorage& shared = mma_storage[0];
  const std::uint32_t stages = ptx::to_shared_address(shared.stages);
  const std::uint32_t panels = ptx::to_shared_address(shared.panels);
  MmaStageLoader loader(operands);
  loader.prefetch_stage(operands, stages, panels);
  const unsigned lane = threadIdx.x % kWarp;
  const std::uint32_t a_offset = (threadIdx.x - lane + lane % 16) * kChunkBytes + (lane / 16 ^ lane % 8) * 16;
  const std::uint32_t b_offset =
      MmaTile::kRowBytes + (lane / 16 * 8 + lane % 8) * kChunkBytes + (lane / 8 % 2 ^ lane % 8) * 16;
  const auto row_offset = static_cast<int>(threadIdx.x - lane + lane / 4);
  std::uint32_t parities = 0;  // Bit 0 is the current stage, and bit 1 the current buffer of panels.

  for (int row_tile = static_cast<int>(blockIdx.x);; row_tile += static_cast<int>(gridDim.x)) {
    const RowTile<MmaTile::kRows> tile(operands, row_tile);
    const int point_count = tile.get_point_count();
    if (point_count == 0) return;
    const auto make_epilogue = [&](int offset) {
      return Epilogue(params, {tile.load_row(operands, offset), tile.load_row(operands, offset + 8)},
                      {tile.get_position(offset), tile.get_position(offset + 8)});
    };
    Epilogue epilogues[2] = {make_epilogue(row_offset), make_epilogue(row_offset + 16)};
    for (int first_slot = 0; first_slot < point_count; first_slot += MmaTile::kPoints) {
      Dot dots[2][MmaTile::kPoints / 2] = {};
#pragma unroll 1
      for (int remaining_bytes = operands.row_code_bytes; remaining_bytes > 0;
           remaining_bytes -= kChunkBytes) {
        const std::uint32_t stage = stages + (parities & 1) * MmaTile::kStageBytes;
        parities ^= 1;
        ptx::cp_async_wait<0>();
        __syncthreads();
        loader.prefetch_stage(operands, stages + (parities & 1) * MmaTile::kStageBytes,
                              panels + (parities >> 1 ^ 1) * MmaTile::kPanelBytes);
#pragma unroll
        for (int offset = 0; offset < kChunkBytes; offset += kStepBytes) {
          if (offset >= remaining_bytes) break;
          multiply_step(dots, stage + (a_offset ^ offset), stage + (b_offset ^ offset));
        }
      }
#pragma unroll
      for (int m = 0; m < 2; ++m)
        epilogues[m].consume(params, dots[m], shared.panels[parities >> 1], first_slot / kPanelPoints);
      parities ^= 2;
    }
    // Built again, so that it occupies no registers during the products.
    const RowTile<MmaTile::kRows> finished_tile(operands, row_tile);
    const auto get_position = [&](int offset) { return finished_tile.get_position(row_offset + offset); };
    epilogues[0].store(params, {get_position(0), get_position(8)});
    epilogues[1].store(params, {get_position(16), get_position(24)});
  }
}

template <class Epilogue>
void launch_mma_search(const Queue& queue, CodeType code_type, const SearchOperands& operands,
                       const typename Epilogue::Params& params) {
  const auto kernel =
      code_type == CodeType::int8 ? search_mma_kernel<int, Epilogue> : search_mma_kernel<float, Epilogue>;
  constexpr int kSharedBytes = sizeof(MmaTile::SharedStorage);
  queue.grant_shared(kernel, kSharedBytes);
  queue.launch(kernel, queue.get_multiprocessor_count(), MmaTile::kThreads, kSharedBytes, operands, params);
}

}  // namespace botrys::kernels::cuda::nearest
