// As in one-sided Jacobi, a turn touches only whole vectors.
#include "kernels/cpu/mixture_axes.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/mixture_axes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

HWY_INLINE void rotate(double* first, double* second, Index width, Vec<double> cos, Vec<double> sin) {
  const Tag<double> d;
  for (Index c = 0; c < width; c += kLanes<double>) {
    const auto x = hn::LoadU(d, first + c), y = hn::LoadU(d, second + c);
    hn::StoreU(hn::MulAdd(cos, x, hn::Mul(sin, y)), d, first + c);
    hn::StoreU(hn::NegMulAdd(sin, x, hn::Mul(cos, y)), d, second + c);
  }
}

// By the angle t, the sum changes to p cos 2t + q sin 2t and a constant.
HWY_INLINE void turn(const CommonAxes& common, const double* precisions, Index a, Index b) {
  const Tag<double> d;
  const Index k = common.k, width = common.width, apart = common.cols * width;
  double *axis_a = common.axes + a * width, *axis_b = common.axes + b * width;
  double *image_a = common.images + a * width, *image_b = common.images + b * width;
  auto along = hn::Zero(d), across = along;
  for (Index c = 0; c < width; c += kLanes<double>) {
    auto u = hn::Zero(d), v = u;
    for (Index j = 0; j < k; ++j) {
      const auto lead = hn::Set(d, precisions[a * k + j] - precisions[b * k + j]);
      u = hn::MulAdd(lead, hn::LoadU(d, image_a + j * apart + c), u);
      v = hn::MulAdd(lead, hn::LoadU(d, image_b + j * apart + c), v);
    }
    const auto x = hn::LoadU(d, axis_a + c);
    along = hn::Add(along, hn::NegMulAdd(hn::LoadU(d, axis_b + c), v, hn::Mul(x, u)));
    across = hn::MulAdd(x, v, across);
  }
  const double p = sum_lanes<double>(along) / 2, q = sum_lanes<double>(across);
  if (!(std::abs(q) > 0)) return;
  const double length = std::hypot(p, q), tangent = p < 0 ? -q / (length - p) : -(length + p) / q;
  const double secant = std::abs(tangent) > 1e9 ? std::abs(tangent) : std::sqrt(1 + tangent * tangent);
  const auto cos = hn::Set(d, 1 / secant), sin = hn::Set(d, tangent / secant);
  rotate(axis_a, axis_b, width, cos, sin);
  for (Index j = 0; j < k; ++j) rotate(image_a + j * apart, image_b + j * apart, width, cos, sin);
}

// A band of axes stays in cache while those before it pass by.
void sweep_bands(const CommonAxes& common, const double* precisions) {
  constexpr Index kBandAxes = 16;
  for (Index top = 0; top < common.cols; top += kBandAxes) {
    const Index end = lesser(top + kBandAxes, common.cols);
    for (Index b = 0; b < end; ++b) {
      for (Index a = greater(top, b + 1); a < end; ++a) turn(common, precisions, a, b);
    }
  }
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(sweep_bands);

void sweep_axes(const CommonAxes& common, const double* precisions) {
  HWY_DYNAMIC_DISPATCH(sweep_bands)(common, precisions);
}

}  // namespace botrys::kernels
#endif
