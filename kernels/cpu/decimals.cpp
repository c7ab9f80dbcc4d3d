// The marks between the fields are listed first. Then each field gets a 64-bit lane of up to three vectors,
// which hold its last 24 bytes, so that no branch depends on where its sign and its point lie.
#include "kernels/cpu/decimals.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/decimals.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

using Mark = std::int32_t;

// Bit i of 64 is set if text[i] is `byte`.
HWY_INLINE std::uint64_t bits_of(const char* text, char byte) {
  const hn::CappedTag<std::uint8_t, 64> d;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
    const auto values = hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(text) + i);
    std::uint64_t part = 0;
    hn::StoreMaskBits(d, hn::Eq(values, hn::Set(d, static_cast<std::uint8_t>(byte))),
                      reinterpret_cast<std::uint8_t*>(&part));
    bits |= part << i;
  }
  return bits;
}

// Writes `Burst` places at a time whether or not there are so many, which keeps the branch predictable.
template <int Burst>
HWY_INLINE void list_bits(std::uint64_t bits, Index first, Mark* out) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  if constexpr (Burst > 2) {
    const Tag<Mark> d;
    auto places = _mm512_maskz_compress_epi8(bits, hn::Iota(Tag<std::uint8_t>(), 0).raw);
    for (const Mark* const end = out + std::popcount(bits); out < end; out += kLanes<Mark>) {
      const Vec<Mark> some{
          _mm512_maskz_cvtepu8_epi32(0xffff, _mm512_maskz_extracti32x4_epi32(0xf, places, 0))};
      hn::StoreU(hn::Add(some, hn::Set(d, static_cast<Mark>(first))), d, out);
      places = _mm512_maskz_alignr_epi32(0xffff, places, places, 4);
    }
    return;
  }
#endif
  do {
#pragma GCC unroll 8
    for (int i = 0; i < Burst; ++i, bits &= bits - 1)
      *out++ = static_cast<Mark>(first + std::countr_zero(bits));
  } while (bits != 0);
}

template <int Burst>
HWY_INLINE MarkCounts list_marks(std::string_view text, char newline, char delimiter, Mark* marks) {
  MarkCounts counts;
  const auto list = [&](const char* block, Index at) __attribute__((always_inline)) {
    const std::uint64_t newlines = bits_of(block, newline), quotes = bits_of(block, '"');
    const std::uint64_t bits = newlines | quotes | bits_of(block, delimiter);
    list_bits<Burst>(bits, at, marks + counts.all);
    counts.all += std::popcount(bits);
    counts.newlines += std::popcount(newlines);
    counts.quotes += std::popcount(quotes);
  };
  Index at = 0;
  for (; at + 64 <= std::ssize(text); at += 64) {
    __builtin_prefetch(text.data() + at + 4096, 0, 2);
    list(text.data() + at, at);
  }
  std::array<char, 64> last;
  last.fill('0');
  text.copy(last.data(), last.size(), at);
  list(last.data(), at);
  return counts;
}

MarkCounts list_lines(std::string_view text, char newline, Mark* marks) {
  return list_marks<2>(text, newline, newline, marks);
}

#if !HWY_NATIVE_FMA || HWY_TARGET == HWY_SCALAR

std::unique_ptr<DecimalParser> make_parser(const DecimalLayout& /*layout*/) { return nullptr; }

#else

using Bytes = Vec<std::int8_t>;
using Longs = Vec<std::int64_t>;

// Field i lies between before[i] and after[i]. The lists have a vector's worth of valid marks to spare.
struct Fields {
  const char* text;
  const Mark *before, *after;
  const Mark* exponents;  // Null if all are 0.
  Index count;
};

// The 16 bytes before every second mark.
template <class D>
HWY_INLINE hn::Vec<D> load_before(D d, const char* text, const Mark* marks) {
  if constexpr (hn::MaxLanes(D()) == 16) {
    return hn::LoadU(d, reinterpret_cast<const std::int8_t*>(text) + *marks - 16);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_before(half, text, marks + hn::MaxLanes(D()) / 16),
                       load_before(half, text, marks));
  }
}

// A lane of word w has the 8 bytes that end 8 w before its field does.
template <int Words>
HWY_INLINE std::array<Bytes, Words> load_words(const char* text, const Mark* after) {
  const Tag<std::int8_t> d8;
  const Tag<std::int64_t> d;
  std::array<Bytes, Words> words;
  for (int w = 0; w < Words; w += 2) {
    const Longs even = hn::BitCast(d, load_before(d8, text - 8 * w, after)),
                odd = hn::BitCast(d, load_before(d8, text - 8 * w, after + 1));
    words[w] = hn::BitCast(d8, hn::InterleaveUpper(d, even, odd));
    if (w + 1 < Words) words[w + 1] = hn::BitCast(d8, hn::InterleaveLower(d, even, odd));
  }
  return words;
}

