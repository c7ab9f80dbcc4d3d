#include "kernels/cuda/kmeans/minibatch_engine.cuh"

namespace botrys::kernels::cuda {
namespace {

using nearest::SearchResult;

constexpr int kProjectionLanes = kStrands / kQuadColumns;

// The executor of kernels/math/minibatch.h. Lane l takes the columns l, l + 32, ...
struct WarpExecutor {
  template <class Function>
  __device__ void for_each(Index count, const Function& function) const {
#pragma unroll 4
    for (int i = lane_id(); i < count; i += kWarp) function(i);
  }

  template <class Function>
  __device__ auto sum(Index count, const Function& function) const {
    decltype(function(0)) total = 0;
    for_each(count, [&](Index i) { total += function(i); });
    return warp_sum(total);
  }

  template <class Function>
  __device__ double compute_once(const Function& function) const {
    __syncwarp();
    const double value = lane_id() == 0 ? function() : 0;
    __syncwarp();
    return __shfl_sync(kAllLanes, value, 0);
  }
};

__global__ void list_batch_kernel(Index count, BatchSlice slice, Index first_index,
                                  nearest::QueryBuffers queries) {
  if (item_id() == 0) queries.counts->full_count = static_cast<int>(count);
  if (item_id() < count)
    queries.rows[item_id()] = static_cast<std::uint32_t>(slice.get_local_row(first_index + item_id()));
}

// Eight lanes for each query. Lane l keeps accumulators 4 l to 4 l + 3 of the row's projection on the normal.
template <class Element>
__global__ void __launch_bounds__(kItemThreads)
    choose_halves_kernel(Points points, MiniBatchArrays arrays, BatchSampler sampler, Index first_position,
                         nearest::QueryList queries, const SearchResult* results, MoveList moves) {
  using Real = RealType<Element>;
  constexpr int kUnrollCount = 4;
  const int count = queries.counts->full_count;
  const int index = min(static_cast<int>(item_id() / kProjectionLanes), count - 1);
  const std::uint32_t row = queries.rows[index];
  const Label cluster = results[index].point;
  const RowLoader<Element> loader(points.values, row);
  const float* normal = arrays.normals + cluster * arrays.normal_stride;
  float sums[kQuadColumns] = {};
  for (int first = lane_id() % kProjectionLanes * kQuadColumns; first < points.cols;
       first += kUnrollCount * kStrands) {
    Quad<Element> stored[kUnrollCount];
    Quad<float> normals[kUnrollCount] = {};
#pragma unroll
    for (int q = 0; q < kUnrollCount; ++q) {
      stored[q] = loader.fetch(first + q * kStrands);
      if (first + q * kStrands < points.cols) normals[q] = load_quad(normal + first + q * kStrands);
    }
#pragma unroll
    for (int q = 0; q < kUnrollCount; ++q) {
      if (first + q * kStrands >= points.cols) break;
      const Quad<Real> values = loader.decode(stored[q]);
      const Quad<Real> origin = load_quad(points.frame.get_origin<Real>() + first + q * kStrands);
#pragma unroll
      for (int i = 0; i < kQuadColumns; ++i) {
        sums[i] +=
            DirectMargin::framed(values.values[i], origin.values[i], static_cast<Real>(points.frame.scale)) *
            normals[q].values[i];
      }
    }
  }
#pragma unroll
  for (float& sum : sums) sum = warp_sum<kProjectionLanes>(sum);
  const float projection = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  if (item_id() == 0) *moves.move_count = count;
  if (item_id() != Index{index} * kProjectionLanes) return;
  moves.record(
      index, row, -1,
      2 * cluster + sampler.choose_half(projection, arrays.offsets[cluster], first_position + index));
}

// The kernels below take one warp for each cluster or relocation.

__global__ void initialize_clusters_kernel(Index thread_count, MiniBatchArrays arrays, RowMatrix centers) {
  const Index cluster = item_id() / kWarp;
  if (item_id() >= thread_count) return;
  reset_cluster(
      arrays, cluster, 0, [=](Index c) { return centers.load_any(cluster, c); }, WarpExecutor());
}

__global__ void refresh_clusters_kernel(Index thread_count, MiniBatchArrays arrays) {
  if (item_id() < thread_count) refresh_cluster(arrays, item_id() / kWarp, WarpExecutor());
}

__global__ void update_clusters_kernel(Index thread_count, MiniBatchArrays arrays, Sums sums,
                                       const double* units, MovingAverage average) {
  const Index cluster = item_id() / kWarp;
  if (item_id() >= thread_count) return;
#pragma unroll 1
  for (Index half = 2 * cluster; half < 2 * cluster + 2; ++half) {
    const HalfSums half_sums{.cells = sums.cells + sums.cell(static_cast<Label>(half), 0, 0),
                             .limb_stride = sums.stride,
                             .format = sums.format,
                             .units = units};
    update_half(arrays, half, half_sums, average, WarpExecutor());
  }
  refresh_cluster(arrays, cluster, WarpExecutor());
}

__global__ void gather_centers_kernel(Index thread_count, MiniBatchArrays arrays, const Label* order,
                                      double* ordered_centers) {
  const Index index = item_id() / kWarp;
  if (item_id() >= thread_count) return;
  const double* __restrict__ center = arrays.centers + order[index] * arrays.column_count;
  double* __restrict__ destination = ordered_centers + index * arrays.column_count;
  WarpExecutor().for_each(arrays.column_count, [=](Index c) { destination[c] = center[c]; });
}

__global__ void score_clusters_kernel(Index thread_count, MiniBatchArrays arrays, const Label* clusters,
                                      const Label* candidates, const SearchResult* results,
                                      ClusterScore* scores) {
  const Index index = item_id() / kWarp;
  if (item_id() >= thread_count) return;
  const ClusterScore score =
      score_cluster(arrays, clusters[index], candidates[results[index].point], WarpExecutor());
  if (lane_id() == 0) scores[clusters[index]] = score;
}

__global__ void relocate_centers_kernel(Index thread_count, MiniBatchArrays arrays,
                                        const Relocation* relocations) {
  if (item_id() < thread_count) relocate_center(arrays, relocations[item_id() / kWarp], WarpExecutor());
}

__global__ void finish_clusters_kernel(Index thread_count, MiniBatchArrays arrays) {
  if (item_id() < thread_count) finish_cluster(arrays, item_id() / kWarp, WarpExecutor());
}

RowMatrix make_center_matrix(const double* centers, Index column_count) {
  return {.data = centers, .type = ElementType::float64, .column_count = column_count};
}

}  // namespace

GpuMiniBatchEngine::GpuMiniBatchEngine(const Queue& queue, const KMeansProblem& problem,
                                       const MiniBatchConfig& config, const Points& points,
                                       const double* scales, nearest::NearestSearch& search)
    : queue_(queue),
      search_(search),
      points_(points),
      cluster_count_(static_cast<int>(config.cluster_count)),
      state_(MiniBatchArrays::get_state_size(cluster_count_, problem.cols)),
      normals_(cluster_count_ * round_up(problem.cols, kQuadColumns)),
      offsets_(cluster_count_),
      split_gains_(cluster_count_),
      units_(problem.cols + 1),
      cells_(Index{2} * cluster_count_ * config.limb_count * (problem.cols + 1)),
      sum_updater_(queue, search.get_query_buffers().capacity, 2 * cluster_count_),
      arrays_{.normals = normals_.data(),
              .offsets = offsets_.data(),
              .split_gains = split_gains_.data(),
              .column_count = problem.cols,
              .normal_stride = round_up(problem.cols, kQuadColumns),
              .origin = points.frame.origin,
              .frame_scale = points.frame.scale,
              .is_spherical = problem.spherical},
      sums_{.cells = cells_.data(),
            .copies = 1,
            .stride = points.cols + 1,
            .copy_cells = cells_.size(),
            .format = {config.limb_count, problem.sums.digits.radix},
            .scales = scales} {
  arrays_.set_state(state_.data(), cluster_count_);
  const std::vector<double> units = problem.sums.get_units();
  queue.upload(units_.data(), units.data(), units_.size());
  queue.fill_bytes(normals_.data(), 0, normals_.size());
  queue.fill_bytes(cells_.data(), 0, cells_.size());
  queue.wait();
}

Index GpuMiniBatchEngine::estimate_bytes(const KMeansProblem& problem) {
  const Index half_count = ceil_div(problem.max_k, 2);
  return problem.max_k * (problem.cols + 8) * (52 + 16 * problem.sums.digits.limbs) +
         SumUpdater::estimate_bytes(nearest::NearestSearch::get_query_capacity(problem.rows),
                                    2 * problem.max_k) +
         nearest::NearestSearch::estimate_bytes(make_center_matrix(nullptr, problem.cols), half_count,
                                                half_count) +
         (problem.passing ? problem.rows * (problem.values.get_row_bytes() + 8) * 5 / 4 : 0);
}

void GpuMiniBatchEngine::initialize(const RowMatrix& centers) {
  const DeviceArray<char> values(cluster_count_ * centers.get_row_bytes());
  queue_.upload(values.data(), centers.get_row_address(0), values.size());
  queue_.fill_bytes(arrays_.epoch_sums, 0, cluster_count_ * (arrays_.column_count + 1));
  RowMatrix device_centers = centers;
  device_centers.data = values.data();
  for_items(queue_, initialize_clusters_kernel, Index{cluster_count_} * kWarp, arrays_, device_centers);
  queue_.wait();
}

void GpuMiniBatchEngine::set_state(std::span<const double> state) {
  queue_.upload(state_.data(), state.data(), state_.size());
  for_items(queue_, refresh_clusters_kernel, Index{cluster_count_} * kWarp, arrays_);
  queue_.wait();
}

void GpuMiniBatchEngine::copy_state(std::span<double> state) {
  queue_.download(state.data(), state_.data(), std::ssize(state));
  queue_.wait();
}

void GpuMiniBatchEngine::upload_gathered_rows(const BatchSlice& slice) {
  const Index byte_count = slice.count * points_.values.get_row_bytes();
  points_.values.data = gathered_rows_.room_for(byte_count);
  queue_.upload(gathered_rows_.data(), static_cast<const char*>(slice.gathered_rows), byte_count);
  if (slice.gathered_weights != nullptr) {
    points_.weights = gathered_weights_.room_for(slice.count);
    queue_.upload(gathered_weights_.data(), slice.gathered_weights, slice.count);
  }
  queue_.wait();
  search_.set_rows(points_.values, slice.count);
}

void GpuMiniBatchEngine::accumulate(const BatchSlice& slice) {
  if (slice.gathered_rows != nullptr) upload_gathered_rows(slice);
  search_.enqueue_set_points(arrays_.centers, cluster_count_);
  const nearest::QueryBuffers queries = search_.get_query_buffers();
  for (Index first = 0; first < slice.count; first += queries.capacity) {
    const Index count = std::min<Index>(queries.capacity, slice.count - first);
    search_.enqueue_clear_queries();
    for_items(queue_, list_batch_kernel, count, slice, first, queries);
    search_.enqueue_search();
    visit_element_type(points_.values.type, [&]<class Element>(Element) {
      queue_.launch(choose_halves_kernel<Element>, ceil_div(count * kProjectionLanes, kItemThreads),
                    kItemThreads, 0, points_, arrays_, slice.sampler, slice.first_position + first,
                    queries.get_list(), search_.get_results(), sum_updater_.get_moves());
    });
    sum_updater_.enqueue_apply(points_, sums_, 2 * cluster_count_);
  }
}

void GpuMiniBatchEngine::add_sums(Index* cells) {
  std::vector<Index> local_cells(cells_.size());
  queue_.download(local_cells.data(), cells_.data(), cells_.size());
  queue_.wait();
  std::transform(local_cells.begin(), local_cells.end(), cells, cells, std::plus());
}

void GpuMiniBatchEngine::set_sums(const Index* cells) {
  queue_.upload(cells_.data(), cells, cells_.size());
  queue_.wait();
}

void GpuMiniBatchEngine::update(MovingAverage average) {
  for_items(queue_, update_clusters_kernel, Index{cluster_count_} * kWarp, arrays_, sums_, units_.data(),
            average);
}

std::vector<ClusterScore> GpuMiniBatchEngine::score_clusters(std::span<const Label> order) {
  const Index column_count = arrays_.column_count;
  const Index begins[2] = {0, cluster_count_ / 2};
  const Index counts[2] = {begins[1], cluster_count_ - begins[1]};
  if (!center_search_) {
    ordered_centers_ = DeviceArray<double>(cluster_count_ * column_count);
    center_search_.emplace(queue_, make_center_matrix(nullptr, column_count), points_.frame, counts[1],
                           counts[1]);
  }
  const Label* device_order = order_.send(queue_, order);
  scores_.room_for(cluster_count_);
  for_items(queue_, gather_centers_kernel, Index{cluster_count_} * kWarp, arrays_, device_order,
            ordered_centers_.data());
  const Index capacity = center_search_->get_query_buffers().capacity;
  for (int side = 0; side < 2; ++side) {
    center_search_->set_rows(
        make_center_matrix(ordered_centers_.data(), column_count).skip_rows(begins[side]), counts[side]);
    center_search_->enqueue_set_points(ordered_centers_.data() + begins[1 - side] * column_count,
                                       static_cast<int>(counts[1 - side]));
    for (Index first = 0; first < counts[side]; first += capacity) {
      const Index count = std::min(capacity, counts[side] - first);
      center_search_->enqueue_list_queries(first, static_cast<int>(count));
      center_search_->enqueue_search();
      for_items(queue_, score_clusters_kernel, count * kWarp, arrays_, device_order + begins[side] + first,
                device_order + begins[1 - side], center_search_->get_results(), scores_.data());
    }
  }
  const std::span<const ClusterScore> scores = scores_.fetch(queue_);
  return {scores.begin(), scores.end()};
}

void GpuMiniBatchEngine::relocate(std::span<const Relocation> relocations) {
  for_items(queue_, relocate_centers_kernel, std::ssize(relocations) * kWarp, arrays_,
            relocations_.send(queue_, relocations));
}

void GpuMiniBatchEngine::finish() {
  for_items(queue_, finish_clusters_kernel, Index{cluster_count_} * kWarp, arrays_);
}

}  // namespace botrys::kernels::cuda
