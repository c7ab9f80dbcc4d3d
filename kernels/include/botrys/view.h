// Views of matrices that the caller owns.
#pragma once

#include <cstdint>
#include <variant>

namespace botrys {

using Index = std::int64_t;
using Label = std::int32_t;

/// A read-only matrix in host memory. Strides count elements.
template <class T>
struct MatrixView {
  using Value = T;

  const T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  const T& operator()(Index row, Index col) const { return data[row * row_stride + col * col_stride]; }
  bool is_row_major() const { return (col_stride == 1 || cols <= 1) && (row_stride == cols || rows <= 1); }
};

template <class T>
MatrixView<T> row_major(const T* data, Index rows, Index cols) {
  return {data, rows, cols, cols, 1};
}

template <class T>
MatrixView<T> column_major(const T* data, Index rows, Index cols) {
  return {data, rows, cols, 1, rows};
}

using AnyMatrixView = std::variant<MatrixView<float>, MatrixView<double>>;

inline Index rows_of(const AnyMatrixView& view) {
  return std::visit([](const auto& v) { return v.rows; }, view);
}

inline Index cols_of(const AnyMatrixView& view) {
  return std::visit([](const auto& v) { return v.cols; }, view);
}

enum class ElementType { float32, float64, float16, bfloat16, int8, uint8 };

/// A read-only matrix whose element type is known at run time. Strides count elements.
struct TypedMatrixView {
  const void* data = nullptr;
  ElementType type = ElementType::float32;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  bool is_row_major() const { return (col_stride == 1 || cols <= 1) && (row_stride == cols || rows <= 1); }
};

inline TypedMatrixView make_typed_view(const AnyMatrixView& view) {
  const ElementType type = view.index() == 0 ? ElementType::float32 : ElementType::float64;
  return std::visit(
      [&](const auto& v) {
        return TypedMatrixView{v.data, type, v.rows, v.cols, v.row_stride, v.col_stride};
      },
      view);
}

}  // namespace botrys
