#include "kernels/cpu/mean_gaps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/mean_gaps.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

void measure_gaps(const double* rows, const double* means, Index width, Index cols, double* out) {
  constexpr Index kAbreast = AnchoredMeans::kAbreast, kRows = AnchoredMeans::kRows;
  const Tag<double> d;
  for (Index j = 0; j < width; j += kLanes<double>) {
    const double* anchors = means + j / kAbreast * cols * 2 * kAbreast + j % kAbreast;
    Vec<double> sums[kRows];
    for (auto& sum : sums) sum = hn::Zero(d);
    for (Index c = 0; c < cols; ++c, anchors += 2 * kAbreast) {
      const auto anchor = hn::LoadU(d, anchors), shift = hn::LoadU(d, anchors + kAbreast);
      for (Index r = 0; r < kRows; ++r) {
        const auto gap = hn::Sub(hn::Sub(hn::Set(d, rows[c * kRows + r]), anchor), shift);
        sums[r] = hn::Add(sums[r], hn::Mul(gap, gap));
      }
    }
    for (Index r = 0; r < kRows; ++r) hn::StoreU(sums[r], d, out + r * width + j);
  }
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(measure_gaps);

void AnchoredMeans::measure(const double* rows, double* out) const {
  HWY_DYNAMIC_DISPATCH(measure_gaps)(rows, values_.data(), width_, cols_, out);
}

}  // namespace botrys::kernels
#endif
