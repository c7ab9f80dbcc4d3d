// Points that are measured one against many, and the least of many values. Included once per target.
#if defined(BOTRYS_DENSE_POINTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_DENSE_POINTS_INL_H_
#undef BOTRYS_DENSE_POINTS_INL_H_
#else
#define BOTRYS_DENSE_POINTS_INL_H_
#endif

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/tree_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

inline constexpr Index kBlock = 16;

/// In blocks of 16, each column-major.
class DensePoints {
 public:
  /// If `squared`, a Euclidean distance does without its root.
  DensePoints(const TreeProblem& problem, bool squared)
      : metric_(problem.metric),
        rules_(problem.rules.data()),
        cols_(problem.points.cols),
        values_(round_up(problem.points.count(), kBlock) * cols_) {
    const Index count = problem.points.count();
    for (Index p = 0; p < round_up(count, kBlock); ++p) {
      const double* from = &problem.points.values[lesser(p, count - 1) * cols_];
      double* to = point(p);
      for (Index c = 0; c < cols_; ++c) to[c * kBlock] = from[c];
    }
    if (squared && metric_.form == Form::squares && metric_.root) {
      metric_.root = false, metric_.power = 1;
      is_squared_ = true;
    }
  }

  bool is_squared() const { return is_squared_; }

  /// From one point to the blocks that hold `begin` to `end`. That to point p goes to out[p].
  void measure(Index from, Index begin, Index end, double* out) const {
    switch (metric_.form) {
      case Form::squares: return measure_as<Form::squares>(from, begin, end, out);
      case Form::absolutes: return measure_as<Form::absolutes>(from, begin, end, out);
      case Form::maximum: return measure_as<Form::maximum>(from, begin, end, out);
      default: return measure_as<Form::gower>(from, begin, end, out);
    }
  }

  void swap(Index a, Index b) {
    double *x = point(a), *y = point(b);
    for (Index c = 0; c < cols_ * kBlock; c += kBlock) std::swap(x[c], y[c]);
  }

  void mix(Index kept, Index gone, double share, Index to) {
    double *x = point(kept), *y = point(gone), *mean = point(to);
    for (Index c = 0; c < cols_ * kBlock; c += kBlock) mean[c] = toward(x[c], y[c], share);
  }

 private:
  double* point(Index p) const { return &values_[(p & -kBlock) * cols_ + (p & (kBlock - 1))]; }

  template <Form F>
  HWY_NOINLINE void measure_as(Index from, Index begin, Index end, double* HWY_RESTRICT out) const {
    constexpr Index kVectors = kBlock / kLanes<double>;
    const Tag<double> d;
    const PairMetric metric = metric_;
    const Index cols = cols_;
    const double *x = point(from), *y = point(begin & -kBlock);
    for (Index p = begin & -kBlock; p < end; p += kBlock) {
      unfused::PairSum<double, F, false> sums[kVectors];
      for (auto& sum : sums) sum.clear();
      for (Index c = 0; c < cols; ++c, y += kBlock) {
        const auto own = hn::Set(d, x[c * kBlock]);
        for (Index v = 0; v < kVectors; ++v)
          sums[v].add(hn::Load(d, y + v * kLanes<double>), own, rules_[c], 1);
      }
      for (Index v = 0; v < kVectors; ++v)
        hn::Store(sums[v].finish(metric, metric.total, metric.power), d, out + p + v * kLanes<double>);
    }
  }

  PairMetric metric_;
  const ColumnRule<double>* rules_;
  Index cols_;
  Buffer<double> values_;
  bool is_squared_ = false;
};

struct Least {
  double value;
  Index at;
};

/// The minimum from `begin` on, and the first index within the relative `tolerance` of it. `values(i)` gives
/// an aligned vector, which is infinite past `end`.
template <class Values>
HWY_INLINE Least first_least(Index begin, Index end, double tolerance, const Values& values) {
  const Tag<double> d;
  const Index first = begin & -kLanes<double>;
  const auto infinity = hn::Set(d, kInfinity<double>);
  auto index = hn::Add(hn::Iota(d, 0), hn::Set(d, static_cast<double>(first))), at = index, least = infinity;
  const auto factor = hn::Set(d, 1 + tolerance);
  auto skipped = hn::IfThenElseZero(hn::FirstN(d, begin - first), infinity);
  for (Index i = first; i < end; i += kLanes<double>, skipped = hn::Zero(d)) {
    const auto value = hn::Add(values(i), skipped);
    at = hn::IfThenElse(hn::Lt(hn::Mul(value, factor), least), index, at);
    least = hn::Min(value, least);
    index = hn::Add(index, hn::Set(d, kLanes<double>));
  }
  const auto all = hn::MinOfLanes(d, least);
  return {hn::GetLane(all), static_cast<Index>(least_lane<double>(hn::IfThenElse(
                                hn::Le(least, hn::Max(all, hn::Mul(all, factor))), at, index)))};
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
