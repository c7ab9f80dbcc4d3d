// What the input of a metric must satisfy.
#pragma once

#include "host/pairs/features.h"

namespace botrys {

/// The error that computing a distance or similarity of about 1 in float32 can leave.
inline constexpr double kPairRounding = 2e-6;

/// That the kinds and weights of the columns suit the data and the metric.
void check_shape(const PairData& data);

/// Throws PairError if two rows have no column with weight in common.
void check_shared_columns(Runtime& runtime, const Features& features);

/// Throws CellError unless the matrix is symmetric and finite, with `diagonal` on its diagonal, and not
/// negative if that is 0, all up to kPairRounding. A condensed matrix has only its values checked. Returns
/// whether rounding left a value negative, or one on the diagonal inexact.
bool check_pair_matrix(Runtime& runtime, const AnyMatrixView& matrix, double diagonal);

}  // namespace botrys
