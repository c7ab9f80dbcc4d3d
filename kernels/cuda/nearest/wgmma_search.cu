// The search main loop for sm_90a. A block takes 128 rows against tiles of 256 points, with three warpgroups:
//
//   warps 0-7    two consumer warpgroups of 64 rows each: wgmma, then the epilogue
//   warps 8-11   producers, one for each pipeline stage: a bulk copy of the points, a gather of the listed
//   rows
//
// A step is one chunk of one tile. Step s uses stage s % kStageCount.
#include "kernels/cuda/nearest/candidate_epilogue.cuh"
#include "kernels/cuda/nearest/wgmma_search.cuh"
#include "kernels/cuda/runtime/wgmma_ptx.cuh"

namespace botrys::kernels::cuda::nearest {
namespace {

constexpr int kTileRows = 128;
constexpr int kTilePanels = kBlockPoints / kPanelPoints;
constexpr int kConsumerWarps = 8;
constexpr int kStageCount = 4;
constexpr int kThreads = (kConsumerWarps + kStageCount) * kWarp;
constexpr int kStageBytes = kBlockBytes + kTileRows * kChunkBytes;  // The points, then the rows.
constexpr int kPanelRingSlots = 2 * kStageCount;                    // Deep enough to need no barriers.

// It starts at a 1,024-byte boundary.
struct SharedStorage {
  std::uint8_t stages[kStageCount][kStageBytes];
  PanelStats panels[kPanelRingSlots][kTilePanels];
  std::uint64_t full_barriers[kStageCount];
  std::uint64_t empty_barriers[kStageCount];
};

// Copies one chunk of the tile's 128 rows, four rows per instruction. Lane l holds the index of row 32 i + l.
__device__ void gather_row_chunk(const SearchOperands& operands, const std::uint32_t (&rows)[4], int chunk,
                                 std::uint32_t destination) {
  const unsigned unit = threadIdx.x % 8;
  const unsigned first_lane = threadIdx.x % kWarp / 8;
  const std::uint8_t* source = operands.get_row_codes(0, static_cast<int>(chunk * kChunkBytes + 16 * unit));
  const std::uint32_t first_address = destination + first_lane * kChunkBytes + 16 * (unit ^ first_lane);
#pragma unroll
  for (unsigned step = 0; step < 8; ++step) {
    const std::uint32_t address = (first_address ^ step % 2 * 64) + step * 4 * kChunkBytes;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const std::uint32_t row = __shfl_sync(kAllLanes, rows[i], static_cast<int>(first_lane + 4 * step));
      ptx::cp_async_16(address + i * kWarp * kChunkBytes,
                       ptx::add_product(source, row, operands.row_code_bytes));
    }
  }
  ptx::cp_async_commit();
  ptx::cp_async_wait<0>();
  ptx::fence_proxy_async();
}

// One warp fills `stage` for every kStageCount-th step of the block.
__device__ void produce_stage(const SearchOperands& operands, SharedStorage& shared, int stage) {
  const std::uint32_t destination = ptx::to_shared_address(shared.stages[stage]);
  const std::uint32_t full_barrier = ptx::to_shared_address(&shared.full_barriers[stage]);
  const std::uint32_t empty_barrier = ptx::to_shared_address(&shared.empty_barriers[stage]);
  const int chunk_count = operands.get_chunk_count();
  std::uint32_t tile_index = 0;
  std::uint32_t empty_parity = 1;
  int chunk = stage;
  for (int row_tile = static_cast<int>(blockIdx.x);; row_tile += static_cast<int>(gridDim.x)) {
    const RowTile<kTileRows> tile(operands, row_tile);
    const int point_count = tile.get_point_count();
    if (point_count == 0) return;
    std::uint32_t rows[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) rows[i] = tile.load_row(operands, i * kWarp + lane_id());
    for (int first_slot = 0; first_slot < point_count; first_slot += kBlockPoints, ++tile_index) {
      for (; chunk < chunk_count; chunk += kStageCount) {
        ptx::mbarrier_wait(empty_barrier, empty_parity);
        empty_parity ^= 1;
        if (lane_id() == 0) {
          constexpr int kPanelBytes = sizeof(shared.panels[0]);
          ptx::mbarrier_arrive_expect_bytes(full_barrier, kBlockBytes + (chunk == 0 ? kPanelBytes : 0));
          ptx::cp_async_bulk(destination, operands.get_point_codes(first_slot) + Index{chunk} * kBlockBytes,
                             kBlockBytes, full_barrier);
          if (chunk == 0) {
            ptx::cp_async_bulk(ptx::to_shared_address(shared.panels[tile_index % kPanelRingSlots]),
                               operands.panel_stats + first_slot / kPanelPoints, kPanelBytes, full_barrier);
          }
        }
        __syncwarp();
        gather_row_chunk(operands, rows, chunk, destination + kBlockBytes);
        ptx::mbarrier_arrive(full_barrier);
      }
      chunk -= chunk_count;
    }
  }
}

// The consumer side of the pipeline, for one warpgroup.
class TileMultiplier {
 public:
  __device__ TileMultiplier(SharedStorage& shared, int warpgroup)
      : point_descriptor_(ptx::make_tile_descriptor(ptx::to_shared_address(shared.stages))),
        row_descriptor_(point_descriptor_ + (kBlockBytes + warpgroup * kTileRows / 2 * kChunkBytes) / 16),
        full_barriers_(ptx::to_shared_address(shared.full_barriers)),
        empty_barriers_(ptx::to_shared_address(shared.empty_barriers)) {}

