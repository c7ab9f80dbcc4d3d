// Passes over a block of rows, in double precision. Each gives the same bits on every SIMD target. A `width`
// is the number of columns, rounded up to a multiple of 8.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels {

/// Null pointers give every row group 0, and weight 1.
struct SlabRows {
  AnyMatrixView view;
  const Label* labels = nullptr;
  const double* weights = nullptr;
};

/// Each row less its group's means, times the root of its weight, into rows of `width` values.
void centre_rows(const SlabRows& rows, const double* means, Index width, double* out);

/// Each has a row of `width` values for each group. The anchor is the group's first value that has weight.
struct AnchoredSums {
  double *anchors, *masses, *sums, *squares;
};

/// NaN is skipped.
void add_rows(const SlabRows& rows, const AnchoredSums& sums, Index width);

}  // namespace botrys::kernels
