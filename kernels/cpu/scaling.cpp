#include "kernels/cpu/scaling.h"

#include "kernels/cpu/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/scaling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

// Row r adds to strand r % 8 of its columns, so eight rows are a whole number of vectors at any width.
constexpr Index kRowStrands = 8, kHeight = 4 * kRowStrands;

struct Strands {
  double *anchors, *gaps, *squares, *lows, *highs;
};

template <class T>
void add_to_strands(const T* values, Index width, Strands to) {
  const Tag<double> d;
  for (Index i = 0; i < width; i += kLanes<double>) {
    const auto anchor = hn::Load(d, to.anchors + i);
    auto gaps = hn::Load(d, to.gaps + i), squares = hn::Load(d, to.squares + i),
         low = hn::Load(d, to.lows + i), high = hn::Load(d, to.highs + i);
    for (Index turn = 0; turn < kHeight / kRowStrands; ++turn) {
      __builtin_prefetch(values + (turn + kHeight / kRowStrands) * width + i, 0, 2);
      const auto value = load_doubles(values + turn * width + i, kLanes<double>),
                 gap = hn::Sub(value, anchor);
      gaps = hn::Add(gaps, gap), squares = hn::Add(squares, hn::Mul(gap, gap));
      low = hn::Min(low, value), high = hn::Max(high, value);
    }
    hn::Store(gaps, d, to.gaps + i), hn::Store(squares, d, to.squares + i);
    hn::Store(low, d, to.lows + i), hn::Store(high, d, to.highs + i);
  }
}

// The first row fills up the last few, which changes no summary.
template <class T>
void summarize(MatrixView<T> view, ColumnSummary* out) {
  const Index cols = view.cols, width = kRowStrands * cols;
  const Buffer<double> all(5 * width);
  const Strands strands{all.data(), &all[width], &all[2 * width], &all[3 * width], &all[4 * width]};
  for (Index i = 0; i < width; ++i) {
    strands.anchors[i] = strands.lows[i] = strands.highs[i] =
        i < cols ? view(0, i) : strands.anchors[i - cols];
    strands.gaps[i] = strands.squares[i] = 0;
  }
  Index first = 0;
  for (; view.is_row_major() && first + kHeight <= view.rows; first += kHeight)
    add_to_strands(&view(first, 0), width, strands);
  for (const Buffer<T> packed(first < view.rows ? kHeight * cols : 0); first < view.rows; first += kHeight) {
    for (Index r = 0; r < kHeight; ++r) {
      const T* row = &view(first + r < view.rows ? first + r : 0, 0);
      for (Index c = 0; c < cols; ++c) packed[r * cols + c] = row[c * view.col_stride];
    }
    add_to_strands(packed.data(), width, strands);
  }
  for (Index c = 0; c < cols; ++c) {
    ColumnSummary sum{0, 0, strands.lows[c], strands.highs[c]};
    for (Index i = c; i < width; i += cols) {
      sum = {sum.gaps + strands.gaps[i], sum.squares + strands.squares[i], lesser(sum.low, strands.lows[i]),
             greater(sum.high, strands.highs[i])};
    }
    out[c] = sum;
  }
}

void summarize_any(const AnyMatrixView& rows, ColumnSummary* out) {
  std::visit([&](auto view) { summarize(view, out); }, rows);
}

// The compiler vectorizes this for each target.
template <class T>
HWY_INLINE bool scale(const T* values, ScaleRun run, T* out) {
  T infinite = 0;  // With a bool, it does not.
  for (Index i = 0; i < run.count; ++i) {
    out[i] = static_cast<T>(run.inverse ? run.locations[i] + run.scales[i] * values[i]
                                        : (values[i] - run.locations[i]) / run.scales[i]);
    infinite = std::abs(out[i]) > std::numeric_limits<T>::max() ? 1 : infinite;
  }
  return infinite == 0;
}

bool scale_floats(const float* values, const ScaleRun& run, float* out) { return scale(values, run, out); }
bool scale_doubles(const double* values, const ScaleRun& run, double* out) { return scale(values, run, out); }

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(summarize_any);
HWY_EXPORT(scale_floats);
HWY_EXPORT(scale_doubles);

void summarize_columns(const AnyMatrixView& rows, ColumnSummary* out) {
  HWY_DYNAMIC_DISPATCH(summarize_any)(rows, out);
}

bool scale_run(const float* values, const ScaleRun& run, float* out) {
  return HWY_DYNAMIC_DISPATCH(scale_floats)(values, run, out);
}

bool scale_run(const double* values, const ScaleRun& run, double* out) {
  return HWY_DYNAMIC_DISPATCH(scale_doubles)(values, run, out);
}

}  // namespace botrys::kernels
#endif
