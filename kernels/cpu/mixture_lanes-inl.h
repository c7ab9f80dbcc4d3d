// Two vectors as the lanes of the mixtures' formulas. Those are long chains of dependent steps, and two at
// once keep the processor busier. Included once per target.
#if defined(BOTRYS_MIXTURE_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_MIXTURE_LANES_INL_H_
#undef BOTRYS_MIXTURE_LANES_INL_H_
#else
#define BOTRYS_MIXTURE_LANES_INL_H_
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/mixtures.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE::paired {

template <class Half>
struct Two {
  Half low, high;
};

#define BOTRYS_ON_BOTH(op)                                                  \
  template <class Half>                                                     \
  HWY_INLINE auto operator op(Two<Half> a, Two<Half> b) {                   \
    return Two<decltype(a.low op b.low)>{a.low op b.low, a.high op b.high}; \
  }
BOTRYS_ON_BOTH(+)
BOTRYS_ON_BOTH(-)
BOTRYS_ON_BOTH(*)
BOTRYS_ON_BOTH(/)
BOTRYS_ON_BOTH(<)
BOTRYS_ON_BOTH(>)
BOTRYS_ON_BOTH(==)
#undef BOTRYS_ON_BOTH

template <class T>
struct Lanes {
  using One = HWY_NAMESPACE::Lanes<T>;
  using V = Two<Vec<T>>;
  static constexpr Index kRows = 2 * kLanes<T>;

  static HWY_INLINE V of(T value) { return {One::of(value), One::of(value)}; }
  static HWY_INLINE V load(const T* from) { return {One::load(from), One::load(from + kLanes<T>)}; }
  static HWY_INLINE void store(V v, T* to) { One::store(v.low, to), One::store(v.high, to + kLanes<T>); }
  static HWY_INLINE V pick(Two<hn::Mask<Tag<T>>> test, V yes, V no) {
    return {One::pick(test.low, yes.low, no.low), One::pick(test.high, yes.high, no.high)};
  }
  static HWY_INLINE V min(V a, V b) { return {One::min(a.low, b.low), One::min(a.high, b.high)}; }
  static HWY_INLINE V max(V a, V b) { return {One::max(a.low, b.low), One::max(a.high, b.high)}; }
  static HWY_INLINE V fma(V a, V b, V c) {
    return {One::fma(a.low, b.low, c.low), One::fma(a.high, b.high, c.high)};
  }
  static HWY_INLINE V exp(V v) { return {One::exp(v.low), One::exp(v.high)}; }
  static HWY_INLINE V exp_in_range(V v) { return {One::exp_in_range(v.low), One::exp_in_range(v.high)}; }
  static HWY_INLINE V log(V v) { return {hn::Log(Tag<T>(), v.low), hn::Log(Tag<T>(), v.high)}; }
};

#define BOTRYS_LANE HWY_INLINE
#include "kernels/mixture_formulas-inl.h"
#undef BOTRYS_LANE

}  // namespace botrys::kernels::HWY_NAMESPACE::paired
HWY_AFTER_NAMESPACE();

#endif
