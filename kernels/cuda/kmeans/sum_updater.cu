#include <cub/block/block_scan.cuh>

#include "kernels/cuda/kmeans/sum_updater.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kScanThreads = 1024;
constexpr int kLimbsPerPass = 2;
constexpr int kEntriesInFlight = 4;
constexpr int kMaxRunEntries = 64;
constexpr int kColumnsPerThread = 4;

struct alignas(16) EntryBatch {
  uint2 entries[kEntriesInFlight];
};

// Indices into the array of totals. An entry is one addition or removal: {row, 2 * cluster + is_removal}.
enum Total { kRecordedMoves, kSortedMoves, kSortedEntries, kTotalCount };

// One block. It turns the counts into the clusters' first entry indices, and resets the move list.
__global__ void __launch_bounds__(kScanThreads)
    scan_cluster_counts_kernel(MoveList moves, int cluster_count, int* cursors, int* totals) {
  using BlockScan = cub::BlockScan<int, kScanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ BlockScan::TempStorage storage;
  int entry_count = 0;
  for (int first = 0; first < cluster_count; first += kScanThreads) {
    const int cluster = first + static_cast<int>(threadIdx.x);
    const int count = cluster < cluster_count ? moves.cluster_counts[cluster * moves.counter_stride] : 0;
    int prefix = 0;
    int block_total = 0;
    BlockScan(storage).ExclusiveSum(count, prefix, block_total);
    if (cluster < cluster_count) {
      cursors[cluster * moves.counter_stride] = entry_count + prefix;
      moves.cluster_counts[cluster * moves.counter_stride] = 0;
    }
    entry_count += block_total;
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  totals[kSortedMoves] = totals[kRecordedMoves];
  totals[kSortedEntries] = entry_count;
  totals[kRecordedMoves] = 0;
}

__global__ void __launch_bounds__(kItemThreads)
    scatter_moves_kernel(MoveList moves, const int* totals, int* cursors, uint2* entries) {
  for (Index i = item_id(); i < totals[kSortedMoves]; i += Index{gridDim.x} * kItemThreads) {
    const std::uint32_t row = moves.rows[i];
    const int2 clusters = moves.clusters[i];
    entries[atomicAdd(cursors + clusters.y * moves.counter_stride, 1)] = {row, 2U * clusters.y};
    if (clusters.x >= 0)
      entries[atomicAdd(cursors + clusters.x * moves.counter_stride, 1)] = {row, 2U * clusters.x + 1};
  }
}

// The columns of one thread are `stride` apart, so that neighboring threads read and add to neighboring
// cells.
struct ColumnSet {
  int first;
  int stride;
};

// Adds the entries [begin, end) to limbs first_limb and first_limb + 1. The thread of column 0 also adds the
// weights, which are column `cols` with the value 1.
template <class Element, class Real>
__device__ void accumulate_run(const Points& points, const Sums& sums, const uint2* entries, int begin,
                               int end, ColumnSet columns, int first_limb) {
  constexpr int kWeightSlot = kColumnsPerThread;
  const bool has_second_limb = first_limb + 1 < sums.format.limbs;
  const auto radix = static_cast<Real>(sums.format.radix);
  const auto get_column = [&](int slot) {
    return slot == kWeightSlot ? points.cols : min(columns.first + slot * columns.stride, points.cols - 1);
  };
  Real scales[kColumnsPerThread + 1];  // 0 for a slot that this thread does not add.
#pragma unroll
  for (int slot = 0; slot <= kWeightSlot; ++slot) {
    const bool is_used =
        slot == kWeightSlot ? columns.first == 0 : columns.first + slot * columns.stride < points.cols;
    scales[slot] = is_used ? static_cast<Real>(sums.scales[get_column(slot)]) : 0;
  }
  Index digits[kLimbsPerPass][kColumnsPerThread + 1] = {};
  const auto add_value = [&](int slot, Real value) {
    Real rest = value * scales[slot];
#pragma unroll 1
    for (int limb = 0; limb < first_limb; ++limb) take_digit(rest, radix);
    digits[0][slot] += take_digit(rest, radix);
    if (has_second_limb) digits[1][slot] += take_digit(rest, radix);
  };
  const auto flush_digits = [&](Label cluster) {
#pragma unroll
    for (int limb = 0; limb < kLimbsPerPass; ++limb) {
      Index* cells = sums.own_copy() + sums.cell(cluster, first_limb + limb, 0);
#pragma unroll
      for (int slot = 0; slot <= kWeightSlot; ++slot) {
        if (digits[limb][slot] != 0) atomic_add(cells + get_column(slot), digits[limb][slot]);
        digits[limb][slot] = 0;
      }
    }
  };
  Label cluster = 0;
  for (int first = begin; first < end; first += kEntriesInFlight) {
    const EntryBatch batch = *reinterpret_cast<const EntryBatch*>(entries + first);
    Element stored[kEntriesInFlight][kColumnsPerThread];
#pragma unroll
    for (int e = 0; e < kEntriesInFlight; ++e) {
      const Index row = first + e < end ? batch.entries[e].x : batch.entries[0].x;
      const Element* values = static_cast<const Element*>(points.values.data) + row * points.cols;
#pragma unroll
      for (int slot = 0; slot < kColumnsPerThread; ++slot) stored[e][slot] = values[get_column(slot)];
    }
#pragma unroll
    for (int e = 0; e < kEntriesInFlight; ++e) {
      if (first + e >= end) break;
      const uint2 entry = batch.entries[e];
      if (static_cast<Label>(entry.y / 2) != cluster) flush_digits(cluster);
      cluster = static_cast<Label>(entry.y / 2);
      Real weight = entry.y % 2 == 0 ? 1 : -1;
      if constexpr (std::is_same_v<Real, double>)
        weight *= points.weights != nullptr ? points.weights[entry.x] : 1;
#pragma unroll
      for (int slot = 0; slot < kColumnsPerThread; ++slot) {
        auto value = to_real(stored[e][slot]);
        if (points.values.unit_scales != nullptr) value = points.values.unit_scales[entry.x].apply(value);
        add_value(slot, static_cast<Real>(value) * weight);
      }
      if (columns.first == 0) add_value(kWeightSlot, weight);
    }
  }
  flush_digits(cluster);
}

// A work item is one ColumnSet of a run of entries. Runs are as long as still occupies the grid.
template <class Element, class Real>
__global__ void __launch_bounds__(kItemThreads, 2)
    accumulate_moves_kernel(Points points, Sums sums, const int* totals, const uint2* entries) {
  const int entry_count = totals[kSortedEntries];
  const auto set_count = static_cast<int>(ceil_div(points.cols, kColumnsPerThread));
  const Index thread_count = Index{gridDim.x} * kItemThreads;
  const Index run_length = round_up(
      min(Index{entry_count} * set_count / thread_count + 1, Index{kMaxRunEntries}), kEntriesInFlight);
  for (Index item = item_id(); item / set_count * run_length < entry_count; item += thread_count) {
    const auto begin = static_cast<int>(item / set_count * run_length);
    const int end = min(begin + static_cast<int>(run_length), entry_count);
    for (int limb = 0; limb < sums.format.limbs; limb += kLimbsPerPass)
      accumulate_run<Element, Real>(points, sums, entries, begin, end,
                                    {static_cast<int>(item % set_count), set_count}, limb);
  }
}

}  // namespace

