// A block computes a tile of 128 rows x 64 centers, and a thread 8 x 4 of it, by direct differences.
#include "kernels/cuda/kmeans/center_distances.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kDistanceTileRows = 128;
constexpr int kDistanceTileCenters = 64;
constexpr int kDistanceTileColumns = 16;
constexpr int kThreadGridSide = 16;
constexpr int kRowsPerThread = kDistanceTileRows / kThreadGridSide;
constexpr int kCentersPerThread = kDistanceTileCenters / kThreadGridSide;

__global__ void __launch_bounds__(kThreadGridSide* kThreadGridSide, 2)
    center_distances_kernel(RowMatrix rows, Index row_count, const double* centers, Index center_count,
                            double* distances) {
  __shared__ double row_tile[kDistanceTileRows][kDistanceTileColumns + 1];
  __shared__ double center_tile[kDistanceTileCenters][kDistanceTileColumns + 1];
  const Index center_tile_count = ceil_div(center_count, kDistanceTileCenters);
  const Index first_row = blockIdx.x / center_tile_count * kDistanceTileRows;
  const Index first_center = blockIdx.x % center_tile_count * kDistanceTileCenters;
  const int x = static_cast<int>(threadIdx.x) % kThreadGridSide;
  const int y = static_cast<int>(threadIdx.x) / kThreadGridSide;
  double sums[kRowsPerThread][kCentersPerThread] = {};
  for (Index column = x; column - x < rows.column_count; column += kDistanceTileColumns) {
    const bool is_valid = column < rows.column_count;
    __syncthreads();
#pragma unroll 1
    for (int r = y; r < kDistanceTileRows; r += kThreadGridSide)
      row_tile[r][x] = is_valid ? rows.load_any(min(first_row + r, row_count - 1), column) : 0;
    for (int c = y; c < kDistanceTileCenters; c += kThreadGridSide)
      center_tile[c][x] =
          is_valid ? centers[min(first_center + c, center_count - 1) * rows.column_count + column] : 0;
    __syncthreads();
#pragma unroll 2
    for (int i = 0; i < kDistanceTileColumns; ++i) {
#pragma unroll
      for (int r = 0; r < kRowsPerThread; ++r) {
#pragma unroll
        for (int c = 0; c < kCentersPerThread; ++c) {
          const double difference =
              row_tile[y + r * kThreadGridSide][i] - center_tile[x + c * kThreadGridSide][i];
          sums[r][c] = fma(difference, difference, sums[r][c]);
        }
      }
    }
  }
#pragma unroll
  for (int r = 0; r < kRowsPerThread; ++r) {
#pragma unroll
    for (int c = 0; c < kCentersPerThread; ++c) {
      const Index row = first_row + y + r * kThreadGridSide;
      const Index center = first_center + x + c * kThreadGridSide;
      if (row < row_count && center < center_count) distances[row * center_count + center] = sqrt(sums[r][c]);
    }
  }
}

}  // namespace

void compute_center_distances(const Queue& queue, const RowMatrix& rows, Index row_count,
                              std::span<const double> centers, double* distances) {
  queue.activate();
  const DeviceArray<double> device_centers(std::ssize(centers));
  const Index center_count = device_centers.size() / rows.column_count;
  queue.upload(device_centers.data(), centers.data(), device_centers.size());
  queue.launch(center_distances_kernel,
               ceil_div(row_count, kDistanceTileRows) * ceil_div(center_count, kDistanceTileCenters),
               kThreadGridSide * kThreadGridSide, 0, rows, row_count, device_centers.data(), center_count,
               distances);
  queue.wait();
}

}  // namespace botrys::kernels::cuda
