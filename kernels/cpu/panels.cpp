#include "kernels/cpu/panels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

void turn_floats(const float* rows, Index count, Index cols, float* out) {
  turn_rows<float, kMixturePanel>(rows, count, cols, out);
}
void turn_doubles(const double* rows, Index count, Index cols, double* out) {
  turn_rows<double, kMixturePanel>(rows, count, cols, out);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(turn_floats);
HWY_EXPORT(turn_doubles);

void turn_panel(const float* rows, Index count, Index cols, float* out) {
  HWY_DYNAMIC_DISPATCH(turn_floats)(rows, count, cols, out);
}
void turn_panel(const double* rows, Index count, Index cols, double* out) {
  HWY_DYNAMIC_DISPATCH(turn_doubles)(rows, count, cols, out);
}

}  // namespace botrys::kernels
#endif
