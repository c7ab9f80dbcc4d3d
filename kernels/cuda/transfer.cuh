// Rows on their way to and from the device.
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

std::unique_ptr<Conveyor> make_conveyor(int ordinal, Index bytes);

// These implement the functions of GpuBackend that read a caller's rows.
Block make_packed_copy(const Queue& queue, const TypedMatrixView& rows);
void download_rows(const Queue& queue, const TypedMatrixView& rows, void* out);
void gather_rows(const Queue& queue, const RowMatrix& rows, std::span<const Index> row_indices, void* out);
std::vector<Magnitudes> compute_magnitudes(const Queue& queue, const RowMatrix& rows, Index row_count);
Block compute_unit_scales(const Queue& queue, const RowMatrix& rows, Index row_count);

}  // namespace botrys::kernels::cuda
