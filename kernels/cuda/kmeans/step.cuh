// What the kernels of one Lloyd step see, and how they move rows between the clusters' exact sums.
#pragma once

#include "kernels/cuda/runtime/row_loader.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/interface/kmeans.h"
#include "kernels/nearest.h"

namespace botrys::kernels::cuda {

/// The problem, on the device.
struct Points {
  RowMatrix values;
  const double* weights;
  Index rows;
  int cols;
  DeviceFrame frame;
};

/// Calls `visitor` with a pointer to a row. The rows must be float32 or float64, without unit scales.
template <class Visitor>
__device__ auto visit_real_row(const Points& points, Index row, const Visitor& visitor) {
  return points.values.is_float64()
             ? visitor(static_cast<const double*>(points.values.data) + row * points.cols)
             : visitor(static_cast<const float*>(points.values.data) + row * points.cols);
}

/// Cells are ordered by copy, cluster, limb and column; the weight is column `cols`. A sum is the total over
/// the copies.
struct Sums {
  Index* cells;
  int copies, stride;
  Index copy_cells;
  DigitFormat format;
  const double* scales;
  const float* float_scales;
  float float_radix;

  __device__ Index cell(Label cluster, int limb, int column) const {
    return (Index{cluster} * format.limbs + limb) * stride + column;
  }
  __device__ Index* own_copy() const { return cells + blockIdx.x % copies * copy_cells; }
};

struct StepRecord {
  AssignmentStats stats;
  Index float64_count = 0;  ///< Rows that the filters left to double precision.
};

struct Step {
  Points points;
  Sums sums;
  double* centers;
  int k;
  Label* labels;
  StepRecord* record;          ///< Zero at first.
  const StepRecord* previous;  ///< Null for the first step of a batch.
  Index settled;

  /// Steps are queued ahead, and those after the end of the run do nothing. A record left at zero ends it
  /// too.
  __device__ bool is_after_convergence() const {
    return previous != nullptr && previous->stats.ends_run(settled);
  }
};

struct GlobalCells {
  Index* cells;
  __device__ void add(Index cell, Index digit) const { atomic_add(cells + cell, digit); }
};

/// Cells in shared memory, as 32-bit halves: only those have a native atomic add there.
struct SharedCells {
  unsigned *low, *high;

  __device__ void add(Index cell, Index digit) const {
    const auto part = static_cast<unsigned>(digit), before = atomicAdd(low + cell, part);
    atomicAdd(high + cell, static_cast<unsigned>(digit >> 32) + (before + part < before ? 1 : 0));
  }
  __device__ Index read(Index cell) const {
    return static_cast<Index>(std::uint64_t{high[cell]} << 32 | low[cell]);
  }
};

template <class Real, class Cells>
__device__ void move_value(const Sums& sums, Cells cells, Real rest, Real radix, int column, Label from,
                           Label to) {
  for (int l = 0; l < sums.format.limbs && rest != 0; ++l) {
    const Index digit = take_digit(rest, radix);
    cells.add(sums.cell(to, l, column), digit);
    if (from >= 0) cells.add(sums.cell(from, l, column), -digit);
  }
}

/// Each lane supplies one row, or a negative index, and its new label. The warp moves the rows whose label
/// changed, with lanes across their columns. Returns their count. The rows must suit visit_real_row.
template <class Cells>
__device__ int relabel(const Step& step, Cells cells, Index row, Label label) {
  const Label old = row >= 0 ? step.labels[row] : label;
  const unsigned changed = __ballot_sync(kAllLanes, old != label);
  if (changed == 0) return 0;
  if (row >= 0) step.labels[row] = label;

  const Points& points = step.points;
  const bool in_float = !points.values.is_float64() && points.weights == nullptr;
  const int row_lanes = lesser(kWarp, 1 << (32 - __clz(points.cols)));
  for (unsigned waiting = changed; waiting != 0;) {
    unsigned own = 0;
    for (int first = 0; first < kWarp; first += row_lanes, waiting &= waiting - 1)
      own = lane_id() >= first ? waiting : own;
    const int source = greater(__ffs(static_cast<int>(own)) - 1, 0), end = own != 0 ? points.cols + 1 : 0;
    const Index r = __shfl_sync(kAllLanes, row, source);
    const Label from = __shfl_sync(kAllLanes, old, source), to = __shfl_sync(kAllLanes, label, source);
    for (int c = lane_id() % row_lanes; in_float && c < end; c += row_lanes) {
      const float value =
          c < points.cols ? static_cast<const float*>(points.values.data)[r * points.cols + c] : 1;
      move_value(step.sums, cells, value * step.sums.float_scales[c], step.sums.float_radix, c, from, to);
    }
    for (int c = lane_id() % row_lanes; !in_float && c < end; c += row_lanes) {
      const double value =
          c < points.cols ? visit_real_row(points, r, [&](const auto* values) -> double { return values[c]; })
                          : 1;
      const double weight = points.weights != nullptr ? points.weights[r] : 1;
      move_value(step.sums, cells, value * weight * step.sums.scales[c], step.sums.format.radix, c, from, to);
    }
    __syncwarp();
  }
  return __popc(changed);
}

/// Adds a warp's counts to the step's stats.
__device__ inline void report(const Step& step, int moved, bool tied) {
  if (lane_id() == 0 && moved > 0) atomic_add(&step.record->stats.moved, moved);
  if (tied) atomic_add(&step.record->stats.tied, 1);
}

}  // namespace botrys::kernels::cuda
