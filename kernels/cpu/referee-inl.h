// Decides between the centres that a filter cannot tell apart. Included once per target.
#if defined(BOTRYS_REFEREE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_REFEREE_INL_H_
#undef BOTRYS_REFEREE_INL_H_
#else
#define BOTRYS_REFEREE_INL_H_
#endif

#include "kernels/cpu/row_decoder.h"
#include "kernels/cpu/simd-inl.h"
#include "kernels/interface/kmeans.h"
#include "kernels/nearest.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// The squared distance in double precision, added in whatever order is fastest.
template <class T>
HWY_INLINE double unordered_distance(const T* row, const double* centre, Index cols) {
  constexpr Index kStep = kLanes<double>;
  auto even = hn::Zero(Tag<double>()), odd = even;
  Index c = 0;
  for (; c + 2 * kStep <= cols; c += 2 * kStep) {
    const auto a = hn::Sub(load_doubles(row + c), load_doubles(centre + c));
    const auto b = hn::Sub(load_doubles(row + c + kStep), load_doubles(centre + c + kStep));
    even = hn::MulAdd(a, a, even);
    odd = hn::MulAdd(b, b, odd);
  }
  for (; c < cols; c += kStep) {
    const auto a = hn::Sub(load_doubles(row + c, cols - c), load_doubles(centre + c, cols - c));
    even = hn::MulAdd(a, a, even);
  }
  return sum_lanes<double>(hn::Add(even, odd));
}

/// The nearest of the centres that it is offered, under the reference distance. It takes that only for near
/// ties.
class Referee {
 public:
  Referee(const KMeansProblem& problem, const double* centres, Index row)
      : problem_(problem), centres_(centres), row_(row) {}

  HWY_NOINLINE void offer(Label other) {
    visit_rows(problem_.values, row_, 1, [&](const auto* values) HWY_ATTR { judge(values, other); });
  }

  /// 0 if every distance was NaN, as when the caller overwrites its rows during a call.
  Label winner() const { return greater<Label>(lead_.centre, 0); }
  bool tied() const { return lead_.tied; }

 private:
  template <class T>
  void judge(const T* row, Label other) {
    const Index cols = problem_.cols;
    double distance = unordered_distance(row, centres_ + other * cols, cols);
    if (lead_.centre >= 0 && too_close_to_rank(distance, lead_.distance, cols)) {
      lead_.distance = reference_distance(row, centres_ + lead_.centre * cols, cols);
      distance = reference_distance(row, centres_ + other * cols, cols);
    }
    lead_.offer(distance, other);
  }

  const KMeansProblem& problem_;
  const double* centres_;
  Index row_;
  Nearest lead_;
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
