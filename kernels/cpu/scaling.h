// The two passes of standardizing. Each gives the same bits on every SIMD target.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels {

/// Of one column. The sums are of the gaps from its first value, and are not finite unless all values are.
struct ColumnSummary {
  double gaps, squares, low, high;
};

/// A column's summary depends neither on the other columns nor on the strides.
void summarize_columns(const AnyMatrixView& rows, ColumnSummary* out);

/// A location and a scale for each of some values that lie side by side.
struct ScaleRun {
  const double *locations, *scales;
  Index count;
  bool inverse;
};

/// Returns whether no result is infinite. `out` may be `values`.
bool scale_run(const float* values, const ScaleRun& run, float* out);
bool scale_run(const double* values, const ScaleRun& run, double* out);

}  // namespace botrys::kernels
