// Euclidean distances from rows on the device to a set of centers, in float64.
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

/// `rows` and `distances`, which is row_count x center count, are device memory. `centers` is host memory.
void compute_center_distances(const Queue& queue, const RowMatrix& rows, Index row_count,
                              std::span<const double> centers, double* distances);

}  // namespace botrys::kernels::cuda
