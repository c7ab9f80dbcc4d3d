// What code shared by both devices needs. The build turns off the contraction of a * b + c on both, so
// a shared formula gives the same bits everywhere.
#pragma once

#include <botrys/view.h>

#include <cmath>
#include <cstdint>
#include <limits>

#ifdef __CUDACC__
#define BOTRYS_HD __host__ __device__ __forceinline__
#else
#define BOTRYS_HD inline __attribute__((always_inline))
#endif

namespace botrys::kernels {

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

/// The greatest relative error of one rounding.
template <class T>
inline constexpr T kRoundoff = std::numeric_limits<T>::epsilon() / 2;

template <class T>
inline constexpr T kSmallestNormal = std::numeric_limits<T>::min();

template <class T>
BOTRYS_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
BOTRYS_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

BOTRYS_HD constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
BOTRYS_HD constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

/// Of the values in one column.
struct Magnitudes {
  double smallest = kInfinity<double>;  ///< Among the values that are not zero.
  double largest = 0;                   ///< Infinite if any value is infinite or NaN.
};

}  // namespace botrys::kernels