SumUpdater::SumUpdater(const Queue& queue, Index max_move_count, Index max_cluster_count)
    : queue_(queue),
      counter_stride_(get_counter_stride(max_cluster_count)),
      rows_(max_move_count),
      clusters_(max_move_count),
      entries_(round_up(2 * max_move_count, kEntriesInFlight)),
      totals_(kTotalCount),
      cluster_counts_(max_cluster_count * counter_stride_),
      cursors_(cluster_counts_.size()) {
  queue.fill_bytes(entries_.data(), 0, entries_.size());  // The last batch is read whole.
  queue.fill_bytes(totals_.data(), 0, totals_.size());
  queue.fill_bytes(cluster_counts_.data(), 0, cluster_counts_.size());
}

MoveList SumUpdater::get_moves() const {
  return {.rows = rows_.data(),
          .clusters = clusters_.data(),
          .move_count = totals_.data() + kRecordedMoves,
          .cluster_counts = cluster_counts_.data(),
          .counter_stride = counter_stride_};
}

void SumUpdater::enqueue_apply(const Points& points, const Sums& sums, int cluster_count) const {
  const auto get_block_count = [&](Index item_count, Index blocks_per_multiprocessor) {
    return std::min(ceil_div(item_count, kItemThreads),
                    blocks_per_multiprocessor * queue_.get_multiprocessor_count());
  };
  queue_.launch(scan_cluster_counts_kernel, 1, kScanThreads, 0, get_moves(), cluster_count, cursors_.data(),
                totals_.data());
  queue_.launch(scatter_moves_kernel, get_block_count(rows_.size(), 8), kItemThreads, 0, get_moves(),
                totals_.data(), cursors_.data(), entries_.data());
  visit_element_type(points.values.type, [&]<class Element>(Element) {
    const auto kernel = points.weights != nullptr ? accumulate_moves_kernel<Element, double>
                                                  : accumulate_moves_kernel<Element, RealType<Element>>;
    queue_.launch(
        kernel,
        get_block_count(rows_.size() * (points.cols / 32 + 1), tuning::kAccumulateBlocksPerMultiprocessor),
        kItemThreads, 0, points, sums, totals_.data(), entries_.data());
  });
}

}  // namespace botrys::kernels::cuda
