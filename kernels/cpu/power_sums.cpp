#include "kernels/cpu/power_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/power_sums.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, so that it is read for each target.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

double add_powers(std::span<const double> x, std::span<const double> weights, double centre, double unit,
                  double power, bool with_sign) {
  constexpr Index kRun = 1024;  // Short runs keep the rounding error small.
  const Tag<double> d;
  const auto least = hn::Set(d, kSmallestNormal<double>);
  double total = 0;
  for (Index first = 0; first < std::ssize(x); first += kRun) {
    auto sum = hn::Zero(d);
    for (Index i = first; i < lesser(first + kRun, std::ssize(x)); i += kLanes<double>) {
      const auto count = lesser(std::ssize(x) - i, kLanes<double>);
      const auto u = hn::Mul(hn::Sub(load_doubles(&x[i], count), hn::Set(d, centre)), hn::Set(d, 1 / unit));
      const auto exponent =
          hn::Mul(hn::Set(d, power), hn::Log(d, hn::Min(hn::Max(hn::Abs(u), least), hn::Set(d, 1))));
      auto term = hn::IfThenElseZero(hn::And(hn::Gt(hn::Abs(u), least), hn::FirstN(d, count)),
                                     hn::Exp(d, hn::Max(exponent, hn::Set(d, -700))));
      if (with_sign) term = hn::CopySignToAbs(term, u);
      sum = hn::Add(sum, weights.empty() ? term : hn::Mul(term, load_doubles(&weights[i], count)));
    }
    total += sum_lanes<double>(sum);
  }
  return total;
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(add_powers);

double power_sum(std::span<const double> x, std::span<const double> weights, double centre, double unit,
                 double power, bool with_sign) {
  return HWY_DYNAMIC_DISPATCH(add_powers)(x, weights, centre, unit, power, with_sign);
}

}  // namespace botrys::kernels
#endif
