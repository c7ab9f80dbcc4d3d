#include "kernels/cuda/kmeans/repair_candidates.cuh"

#include "kernels/cuda/kmeans/assigner.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr std::uint64_t kIneligibleKey = ~std::uint64_t{0};
constexpr Index kSortBytesPerRow = 40;

// `keys` holds each row's distance. Its complement sorts the farthest row first, and a distance of 0 last.
__global__ void make_repair_keys_kernel(Index row_count, Step step, std::uint64_t* keys, std::uint32_t* rows,
                                        int* is_occupied) {
  const Index row = item_id();
  if (row >= row_count) return;
  const bool has_weight = step.points.weights == nullptr || step.points.weights[row] > 0;
  keys[row] = has_weight ? ~keys[row] : kIneligibleKey;
  rows[row] = static_cast<std::uint32_t>(row);
  if (has_weight) is_occupied[step.labels[row]] = 1;
}

__global__ void scatter_centers_kernel(Index value_count, Step step, const Label* clusters,
                                       const double* values) {
  const Index cols = step.points.cols;
  if (const Index i = item_id(); i < value_count)
    step.centers[clusters[i / cols] * cols + i % cols] = values[i];
}

}  // namespace

std::optional<RepairCandidates> find_repair_candidates(const Queue& queue, const Step& step,
                                                       double* block_sums) {
  const Index row_count = step.points.rows;
  if (row_count > UINT32_MAX || queue.free_bytes() < kSortBytesPerRow * row_count + (1 << 20))
    return std::nullopt;
  const PairSorter<std::uint64_t> sorter(queue, row_count);
  const DeviceArray<int> device_is_occupied(step.k);
  queue.fill_bytes(device_is_occupied.data(), 0, step.k);
  enqueue_distances(queue, step, block_sums, reinterpret_cast<double*>(sorter.get_keys()));
  for_items(queue, make_repair_keys_kernel, row_count, step, sorter.get_keys(), sorter.get_indices(),
            device_is_occupied.data());
  sorter.enqueue_sort(row_count, 0);

  // Duplicates among the farthest rows are skipped later, so more rows are listed than there are clusters.
  const Index count = std::min(row_count, Index{step.k} + 4096);
  std::vector<int> is_occupied(step.k);
  std::vector<std::uint64_t> keys(count);
  std::vector<std::uint32_t> rows(count);
  queue.download(is_occupied.data(), device_is_occupied.data(), step.k);
  queue.download(keys.data(), sorter.get_sorted_keys(), count);
  queue.download(rows.data(), sorter.get_sorted_indices(), count);
  queue.wait();
  RepairCandidates candidates;
  for (Label cluster = 0; cluster < step.k; ++cluster) {
    if (is_occupied[cluster] == 0) candidates.empty_clusters.push_back(cluster);
  }
  candidates.rows.assign(rows.begin(),
                         rows.begin() + (std::ranges::find(keys, kIneligibleKey) - keys.begin()));
  candidates.is_complete = count == row_count || keys.back() == kIneligibleKey;
  return candidates;
}

void scatter_centers(const Queue& queue, const Step& step, std::span<const Label> clusters,
                     std::span<const double> centers) {
  const DeviceArray<Label> device_clusters(std::ssize(clusters));
  const DeviceArray<double> values(std::ssize(centers));
  queue.upload(device_clusters.data(), clusters.data(), device_clusters.size());
  queue.upload(values.data(), centers.data(), values.size());
  for_items(queue, scatter_centers_kernel, values.size(), step, device_clusters.data(), values.data());
  queue.wait();
}

}  // namespace botrys::kernels::cuda
