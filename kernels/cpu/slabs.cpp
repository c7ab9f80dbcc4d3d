#include "kernels/cpu/slabs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/slabs.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

// Calls `body(row, column, count, values)` for each run of a row's values that fits a vector.
template <class T, class Body>
HWY_INLINE void for_each_run(MatrixView<T> view, const Body& body) {
  constexpr Index kStep = kLanes<double>;
  for (Index r = 0; r < view.rows; ++r) {
    for (Index c = 0; c < view.cols; c += kStep) {
      const Index count = lesser(kStep, view.cols - c);
      std::array<T, kStep> apart;
      for (Index i = 0; i < count && view.col_stride != 1; ++i) apart[i] = view(r, c + i);
      __builtin_prefetch(reinterpret_cast<const char*>(&view(r, c)) + 2048);
      body(r, c, count, load_doubles(view.col_stride == 1 ? &view(r, c) : apart.data(), count));
    }
  }
}

template <class T>
void centre_view(MatrixView<T> view, SlabRows rows, const double* means, Index width, double* out) {
  const Tag<double> d;
  for_each_run(view, [&](Index r, Index c, Index count, Vec<double> values) {
    const auto gap = hn::Sub(
        values, load_doubles(means + (rows.labels != nullptr ? rows.labels[r] * view.cols : 0) + c, count));
    hn::StoreU(rows.weights != nullptr ? hn::Mul(gap, hn::Set(d, std::sqrt(rows.weights[r]))) : gap, d,
               out + r * width + c);
  });
}

template <class T>
void add_view(MatrixView<T> view, SlabRows rows, AnchoredSums to, Index width) {
  const Tag<double> d;
  for_each_run(view, [&](Index r, Index c, Index, Vec<double> values) {
    const Index at = (rows.labels != nullptr ? rows.labels[r] * width : 0) + c;
    const auto present = hn::Eq(values, values);
    const auto mass = hn::LoadU(d, to.masses + at),
               weight = hn::Set(d, rows.weights != nullptr ? rows.weights[r] : 1);
    const auto anchor = hn::IfThenElse(hn::Gt(mass, hn::Zero(d)), hn::LoadU(d, to.anchors + at), values);
    const auto gap = hn::IfThenElseZero(present, hn::Sub(values, anchor)), weighted = hn::Mul(weight, gap);
    hn::StoreU(anchor, d, to.anchors + at);
    hn::StoreU(hn::Add(mass, hn::IfThenElseZero(present, weight)), d, to.masses + at);
    hn::StoreU(hn::Add(hn::LoadU(d, to.sums + at), weighted), d, to.sums + at);
    hn::StoreU(hn::Add(hn::LoadU(d, to.squares + at), hn::Mul(weighted, gap)), d, to.squares + at);
  });
}

void centre_any(const SlabRows& rows, const double* means, Index width, double* out) {
  std::visit([&](auto view) { centre_view(view, rows, means, width, out); }, rows.view);
}

void add_any(const SlabRows& rows, const AnchoredSums& sums, Index width) {
  std::visit([&](auto view) { add_view(view, rows, sums, width); }, rows.view);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(centre_any);
HWY_EXPORT(add_any);

void centre_rows(const SlabRows& rows, const double* means, Index width, double* out) {
  HWY_DYNAMIC_DISPATCH(centre_any)(rows, means, width, out);
}

void add_rows(const SlabRows& rows, const AnchoredSums& sums, Index width) {
  HWY_DYNAMIC_DISPATCH(add_any)(rows, sums, width);
}

}  // namespace botrys::kernels
#endif
