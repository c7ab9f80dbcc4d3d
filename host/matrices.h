// Making matrices on the host.
#pragma once

#include <botrys/matrix.h>
#include <fmt/format.h>

#include <span>

#include "host/runtime.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/row_decoder.h"

namespace botrys {

/// A row-major matrix that is still being filled.
template <class T>
class MatrixBuilder {
 public:
  /// Throws MemoryError if it alone is past the limit.
  MatrixBuilder(const Runtime& runtime, Index rows, Index cols) : rows_(rows), cols_(cols) {
    const double bytes = static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T);
    runtime.require_memory(static_cast<Index>(std::min(bytes, 0x1p62)),
                           fmt::format("a {} x {} matrix", rows, cols));
    buffer_ = std::make_shared<kernels::Buffer<T>>(rows * cols);
  }

  T* row(Index r) const { return buffer_->data() + r * cols_; }
  Matrix done() const { return {row_major<T>(buffer_->data(), rows_, cols_), buffer_}; }

 private:
  Index rows_, cols_;
  std::shared_ptr<kernels::Buffer<T>> buffer_;
};

/// The row-major matrix whose rows `fill(r, out)` writes, in parallel.
template <class T, class Fill>
Matrix build_rows(Runtime& runtime, Index rows, Index cols, const Fill& fill) {
  const MatrixBuilder<T> matrix(runtime, rows, cols);
  runtime.pool().parallel_for(rows, kernels::grain_for(cols), [&](Index begin, Index end, int) {
    for (Index r = begin; r < end; ++r) fill(r, matrix.row(r));
  });
  return matrix.done();
}

template <class T, class From>
Matrix copy_as(Runtime& runtime, MatrixView<From> from) {
  return build_rows<T>(runtime, from.rows, from.cols, [&](Index r, T* out) {
    for (Index c = 0; c < from.cols; ++c) out[c] = static_cast<T>(from(r, c));
  });
}

/// The first `row_count` compact rows as float32.
inline Matrix decode_matrix(Runtime& runtime, const kernels::RowMatrix& rows, Index row_count) {
  const MatrixBuilder<float> matrix(runtime, row_count, rows.column_count);
  runtime.pool().parallel_for(row_count, kernels::grain_for(rows.column_count),
                              [&](Index begin, Index end, int) {
                                kernels::decode_rows(rows, begin, end - begin, matrix.row(begin));
                              });
  return matrix.done();
}

inline AnyMatrixView row_range(AnyMatrixView view, Index first, Index count) {
  std::visit([&](auto& v) { v.data += first * v.row_stride, v.rows = count; }, view);
  return view;
}

inline Matrix rows_at(Runtime& runtime, const AnyMatrixView& view, std::span<const Index> rows) {
  return std::visit(
      [&]<class T>(MatrixView<T> v) {
        return build_rows<T>(runtime, std::ssize(rows), v.cols, [&](Index r, T* out) {
          for (Index c = 0; c < v.cols; ++c) out[c] = v(rows[r], c);
        });
      },
      view);
}

/// The view itself if it is row-major, and otherwise a copy that is.
inline Matrix packed(Runtime& runtime, const AnyMatrixView& view) {
  return std::visit(
      [&]<class T>(MatrixView<T> v) {
        return v.is_row_major() ? Matrix{row_major(v.data, v.rows, v.cols), nullptr} : copy_as<T>(runtime, v);
      },
      view);
}

inline Index bytes_of(const AnyMatrixView& view) {
  return rows_of(view) * cols_of(view) * (view.index() == 0 ? 4 : 8);
}

inline Precision precision_of(const AnyMatrixView& view) {
  return view.index() == 0 ? Precision::float32 : Precision::float64;
}

/// Calls `f` with a float or a double.
template <class F>
auto with_precision(Precision precision, const F& f) {
  return precision == Precision::float32 ? f(float{}) : f(double{});
}

}  // namespace botrys
