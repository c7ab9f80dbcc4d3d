// Vectors as 16-bit integer codes, two to an int32. A vector of codes is about 32,000 long, so that a dot
// product of two is exact in 32 bits. Included once per target.
#if defined(BOTRYS_CODES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_CODES_INL_H_
#undef BOTRYS_CODES_INL_H_
#else
#define BOTRYS_CODES_INL_H_
#endif

#include <vector>

#include "kernels/cpu/simd-inl.h"
#include "kernels/interface/kmeans.h"
#include "kernels/nearest.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// The margin of these codes, also across lanes. It allows for a lane's number in the low 5 bits of a score.
class Int16Margin : public CodedMargin {
 public:
  explicit Int16Margin(Index cols)
      : CodedMargin(kLength, code_error(cols), 0x1p-20), error_(code_error(cols)) {}

  using CodedMargin::lower, CodedMargin::upper;

  HWY_INLINE Vec<float> lower(Vec<float> filtered, Vec<float> scale, Vec<float> norm) const {
    const Tag<float> d;
    const auto root =
        hn::Sqrt(hn::Max(hn::NegMulAdd(hn::Set(d, cancellation_), norm, filtered), hn::Zero(d)));
    return hn::MulSub(root, hn::Set(d, shrink_), hn::Mul(hn::Set(d, reach_), scale));
  }
  HWY_INLINE Vec<float> upper(Vec<float> filtered, Vec<float> scale, Vec<float> norm) const {
    const Tag<float> d;
    const auto root = hn::Sqrt(hn::Max(hn::MulAdd(hn::Set(d, cancellation_), norm, filtered), hn::Zero(d)));
    return hn::MulAdd(root, hn::Set(d, stretch_), hn::Mul(hn::Set(d, reach_), scale));
  }

  /// Whether the centre at the score `far` surely loses to the one at `near`, given the scales of the row and
  /// the sum of theirs. Short centres lie close together, so the row's error moves both scores alike.
  bool separates(float near, float far, float row_scale, float centre_scales) const {
    const double x = kLength * row_scale, both = kLength * centre_scales;
    return double{far} - near >
           2 * error_ * both * (2 * x + both) + (2 * error_ * error_ + 0x1p-16) * (x + both) * (x + both);
  }

 private:
  static constexpr double kLength = 32000;
  static double code_error(Index cols) {
    return std::sqrt(static_cast<double>(cols)) / 2 / kLength + 0x1p-18;
  }

  double error_;
};

/// Coded vectors. The codes are row-major.
struct CodedRows {
  std::int32_t* codes;
  float *scales, *norms;

  CodedRows skip_rows(Index row_count, Index column_count) const {
    return {codes + row_count * ceil_div(column_count, 2), scales + row_count, norms + row_count};
  }
};

/// Codes vectors of one type. Pair p holds columns p and p + pairs, which takes no shuffle to pack.
template <class T>
class Coder {
 public:
  explicit Coder(const Frame& frame)
      : cols_(std::ssize(frame.origin)),
        pairs_(ceil_div(cols_, 2)),
        scale_(frame.scale),
        margin_(cols_),
        origin_(frame.origin.begin(), frame.origin.end()) {
    origin_.resize(cols_ + 2 * kLanes<T>);
  }

  /// In batches, so that the roots and quotients of several vectors overlap.
  template <bool Centres>
  void code(const T* vectors, Index count, const CodedRows& out) const {
    constexpr Index kBatch = 16;
    const T* end = vectors + count * cols_;
    for (Index first = 0, step = cols_ > 256 ? 2 : kBatch; first < count; first += step) {
      const Index size = lesser(step, count - first);
      std::array<T, kBatch> factors;
      for (Index i = 0; i < size; ++i) factors[i] = squared_length(vectors + (first + i) * cols_, end);
      for (Index i = 0; i < size; ++i) {
        // A caller that overwrites its rows during a call can bring NaN. Finite scores keep every label
        // valid.
        const double length = std::isnan(factors[i]) ? 0 : std::sqrt(factors[i]);
        const Coding coding =
            Centres ? margin_.code_centre(length, scale_) : margin_.code_row(length, scale_);
        factors[i] = static_cast<T>(coding.factor), out.scales[first + i] = coding.scale;
      }
      for (Index i = first; i < first + size; ++i) {
        if (HWY_UNLIKELY(factors[i - first] == 0)) {  // An infinite value times 0 has no code.
          std::fill_n(out.codes + i * pairs_, pairs_, 0);
          out.norms[i] = 0;
          continue;
        }
        const float squares =
            round(vectors + i * cols_, end, factors[i - first], out.codes + i * pairs_, (count - i) * pairs_);
        out.norms[i] = Coding{0, out.scales[i]}.with_codes(squares).norm;
      }
    }
  }

 private:
  using Integers = hn::Rebind<int32_t, Tag<T>>;

  HWY_INLINE Vec<T> centred(const T* vector, Index c, Index count, const T* end) const {
    const Tag<T> d;
    const auto origin = hn::LoadU(d, origin_.data() + c);
    if (count >= kLanes<T>) return hn::Sub(hn::LoadU(d, vector + c), origin);
    const auto values =
        end - vector >= c + kLanes<T> ? hn::LoadU(d, vector + c) : load_first(d, vector + c, count);
    return hn::IfThenElseZero(hn::FirstN(d, count), hn::Sub(values, origin));
  }

  HWY_INLINE T squared_length(const T* vector, const T* end) const {
    auto sum = hn::Zero(Tag<T>());
    for (Index c = 0; c < cols_; c += kLanes<T>) {
      __builtin_prefetch(reinterpret_cast<const char*>(vector + c) + 4096);
      const auto v = centred(vector, c, cols_ - c, end);
      sum = hn::MulAdd(v, v, sum);
    }
    return sum_lanes<T>(sum);
  }

  static HWY_INLINE hn::Vec<Integers> nearest_integers(Vec<T> v) {
    if constexpr (sizeof(T) == sizeof(float)) {
      return hn::NearestInt(v);
    } else {
      return hn::DemoteTo(Integers(), hn::Round(v));
    }
  }

  // Returns the codes' squared length. It may write to all of the `room`.
  HWY_INLINE float round(const T* vector, const T* end, T factor, std::int32_t* out, Index room) const {
    const Integers di;
    const auto factors = hn::Set(Tag<T>(), factor);
    auto squares = hn::Zero(di);
    for (Index p = 0; p < pairs_; p += kLanes<T>) {
      const auto low = nearest_integers(hn::Mul(centred(vector, p, pairs_ - p, end), factors));
      const auto high =
          nearest_integers(hn::Mul(centred(vector, pairs_ + p, cols_ - pairs_ - p, end), factors));
      squares = hn::Add(squares, hn::Add(hn::Mul(low, low), hn::Mul(high, high)));
      store_first(hn::Or(hn::And(low, hn::Set(di, 0xffff)), hn::ShiftLeft<16>(high)), di, out + p, room - p);
    }
    return static_cast<float>(hn::GetLane(hn::SumOfLanes(di, squares)));
  }

  Index cols_, pairs_;
  double scale_;
  Int16Margin margin_;
  std::vector<T> origin_;
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
