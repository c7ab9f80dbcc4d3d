// Sums of real powers, with SIMD.
#pragma once

#include <span>

#include "kernels/portable.h"

namespace botrys::kernels {

/// Σ w |u|^power with u = (x - centre) / unit, where |u| ≤ 1; if `with_sign`, each term has the sign of u.
/// `weights` may be empty.
double power_sum(std::span<const double> x, std::span<const double> weights, double centre, double unit,
                 double power, bool with_sign);

}  // namespace botrys::kernels
