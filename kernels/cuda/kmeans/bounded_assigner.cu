// Lloyd assignment whose cost follows what changed. Each row keeps an upper bound on the distance to its
// center, and a lower bound on the distance to every other center (Hamerly 2010), both in frame units.
//
// The largest drift would erase every lower bound at large k. So the centers that drifted farthest, the
// moving centers, take the first slots of the search, and a row falls into one of three classes:
//
//   skipped   its bounds exclude every other center
//   partial   they exclude the centers that are not moving, so it searches only the moving ones
//   full      it searches every center
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/kmeans/assigner.cuh"
#include "kernels/cuda/kmeans/sum_updater.cuh"

namespace botrys::kernels::cuda {
namespace {

using nearest::QueryBuffers;
using nearest::SearchResult;

constexpr int kItemsPerThread = 4;
constexpr int kBlockItems = kItemThreads * kItemsPerThread;
constexpr int kDriftBinShift = 21;  // Four bins for each power of two.
constexpr int kDriftBinCount = 1 << (31 - kDriftBinShift);

struct DriftSummary {
  float max_drift;
  float max_static_drift;  // Of the centers that are not moving. Those that are have a larger drift.
  int moving_count;
};

struct RowBounds {
  float* upper;  // Infinite for a tied row, which is searched in every step.
  float* lower;
};

// One warp for each center. A drift is 0 only if the center is unchanged.
__global__ void measure_drifts_kernel(Index thread_count, Step step, double* previous_centers,
                                      float* drifts) {
  if (item_id() >= thread_count || step.is_after_convergence()) return;
  const Index center = item_id() / kWarp;
  const Index end = (center + 1) * step.points.cols;
  double sum = 0;
  bool has_changed = false;
#pragma unroll 4
  for (Index i = center * step.points.cols + lane_id(); i < end; i += kWarp) {
    const double value = step.centers[i];
    const double previous = previous_centers[i];
    const double difference = (value - previous) * step.points.frame.scale;
    sum = fma(difference, difference, sum);
    has_changed |= value != previous;
    if (value != previous) previous_centers[i] = value;
  }
  const float drift = __double2float_ru(sqrt(warp_sum(sum)) * (1 + 0x1p-20) + 0x1p-100);
  has_changed = __any_sync(kAllLanes, has_changed);
  if (lane_id() == 0) drifts[center] = has_changed ? drift : 0;
}

// One block, with a thread for each bin of a histogram of the drifts, the largest first. The moving centers
// are those of the first bins that together hold at most `moving_capacity`.
__global__ void __launch_bounds__(kDriftBinCount)
    summarize_drifts_kernel(const float* drifts, int center_count, int moving_capacity,
                            DriftSummary* summary) {
  using BlockScan = cub::BlockScan<int, kDriftBinCount, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ BlockScan::TempStorage storage;
  __shared__ int bin_counts[kDriftBinCount];
  __shared__ int bin_maxima[kDriftBinCount];
  bin_counts[threadIdx.x] = 0;
  bin_maxima[threadIdx.x] = 0;
  __syncthreads();
  for (int center = static_cast<int>(threadIdx.x); center < center_count; center += kDriftBinCount) {
    const int bits = __float_as_int(drifts[center]);
    const int bin = kDriftBinCount - 1 - (bits >> kDriftBinShift);
    if (bits == 0) continue;
    atomicAdd(bin_counts + bin, 1);
    atomicMax(bin_maxima + bin, bits);
  }
  __syncthreads();
  // The last bin is empty, and stands for the unchanged centers.
  const bool is_last = threadIdx.x == kDriftBinCount - 1;
  const int count = is_last ? moving_capacity + 1 : bin_counts[threadIdx.x];
  int prefix = 0;
  BlockScan(storage).ExclusiveSum(count, prefix);
  const float bin_max = __int_as_float(bin_maxima[threadIdx.x]);
  if (prefix == 0 && count > 0) summary->max_drift = bin_max;
  if (prefix <= moving_capacity && prefix + count > moving_capacity) {
    summary->max_static_drift = bin_max;
    summary->moving_count = prefix;
  }
}

// Stream compaction. Gives each selected item a distinct index from *counter on, with one atomicAdd per
// block.
__device__ void reserve_indices(const bool (&is_selected)[kItemsPerThread], int* counter,
                                int (&indices)[kItemsPerThread]) {
  __shared__ int warp_counts[kItemThreads / kWarp];
  __shared__ int block_begin;
  int count = 0;
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const unsigned votes = __ballot_sync(kAllLanes, is_selected[i]);
    indices[i] = count + lanes_before(votes);
    count += __popc(votes);
  }
  if (lane_id() == 0) warp_counts[warp_id()] = count;
  __syncthreads();
  const int lane_count = lane_id() < kItemThreads / kWarp ? warp_counts[lane_id()] : 0;
  const int block_count = __reduce_add_sync(kAllLanes, lane_count);
  const int warp_begin = __reduce_add_sync(kAllLanes, lane_id() < warp_id() ? lane_count : 0);
  if (threadIdx.x == 0) block_begin = block_count > 0 ? atomicAdd(counter, block_count) : 0;
  __syncthreads();
#pragma unroll
  for (int& index : indices) index += block_begin + warp_begin;
}

// Item `item` of the calling thread. A warp's items are consecutive.
__device__ int get_item_index(int item) {
  return static_cast<int>(blockIdx.x) * kBlockItems + (warp_id() * kItemsPerThread + item) * kWarp +
         lane_id();
}

// Widens the bounds of the rows [first_row, first_row + row_count) by the drifts, and lists the rows to
// search.
__global__ void __launch_bounds__(kItemThreads)
    classify_rows_kernel(Step step, Index first_row, int row_count, const float* drifts,
                         const DriftSummary* summary, RowBounds bounds, QueryBuffers queries,
                         float* query_bounds) {
  if (step.is_after_convergence()) return;
  const DriftSummary drift = *summary;
  if (item_id() == 0) queries.counts->partial_point_count = drift.moving_count;
  Label labels[kItemsPerThread];
  float uppers[kItemsPerThread];
  float lowers[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const Index row = first_row + min(get_item_index(i), row_count - 1);
    labels[i] = step.labels[row];
    uppers[i] = bounds.upper[row];
    lowers[i] = bounds.lower[row];
  }
  bool is_full[kItemsPerThread];
  bool is_partial[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const float center_drift = labels[i] >= 0 ? drifts[labels[i]] : kInfinity<float>;
    const float upper = uppers[i] = __fadd_ru(uppers[i], center_drift);
    const float lower = __fadd_rd(lowers[i], -drift.max_drift);
    const float static_lower = __fadd_rd(lowers[i], -drift.max_static_drift);
    // Skipping uses up the lower bound, so a row whose next search would then be full takes a partial one
    // now.
    const float reserve = drift.moving_count > 0 ? 4 * (drift.max_static_drift + center_drift) : 0;
    const bool is_unchanged = center_drift == 0 && drift.max_static_drift == 0 && upper < kInfinity<float>;
    const bool is_skipped = upper + reserve < lower || (is_unchanged && drift.max_drift == 0);
    const bool is_valid = get_item_index(i) < row_count;
    is_partial[i] = is_valid && !is_skipped && (upper < static_lower || is_unchanged);
    is_full[i] = is_valid && !is_skipped && !is_partial[i];
    if (!is_valid) continue;
    bounds.upper[first_row + get_item_index(i)] = upper;
    bounds.lower[first_row + get_item_index(i)] = is_skipped ? lower : static_lower;
  }
  int full_indices[kItemsPerThread];
  int partial_indices[kItemsPerThread];
  reserve_indices(is_full, &queries.counts->full_count, full_indices);
  reserve_indices(is_partial, &queries.counts->partial_count, partial_indices);
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    if (!is_full[i] && !is_partial[i]) continue;
    const int position =
        queries.get_list().get_position(is_full[i] ? full_indices[i] : partial_indices[i], is_partial[i]);
    queries.rows[position] = static_cast<std::uint32_t>(first_row + get_item_index(i));
    query_bounds[position] = uppers[i];
  }
}

