#include <cuda_fp16.h>

#include "kernels/cuda/nearest/quantize.cuh"

namespace botrys::kernels::cuda::nearest {
namespace {

constexpr float kMaxCode = 127;
constexpr float kMinExtent = 0x1p-40F;    // The floor of max_abs and of norms, which prevents underflow.
constexpr float kMinResidual = 0x1p-60F;  // Covers squares of residuals that underflow.
constexpr int kCachedQuads = 6;   // Quads of a row that a lane keeps in registers between both passes.
constexpr int kPriorityBit = 31;  // Of a sort key; clear if the point has priority.

// Rounds a quad to codes, stores them at `destination`, and adds the squared residuals to `squared_residual`.
__device__ void encode_quad(const Quad<float>& quad, CodeType code_type, float scale, float inverse_scale,
                            std::uint8_t* destination, float& squared_residual) {
  float codes[kQuadColumns];
  if (code_type == CodeType::int8) {
    // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
    constexpr float kRoundingOffset = 0x1.8p23F;
    std::uint32_t bits[kQuadColumns];
#pragma unroll
    for (int i = 0; i < kQuadColumns; ++i) {
      const float shifted = fmaf(quad.values[i], inverse_scale, kRoundingOffset);
      bits[i] = __float_as_uint(shifted);
      codes[i] = shifted - kRoundingOffset;
    }
    *reinterpret_cast<std::uint32_t*>(destination) =
        __byte_perm(__byte_perm(bits[0], bits[1], 0x40), __byte_perm(bits[2], bits[3], 0x40), 0x5410);
  } else {
    __half2 pairs[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      pairs[i] =
          __floats2half2_rn(quad.values[2 * i] * inverse_scale, quad.values[2 * i + 1] * inverse_scale);
      codes[2 * i] = __low2float(pairs[i]);
      codes[2 * i + 1] = __high2float(pairs[i]);
    }
    *reinterpret_cast<uint2*>(destination) = {*reinterpret_cast<std::uint32_t*>(&pairs[0]),
                                              *reinterpret_cast<std::uint32_t*>(&pairs[1])};
  }
#pragma unroll
  for (int i = 0; i < kQuadColumns; ++i) {
    const float residual = fmaf(-codes[i], scale, quad.values[i]);
    squared_residual = fmaf(residual, residual, squared_residual);
  }
}

// An upper bound on a norm, from the float32 sum of its squares.
__device__ float bound_norm(float squared_norm, Index column_count) {
  return sqrtf(squared_norm) * (1.001F + get_norm_error(column_count)) + kMinResidual;
}

struct RowQuantization {
  RowMatrix rows;
  Index row_count;
  DeviceFrame frame;
  CodeType code_type;
  int lanes_per_row;  // 4, 8, 16 or 32.
  std::uint8_t* codes;
  RowStats* row_stats;
};

template <class Element>
__global__ void __launch_bounds__(kItemThreads) quantize_rows_kernel(RowQuantization job) {
  using Real = RealType<Element>;
  const Index thread_row = item_id() >> (__ffs(job.lanes_per_row) - 1);
  const Index row = min(thread_row, job.row_count - 1);
  const int column_count = static_cast<int>(job.rows.column_count);
  const int code_bytes = get_code_bytes(job.code_type);
  const int row_code_bytes = get_row_code_bytes(column_count, job.code_type);
  const int padded_column_count = row_code_bytes / code_bytes;
  const int lane_column = (static_cast<int>(threadIdx.x) & (job.lanes_per_row - 1)) * kQuadColumns;
  const int quad_stride = job.lanes_per_row * kQuadColumns;
  const int segment_columns = kCachedQuads * quad_stride;
  const RowLoader<Element> loader(job.rows, row);
  const auto reduce_row = [&](float value, auto combine) {
    for (int offset = job.lanes_per_row / 2; offset > 0; offset /= 2)
      value = combine(value, __shfl_xor_sync(kAllLanes, value, offset));
    return value;
  };

  Quad<float> quads[kCachedQuads];
  const auto load_segment = [&](int first_column) {
    Quad<Element> stored[kCachedQuads];
#pragma unroll
    for (int q = 0; q < kCachedQuads; ++q)
      stored[q] = loader.fetch(first_column + lane_column + q * quad_stride);
#pragma unroll
    for (int q = 0; q < kCachedQuads; ++q) {
      const int column = first_column + lane_column + q * quad_stride;
      quads[q] = {};
      if (column >= column_count) continue;
      const Quad<Real> values = loader.decode(stored[q]);
      const Quad<Real> origin = load_quad(job.frame.get_origin<Real>() + column);
#pragma unroll
      for (int i = 0; i < kQuadColumns; ++i) {
        quads[q].values[i] =
            static_cast<float>((values.values[i] - origin.values[i]) * static_cast<Real>(job.frame.scale));
      }
    }
  };

  float max_abs = kMinExtent;
  float squared_norm = 0;
  for (int first_column = 0; first_column < padded_column_count; first_column += segment_columns) {
    load_segment(first_column);
#pragma unroll
    for (const Quad<float>& quad : quads) {
#pragma unroll
      for (const float value : quad.values) {
        max_abs = fmaxf(max_abs, fabsf(value));
        squared_norm = fmaf(value, value, squared_norm);
      }
    }
  }
  max_abs = reduce_row(max_abs, [](float a, float b) { return fmaxf(a, b); });
  squared_norm = reduce_row(squared_norm, [](float a, float b) { return a + b; });

  const bool has_codes = squared_norm <= kMaxRowSquaredNorm;
  const float scale = max_abs / kMaxCode;
  const float inverse_scale = kMaxCode / max_abs;
  float squared_residual = 0;
  for (int first_column = 0; first_column < padded_column_count; first_column += segment_columns) {
    if (padded_column_count > segment_columns) load_segment(first_column);
#pragma unroll
    for (int q = 0; q < kCachedQuads; ++q) {
      const int column = first_column + lane_column + q * quad_stride;
      if (column >= padded_column_count || thread_row != row) continue;
      encode_quad(has_codes ? quads[q] : Quad<float>{}, job.code_type, scale, inverse_scale,
                  job.codes + row * row_code_bytes + column * code_bytes, squared_residual);
    }
  }
  squared_residual = reduce_row(squared_residual, [](float a, float b) { return a + b; });
  if (lane_column != 0 || thread_row != row) return;

  const float residual_norm = bound_norm(squared_residual, column_count);
  const float norm = bound_norm(squared_norm, column_count) + residual_norm + kMinExtent;
  const float product_error =
      0x1p-19F + (job.code_type == CodeType::int8 ? 0 : static_cast<float>(column_count + 32) * 0x1p-22F);
  job.row_stats[row] = has_codes ? RowStats{.scale = scale,
                                            .norm = norm,
                                            .residual_norm = residual_norm + product_error * norm,
                                            .squared_norm = squared_norm}
                                 : RowStats{.squared_norm = kInfinity<float>};
}

struct PointQuantization {
  const double* points;
  int count;
  int column_count;
  DeviceFrame frame;
  PointExtent* extents;
  PointMaxima* maxima;
  float* centered_points;  // In frame units, each padded with zeros to whole quads.
};

// One warp for each point.
__global__ void __launch_bounds__(kItemThreads)
    measure_points_kernel(Index thread_count, PointQuantization job, PointPriority priority,
                          float* float_points, std::uint32_t* keys, std::uint32_t* indices) {
  if (item_id() >= thread_count) return;
  const Index point = item_id() / kWarp;
  const int float_stride = static_cast<int>(round_up(job.column_count, kQuadColumns));
  double squared_norm = 0;
  float max_abs = kMinExtent;
#pragma unroll 4
  for (int column = lane_id(); column < float_stride; column += kWarp) {
    const bool is_valid = column < job.column_count;
    const double stored = is_valid ? job.points[point * job.column_count + column] : 0;
    const double value = (stored - job.frame.origin[column]) * job.frame.scale;
    float_points[point * float_stride + column] = static_cast<float>(stored);
    job.centered_points[point * float_stride + column] = static_cast<float>(value);
    squared_norm = fma(value, value, squared_norm);
    max_abs = fmaxf(max_abs, fabsf(static_cast<float>(value)));
  }
  squared_norm = warp_sum(squared_norm);
  max_abs = warp_fold(max_abs, [](float a, float b) { return fmaxf(a, b); });
  if (lane_id() != 0) return;
  const PointExtent extent = squared_norm <= kMaxPointSquaredNorm
                                 ? PointExtent{max_abs, static_cast<float>(squared_norm)}
                                 : PointExtent{0, kFarScore};
  const bool has_priority =
      priority.priorities != nullptr && priority.priorities[point] > *priority.threshold;
  job.extents[point] = extent;
  if (point == 0) *job.maxima = {};
  keys[point] = has_priority ? 0 : 1U << kPriorityBit;
  indices[point] = static_cast<std::uint32_t>(point);
}

// One block for each panel, and one warp for each slot. A max_abs of 0 marks a slot without codes.
__global__ void __launch_bounds__(kPanelPoints* kWarp)
    quantize_points_kernel(PointQuantization job, const std::uint32_t* slot_points, CodeType code_type,
                           std::uint8_t* codes, PanelStats* panel_stats) {
  __shared__ PointStats slot_stats[kPanelPoints];
  __shared__ PointMaxima slot_maxima[kPanelPoints];
  const int slot = static_cast<int>(blockIdx.x) * kPanelPoints + warp_id();
  const Index point = slot < job.count ? slot_points[slot] : 0;
  const auto [max_abs, squared_norm] = slot < job.count ? job.extents[point] : PointExtent{0, kPaddingScore};
  const float scale = max_abs / kMaxCode;
  const float inverse_scale = max_abs > 0 ? kMaxCode / max_abs : 0;
  const int code_bytes = get_code_bytes(code_type);
  const int chunk_count = static_cast<int>(ceil_div(job.column_count * code_bytes, kChunkBytes));
  std::uint8_t* point_codes =
      codes + Index{slot / kBlockPoints} * chunk_count * kBlockBytes + slot % kBlockPoints * kChunkBytes;
  float squared_residual = 0;
#pragma unroll 2
  for (int column = lane_id() * kQuadColumns; column * code_bytes < chunk_count * kChunkBytes;
       column += kWarp * kQuadColumns) {
    Quad<float> quad{};
    if (max_abs > 0 && column < job.column_count)
      quad = load_quad(job.centered_points + point * round_up(job.column_count, kQuadColumns) + column);
    const int byte = column * code_bytes;
    encode_quad(quad, code_type, scale, inverse_scale,
                point_codes + Index{byte / kChunkBytes} * kBlockBytes + (byte % kChunkBytes ^ slot % 8 * 16),
                squared_residual);
  }
  const float residual_norm = bound_norm(warp_sum(squared_residual), job.column_count);
  const float norm = bound_norm(squared_norm, job.column_count) + residual_norm + kMinExtent;

  if (lane_id() == 0) {
    slot_stats[warp_id()] = {scale, squared_norm * (1 - 0x1p-20F)};
    slot_maxima[warp_id()] = {norm * inverse_scale, residual_norm * inverse_scale};
  }
  __syncthreads();
  if (warp_id() != 0) return;
  reinterpret_cast<PointStats*>(panel_stats + blockIdx.x)[lane_id()] = slot_stats[lane_id()];
  // Non-negative floats order as their bits do.
  const auto update_max = [](float* result, float value) {
    const int max_bits = __reduce_max_sync(kAllLanes, __float_as_int(value));
    if (lane_id() == 0) atomicMax(reinterpret_cast<int*>(result), max_bits);
  };
  update_max(&job.maxima->norm_over_scale, slot_maxima[lane_id()].norm_over_scale);
  update_max(&job.maxima->residual_over_scale, slot_maxima[lane_id()].residual_over_scale);
}

Index get_point_code_bytes(Index count, Index column_count, CodeType code_type) {
  return round_up(count, kBlockPoints) * round_up(column_count * get_code_bytes(code_type), kChunkBytes);
}

}  // namespace

void enqueue_quantize_rows(const Queue& queue, const RowMatrix& rows, Index row_count,
                           const DeviceFrame& frame, CodeType code_type, std::uint8_t* codes,
                           RowStats* row_stats) {
  int lanes_per_row = 4;
  while (lanes_per_row < kWarp && lanes_per_row * kQuadColumns * kCachedQuads < rows.column_count)
    lanes_per_row *= 2;
  const RowQuantization job{.rows = rows,
                            .row_count = row_count,
                            .frame = frame,
                            .code_type = code_type,
                            .lanes_per_row = lanes_per_row,
                            .codes = codes,
                            .row_stats = row_stats};
  visit_element_type(rows.type, [&]<class Element>(Element) {
    queue.launch(quantize_rows_kernel<Element>, ceil_div(row_count * lanes_per_row, kItemThreads),
                 kItemThreads, 0, job);
  });
}

QuantizedPoints::QuantizedPoints(const Queue& queue, Index max_count, Index column_count, CodeType code_type)
    : queue_(queue),
      column_count_(static_cast<int>(column_count)),
      code_type_(code_type),
      codes_(get_point_code_bytes(max_count, column_count, code_type)),
      panel_stats_(round_up(max_count, kBlockPoints) / kPanelPoints),
      maxima_(1),
      extents_(max_count),
      float_points_(max_count * round_up(column_count, kQuadColumns)),
      centered_points_(float_points_.size()),
      sorter_(queue, max_count) {}

Index QuantizedPoints::estimate_bytes(Index max_count, Index column_count, CodeType code_type) {
  return get_point_code_bytes(max_count, column_count, code_type) + max_count * (8 * column_count + 96);
}

void QuantizedPoints::enqueue_quantize(const double* points, int count, const DeviceFrame& frame,
                                       PointPriority priority) const {
  const PointQuantization job{.points = points,
                              .count = count,
                              .column_count = column_count_,
                              .frame = frame,
                              .extents = extents_.data(),
                              .maxima = maxima_.data(),
                              .centered_points = centered_points_.data()};
  for_items(queue_, measure_points_kernel, Index{count} * kWarp, job, priority, float_points_.data(),
            sorter_.get_keys(), sorter_.get_indices());
  sorter_.enqueue_sort(count, kPriorityBit);
  queue_.launch(quantize_points_kernel, round_up(count, kBlockPoints) / kPanelPoints, kPanelPoints * kWarp, 0,
                job, get_slot_points(), code_type_, codes_.data(), panel_stats_.data());
}

}  // namespace botrys::kernels::cuda::nearest
