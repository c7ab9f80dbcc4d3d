#include "kernels/cpu/pair_tile.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pair_tile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

#define BOTRYS_LANE HWY_INLINE
#include "kernels/pair_formulas-inl.h"
#undef BOTRYS_LANE

template <class T>
struct Tile {
  const PairMetric& metric;
  const PairPoints<T>& points;
  const T *own, *other;
  int begin, end;
  T* out;

  template <Form F, bool Counted>
  void run() const {
    if constexpr (F == Form::stored) {
      look_up();
    } else {
      compute<F, Counted>();
    }
  }

  // A register block is a few vectors of own points against a few others.
  template <Form F, bool Counted>
  HWY_NOINLINE void compute() const {
    constexpr int kOthers = F == Form::powers ? 1 : Counted && !kHas32Registers ? 2 : 4;
    constexpr int kOwn = kHas32Registers && !Counted && F <= Form::maximum ? 4 : 2;
    const Tag<T> d;
    const PairMetric form = metric;
    const auto total = static_cast<T>(form.total), power = static_cast<T>(form.power);
    const Index cols = points.cols;
    const ColumnRule<T>* rules = points.rules;
    const T *x = own, *y = other;
    T* HWY_RESTRICT result = out;
    for (Index i = 0; i < kPanel; i += kOwn * kLanes<T>) {
      for (int j = begin / kOthers * kOthers, last = end; j < last; j += kOthers) {
        PairSum<T, F, Counted> sums[kOthers][kOwn];
#pragma GCC unroll 16
        for (int s = 0; s < kOwn * kOthers; ++s) sums[s / kOwn][s % kOwn].clear();
        for (Index c = 0; c < cols; ++c) {
          Vec<T> a[kOwn];
#pragma GCC unroll 4
          for (int v = 0; v < kOwn; ++v) a[v] = hn::Load(d, x + c * kPanel + i + v * kLanes<T>);
#pragma GCC unroll 16
          for (int s = 0; s < kOwn * kOthers; ++s)
            sums[s / kOwn][s % kOwn].add(a[s % kOwn], hn::Set(d, y[c * kPanel + j + s / kOwn]), rules[c],
                                         power);
        }
#pragma GCC unroll 16
        for (int s = 0; s < kOwn * kOthers; ++s) {
          hn::Store(sums[s / kOwn][s % kOwn].finish(form, total, power), d,
                    result + (j + s / kOwn) * kPanel + i + s % kOwn * kLanes<T>);
        }
      }
    }
  }

  void look_up() const {
    const auto number = [](T word) { return static_cast<Index>(std::bit_cast<hwy::MakeUnsigned<T>>(word)); };
    for (int j = begin; j < end; ++j) {
      for (int i = 0; i < kPanel; ++i)
        out[j * kPanel + i] = points.stored.at(number(other[j]), number(own[i]));
    }
  }
};

template <class T>
void measure_tile(const PairMetric& metric, const PairPoints<T>& points, const T* own, const T* other,
                  int begin, int end, T* out) {
  const Tile<T> tile{metric, points, own, other, begin, end, out};
  with_form(metric, tile);
}

PairTile<float> float_tile() { return measure_tile<float>; }
PairTile<double> double_tile() { return measure_tile<double>; }

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(float_tile);
HWY_EXPORT(double_tile);

PairTile<float> pair_tile(float) { return HWY_DYNAMIC_DISPATCH(float_tile)(); }
PairTile<double> pair_tile(double) { return HWY_DYNAMIC_DISPATCH(double_tile)(); }

}  // namespace botrys::kernels
#endif
