// SIMD vectors as the lanes of the shared formulas. Included once per target.
#if defined(BOTRYS_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_LANES_INL_H_
#undef BOTRYS_LANES_INL_H_
#else
#define BOTRYS_LANES_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <class T>
struct Lanes {
  using V = Vec<T>;
  using Word = hwy::MakeUnsigned<T>;

  static HWY_INLINE V of(T value) { return hn::Set(Tag<T>(), value); }
  static HWY_INLINE V pick(hn::Mask<Tag<T>> test, V yes, V no) { return hn::IfThenElse(test, yes, no); }
  static HWY_INLINE V abs(V v) { return hn::Abs(v); }
  static HWY_INLINE V min(V a, V b) { return hn::Min(a, b); }
  static HWY_INLINE V max(V a, V b) { return hn::Max(a, b); }
  static HWY_INLINE V fma(V a, V b, V c) { return hn::MulAdd(a, b, c); }
  static HWY_INLINE V sqrt(V v) { return hn::Sqrt(v); }
  static HWY_INLINE V exp(V v) { return hn::CallExp(Tag<T>(), v); }
  static HWY_INLINE V log(V v) { return hn::CallLog(Tag<T>(), v); }

  static HWY_INLINE V load(const T* from) { return hn::Load(Tag<T>(), from); }
  static HWY_INLINE void store(V v, T* to) { hn::Store(v, Tag<T>(), to); }

  /// Where the result is a normal number: 2^n times a Taylor series on |r| <= ln 2 / 2. Highway's takes twice
  /// the time, for the sake of the other cases.
  static HWY_INLINE V exp_in_range(V x) {
    constexpr int kBits = std::numeric_limits<T>::digits - 1, kTerms = sizeof(T) == 4 ? 6 : 12;
    const V magic = of(static_cast<T>(Word{3} << (kBits - 1)));
    const V shifted = fma(x, of(std::numbers::log2e_v<T>), magic), n = hn::Sub(shifted, magic);
    const V r = fma(n, of(static_cast<T>(2.121944400546905827679e-4)), fma(n, of(-0.693359375), x));
    constexpr auto kFactors = [] {
      std::array<T, kTerms + 1> factors{1};
      for (int i = 1; i <= kTerms; ++i) factors[i] = factors[i - 1] / static_cast<T>(i);
      return factors;
    }();
    V series = of(kFactors[kTerms]);
#pragma GCC unroll 16
    for (int i = kTerms - 1; i >= 0; --i) series = fma(series, r, of(kFactors[i]));
    return hn::BitCast(Tag<T>(), hn::Add(word(series), hn::ShiftLeft<kBits>(word(shifted))));
  }

  static HWY_INLINE Vec<Word> word(V v) { return hn::BitCast(Tag<Word>(), v); }
  static HWY_INLINE V ones_in_xor(V a, V b) {
    return hn::BitCast(Tag<T>(), hn::PopulationCount(word(hn::Xor(a, b))));
  }
  static HWY_INLINE V ones_in_or(V a, V b) {
    return hn::BitCast(Tag<T>(), hn::PopulationCount(word(hn::Or(a, b))));
  }
  static HWY_INLINE V add_words(V a, V b) { return hn::BitCast(Tag<T>(), hn::Add(word(a), word(b))); }

  // A count fits the mantissa of this power of two.
  static HWY_INLINE V from_word(V v) {
    const V magic = of(1 / std::numeric_limits<T>::epsilon());
    return hn::Sub(hn::Or(v, magic), magic);
  }
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
