// Tile sizes and thresholds, apart from the logic that uses them.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels::cuda::tuning {

// Memory and copies.
inline constexpr Index kKeptPartOfMemory = 16, kMostKeptPinnedBytes = 64 << 20;
inline constexpr std::size_t kMostKeptBlocks = 128;
inline constexpr Index kLeastRelayedBytes = 2 << 20, kRelaySlotBytes = 8 << 20;

// The direct kernel.
inline constexpr int kDirectThreads = 256;
inline constexpr int kDirectCentreFloats = 4096;  // One tile of centres in shared memory.
inline constexpr int kDirectSharedCells = 2048;   // Sums up to this size are gathered in shared memory.
__host__ __device__ constexpr int direct_rows_per_thread(int cols) { return cols <= 8 ? 4 : 2; }

/// Below this, tensor cores would mostly multiply padding.
constexpr bool prefers_direct(Index cols, Index k) { return cols <= 8 || (cols <= 16 && k <= 64); }

// The nearest search.
inline constexpr Index kMaxQueries = 1 << 21;  // In one launch; it bounds the scratch memory.
inline constexpr Index kSpillNodesPerRow = 4;
inline constexpr Index kMaxSpillNodes = 1 << 22;
inline constexpr Index kCodeTypeSampleRows = 512;
inline constexpr int kAccumulateBlocksPerMultiprocessor = 6;

/// int8 halves the time of the product, but sends about a third of the rows to the recheck.
constexpr bool prefers_int8_codes(Index column_count, Index point_count) {
  return point_count * column_count > 560 * column_count + 70'000;
}

/// The mean candidates per row above which the recheck costs more than int8 saves.
constexpr Index get_max_int8_candidates(Index point_count) { return 3 + point_count / 400; }

/// The centers with the largest drift that a partial query searches. With one tile of centers there are none.
constexpr int get_moving_center_capacity(int center_count) {
  return center_count <= 256 ? 0 : static_cast<int>(round_up(center_count / 8, 256));
}

// The tensor-core kernel of the linkages. A warp holds 32 rows against a tile of centres.
inline constexpr int kTensorThreads = 128;
inline constexpr int kTensorCentres = 64;
inline constexpr int kTensorStages = 4;

// Blocks spread their atomic adds over copies of the sums.
inline constexpr Index kMostSumCopies = 4;
inline constexpr Index kSumCopyCells = 1 << 16;

inline constexpr int kSeedPointBytes = 16384;

// The pairs engine.
inline constexpr int kPairThreads = 128;
inline constexpr int kPairOthers = 16;       // Accumulators in each thread.
inline constexpr int kPairChunkBytes = 128;  // Of each point, in shared memory.
inline constexpr int kPairBandRows = 256;    // Rows of a distance matrix for one block.
inline constexpr int kPairSumColumns = 12;
inline constexpr int kBlendMembers = 256;    // Points of groups that a block blends, at least.
inline constexpr int kRowLeastShare = 4096;  // Columns that a block searches, at least.
inline constexpr int kRowQueries = 4;        // Rows that share one reading of the columns' states.

// Searches for neighbours.
inline constexpr int kScanLeastShare = 512;  // Points that a block scans, at least.
inline constexpr int kScanSharedHeap = 31;   // Heaps up to this length lie in shared memory.
inline constexpr int kFilterLeastShare = 2048, kFilterMostShares = 64;

/// Whether tensor cores filter a search. For 2,048 pairs a warp issues about 280 + 160 cols instructions in a
/// scan, and in the filter from 550 on many points to 1,300 on few; each query then costs about 800 more.
/// With three columns, float16 leaves many neighbours undecided. Fewer queries do not repay coding the
/// points, and with more columns a squared length could overflow.
constexpr bool filters_search(Index cols, Index points, Index queries) {
  return points * (cols - 3) >= 1 << 14 && queries >= 256 && cols <= 1 << 16;
}

// Mixtures.
inline constexpr int kMixtureThreads = 128;
inline constexpr int kMixtureRuns = 1024;             // Blocks for one model, at most.
inline constexpr int kMixtureSharedBytes = 96 << 10;  // What every GPU from 8.0 on grants a block.

/// How many steps to queue before the host waits: up to about 0.1 s of work, so that it can still cancel.
constexpr Index steps_per_wait(double multiply_adds, Index most) {
  return static_cast<Index>(greater(1.0, lesser(static_cast<double>(most), 1e12 / multiply_adds)));
}
inline constexpr Index kMostSteps = 32;
inline constexpr Index kMaxSearchSteps =
    8;  // A step of the search launches 14 kernels, even after convergence.

}  // namespace botrys::kernels::cuda::tuning
