// The search of a PointTree. Included once per target.
#if defined(BOTRYS_TREE_WALK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_TREE_WALK_INL_H_
#undef BOTRYS_TREE_WALK_INL_H_
#else
#define BOTRYS_TREE_WALK_INL_H_
#endif

#include <numeric>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/point_tree.h"
#include "kernels/cpu/tree_engines.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

using Doubles = Vec<double>;

namespace unfused {
template <class T>
struct Lanes : HWY_NAMESPACE::Lanes<T> {
  static HWY_INLINE Vec<T> fma(Vec<T> a, Vec<T> b, Vec<T> c) { return hn::Add(hn::Mul(a, b), c); }
};
#define BOTRYS_LANE HWY_INLINE
#include "kernels/pair_formulas-inl.h"
#undef BOTRYS_LANE
}  // namespace unfused

/// Points by column. A vector may be loaded from any of them.
struct Cloud {
  const double* values;
  Index stride, count;

  const double& at(Index point, Index c) const { return values[c * stride + point]; }
  Cloud part(Index begin, Index end) const { return {values + begin, stride, end - begin}; }
};

/// A metric, on the sums that PairSum has before it finishes them.
template <Form F>
struct Ruler {
  using Sum = unfused::PairSum<double, F, false>;

  explicit Ruler(const TreeProblem& problem)
      : rules(problem.rules.data()),
        cols(problem.points.cols),
        root(F == Form::squares && problem.metric.root),
        factor(F == Form::gower              ? 1 / problem.metric.total
               : F == Form::squares && !root ? problem.metric.power
                                             : 1) {}

  double finish(double sum) const { return root ? std::sqrt(sum) : sum * factor; }

  /// No greater sum finishes as this distance.
  double sum_for(double distance) const {
    return (root ? distance * distance : distance / factor) * (1 + 0x1p-49);
  }

  /// Sums as lengths, which obey the triangle inequality, and back.
  static double length(double sum) { return F == Form::squares ? std::sqrt(sum) : sum; }
  static double sum_of(double length) { return F == Form::squares ? length * length : length; }

  /// From a vector of points of `a`, beginning at `i`, to point `j` of `b`.
  HWY_INLINE Doubles sums(const Cloud& a, Index i, const Cloud& b, Index j) const {
    const Tag<double> d;
    Sum sum;
    sum.clear();
    for (Index c = 0; c < cols; ++c) sum.add(hn::LoadU(d, &a.at(i, c)), hn::Set(d, b.at(j, c)), rules[c], 1);
    return sum.sum;
  }

  const ColumnRule<double>* rules;
  Index cols;
  bool root;
  double factor;
};

/// A seeker has `anchors`, a Cloud; `bound(sums, tags)`, which rises with the greatest sum from an anchor to
/// a box and is NaN to rule it out; a `limit` on that; and `meet(place, bound)` for each point within it.
/// Rounding is monotonic, so a box's sum is never above that of a point in it.
template <Form F, class Seeker>
class Walk {
 public:
  Walk(const PointTree& tree, const Ruler<F>& ruler, Seeker& seeker)
      : tree_(tree), ruler_(ruler), seeker_(seeker) {}

  /// From a point's own leaf upwards, leaving out the point. Returns the number of leaves that it read.
  Index around(Place own) {
    Index item = tree_.position_of(own);
    visit<true>(0, item / kFan, ~(1U << item % kFan));
    for (Index level = 1; level < std::ssize(tree_.levels()); ++level) {
      item /= kFan;
      visit<false>(level, item / kFan, ~(1U << item % kFan));
    }
    return leaves_;
  }

 private:
  static constexpr Index kVectors = kFan / kLanes<double>;

  template <bool Leaf>
  HWY_INLINE void measure(const double* block, Index anchor, Doubles* farthest) const {
    const Tag<double> d;
    typename Ruler<F>::Sum sums[kVectors];
    for (auto& sum : sums) sum.clear();
    for (Index c = 0; c < ruler_.cols; ++c) {
      const auto x = hn::Set(d, seeker_.anchors.at(anchor, c));
      const double* column = block + (1 + (Leaf ? 1 : 2) * c) * kFan;
      for (Index v = 0; v < kVectors; ++v) {
        auto y = hn::Load(d, column + v * kLanes<double>);
        if constexpr (!Leaf) y = hn::Min(hn::Max(y, x), hn::Load(d, column + kFan + v * kLanes<double>));
        sums[v].add(y, x, ruler_.rules[c], 1);
      }
    }
    for (Index v = 0; v < kVectors; ++v)
      farthest[v] = anchor == 0 ? sums[v].sum : hn::Max(farthest[v], sums[v].sum);
  }

