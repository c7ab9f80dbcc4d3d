// From the exact sums to the centers, and from the centers to the rows' distances.
#include "kernels/cuda/kmeans/assigner.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kMostThreads = 256;

// One block for each cluster, with threads across the columns.
__global__ void __launch_bounds__(kMostThreads) update_means(Step step, Update update, double* scratch) {
  __shared__ double length;
  if (step.is_after_convergence()) return;
  const Sums& sums = step.sums;
  const auto cluster = static_cast<Label>(blockIdx.x);
  const int cols = step.points.cols;
  const auto total = [&](int column) {
    return read_sum(sums.format, sums.scales[column], [&](int limb) {
      Index sum = 0;
#pragma unroll
      for (int copy = 0; copy < tuning::kMostSumCopies; ++copy) {
        sum += copy < sums.copies ? sums.cells[copy * sums.copy_cells + sums.cell(cluster, limb, column)] : 0;
      }
      return sum;
    });
  };
  const WideSum weight = total(cols);
  if (!weight.positive() && threadIdx.x == 0) atomic_add(&step.record->stats.empty, 1);
  if (!weight.positive() || update == Update::none) return;

  double* center = step.centers + Index{cluster} * cols;
  double* mean = update == Update::means ? center : scratch + Index{cluster} * cols;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) mean[c] = total(c).over(weight);
  if (update == Update::means) return;
  __syncthreads();
  if (threadIdx.x == 0) length = length_of(mean, cols);
  __syncthreads();
  for (int c = threadIdx.x; c < cols && length > 0; c += blockDim.x) center[c] = mean[c] / length;
}

// One lane for each row. The warp reads tiles with lanes across the columns, and transposes the squared
// differences, so that each lane adds its row's terms in column order.
template <class Element, bool HasUnitScales>
__global__ void __launch_bounds__(kBlockRows) measure_rows(Step step, double* block_sums, double* distances) {
  __shared__ double tiles[kBlockRows / kWarp][kStripTile], weighted[kBlockRows];
  Points points = step.points;
  if (!HasUnitScales) points.values.unit_scales = nullptr;  // Removes a branch between the loads.
  const Index row = Index{blockIdx.x} * kBlockRows + threadIdx.x;
  const bool real = row < points.rows;
  const Label label = real ? step.labels[row] : 0;
  double distance = 0;
  turn_strip(
      tiles[warp_id()], points.cols,
      [&](int r, int c) {
        return reference_term(points.values.load<Element>(min(row - lane_id() + r, points.rows - 1), c),
                              step.centers[Index{__shfl_sync(kAllLanes, label, r)} * points.cols + c]);
      },
      [&](int, double term) { distance += term; });
  distance = real ? distance : 0;
  if (real && distances != nullptr) distances[row] = distance;
  weighted[threadIdx.x] = real && points.weights != nullptr ? distance * points.weights[row] : distance;
  __syncthreads();
  if (warp_id() > 0) return;
  const double sum = sum_block(weighted);
  if (lane_id() == 0) block_sums[blockIdx.x] = sum;
}

}  // namespace

void enqueue_means(const Queue& queue, const Step& step, Update update, double* scratch) {
  const auto threads = static_cast<int>(lesser<Index>(kMostThreads, round_up(step.points.cols, kWarp)));
  queue.launch(update_means, step.k, threads, 0, step, update, scratch);
}

void enqueue_distances(const Queue& queue, const Step& step, double* block_sums, double* distances) {
  visit_element_type(step.points.values.type, [&]<class Element>(Element) {
    const auto kernel = step.points.values.unit_scales != nullptr ? measure_rows<Element, true>
                                                                  : measure_rows<Element, false>;
    queue.launch(kernel, ceil_div(step.points.rows, kBlockRows), kBlockRows, 0, step, block_sums, distances);
  });
}

}  // namespace botrys::kernels::cuda