// Stores the searched rows' labels and bounds, and records the moves.
__global__ void __launch_bounds__(kItemThreads)
    apply_results_kernel(Step step, nearest::QueryList queries, const SearchResult* results, RowBounds bounds,
                         MoveList moves) {
  const nearest::QueryCounts counts = *queries.counts;
  const int query_count = counts.full_count + counts.partial_count;
  if (static_cast<int>(blockIdx.x) * kBlockItems >= query_count) return;
  std::uint32_t rows[kItemsPerThread];
  SearchResult found[kItemsPerThread];
  Label previous_labels[kItemsPerThread];
  float previous_lowers[kItemsPerThread];
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int index = min(get_item_index(i), query_count - 1);
    const bool is_partial = index >= counts.full_count;
    const int position = queries.get_position(is_partial ? index - counts.full_count : index, is_partial);
    rows[i] = queries.rows[position];
    found[i] = results[position];
    previous_labels[i] = step.labels[rows[i]];
    previous_lowers[i] = is_partial ? bounds.lower[rows[i]] : kInfinity<float>;
  }
  bool has_moved[kItemsPerThread];
  bool has_tie = false;
  int moved_count = 0;
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    const bool is_valid = get_item_index(i) < query_count;
    const bool is_tied = found[i].candidate_count == SearchResult::kTied;
    has_moved[i] = is_valid && found[i].point != previous_labels[i];
    has_tie |= is_tied;
    moved_count += has_moved[i] ? 1 : 0;
    if (!is_valid) continue;
    bounds.upper[rows[i]] = is_tied ? kInfinity<float> : found[i].upper_bound;
    bounds.lower[rows[i]] = fminf(found[i].lower_bound, previous_lowers[i]);
  }
  int indices[kItemsPerThread];
  reserve_indices(has_moved, moves.move_count, indices);