  HWY_INLINE std::uint32_t within(const Doubles* bounds, double limit) const {
    const Tag<double> d;
    std::uint32_t bits = 0;
    for (Index v = 0; v < kVectors; ++v)
      bits |= mask_bits(d, hn::Le(bounds[v], hn::Set(d, limit))) << (v * kLanes<double>);
    return bits;
  }

  template <bool Leaf>
  void visit(Index level, Index number, std::uint32_t open) {
    const Tag<double> d;
    const double* block = tree_.levels()[level].block(number);
    open &= tree_.levels()[level].live[number];
    leaves_ += Leaf ? 1 : 0;
    Doubles farthest[kVectors], bounds[kVectors];
    for (Index v = 0; v < kVectors; ++v) farthest[v] = hn::Zero(d);
    Index anchor = 0;
    do {
      measure<Leaf>(block, anchor, farthest);
      for (Index v = 0; v < kVectors; ++v)
        bounds[v] = seeker_.bound(farthest[v], hn::Load(d, block + v * kLanes<double>));
      if ((open &= within(bounds, seeker_.limit)) == 0) return;
    } while (Seeker::kManyAnchors && ++anchor < seeker_.anchors.count);

    // The nearest comes first, since it may rule out the others.
    HWY_ALIGN double lanes[kFan];
    auto least = hn::Set(d, kInfinity<double>);
    for (Index v = 0; v < kVectors; ++v) {
      hn::Store(bounds[v], d, lanes + v * kLanes<double>);
      const std::uint8_t bits[8] = {
          static_cast<std::uint8_t>(open >> (v * kLanes<double>)&((1 << kLanes<double>)-1))};
      least = hn::IfThenElse(hn::LoadMaskBits(d, bits), hn::Min(least, bounds[v]), least);
    }
    for (int i = std::countr_zero(open & within(bounds, least_lane<double>(least)));;
         i = std::countr_zero(open)) {
      const Index item = number * kFan + i;
      if constexpr (Leaf) {
        seeker_.meet(tree_.place_at(item), lanes[i]);
      } else {
        level == 1 ? visit<true>(0, item, ~0U) : visit<false>(level - 1, item, ~0U);
      }
      if ((open &= ~(1U << i) & within(bounds, seeker_.limit)) == 0) return;
    }
  }

  const PointTree& tree_;
  const Ruler<F>& ruler_;
  Seeker& seeker_;
  Index leaves_ = 0;
};

/// The tree of all the problem's points.
inline PointTree tree_of(ThreadPool& pool, MatrixView<double> points) {
  std::vector<Place> places(points.rows);
  std::iota(places.begin(), places.end(), 0);
  return {pool, points, std::move(places)};
}

/// Builds it again once two fifths of its points have left, and says whether it did.
inline bool renew(ThreadPool& pool, PointTree& tree, MatrixView<double> points, std::span<const Place> live) {
  if (5 * std::ssize(live) > 3 * tree.count()) return false;
  std::vector<Place> places(live.begin(), live.end());
  kd_sort(pool, points, places);
  tree = {};
  tree = {pool, points, std::move(places)};
  return true;
}

/// An Engine<F> for the metric's form.
template <class Base, template <Form> class Engine, class... Arguments>
std::unique_ptr<Base> make_for_form(Form form, Arguments&&... arguments) {
  switch (form) {
    case Form::squares: return std::make_unique<Engine<Form::squares>>(arguments...);
    case Form::absolutes: return std::make_unique<Engine<Form::absolutes>>(arguments...);
    case Form::maximum: return std::make_unique<Engine<Form::maximum>>(arguments...);
    default: return std::make_unique<Engine<Form::gower>>(arguments...);
  }
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
