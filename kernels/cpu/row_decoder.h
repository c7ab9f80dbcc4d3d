// Reads the rows of a RowMatrix in host memory as float32 or float64.
#pragma once

#include "kernels/cpu/thread_pool.h"
#include "kernels/math/row_matrix.h"

namespace botrys::kernels {

/// Writes `row_count` compact rows from `first_row` on as float32.
void decode_rows(const RowMatrix& rows, Index first_row, Index row_count, float* out);

/// The same, into a buffer that lasts until the calling thread's next call.
const float* decode_to_thread_buffer(const RowMatrix& rows, Index first_row, Index row_count);

/// Calls `visitor` with a pointer to float or double values of these rows. On the CPU only compact rows have
/// unit scales.
template <class Visitor>
BOTRYS_HD auto visit_rows(const RowMatrix& rows, Index first_row, Index row_count, const Visitor& visitor) {
  const void* stored = rows.get_row_address(first_row);
  if (rows.is_float64()) return visitor(static_cast<const double*>(stored));
  return visitor(is_compact(rows.type) ? decode_to_thread_buffer(rows, first_row, row_count)
                                       : static_cast<const float*>(stored));
}

/// For compact rows without unit scales. A row of zeros then reads as NaN.
void compute_unit_scales(ThreadPool& pool, const RowMatrix& rows, Index row_count, UnitScale* scales);

}  // namespace botrys::kernels
