// The mean and the greatest distance between two sets of points. Included once per target.
#if defined(BOTRYS_CLOUDS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_CLOUDS_INL_H_
#undef BOTRYS_CLOUDS_INL_H_
#else
#define BOTRYS_CLOUDS_INL_H_
#endif

#include "kernels/cpu/tree_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// Room after the last value of a Cloud.
inline constexpr Index kCloudSlack = 8;

/// Each point's share is in the column after the last. `a` lies across lanes.
template <Form F>
double mean_distance(const Ruler<F>& ruler, const Cloud& a, const Cloud& b) {
  const Tag<double> d;
  auto total = hn::Zero(d);
  for (Index i = 0; i < a.count; i += kLanes<double>) {
    auto part = hn::Zero(d);
    for (Index j = 0; j < b.count; ++j) {
      const auto sums = ruler.sums(a, i, b, j);
      part = hn::MulAdd(ruler.root ? hn::Sqrt(sums) : sums, hn::Set(d, b.at(j, ruler.cols)), part);
    }
    total = hn::Add(total, hn::IfThenElseZero(hn::FirstN(d, a.count - i),
                                              hn::Mul(part, hn::LoadU(d, &a.at(i, ruler.cols)))));
  }
  return sum_lanes<double>(total) * ruler.factor;
}

/// Raises `most` to the greatest sum between the points of two clouds, but stops once it is past the limit.
template <Form F>
struct Farthest {
  const Ruler<F>& ruler;
  double limit, most = 0;

  void among_all(Cloud a, Cloud b) {
    const Tag<double> d;
    if (a.count < b.count) std::swap(a, b);
    auto top = hn::Set(d, most);
    for (Index i = 0; i < a.count; i += kLanes<double>) {
      const auto real = hn::FirstN(d, a.count - i);
      for (Index j = 0; j < b.count; ++j) {
        top = hn::Max(top, hn::IfThenElseZero(real, ruler.sums(a, i, b, j)));
        if ((j & 3) != 3 && j + 1 < b.count) continue;
        if (hn::AllFalse(d, hn::Gt(top, hn::Set(d, limit)))) continue;
        most = kInfinity<double>;
        return;
      }
    }
    most = hn::GetLane(hn::MaxOfLanes(d, top));
  }

  /// Keeps the points of `a` that could beat `most` with a point in the ball around `b`. Then each half of
  /// them does the same to `b`. Points that are near in a cloud's order tend to be near in space.
  void between(const Cloud& a, const Cloud& b) {
    if (most > limit) return;
    if (lesser(a.count, b.count) <= 8 || a.count * b.count <= 1024) return among_all(a, b);
    std::vector<double> centre(ruler.cols);
    for (Index c = 0; c < ruler.cols; ++c) {
      const Index step = ceil_div(b.count, 64);
      for (Index j = 0; j < b.count; j += step) centre[c] += b.at(j, c) - b.at(0, c);
      centre[c] = b.at(0, c) + centre[c] / static_cast<double>(ceil_div(b.count, step));
    }
    const Cloud middle{centre.data(), 1, 1};
    Farthest radius{ruler, kInfinity<double>};
    radius.among_all(b, middle);
    const double needed = ruler.length(most) * (1 - 1e-9) - ruler.length(radius.most) * (1 + 1e-9);

    std::vector<double> storage;
    const Cloud outer = needed > 0 ? beyond(a, middle, ruler.sum_of(needed), storage) : a;
    if (outer.count == 0) return;
    if (2 * outer.count < a.count && outer.count < b.count) return between(b, outer);
    between(b, outer.part(0, outer.count / 2));
    between(b, outer.part(outer.count / 2, outer.count));
  }

  /// The point of `a` with the greatest sum to point 0 of `to`, which raises `most` if `counts`.
  Cloud outermost(const Cloud& a, const Cloud& to, bool counts) {
    const Tag<double> d;
    double top = -1;
    Index at = 0;
    for (Index i = 0; i < a.count; i += kLanes<double>) {
      const auto sums = hn::IfThenElseZero(hn::FirstN(d, a.count - i), ruler.sums(a, i, to, 0));
      if (hn::AllFalse(d, hn::Gt(sums, hn::Set(d, top)))) continue;
      const auto largest = hn::MaxOfLanes(d, sums);
      top = hn::GetLane(largest), at = i + hn::FindFirstTrue(d, hn::Eq(sums, largest));
    }
    most = counts ? greater(most, top) : most;
    return a.part(at, at + 1);
  }

 private:
  Cloud beyond(const Cloud& a, const Cloud& middle, double sum, std::vector<double>& storage) const {
    const Tag<double> d;
    std::vector<Place> kept;
    for (Index i = 0; i < a.count; i += kLanes<double>) {
      const auto far =
          hn::And(hn::FirstN(d, a.count - i), hn::Ge(ruler.sums(a, i, middle, 0), hn::Set(d, sum)));
      for (std::uint32_t bits = mask_bits(d, far); bits != 0; bits &= bits - 1)
        kept.push_back(static_cast<Place>(i + std::countr_zero(bits)));
    }
    const Index count = std::ssize(kept);
    storage.resize(count * ruler.cols + kCloudSlack);
    for (Index c = 0; c < ruler.cols; ++c) {
      for (Index i = 0; i < count; ++i) storage[c * count + i] = a.at(kept[i], c);
    }
    return {storage.data(), count, count};
  }
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
