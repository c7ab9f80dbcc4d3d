// Products of small dense blocks in double precision, for covariances and projections.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels {

/// The rows of `b` and `out` are padded to a multiple of this.
inline constexpr Index kProductLanes = 8;

/// out += a b, where `b` is a.cols x width and `out` is a.rows x width, both row-major. Each sum is added in
/// order, so it is the same wherever its row lies and on every SIMD target. If `lower`, cells above the
/// diagonal may be left out.
void add_product(MatrixView<double> a, const double* b, Index width, double* out, bool lower = false);

/// Rows whose values lie side by side, less `means`, which is padded with zeros. The two products with them
/// have at most kProductLanes dimensions, and give the same bits on every SIMD target.
struct CentredRows {
  AnyMatrixView view;
  const double* means;
};

/// scores = rows axes'. `axes` has kProductLanes padded rows, and `scores` as many columns, of which at least
/// `dims` are written.
void score_rows(const CentredRows& rows, const double* axes, Index dims, double* scores);

/// sums += scores' rows, where `sums` is laid out as `axes`. It prefetches as many rows again.
void add_scored_rows(const CentredRows& rows, const double* scores, double* sums);

}  // namespace botrys::kernels
