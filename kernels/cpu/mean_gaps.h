// Squared distances from rows to means in double precision, with the same bits on every SIMD target. A mean
// is kept as an anchor and a shift from it, so that rows which equal their mean are at exactly 0.
#pragma once

#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

class AnchoredMeans {
 public:
  static constexpr Index kAbreast = 8, kRows = 4;

  AnchoredMeans(Index k, Index cols)
      : width_(round_up(k, kAbreast)), cols_(cols), values_(2 * width_ * cols) {}

  Index width() const { return width_; }
  double& anchor(Index j, Index c) {
    return values_[(j / kAbreast * cols_ + c) * 2 * kAbreast + j % kAbreast];
  }
  double& shift(Index j, Index c) { return (&anchor(j, c))[kAbreast]; }

  /// From kRows rows, column-major, to `width` values for each.
  void measure(const double* rows, double* out) const;

 private:
  Index width_, cols_;
  std::vector<double> values_;
};

}  // namespace botrys::kernels