#pragma unroll
  for (int i = 0; i < kItemsPerThread; ++i) {
    if (!has_moved[i]) continue;
    step.labels[rows[i]] = found[i].point;
    moves.record(indices[i], rows[i], previous_labels[i], found[i].point);
  }
  report(step, __reduce_add_sync(kAllLanes, moved_count), has_tie);
}

__global__ void copy_labels_kernel(Index count, const SearchResult* results, Label* labels) {
  if (item_id() < count) labels[item_id()] = results[item_id()].point;
}

class BoundedAssigner final : public Assigner {
 public:
  BoundedAssigner(const Queue& queue, nearest::NearestSearch& search, Index max_row_count, Index column_count,
                  Index max_k)
      : queue_(queue),
        search_(search),
        upper_bounds_(max_row_count),
        lower_bounds_(max_row_count),
        query_bounds_(search.get_query_buffers().capacity),
        drifts_(max_k),
        previous_centers_(max_k * column_count),
        drift_summary_(1),
        sum_updater_(queue, search.get_query_buffers().capacity, max_k) {
    queue.fill_bytes(previous_centers_.data(), 0, previous_centers_.size());
    queue.fill_bytes(lower_bounds_.data(), 0, lower_bounds_.size());
  }

  // All bits set is NaN, which fails every comparison and so makes the next search full.
  void load(const Points& points) override { queue_.fill_bytes(upper_bounds_.data(), 0xff, points.rows); }

  void enqueue(const Step& step) override {
    const RowBounds bounds{upper_bounds_.data(), lower_bounds_.data()};
    const QueryBuffers queries = search_.get_query_buffers();
    DriftSummary* summary = drift_summary_.data();
    for_items(queue_, measure_drifts_kernel, Index{step.k} * kWarp, step, previous_centers_.data(),
              drifts_.data());
    queue_.launch(summarize_drifts_kernel, 1, kDriftBinCount, 0, drifts_.data(), step.k,
                  tuning::get_moving_center_capacity(step.k), summary);
    search_.enqueue_set_points(step.centers, step.k, {drifts_.data(), &summary->max_static_drift});
    for (Index first_row = 0; first_row < step.points.rows; first_row += queries.capacity) {
      const auto row_count =
          static_cast<int>(std::min<Index>(queries.capacity, step.points.rows - first_row));
      const Index block_count = ceil_div(row_count, kBlockItems);
      search_.enqueue_clear_queries();
      queue_.launch(classify_rows_kernel, block_count, kItemThreads, 0, step, first_row, row_count,
                    drifts_.data(), summary, bounds, queries, query_bounds_.data());
      search_.enqueue_search({query_bounds_.data(), step.labels, &step.record->float64_count});
      queue_.launch(apply_results_kernel, block_count, kItemThreads, 0, step, queries.get_list(),
                    search_.get_results(), bounds, sum_updater_.get_moves());
      sum_updater_.enqueue_apply(step.points, step.sums, step.k);
    }
  }

 private:
  const Queue& queue_;
  nearest::NearestSearch& search_;
  DeviceArray<float> upper_bounds_;
  DeviceArray<float> lower_bounds_;
  DeviceArray<float> query_bounds_;  // The upper bounds by query position, which the search reads in order.
  DeviceArray<float> drifts_;
  DeviceArray<double> previous_centers_;
  DeviceArray<DriftSummary> drift_summary_;
  SumUpdater sum_updater_;
};

}  // namespace

std::unique_ptr<Assigner> make_bounded_assigner(const Queue& queue, nearest::NearestSearch& search,
                                                Index max_row_count, Index column_count, Index max_k) {
  return std::make_unique<BoundedAssigner>(queue, search, max_row_count, column_count, max_k);
}

Index estimate_bounded_assigner_bytes(const KMeansProblem& problem) {
  return 8 * problem.rows + Index{4} * nearest::NearestSearch::get_query_capacity(problem.rows) +
         problem.max_k * (8 * problem.cols + 4) +
         SumUpdater::estimate_bytes(nearest::NearestSearch::get_query_capacity(problem.rows), problem.max_k);
}

void enqueue_labels(const Queue& queue, nearest::NearestSearch& search, const Step& step) {
  search.enqueue_set_points(step.centers, step.k);
  const Index capacity = search.get_query_buffers().capacity;
  for (Index first_row = 0; first_row < step.points.rows; first_row += capacity) {
    const Index count = std::min(capacity, step.points.rows - first_row);
    search.enqueue_list_queries(first_row, static_cast<int>(count));
    search.enqueue_search();
    for_items(queue, copy_labels_kernel, count, search.get_results(), step.labels + first_row);
  }
}

}  // namespace botrys::kernels::cuda
