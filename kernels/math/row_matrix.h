// Row-major rows in their stored element type, and the conversions that both devices apply to them.
#pragma once

#include <bit>
#include <type_traits>

#include "kernels/portable.h"

namespace botrys::kernels {

struct Float16 {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

/// The arithmetic type of an element type. It holds every element exactly.
template <class Element>
using RealType = std::conditional_t<std::is_same_v<Element, double>, double, float>;

template <class Element>
BOTRYS_HD RealType<Element> to_real(Element element) {
  if constexpr (std::is_same_v<Element, Float16>) {
#ifdef __CUDA_ARCH__
    float value = 0;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element.bits));
    return value;
#else
    // Subnormals go through an integer conversion, which a flush-to-zero mode does not affect.
    const std::uint32_t magnitude = element.bits & 0x7fffU;
    const std::uint32_t exponent_offset = magnitude < 0x7c00 ? 112U << 23 : 224U << 23;
    const float value = magnitude < 0x400 ? static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F
                                          : std::bit_cast<float>((magnitude << 13) + exponent_offset);
    return (element.bits & 0x8000) != 0 ? -value : value;
#endif
  } else if constexpr (std::is_same_v<Element, BFloat16>) {
    return std::bit_cast<float>(std::uint32_t{element.bits} << 16);
  } else {
    return static_cast<RealType<Element>>(element);
  }
}

/// Calls `visitor` with a value of the C++ type that `type` names.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
BOTRYS_HD auto visit_element_type(ElementType type, const Visitor& visitor) {
  switch (type) {
    case ElementType::float32: return visitor(float{});
    case ElementType::float64: return visitor(double{});
    case ElementType::float16: return visitor(Float16{});
    case ElementType::bfloat16: return visitor(BFloat16{});
    case ElementType::int8: return visitor(std::int8_t{});
    default: return visitor(std::uint8_t{});
  }
}

BOTRYS_HD constexpr Index get_element_bytes(ElementType type) {
  switch (type) {
    case ElementType::float32: return 4;
    case ElementType::float64: return 8;
    case ElementType::float16:
    case ElementType::bfloat16: return 2;
    default: return 1;
  }
}

/// An upper bound on the significant bits of one element.
constexpr int get_significand_bits(ElementType type) {
  switch (type) {
    case ElementType::float32: return 24;
    case ElementType::float64: return 53;
    case ElementType::float16: return 11;
    default: return 8;
  }
}

/// Whether elements have 16 or 8 bits. Such rows are computed on as float32.
BOTRYS_HD constexpr bool is_compact(ElementType type) { return get_element_bytes(type) < 4; }

/// Scales one row to unit length. Dividing by `max_abs` first makes multiples of a row equal, and keeps small
/// squares from underflowing.
struct alignas(16) UnitScale {
  double max_abs;       ///< 0 for a row of zeros, which has no direction.
  double inverse_norm;  ///< 1 / sqrt(sum of (x / max_abs)^2), added in column order.

  BOTRYS_HD static double get_scaled_square(double value, double max_abs) {
    return (value / max_abs) * (value / max_abs);
  }

  template <class Real>
  BOTRYS_HD Real apply(Real value) const {
    return static_cast<Real>(static_cast<double>(value) / max_abs * inverse_norm);
  }
};

/// Contiguous row-major rows in host or device memory.
struct RowMatrix {
  const void* data = nullptr;
  ElementType type = ElementType::float32;
  Index column_count = 0;
  const UnitScale* unit_scales = nullptr;  ///< Null, or one per row: each row is read at unit length.

  BOTRYS_HD bool is_float64() const { return type == ElementType::float64; }
  BOTRYS_HD Index get_row_bytes() const { return column_count * get_element_bytes(type); }

  BOTRYS_HD const char* get_row_address(Index row) const {
    return static_cast<const char*>(data) + row * get_row_bytes();
  }

  BOTRYS_HD RowMatrix skip_rows(Index row_count) const {
    return {.data = get_row_address(row_count),
            .type = type,
            .column_count = column_count,
            .unit_scales = unit_scales != nullptr ? unit_scales + row_count : nullptr};
  }

  /// `Element` must be the C++ type of `type`.
  template <class Element>
  BOTRYS_HD RealType<Element> load(Index row, Index column) const {
    const auto value = to_real(static_cast<const Element*>(data)[row * column_count + column]);
    return unit_scales != nullptr ? unit_scales[row].apply(value) : value;
  }

  /// As `load`, with a branch on the element type at each call.
  BOTRYS_HD double load_any(Index row, Index column) const {
    return visit_element_type(type,
                              [&](auto element) -> double { return load<decltype(element)>(row, column); });
  }
};

}  // namespace botrys::kernels
