// The largest eigenvalues of a symmetric matrix that may be too large to solve whole.
#pragma once

#include <botrys/view.h>

#include <functional>
#include <span>
#include <vector>

#include "host/runtime.h"

namespace botrys {

struct LeadingAxes {
  std::vector<double> values;   ///< Falling, and more than rounding above 0.
  std::vector<double> vectors;  ///< A column for each value.
  std::vector<double> all{};    ///< Every eigenvalue, if the matrix was solved whole.
  bool converged = true;
};

/// Lanczos multiplies the matrix by this many vectors at a time.
inline constexpr Index kLanczosBlock = 8;

struct LanczosOptions {
  Index most_products = 0;  ///< 0: as many as memory and time allow.
  double tolerance = 0;  ///< Of a residual over its own value. 1e-11 of the largest value is always enough.
  const LeadingAxes* guess = nullptr;
};

/// The matrix times some columns, which are row-major as the result is.
using MatrixTimes = std::function<std::vector<double>(std::span<const double>)>;

LeadingAxes leading_axes(Runtime& runtime, Index size, Index count, const MatrixTimes& times,
                         const LanczosOptions& options = {});
LeadingAxes leading_axes(Runtime& runtime, Index size, Index count, std::span<const double> symmetric);

}  // namespace botrys