HWY_INLINE Longs load_marks(const Mark* marks) {
  return hn::PromoteTo(Tag<std::int64_t>(), hn::LoadU(hn::Rebind<Mark, Tag<std::int64_t> >(), marks));
}

// Each byte's place in a word, from 1 for the field's last.
HWY_INLINE Bytes places_in(int word) {
  return hn::BitCast(Tag<std::int8_t>(),
                     hn::Set(Tag<std::int64_t>(), 0x0102030405060708 + word * 0x0808080808080808));
}

// Each lane's low byte in all of its bytes.
HWY_INLINE Bytes spread(Longs values) {
  HWY_ALIGN static constexpr std::int8_t kLowBytes[16] = {0, 0, 0, 0, 0, 0, 0, 0, 8, 8, 8, 8, 8, 8, 8, 8};
  const Tag<std::int8_t> d8;
  return hn::TableLookupBytes(hn::BitCast(d8, values), hn::LoadDup128(d8, kLowBytes));
}

HWY_INLINE Longs sum_bytes(Bytes bytes) {
  return hn::BitCast(Tag<std::int64_t>(), hn::SumsOf8(hn::BitCast(Tag<std::uint8_t>(), bytes)));
}

// The value of each lane's 8 digits.
HWY_INLINE Vec<double> value_of(Bytes digits) {
  const Tag<std::uint16_t> d16;
  const Tag<std::int32_t> d32;
  const auto twos = hn::ShiftRight<8>(hn::Mul(hn::BitCast(d16, digits), hn::Set(d16, 10 * 256 + 1)));
  const auto fours =
      hn::BitCast(Tag<std::uint32_t>(),
                  add_pair_products(hn::BitCast(d32, twos), hn::Set(d32, 100 + (1 << 16)), hn::Zero(d32)));
  const auto eights = hn::Add(hn::MulEven(fours, hn::Set(Tag<std::uint32_t>(), 10000)),
                              hn::ShiftRight<32>(hn::BitCast(Tag<std::uint64_t>(), fours)));
  const auto magic = hn::Set(Tag<double>(), 0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(Tag<double>(), eights), magic), magic);
}

// Exact up to 10^22.
HWY_INLINE Vec<double> power_of_ten(Longs exponent) {
  const Tag<double> d;
  auto power = hn::Set(d, 1);
  std::int64_t bit = 1;
  for (const double factor : {1e1, 1e2, 1e4, 1e8, 1e16}) {
    const auto has = hn::RebindMask(d, hn::TestBit(exponent, hn::Set(Tag<std::int64_t>(), bit)));
    power = hn::IfThenElse(has, hn::Mul(power, hn::Set(d, factor)), power);
    bit *= 2;
  }
  return power;
}

// One vector of fields such as -12.5, of up to 8 * Words bytes, on its way through the steps.
template <int Words>
class Numbers {
 public:
  // Leaves each byte less '0', and zeros for the sign and for what lies before the field.
  HWY_INLINE void load(const Fields& fields, Index first) {
    const std::array<Bytes, Words> words = load_words<Words>(fields.text, fields.after + first);
    Longs length = hn::Sub(load_marks(fields.after + first),
                           hn::Add(load_marks(fields.before + first), hn::Set(kLongs, 1)));
    length = hn::IfThenZeroElse(hn::Gt(length, hn::Set(kLongs, 8 * Words)), length);
    Bytes leading = hn::Zero(kBytes);
    for (int w = 0; w < Words; ++w)
      leading = hn::Or(leading, hn::IfThenElseZero(hn::Eq(spread(length), places_in(w)), words[w]));
    negative_ = hn::VecFromMask(kLongs, hn::Eq(sum_bytes(leading), hn::Set(kLongs, '-')));
    length_ = hn::Add(length, negative_);
    for (int w = 0; w < Words; ++w) {
      words_[w] =
          hn::IfThenZeroElse(hn::Gt(places_in(w), spread(length_)), hn::Xor(words[w], hn::Set(kBytes, '0')));
    }
  }

