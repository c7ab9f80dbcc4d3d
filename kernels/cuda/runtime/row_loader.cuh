// Vectorized reads of a RowMatrix, four columns (a quad) at a time.
#pragma once

#include "kernels/math/row_matrix.h"

namespace botrys::kernels::cuda {

inline constexpr int kQuadColumns = 4;

template <class Element>
struct alignas(sizeof(Element) == 8 ? 16 : 4 * sizeof(Element)) Quad {
  Element values[kQuadColumns];
};

/// Reads one row. `fetch` only issues the load, so that several can be in flight before the first `decode`.
template <class Element>
class RowLoader {
 public:
  using Real = RealType<Element>;

  __device__ RowLoader(const RowMatrix& matrix, Index row)
      : values_(static_cast<const Element*>(matrix.data) + row * matrix.column_count),
        column_count_(static_cast<int>(matrix.column_count)),
        is_aligned_(matrix.column_count % kQuadColumns == 0 &&
                    reinterpret_cast<std::uintptr_t>(matrix.data) % alignof(Quad<Element>) == 0),
        unit_scale_(matrix.unit_scales != nullptr ? matrix.unit_scales + row : nullptr) {}

  /// `column` is a multiple of 4. Columns past the end of the row read as 0.
  __device__ Quad<Element> fetch(int column) const {
    Quad<Element> quad{};
    if (is_aligned_) {
      if (column < column_count_) quad = *reinterpret_cast<const Quad<Element>*>(values_ + column);
      return quad;
    }
#pragma unroll
    for (int i = 0; i < kQuadColumns; ++i) {
      if (column + i < column_count_) quad.values[i] = values_[column + i];
    }
    return quad;
  }

  __device__ Quad<Real> decode(const Quad<Element>& stored) const {
    Quad<Real> quad;
#pragma unroll
    for (int i = 0; i < kQuadColumns; ++i) quad.values[i] = to_real(stored.values[i]);
    if (unit_scale_ == nullptr) return quad;
    const UnitScale scale = *unit_scale_;
#pragma unroll
    for (Real& value : quad.values) value = scale.apply(value);
    return quad;
  }

  __device__ Quad<Real> load(int column) const { return decode(fetch(column)); }

 private:
  const Element* values_;
  int column_count_;
  bool is_aligned_;
  const UnitScale* unit_scale_;
};

/// Loads from an array that is aligned and padded to whole quads.
template <class Real>
__device__ Quad<Real> load_quad(const Real* values) {
  return *reinterpret_cast<const Quad<Real>*>(values);
}

/// The Frame of a problem in device memory. Both origins are padded with zeros to whole quads.
struct DeviceFrame {
  const double* origin;
  const float* float_origin;  ///< Valid unless the rows are float64.
  double scale;

  template <class Real>
  __device__ const Real* get_origin() const {
    if constexpr (std::is_same_v<Real, double>) {
      return origin;
    } else {
      return float_origin;
    }
  }
};

}  // namespace botrys::kernels::cuda
