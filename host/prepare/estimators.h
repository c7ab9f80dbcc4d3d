// The location and the scale of one column, by each of STDIZE's methods.
#pragma once

#include <botrys/standardize.h>

namespace botrys {

/// `x` has at least one value, and is reordered. `w` is empty, or holds positive weights. The scale may come
/// out zero, negative or NaN.
ColumnScale estimate_scale(const ScaleMethod& method, std::span<double> x, std::span<const double> w);

/// SAS's default percentile, which is R's type 2.
double percentile(std::span<double> x, std::span<const double> w, double share);

/// For `range`, `midrange` and `maxabs`.
ColumnScale scale_of_extremes(ScaleMethod::Kind kind, double low, double high);

}  // namespace botrys
