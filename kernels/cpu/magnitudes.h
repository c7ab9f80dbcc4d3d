// The range of magnitudes in each column of a matrix.
#pragma once

#include <vector>

#include "kernels/cpu/thread_pool.h"
#include "kernels/math/row_matrix.h"

namespace botrys::kernels {

/// One pass over a row-major matrix.
std::vector<Magnitudes> column_magnitudes(ThreadPool& pool, const RowMatrix& rows, Index row_count);
std::vector<Magnitudes> column_magnitudes(ThreadPool& pool, const AnyMatrixView& matrix);

}  // namespace botrys::kernels