  // What lies before the point moves up by a byte. A second point stays, and fails as any other byte does.
  HWY_INLINE void drop_point(char point) {
    const Tag<std::uint64_t> d;
    Bytes dots = hn::Zero(kBytes);
    for (int w = 0; w < Words; ++w)
      dots = hn::Or(dots, hn::IfThenElseZero(hn::Eq(words_[w], hn::Set(kBytes, point ^ '0')), places_in(w)));
    const Longs dot = sum_bytes(dots),
                unmoved = hn::And(hn::Sub(dot, hn::Set(kLongs, 1)), hn::Set(kLongs, 127));
    for (int w = 0; w < Words; ++w) {
      auto moved = hn::ShiftLeft<8>(hn::BitCast(d, words_[w]));
      if (w + 1 < Words) moved = hn::Or(moved, hn::ShiftRight<56>(hn::BitCast(d, words_[w + 1])));
      words_[w] =
          hn::IfThenElse(hn::Gt(places_in(w), spread(unmoved)), hn::BitCast(kBytes, moved), words_[w]);
    }
    const auto has_dot = hn::Gt(dot, hn::Zero(kLongs));
    length_ = hn::Add(length_, hn::VecFromMask(kLongs, has_dot));
    decimals_ = hn::IfThenElseZero(has_dot, unmoved);
  }

  HWY_INLINE void subtract_exponents(const Mark* exponents) {
    decimals_ = hn::Sub(decimals_, load_marks(exponents));
    length_ = hn::IfThenZeroElse(
        hn::Or(hn::Lt(decimals_, hn::Zero(kLongs)), hn::Gt(decimals_, hn::Set(kLongs, 22))), length_);
  }

  HWY_INLINE void read_digits() {
    const Tag<std::uint8_t> d;
    auto largest = hn::BitCast(d, words_[0]);
    for (int w = 1; w < Words; ++w) largest = hn::Max(largest, hn::BitCast(d, words_[w]));
    length_ = hn::IfThenElseZero(
        hn::Eq(hn::BitCast(kLongs, hn::SaturatedSub(largest, hn::Set(d, 9))), hn::Zero(kLongs)), length_);
    low_ = value_of(words_[0]);
    high_ = hn::Zero(kReals);
    if constexpr (Words > 1) high_ = value_of(words_[1]);
    if constexpr (Words > 2) high_ = hn::MulAdd(value_of(words_[2]), hn::Set(kReals, 1e8), high_);
    divisor_ = hn::CopySignToAbs(power_of_ten(decimals_), hn::BitCast(kReals, negative_));
  }

  // Sets `value`, and returns the lanes in which it is the field's, correctly rounded.
  HWY_INLINE hn::Mask<Tag<double> > divide(Vec<double>& value) const {
    const auto valid = hn::RebindMask(kReals, hn::Gt(length_, hn::Zero(kLongs)));
    const auto whole = hn::MulAdd(high_, hn::Set(kReals, 1e8), low_), most = hn::Set(kReals, 0x1p53);
    if constexpr (Words < 3) {  // The quotient of two exact values (Clinger 1990).
      value = hn::Div(whole, divisor_);
      return hn::And(valid, hn::Lt(whole, most));
    }
    // `whole + lost` is exact, and `rough + rest` is within 2^-101 of its quotient. If both ends of a wider
    // interval round alike, so does the quotient.
    const auto lost = hn::Add(hn::MulSub(high_, hn::Set(kReals, 1e8), whole), low_);
    const auto inverse = hn::Div(hn::Set(kReals, 1), divisor_), rough = hn::Mul(whole, inverse);
    const auto rest = hn::Mul(hn::Add(hn::NegMulAdd(rough, divisor_, whole), lost), inverse),
               slack = hn::Set(kReals, 0x1p-96);
    value = hn::CopySign(hn::Add(rough, hn::MulAdd(rough, slack, rest)), divisor_);
    return hn::And(hn::And(valid, hn::Lt(high_, most)),
                   hn::Eq(value, hn::Add(rough, hn::NegMulAdd(rough, slack, rest))));
  }

 private:
  static constexpr Tag<std::int8_t> kBytes{};
  static constexpr Tag<std::int64_t> kLongs{};
  static constexpr Tag<double> kReals{};

  std::array<Bytes, Words> words_;
  Longs length_;  // 0 once the field is known not to be such a number.
  Longs negative_, decimals_;
  Vec<double> high_, low_, divisor_;  // The value is (high * 10^8 + low) / divisor.
};

