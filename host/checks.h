// Checks and row transformations that several methods share.
#pragma once

#include <botrys/matrix.h>

#include <span>

#include "host/runtime.h"
#include "kernels/cpu/magnitudes.h"

namespace botrys {

/// The largest magnitude that a value may have, so that sums of squares stay finite.
inline constexpr double kLargestValue = 1e140;

enum class NaNs { refused, allowed };

/// Throws CellError for the first value that is infinite, past kLargestValue, or a refused NaN. Returns
/// whether any is NaN.
bool check_values(const AnyMatrixView& data, NaNs nans = NaNs::refused);

/// The same checks on a row-major matrix, at the speed of memory if they pass. NaN makes `largest` infinite.
std::vector<kernels::Magnitudes> checked_magnitudes(Runtime& runtime, const Matrix& matrix,
                                                    NaNs nans = NaNs::refused);

/// Returns the range of the positive weights. Throws if one is out of range or all are zero.
kernels::Magnitudes check_weights(std::span<const double> weights, Index rows);

enum class Centring { none, by_row };

/// Each row, less its mean if asked, divided by its length. Throws CellError for a row that has none.
Matrix unit_rows(Runtime& runtime, const AnyMatrixView& data, Centring centring = Centring::none);

}  // namespace botrys
