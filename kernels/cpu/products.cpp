#include "kernels/cpu/products.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/products.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <int Rows, int Vectors>
HWY_INLINE void add_tile(MatrixView<double> a, Index top, const double* b, Index width, double* out) {
  const Tag<double> d;
  std::array<Vec<double>, Rows * Vectors> sums;
  const auto place = [width](int i) { return i / Vectors * width + i % Vectors * kLanes<double>; };
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = hn::LoadU(d, out + place(i));
  for (Index t = 0; t < a.cols; ++t) {
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i] = exact_fma<double>(hn::Set(d, a(top + i / Vectors, t)),
                                  hn::LoadU(d, b + t * width + i % Vectors * kLanes<double>), sums[i]);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Vectors; ++i) hn::StoreU(sums[i], d, out + place(i));
}

template <int Rows>
HWY_INLINE void add_band(MatrixView<double> a, Index top, const double* b, Index width, double* out,
                         bool lower) {
  static_assert(kProductLanes % kLanes<double> == 0);
  const Index lanes = kLanes<double>, end = lower ? top + Rows : width;
  Index left = 0;
  for (; left + lanes < end; left += 2 * lanes)
    add_tile<Rows, 2>(a, top, b + left, width, out + top * width + left);
  if (left < end) add_tile<Rows, 1>(a, top, b + left, width, out + top * width + left);
}

void add_bands(MatrixView<double> a, const double* b, Index width, double* out, bool lower) {
  constexpr int kRows = kHas32Registers ? 8 : 4;
  Index top = 0;
  for (; top + kRows <= a.rows; top += kRows) add_band<kRows>(a, top, b, width, out, lower);
  for (; top + 3 <= a.rows; top += 3) add_band<3>(a, top, b, width, out, lower);
  for (; top < a.rows; ++top) add_band<1>(a, top, b, width, out, lower);
}

// Zero past the last column, if `Cut`.
template <bool Cut, class T>
HWY_INLINE Vec<double> gaps_at(MatrixView<T> view, const double* means, Index r, Index c) {
  const Index count = Cut ? std::clamp<Index>(view.cols - c, 0, kLanes<double>) : kLanes<double>;
  return hn::Sub(load_doubles(view.data + r * view.row_stride + c, count),
                 hn::LoadU(Tag<double>(), means + c));
}

// A score is the sum of kProductLanes parts, each over every so many columns.
template <int Rows, int Dims, class T>
HWY_INLINE void score_tile(MatrixView<T> view, Index top, const double* means, const double* axes,
                           double* scores) {
  const Tag<double> d;
  const Index width = round_up(view.cols, kProductLanes), whole = view.cols / kProductLanes * kProductLanes,
              ahead = greater<Index>(Rows * view.row_stride, 4096 / sizeof(T));
  std::array<std::array<double, kProductLanes>, Rows * Dims> parts;
  for (Index lane = 0; lane < kProductLanes; lane += kLanes<double>) {
    std::array<Vec<double>, Rows * Dims> sums;
    sums.fill(hn::Zero(d));
    const auto add = [&](auto cut, Index c) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int r = 0; r < Rows; ++r) {
        __builtin_prefetch(view.data + (top + r) * view.row_stride + c + ahead, 0, 2);
        const auto gaps = gaps_at<cut>(view, means, top + r, c);
#pragma GCC unroll 4
        for (int j = 0; j < Dims; ++j)
          sums[r * Dims + j] =
              exact_fma<double>(gaps, hn::LoadU(d, axes + j * width + c), sums[r * Dims + j]);
      }
    };
    for (Index c = lane; c < whole; c += kProductLanes) add(std::false_type(), c);
    if (whole < width) add(std::true_type(), whole + lane);
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Dims; ++i) hn::StoreU(sums[i], d, &parts[i][lane]);
  }
  for (int i = 0; i < Rows * Dims; ++i) {
    const auto& p = parts[i];
    scores[(top + i / Dims) * kProductLanes + i % Dims] =
        ((p[0] + p[4]) + (p[2] + p[6])) + ((p[1] + p[5]) + (p[3] + p[7]));
  }
}

template <int Dims, class T>
void score_view(MatrixView<T> view, const double* means, const double* axes, Index dims, double* scores) {
  constexpr int kRows = kHas32Registers ? 4 : 2;
  const Index width = round_up(view.cols, kProductLanes);
  for (Index top = 0; top < view.rows;) {
    const bool full = top + kRows <= view.rows;
    for (Index j = 0; j < dims; j += Dims) {
      full ? score_tile<kRows, Dims>(view, top, means, axes + j * width, scores + j)
           : score_tile<1, Dims>(view, top, means, axes + j * width, scores + j);
    }
    top += full ? kRows : 1;
  }
}

void score_any(const CentredRows& rows, const double* axes, Index dims, double* scores) {
  std::visit(
      [&](auto view) {
        dims <= 2 ? score_view<2>(view, rows.means, axes, dims, scores)
                  : score_view<4>(view, rows.means, axes, dims, scores);
      },
      rows.view);
}

template <bool Cut, int Vectors, class T>
HWY_INLINE void add_scored_tile(MatrixView<T> view, Index left, const double* means, const double* scores,
                                double* out) {
  const Tag<double> d;
  constexpr int kSums = kProductLanes * Vectors;
  const auto place = [&, width = round_up(view.cols, kProductLanes)](int i) {
    return out + i / Vectors * width + left + i % Vectors * kLanes<double>;
  };
  std::array<Vec<double>, kSums> sums;
#pragma GCC unroll 16
  for (int i = 0; i < kSums; ++i) sums[i] = hn::LoadU(d, place(i));
  for (Index r = 0; r < view.rows; ++r) {
    __builtin_prefetch(view.data + (r + view.rows) * view.row_stride + left, 0, 2);
#pragma GCC unroll 16
    for (int i = 0; i < kSums; ++i) {
      sums[i] = exact_fma<double>(hn::Set(d, scores[r * kProductLanes + i / Vectors]),
                                  gaps_at<Cut>(view, means, r, left + i % Vectors * kLanes<double>), sums[i]);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSums; ++i) hn::StoreU(sums[i], d, place(i));
}

template <class T>
void add_scored_view(MatrixView<T> view, const double* means, const double* scores, double* out) {
  constexpr int kVectors = kHas32Registers ? 2 : 1;
  Index left = 0;
  for (; left + kVectors * kLanes<double> <= view.cols; left += kVectors * kLanes<double>)
    add_scored_tile<false, kVectors>(view, left, means, scores, out);
  for (; left < view.cols; left += kLanes<double>) add_scored_tile<true, 1>(view, left, means, scores, out);
}

void add_scored_any(const CentredRows& rows, const double* scores, double* sums) {
  std::visit([&](auto view) { add_scored_view(view, rows.means, scores, sums); }, rows.view);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(add_bands);
HWY_EXPORT(score_any);
HWY_EXPORT(add_scored_any);

void add_product(MatrixView<double> a, const double* b, Index width, double* out, bool lower) {
  HWY_DYNAMIC_DISPATCH(add_bands)(a, b, width, out, lower);
}

void score_rows(const CentredRows& rows, const double* axes, Index dims, double* scores) {
  HWY_DYNAMIC_DISPATCH(score_any)(rows, axes, dims, scores);
}

void add_scored_rows(const CentredRows& rows, const double* scores, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_scored_any)(rows, scores, sums);
}

}  // namespace botrys::kernels
#endif
