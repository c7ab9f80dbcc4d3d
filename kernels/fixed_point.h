// Exact sums in wide fixed point. A value is cut into signed digits, and each digit is added to its own
// 64-bit limb. Integer addition commutes, so a sum does not depend on the order of its terms, and a term
// can be taken out again without a trace.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

struct DigitFormat {
  int limbs = 1;
  double radix = 1;  ///< A power of two, small enough that no limb can overflow.
};

/// The binary exponents that a column spans: every value is a multiple of 2^low and below 2^high.
struct BitRange {
  int low = 0;
  int high = 0;
};

struct SumFormat {
  DigitFormat digits;
  std::vector<double>
      scales;  ///< For each column, the power of two that puts its top digit before the point.

  /// The narrowest format that holds every sum of up to `terms` values from each column.
  static SumFormat covering(std::span<const BitRange> columns, Index terms) {
    // 50 bits at most, so that SIMD code can round a digit by adding 1.5 * 2^52.
    const int bits = std::min(50, 62 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(terms))));
    SumFormat format{{1, std::ldexp(1.0, bits)}, {}};
    for (const BitRange& column : columns) {
      const int high = std::max(column.high, kLowestTop);
      format.digits.limbs =
          std::max(format.digits.limbs, static_cast<int>(ceil_div(high - column.low, bits)));
      format.scales.push_back(std::ldexp(1.0, bits - high));
    }
    return format;
  }

  /// By column: the value of 1 in the first limb.
  std::vector<double> get_units() const {
    std::vector<double> units = scales;
    for (double& unit : units) unit = 1 / unit;
    return units;
  }

 private:
  static constexpr int kLowestTop = -70;  // Keeps every scale within the range of float.
};

/// Takes the leading digit off a scaled value, exactly.
template <class Real>
BOTRYS_HD std::int64_t take_digit(Real& rest, Real radix) {
  const Real digit = std::rint(rest);
  rest = (rest - digit) * radix;
  return static_cast<std::int64_t>(digit);
}

/// A total as the sum of two doubles, built from its limbs, the leading one first.
struct WideSum {
  double high = 0;
  double low = 0;

  /// Adds limb * unit, where `unit` is a power of two.
  BOTRYS_HD void add_limb(std::int64_t limb, double unit) {
    const std::int64_t tail = limb & 0xfff;  // What is left fits a double's 53 bits.
    add(static_cast<double>(limb - tail) * unit);
    add(static_cast<double>(tail) * unit);
  }

  /// The quotient, corrected once so that the mean of equal values is that value.
  BOTRYS_HD double over(const WideSum& divisor) const {
    const double whole = divisor.high + divisor.low;
    const double guess = (high + low) / whole;
    const double remainder = std::fma(-guess, divisor.high, high) + (low - guess * divisor.low);
    return guess + remainder / whole;
  }

  BOTRYS_HD bool positive() const { return high + low > 0; }

 private:
  // Knuth's two-sum.
  BOTRYS_HD void add(double term) {
    const double sum = high + term;
    const double taken = sum - high;
    low += (high - (sum - taken)) + (term - taken);
    high = sum;
  }
};

/// The total of one column, where `limb(l)` gives its limb l.
template <class Limb>
BOTRYS_HD WideSum read_sum(DigitFormat format, double scale, Limb limb) {
  WideSum sum;
  double unit = 1 / scale;
  for (int l = 0; l < format.limbs; ++l, unit /= format.radix) sum.add_limb(limb(l), unit);
  return sum;
}

}  // namespace botrys::kernels
