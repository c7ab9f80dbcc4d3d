// What "the nearest centre" means, and the margins by which a cheaper filter may decide it.
// docs/filters.md derives the margins.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels {

template <class T>
BOTRYS_HD double reference_term(T value, double centre) {
  const double difference = static_cast<double>(value) - centre;
  return difference * difference;
}

/// The reference distance: direct differences in double precision, added in column order. A row belongs to
/// the centre with the least reference distance, and to the lowest such centre in a tie.
template <class T>
BOTRYS_HD double reference_distance(const T* row, const double* centre, Index cols) {
  double sum = 0;
  for (Index c = 0; c < cols; ++c) sum += reference_term(row[c], centre[c]);
  return sum;
}

/// The best centre so far under the reference distance.
struct Nearest {
  double distance = kInfinity<double>;
  Label centre = -1;
  bool tied = false;

  /// Returns whether `other` has taken the lead.
  BOTRYS_HD bool offer(double other_distance, Label other) {
    const bool tie = other_distance == distance;
    const bool wins = other_distance < distance || (tie && other < centre);
    tied = tie || (tied && !wins);
    if (wins) {
      distance = other_distance;
      centre = other;
    }
    return wins;
  }
};

/// Whether two distances, summed in double precision in any order, may rank otherwise by the reference.
BOTRYS_HD bool too_close_to_rank(double a, double b, Index cols) {
  const double error = static_cast<double>(4 * (cols + 4)) * kRoundoff<double> * greater(a, b);
  return std::fabs(a - b) <= error + kSmallestNormal<double>;
}

/// The margin of a filter that takes direct differences in float, on coordinates from `framed`.
struct DirectMargin {
  /// Distances are capped, so that a coordinate that was clamped decides nothing but that it is far away.
  static constexpr float kFarthest = 0x1p100F;
  /// A row of this squared norm may have a clamped coordinate, so the filter decides nothing for it.
  static constexpr float kLongest = 0x1p108F;
  static constexpr float kRounding = 80 * kRoundoff<float> * kRoundoff<float>;
  float shrink;

  BOTRYS_HD explicit DirectMargin(Index cols)
      : shrink(1 - static_cast<float>(8 * (cols + 4)) * kRoundoff<float>) {}

  /// A value in the units of the Frame.
  template <class T>
  BOTRYS_HD static float framed(T value, T origin, T scale) {
    return static_cast<float>(lesser<T>(greater<T>((value - origin) * scale, -0x1p55), 0x1p55));
  }

  /// The share of the margin that comes from rounding the coordinates of a row with this squared norm.
  BOTRYS_HD static float rounding(float squared_norm) {
    return squared_norm < kLongest ? kRounding * squared_norm : kInfinity<float>;
  }

  /// Whether the centre at filtered squared distance `far` surely loses to the one at `near`.
  BOTRYS_HD bool separates(float near, float far, float row_rounding) const {
    const float capped = lesser(far, kFarthest), gap = capped * shrink - near;
    return gap * std::fabs(gap) > row_rounding * capped + kSmallestNormal<float>;
  }
};

/// A vector stored as `scale` times low-precision codes; `norm` is the stored vector's squared length.
struct CodedNorm {
  float scale;
  float norm;
};

/// How to code one vector: multiply its centred coordinates by `factor` and round them.
struct Coding {
  double factor;
  float scale;

  BOTRYS_HD CodedNorm with_codes(float squared_codes) const { return {scale, squared_codes * scale * scale}; }
};

/// The margin of a filter that takes |x|² - 2 x·c + |c|² on codes. Lengths are in the units of the Frame.
class CodedMargin {
 public:
  /// Codes have the length `code_length` and the relative error `code_error`; the arithmetic on them errs by
  /// at most `sum_error` times |x|² + |c|².
  CodedMargin(double code_length, double code_error, double sum_error)
      : code_length_(code_length),
        shrink_(static_cast<float>(1 - code_error - 2 * sum_error - 0x1p-19)),
        stretch_(1 / shrink_),
        reach_(static_cast<float>(2.1 * code_error * code_length) * stretch_),
        cancellation_(static_cast<float>(3 * sum_error)) {}

  /// A row too long for float gets no codes and a margin that makes every centre a candidate.
  BOTRYS_HD Coding code_row(double length, double frame_scale) const {
    const Coding coding = code_centre(length, frame_scale);
    const bool fits = !(length * frame_scale > kLongestRow);
    return {fits ? coding.factor : 0, fits ? coding.scale : 1e30F};
  }

  /// A centre too long for float is pulled in, to where it is still far from every row that has codes.
  BOTRYS_HD Coding code_centre(double length, double frame_scale) const {
    const double framed = greater(length * frame_scale, kShortest);
    return {code_length_ * frame_scale / framed,
            static_cast<float>(lesser(framed, kLongestCentre) / code_length_)};
  }

  /// Bounds on the distance (not squared) that a filtered squared distance stands for.
  BOTRYS_HD float lower(float filtered, CodedNorm row) const {
    return std::sqrt(greater(filtered - cancellation_ * row.norm, 0.0F)) * shrink_ - reach_ * row.scale;
  }
  BOTRYS_HD float upper(float filtered, CodedNorm row) const {
    return std::sqrt(greater(filtered + cancellation_ * row.norm, 0.0F)) * stretch_ + reach_ * row.scale;
  }

  /// The score (a filtered squared distance less the row's norm) above which a centre is surely farther
  /// than `distance`.
  BOTRYS_HD float score_limit(float distance, CodedNorm row) const {
    const float root = (distance + reach_ * row.scale) * stretch_;
    return root * root + cancellation_ * row.norm - row.norm;
  }

 protected:
  static constexpr double kShortest = 0x1p-30, kLongestRow = 0x1p40, kLongestCentre = 0x1p60;

  double code_length_;
  float shrink_, stretch_, reach_, cancellation_;
};

/// The length of a vector, added in column order so that both devices scale a centre alike.
template <class T>
BOTRYS_HD double length_of(const T* vector, Index cols) {
  double sum = 0;
  for (Index c = 0; c < cols; ++c) sum += static_cast<double>(vector[c]) * static_cast<double>(vector[c]);
  return std::sqrt(sum);
}

/// A mean as a centre. One of length 0 leaves a spherical centre as it is.
inline void normalize_center(const double* mean, Index cols, bool spherical, double* centre) {
  const double length = spherical ? length_of(mean, cols) : 1;
  for (Index c = 0; c < cols && length > 0; ++c) centre[c] = mean[c] / length;
}

}  // namespace botrys::kernels
