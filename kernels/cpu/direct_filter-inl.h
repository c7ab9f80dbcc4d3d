// The filter that takes direct differences in float, with rows across lanes. Included once per target.
#if defined(BOTRYS_DIRECT_FILTER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_DIRECT_FILTER_INL_H_
#undef BOTRYS_DIRECT_FILTER_INL_H_
#else
#define BOTRYS_DIRECT_FILTER_INL_H_
#endif

#include <numeric>

#include "kernels/cpu/referee-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// Calls `body` with `column_count` as an integral_constant, so that its loops unroll, or with 0 for a count
/// that is left to run time. Only the targets from AVX2 on get an instantiation for each count.
template <int Columns = HWY_TARGET <= HWY_AVX2 ? 8 : 0, class Body>
HWY_INLINE void visit_column_count(Index column_count, const Body& body) {
  if constexpr (Columns < 2) {
    body(std::integral_constant<int, 0>());
  } else if (column_count == Columns) {
    body(std::integral_constant<int, Columns>());
  } else {
    visit_column_count<Columns - 1>(column_count, body);
  }
}

class DirectFilter {
 public:
  static constexpr int kWidth = kHas32Registers ? 4 : 2;  ///< The most vectors of rows in one search.

  /// Float data is taken as it is. Double data is framed and rounded.
  explicit DirectFilter(const KMeansProblem& problem)
      : frame(problem.get_real_bytes() == 8 ? problem.frame : Frame{std::vector<double>(problem.cols), 1}),
        cols_(problem.cols),
        margin_(cols_) {}

  void set_centers(std::span<const double> centres) {
    rounded_.resize(centres.size());
    for (Index at = 0; at < std::ssize(centres); at += cols_) {
      for (Index c = 0; c < cols_; ++c)
        rounded_[at + c] = DirectMargin::framed(centres[at + c], frame.origin[c], frame.scale);
    }
    all_.resize(centres.size() / cols_);
    std::iota(all_.begin(), all_.end(), 0);
  }

  const float* centre(Label id) const { return &rounded_[id * cols_]; }
  std::span<const Label> all() const { return all_; }

  /// DirectMargin::separates across lanes.
  HWY_INLINE auto separated(Vec<float> near, Vec<float> far, Vec<float> rounding) const {
    const Tag<float> d;
    far = hn::Min(far, hn::Set(d, DirectMargin::kFarthest));
    const auto gap = hn::MulSub(far, hn::Set(d, margin_.shrink), near);
    return hn::Gt(hn::Mul(gap, hn::Abs(gap)), hn::MulAdd(rounding, far, hn::Set(d, kSmallestNormal<float>)));
  }

  /// The best two of some centres, for `Width` vectors of rows.
  template <int Width>
  struct Leaders {
    Vec<float> best[Width], second[Width];
    Vec<Label> winner[Width];
  };

  /// The rows' columns are `stride` apart. `Columns` is from visit_column_count.
  template <int Width, int Columns>
  HWY_INLINE Leaders<Width> search(const float* values, Index stride, std::span<const Label> ids) const {
    Leaders<Width> leaders;
    for (int w = 0; w < Width; ++w) {
      leaders.best[w] = leaders.second[w] = hn::Set(Tag<float>(), kInfinity<float>);
      leaders.winner[w] = hn::Zero(Tag<Label>());
    }
    Index i = 0;
    for (; i + 2 <= std::ssize(ids); i += 2) offer<2, Columns>(values, stride, &ids[i], leaders);
    if (i < std::ssize(ids)) offer<1, Columns>(values, stride, &ids[i], leaders);
    return leaders;
  }

  const Frame frame;

 private:
  template <int Count, int Columns, int Width>
  HWY_INLINE void offer(const float* values, Index stride, const Label* ids, Leaders<Width>& leaders) const {
    const Tag<float> d;
    const Tag<Label> di;
    const Index column_count = Columns > 0 ? Columns : cols_;
    const float* centres[Count];
    Vec<float> sums[Count][Width];
    for (int j = 0; j < Count; ++j) {
      centres[j] = &rounded_[ids[j] * column_count];
      for (auto& sum : sums[j]) sum = hn::Zero(d);
    }
    const auto add_column = [&](Index c) HWY_ATTR __attribute__((always_inline)) {
      for (int w = 0; w < Width; ++w) {
        const auto x = in_register(hn::LoadU(d, values + c * stride + w * kLanes<float>));
        for (int j = 0; j < Count; ++j) {
          const auto t = hn::Sub(x, hn::Set(d, centres[j][c]));
          sums[j][w] = hn::MulAdd(t, t, sums[j][w]);
        }
      }
    };
    if constexpr (Columns > 0) {
#pragma GCC unroll 8
      for (Index c = 0; c < Columns; ++c) add_column(c);
    } else {
      add_column(0);
      for (Index c = 1; c < column_count; ++c) add_column(c);
    }
#pragma GCC unroll 2
    for (int j = 0; j < Count; ++j) {
#pragma GCC unroll 4
      for (int w = 0; w < Width; ++w) {
        const auto leads = hn::RebindMask(di, hn::Lt(sums[j][w], leaders.best[w]));
        leaders.winner[w] = hn::IfThenElse(leads, hn::Set(di, ids[j]), leaders.winner[w]);
        leaders.second[w] = hn::Min(leaders.second[w], hn::Max(leaders.best[w], sums[j][w]));
        leaders.best[w] = hn::Min(leaders.best[w], sums[j][w]);
      }
    }
  }

  Index cols_;
  DirectMargin margin_;
  std::vector<float> rounded_;
  std::vector<Label> all_;
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
