#include "kernels/cpu/magnitudes.h"

#include "kernels/cpu/row_decoder.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/magnitudes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

// Folds `count` values into `width` running minima and maxima, value i into slot i % width.
template <class T>
void fold_magnitudes(const T* values, Index count, Index width, T* smallest, T* largest) {
  const Tag<T> d;
  const auto infinity = hn::Set(d, kInfinity<T>);
  for (Index begin = 0; begin < count; begin += width) {
    const Index length = lesser(width, count - begin);
    for (Index i = 0; i < length; i += kLanes<T>) {
      const T* from = values + begin + i;
      __builtin_prefetch(reinterpret_cast<const char*>(from) + 4096);
      const auto v = hn::Abs(i + kLanes<T> <= length ? hn::LoadU(d, from) : load_first(d, from, length - i));
      const auto low = hn::IfThenElse(hn::Gt(v, hn::Zero(d)), v, infinity);
      const auto high = hn::IfThenElse(hn::Lt(v, infinity), v, infinity);
      hn::StoreU(hn::Min(low, hn::LoadU(d, smallest + i)), d, smallest + i);
      hn::StoreU(hn::Max(high, hn::LoadU(d, largest + i)), d, largest + i);
    }
  }
}

template <class T>
std::vector<Magnitudes> scan(ThreadPool& pool, const RowMatrix& rows, Index row_count) {
  // Narrow rows are taken several at a time, so that vectors are full.
  const Index cols = rows.column_count;
  const Index width = cols < 256 ? cols * kLanes<T> : cols;
  std::vector<std::vector<T>> smallest(pool.size()), largest(pool.size());
  pool.parallel_for(row_count, grain_for(cols), [&](Index begin, Index end, int worker) {
    smallest[worker].resize(width + kLanes<T>, kInfinity<T>);
    largest[worker].resize(width + kLanes<T>);
    const void* values = visit_rows(rows, begin, end - begin, [](const void* decoded) { return decoded; });
    fold_magnitudes(static_cast<const T*>(values), (end - begin) * cols, width, smallest[worker].data(),
                    largest[worker].data());
  });
  std::vector<Magnitudes> columns(cols);
  for (int worker = 0; worker < pool.size(); ++worker) {
    for (Index i = 0; i < width && !largest[worker].empty(); ++i) {
      Magnitudes& column = columns[i % cols];
      column.smallest = lesser<double>(column.smallest, smallest[worker][i]);
      column.largest = greater<double>(column.largest, largest[worker][i]);
    }
  }
  return columns;
}

std::vector<Magnitudes> scan_rows(ThreadPool& pool, const RowMatrix& rows, Index row_count) {
  return rows.is_float64() ? scan<double>(pool, rows, row_count) : scan<float>(pool, rows, row_count);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(scan_rows);

std::vector<Magnitudes> column_magnitudes(ThreadPool& pool, const RowMatrix& rows, Index row_count) {
  return HWY_DYNAMIC_DISPATCH(scan_rows)(pool, rows, row_count);
}

std::vector<Magnitudes> column_magnitudes(ThreadPool& pool, const AnyMatrixView& matrix) {
  const TypedMatrixView view = make_typed_view(matrix);
  return column_magnitudes(pool, {view.data, view.type, view.cols}, view.rows);
}

}  // namespace botrys::kernels
#endif
