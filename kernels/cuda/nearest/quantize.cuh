// Quantization of rows and points into the layouts of layout.cuh.
#pragma once

#include "kernels/cuda/nearest/layout.cuh"
#include "kernels/cuda/runtime/row_loader.cuh"
#include "kernels/cuda/runtime/sort.cuh"

namespace botrys::kernels::cuda::nearest {

/// Writes get_row_code_bytes codes and one RowStats for each of `row_count` rows.
void enqueue_quantize_rows(const Queue& queue, const RowMatrix& rows, Index row_count,
                           const DeviceFrame& frame, CodeType code_type, std::uint8_t* codes,
                           RowStats* row_stats);

/// Points whose priority exceeds `*threshold` take the first slots. Both pointers are device memory, or null.
struct PointPriority {
  const float* priorities = nullptr;
  const float* threshold = nullptr;
};

struct PointExtent {
  float max_abs;  ///< In frame units, like `squared_norm`.
  float squared_norm;
};

class QuantizedPoints {
 public:
  QuantizedPoints(const Queue& queue, Index max_count, Index column_count, CodeType code_type);

  static Index estimate_bytes(Index max_count, Index column_count, CodeType code_type);

  /// `points` is a row-major device matrix of `count` rows.
  void enqueue_quantize(const double* points, int count, const DeviceFrame& frame,
                        PointPriority priority) const;

  const std::uint8_t* get_codes() const { return codes_.data(); }
  const PanelStats* get_panel_stats() const { return panel_stats_.data(); }
  const PointMaxima* get_maxima() const { return maxima_.data(); }

  /// The index of the point in each slot.
  const std::uint32_t* get_slot_points() const { return sorter_.get_sorted_indices(); }

  /// The points rounded to float32, each padded with zeros to whole quads.
  const float* get_float_points() const { return float_points_.data(); }

 private:
  const Queue& queue_;
  int column_count_;
  CodeType code_type_;
  DeviceArray<std::uint8_t> codes_;
  DeviceArray<PanelStats> panel_stats_;
  DeviceArray<PointMaxima> maxima_;
  DeviceArray<PointExtent> extents_;
  DeviceArray<float> float_points_;
  DeviceArray<float> centered_points_;
  PairSorter<std::uint32_t> sorter_;
};

}  // namespace botrys::kernels::cuda::nearest