// Lists the fields that it cannot convert in `odd`, and returns how many. Each step has a loop of its own,
// because all of them in a row are too long a chain for the CPU to overlap with the next.
template <int Words>
HWY_NOINLINE Index convert(Fields fields, char point, double* out, Mark* odd) {
  constexpr Index kBatch = 16, kStep = kLanes<double>, kAhead = 2 * kDecimalSlabBytes;
  std::array<Numbers<Words>, kBatch> batch;
  Index count = 0;
  for (Index first = 0; first < fields.count; first += kBatch * kStep) {
    const Index size = lesser(kBatch, ceil_div(fields.count - first, kStep));
    for (Index i = 0; i < size; ++i) batch[i].load(fields, first + i * kStep);
    for (Index i = 0; i < size; ++i) {
      for (Index line = 0; line < Words * kStep / 8; ++line)
        __builtin_prefetch(fields.text + fields.after[first + i * kStep] + kAhead + 64 * line, 0, 2);
      batch[i].drop_point(point);
    }
    for (Index i = 0; i < size && fields.exponents != nullptr; ++i)
      batch[i].subtract_exponents(fields.exponents + first + i * kStep);
    for (Index i = 0; i < size; ++i) batch[i].read_digits();
    for (Index i = 0, at = first; i < size; ++i, at += kStep) {
      Vec<double> value;
      const auto right = batch[i].divide(value);
      store_first(value, Tag<double>(), out + at, fields.count - at);
      if (HWY_LIKELY(hn::AllTrue(Tag<double>(), right))) continue;
      for (std::uint32_t bits = mask_bits(Tag<double>(), hn::Not(right)); bits != 0; bits &= bits - 1) {
        odd[count] = static_cast<Mark>(at + std::countr_zero(bits));
        count += odd[count] < fields.count ? 1 : 0;
      }
    }
  }
  return count;
}

class Parser final : public DecimalParser {
 public:
  explicit Parser(const DecimalLayout& layout)
      : layout_(layout), width_(std::count(layout.wanted.begin(), layout.wanted.end(), 1)) {}

  std::span<const Index> parse(const char* text, std::span<const Index> offsets, double* out) override {
    const Index size = offsets.back() - offsets.front(), count = (std::ssize(offsets) - 1) * width_;
    if (std::ssize(marks_) <= size + kSpareMarks) marks_.resize(size + kSpareMarks + 1, -1);
    if (std::ssize(odd_) < count + kSpareMarks) {
      for (auto* list : {&before_, &after_, &exponents_, &odd_, &still_odd_})
        list->resize(count + kSpareMarks);
      values_.resize(count + kSpareMarks);
    }
    failed_.clear();
    text += offsets.front();
    const MarkCounts found = list_marks<8>({text, text + size}, '\n', layout_.delimiter, &marks_[1]);
    std::fill_n(&marks_[found.all + 1], kLanes<double>, static_cast<Mark>(size));
    Fields fields{text, marks_.data(), &marks_[1], nullptr, count};
    if (!marks_part_the_fields(text, offsets, found)) fields = walk(text, offsets);
    const Index odd =
        std::array{convert<1>, convert<2>, convert<3>}[words_ - 1](fields, layout_.point, out, odd_.data());
    if (odd > 0) convert_odd(fields, odd, out);
    std::ranges::sort(failed_);
    failed_.erase(std::unique(failed_.begin(), failed_.end()), failed_.end());
    return failed_;
  }

 private:
  // As they do if every field is wanted, and every row has just its delimiters and a line feed.
  bool marks_part_the_fields(const char* text, std::span<const Index> offsets, MarkCounts found) const {
    const Index rows = std::ssize(offsets) - 1;
    if (width_ != std::ssize(layout_.wanted) || found.quotes > 0 || found.newlines != rows ||
        found.all != rows * width_ || text[marks_[width_] - 1] == '\r')
      return false;
    Index misfits = 0;
    for (Index row = 1; row <= rows; ++row) misfits |= offsets[row] - offsets[0] - 1 - marks_[row * width_];
    return misfits == 0;
  }

  // From an opening quote, moves `mark` to the end of the field. Returns the closing quote, or -1.
  static HWY_INLINE Mark pass_quotes(const char* text, Index end, const Mark*& mark) {
    do {
      for (++mark; *mark < end && text[*mark] != '"';) ++mark;
      if (*mark >= end) return -1;
      ++mark;
    } while (*mark == mark[-1] + 1 && text[*mark] == '"');
    return *mark == mark[-1] + (text[mark[-1] + 1] == '\r' ? 2 : 1) ? mark[-1] : -1;
  }