  // Multiplies the warpgroup's rows by the next tile of points.
  template <class Dot>
  __device__ void multiply(int row_code_bytes, Dot (&dots)[kBlockPoints / 2]) {
    const int last_chunk = (row_code_bytes - 1) / kChunkBytes;
#pragma unroll 1
    for (int chunk = 0; chunk < last_chunk; ++chunk) multiply_chunk<4>(chunk, dots);
    switch ((row_code_bytes - last_chunk * kChunkBytes) / kStepBytes) {
      case 1: multiply_chunk<1>(last_chunk, dots); break;
      case 2: multiply_chunk<2>(last_chunk, dots); break;
      case 3: multiply_chunk<3>(last_chunk, dots); break;
      default: multiply_chunk<4>(last_chunk, dots);
    }
    __syncwarp();
    ptx::wgmma_wait<0>();
    release_previous_stage();
#pragma unroll
    for (Dot& dot : dots) ptx::fence_register(dot);
  }

 private:
  // Issues the products of one chunk, and waits for those of the previous chunk.
  template <int InstructionCount, class Dot>
  __device__ void multiply_chunk(int chunk, Dot (&dots)[kBlockPoints / 2]) {
    const std::uint32_t stage = step_ % kStageCount;
    const std::uint32_t offset = stage * (kStageBytes / 16);  // A descriptor counts units of 16 bytes.
    ptx::mbarrier_wait(full_barriers_ + 8 * stage, step_ / kStageCount & 1);
    __syncwarp();
    ptx::wgmma_fence();
#pragma unroll
    for (int i = 0; i < InstructionCount; ++i)
      ptx::wgmma(dots, row_descriptor_ + offset + 2 * i, point_descriptor_ + offset + 2 * i,
                 chunk > 0 || i > 0);
    ptx::wgmma_commit();
    ptx::wgmma_wait<1>();
    if (chunk > 0) release_previous_stage();
    ++step_;
  }

  __device__ void release_previous_stage() const {
    if (lane_id() == 0) ptx::mbarrier_arrive(empty_barriers_ + 8 * ((step_ - 1) % kStageCount));
  }

  std::uint64_t point_descriptor_;
  std::uint64_t row_descriptor_;
  std::uint32_t full_barriers_;
  std::uint32_t empty_barriers_;
  std::uint32_t step_ = 0;
};

template <class Dot, class Epilogue>
__global__ void __launch_bounds__(kThreads, 1)
    search_wgmma_kernel(SearchOperands operands, typename Epilogue::Params params) {
  extern __shared__ std::uint8_t shared_bytes[];
  auto& shared =
      *reinterpret_cast<SharedStorage*>(shared_bytes + (-ptx::to_shared_address(shared_bytes) & 1023));
  if (threadIdx.x == 0) {
    for (int stage = 0; stage < kStageCount; ++stage) {
      // The arrivals are the bulk copy's, and one for each lane of the gather.
      ptx::mbarrier_init(ptx::to_shared_address(&shared.full_barriers[stage]), 1 + kWarp);
      ptx::mbarrier_init(ptx::to_shared_address(&shared.empty_barriers[stage]), kConsumerWarps);
    }
    ptx::fence_proxy_async();
  }
  __syncthreads();

  const int warp = __shfl_sync(kAllLanes, warp_id(), 0);
  if (warp >= kConsumerWarps) {
    ptx::decrease_registers<56>();
    produce_stage(operands, shared, warp - kConsumerWarps);
  } else {
    ptx::increase_registers<224>();
    TileMultiplier multiplier(shared, warp / 4);
    const int row_offset = warp * 16 + lane_id() / 4;
    std::uint32_t tile_index = 0;
    for (int row_tile = static_cast<int>(blockIdx.x);; row_tile += static_cast<int>(gridDim.x)) {
      const RowTile<kTileRows> tile(operands, row_tile);
      const int point_count = tile.get_point_count();
      if (point_count == 0) return;
      const int positions[2] = {tile.get_position(row_offset), tile.get_position(row_offset + 8)};
      Epilogue epilogue(
          params, {tile.load_row(operands, row_offset), tile.load_row(operands, row_offset + 8)}, positions);
      Dot dots[kBlockPoints / 2] = {};
      for (int first_slot = 0; first_slot < point_count; first_slot += kBlockPoints, ++tile_index) {
        multiplier.multiply(operands.row_code_bytes, dots);
        epilogue.consume(params, dots, shared.panels[tile_index % kPanelRingSlots],
                         first_slot / kPanelPoints);
      }
      epilogue.store(params, positions);
    }
  }
}

}  // namespace

template <class Epilogue>
void launch_wgmma_search(const Queue& queue, CodeType code_type, const SearchOperands& operands,
                         const typename Epilogue::Params& params) {
  const auto kernel =
      code_type == CodeType::int8 ? search_wgmma_kernel<int, Epilogue> : search_wgmma_kernel<float, Epilogue>;
  constexpr int kSharedBytes = sizeof(SharedStorage) + 1024;
  queue.grant_shared(kernel, kSharedBytes);
  queue.launch(kernel, queue.get_multiprocessor_count(), kThreads, kSharedBytes, operands, params);
}

template void launch_wgmma_search<CandidateEpilogue>(const Queue&, CodeType, const SearchOperands&,
                                                     const CandidateEpilogue::Params&);

}  // namespace botrys::kernels::cuda::nearest
