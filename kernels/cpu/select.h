// Order statistics of values that are not NaN.
#pragma once

#include <span>
#include <utility>

#include "kernels/portable.h"

namespace botrys::kernels {

void sort_values(std::span<double> values);

/// The least and the greatest.
std::pair<double, double> extremes(std::span<const double> values);

/// The value of rank `n`, from 0, and the one after it, or the same if there is none.
std::pair<double, double> nth_and_next(std::span<const double> values, Index n);

}  // namespace botrys::kernels