  // Finds the wanted fields, without their quotes. Those of a row that is not plain are left empty.
  Fields walk(const char* text, std::span<const Index> offsets) {
    const char *const wanted = layout_.wanted.data(), delimiter = layout_.delimiter;
    const Index fields = std::ssize(layout_.wanted), rows = std::ssize(offsets) - 1, width = width_;
    Mark *const befores = before_.data(), *const afters = after_.data();
    const Mark* mark = &marks_[1];
    for (Index row = 0; row < rows; ++row) {
      const Index end = offsets[row + 1] - offsets[0];
      auto before = static_cast<Mark>(offsets[row] - offsets[0] - 1);
      while (*mark <= before) ++mark;
      Index slot = row * width, field = 0;
      for (;; before = *mark++) {
        Mark after = *mark;
        if (HWY_UNLIKELY(text[after] == '"')) {
          if (after != ++before || (after = pass_quotes(text, end, mark)) < 0) break;
        } else {
          after -= text[after - 1] == '\r' ? 1 : 0;
        }
        befores[slot] = before, afters[slot] = after;
        slot += wanted[field];
        if (++field == fields || text[*mark] != delimiter || *mark >= end) break;
      }
      if (field == fields && *mark < end && text[*mark] == '\n') continue;
      failed_.push_back(row);
      std::fill_n(befores + row * width, width, -1);
      std::fill_n(afters + row * width, width, 0);
    }
    std::fill_n(afters + rows * width, kLanes<double>, 0);
    return {text, befores, afters, nullptr, rows * width};
  }

  static HWY_INLINE std::string_view trimmed(const Fields& fields, Index i) {
    const char *begin = fields.text + fields.before[i] + 1, *end = fields.text + fields.after[i];
    while (begin < end && *begin == ' ') ++begin;
    while (begin < end && (end[-1] == ' ' || end[-1] == '\r')) --end;
    return {begin, end};
  }

  // Cuts off an exponent such as e-05, and returns it.
  static HWY_INLINE Mark take_exponent(std::string_view& number) {
    if (number.size() < 5) return 0;
    const char* const tail = number.data() + number.size() - 4;
    const unsigned tens = tail[2] - '0', ones = tail[3] - '0';
    if ((tail[0] | 0x20) != 'e' || (tail[1] != '+' && tail[1] != '-') || tens > 9 || ones > 9) return 0;
    number.remove_suffix(4);
    return static_cast<Mark>(10 * tens + ones) * (tail[1] == '-' ? -1 : 1);
  }

  // Odd fields get a second pass without their padding and exponents, and then fast_float.
  void convert_odd(const Fields& fields, Index count, double* out) {
    inner_before_.resize(count + kSpareMarks);
    inner_after_.resize(count + kSpareMarks);
    Index too_long = 0;
    for (Index i = 0; i < count; ++i) {
      std::string_view number = trimmed(fields, odd_[i]);
      too_long += std::ssize(number) > 8 * words_ ? 1 : 0;
      exponents_[i] = take_exponent(number);
      inner_before_[i] = static_cast<Mark>(number.data() - fields.text - 1);
      inner_after_[i] = static_cast<Mark>(number.data() - fields.text + number.size());
    }
    std::fill_n(&inner_after_[count], kLanes<double>, 0);
    if (words_ < 3 && 16 * too_long > fields.count) ++words_;
    const Index left =
        convert<3>({fields.text, inner_before_.data(), inner_after_.data(), exponents_.data(), count},
                   layout_.point, values_.data(), still_odd_.data());
    for (Index i = 0; i < count; ++i) out[odd_[i]] = values_[i];
    for (Index i = 0; i < left; ++i) {
      const Index slot = odd_[still_odd_[i]];
      const std::string_view number = trimmed(fields, slot);
      out[slot] = NAN;
      if (number.empty() && layout_.delimiter != ' ') continue;
      const char* const end = number.data() + number.size();
      const auto [stop, error] = fast_float::from_chars_advanced(
          number.data(), end, out[slot],
          fast_float::parse_options(fast_float::chars_format::general, layout_.point));
      if (error != std::errc() || stop != end || !std::isfinite(out[slot])) failed_.push_back(slot / width_);
    }
  }

  const DecimalLayout& layout_;
  Index width_;
  int words_ = 1;            // It grows once many fields need more.
  std::vector<Mark> marks_;  // The first is -1.
  std::vector<Mark> before_, after_, odd_, inner_before_, inner_after_, exponents_, still_odd_;
  std::vector<double> values_;
  std::vector<Index> failed_;
};

std::unique_ptr<DecimalParser> make_parser(const DecimalLayout& layout) {
  return std::make_unique<Parser>(layout);
}

#endif

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(list_lines);
HWY_EXPORT(make_parser);

MarkCounts list_line_marks(std::string_view text, char newline, std::int32_t* marks) {
  return HWY_DYNAMIC_DISPATCH(list_lines)(text, newline, marks);
}

std::unique_ptr<DecimalParser> make_decimal_parser(const DecimalLayout& layout) {
  return HWY_DYNAMIC_DISPATCH(make_parser)(layout);
}

}  // namespace botrys::kernels
#endif
