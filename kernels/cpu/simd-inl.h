// Small operations that Highway 1.0 lacks. Included once per target.
#if defined(BOTRYS_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_SIMD_INL_H_
#undef BOTRYS_SIMD_INL_H_
#else
#define BOTRYS_SIMD_INL_H_
#endif

#include <hwy/highway.h>

#include <array>
#include <cstring>

#include "kernels/portable.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
inline constexpr Index kLanes = static_cast<Index>(hn::MaxLanes(Tag<T>()));

inline constexpr bool kHas32Registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;

/// Loads the first `count` lanes, zeroes the others, and reads no further.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, Index count) {
  // Highway distrusts AVX2's masked loads, but GCC's own vectorizer relies on their not faulting.
#if (HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_AVX2) || HWY_TARGET == HWY_SCALAR
  std::array<hn::TFromD<D>, hn::MaxLanes(D())> lanes{};
  for (Index i = 0; i < count; ++i) lanes[i] = from[i];
  return hn::LoadU(d, lanes.data());
#else
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#endif
}

/// Stores the first `count` lanes, or all if it has no more.
template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* to, Index count) {
  if (count >= static_cast<Index>(hn::MaxLanes(d))) return hn::StoreU(v, d, to);
  std::array<hn::TFromD<D>, hn::MaxLanes(D())> lanes;
  hn::StoreU(v, d, lanes.data());
  for (Index i = 0; i < count; ++i) to[i] = lanes[i];
}

/// Loads one vector of doubles from `count` floats or doubles; the other lanes are zero.
template <class T>
HWY_INLINE Vec<double> load_doubles(const T* from, Index count = kLanes<double>) {
  const hn::Rebind<T, Tag<double>> narrow;
  const auto v = count >= kLanes<double> ? hn::LoadU(narrow, from) : load_first(narrow, from, count);
  if constexpr (sizeof(T) == sizeof(double)) {
    return v;
  } else {
    return hn::PromoteTo(Tag<double>(), v);
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Each 16 bytes of the vector come from `stride` values beyond the last.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_apart(D d, const T* values, Index stride) {
  constexpr Index kBlocks = hn::MaxLanes(D()) * sizeof(T) / 16;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(d, values);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_apart(half, values + kBlocks / 2 * stride, stride),
                       load_apart(half, values, stride));
  }
}

/// turn_rows for one vector of rows, by squares of 16 bytes a side. Gathers are several times slower.
template <class T, Index Height>
HWY_INLINE void turn_squares(const T* rows, Index cols, T* out) {
  constexpr int kSide = 16 / sizeof(T), kLine = 4 * kSide, kPage = 64 * kLine;
  const Tag<T> d;
  for (Index next = 0; next < cols; next += kSide) {
    const Index c = lesser(next, cols - kSide);
    for (Index i = 0; i < kLanes<T> * kSide; i += kLine)
      __builtin_prefetch(rows + Height * cols + kPage + next * kLanes<T> + i);
    std::array<Vec<T>, kSide> lines, mixed;
#pragma GCC unroll 4
    for (int i = 0; i < kSide; ++i) lines[i] = load_apart(d, rows + i * cols + c, kSide * cols);
#pragma GCC unroll 2
    for (int width = 1; width < kSide; width *= 2) {
#pragma GCC unroll 2
      for (int i = 0; i < kSide / 2; ++i) {
        mixed[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + kSide / 2]);
        mixed[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + kSide / 2]);
      }
      lines = mixed;
    }
#pragma GCC unroll 4
    for (int i = 0; i < kSide; ++i) hn::Store(lines[i], d, out + (c + i) * Height);
  }
}
#endif

/// Row-major rows as aligned columns of `Height` values, which the last row fills.
template <class T, Index Height>
HWY_INLINE void turn_rows(const T* rows, Index count, Index cols, T* out) {
#if HWY_TARGET != HWY_SCALAR
  if (count == Height && cols * sizeof(T) >= 16) {
    for (Index r = 0; r < Height; r += kLanes<T>) turn_squares<T, Height>(rows + r * cols, cols, out + r);
    return;
  }
#endif
  const Tag<T> d;
  for (Index r = 0; count == Height && cols <= 3 && r < Height; r += kLanes<T>) {
    Vec<T> x = hn::LoadU(d, rows + r * cols), y = x, z = x;
    if (cols == 2) hn::LoadInterleaved2(d, rows + 2 * r, x, y);
    if (cols == 3) hn::LoadInterleaved3(d, rows + 3 * r, x, y, z);
    hn::Store(z, d, out + (cols - 1) * Height + r);
    hn::Store(y, d, out + cols / 2 * Height + r);
    hn::Store(x, d, out + r);
    if (r + kLanes<T> == Height) return;
  }
  const hn::RebindToSigned<Tag<T>> di;
  for (Index r = 0; r < Height; r += kLanes<T>) {
    HWY_ALIGN hn::TFromD<decltype(di)> starts[kLanes<T>];
    for (Index i = 0; i < kLanes<T>; ++i) starts[i] = lesser(r + i, count - 1) * cols;
    for (Index c = 0; c < cols; ++c)
      hn::Store(hn::GatherIndex(d, rows + c, hn::Load(di, starts)), d, out + c * Height + r);
  }
}

/// a * b + c with one rounding, on targets without the instruction too.
template <class T>
HWY_INLINE Vec<T> exact_fma(Vec<T> a, Vec<T> b, Vec<T> c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  const Tag<T> d;
  std::array<T, kLanes<T>> x, y, z;
  hn::StoreU(a, d, x.data());
  hn::StoreU(b, d, y.data());
  hn::StoreU(c, d, z.data());
  for (Index i = 0; i < kLanes<T>; ++i) z[i] = std::fma(x[i], y[i], z[i]);
  return hn::LoadU(d, z.data());
#endif
}

/// Each lane of `a` and `b` holds two int16 values; adds both products to the lane of `sum`.
HWY_INLINE Vec<int32_t> add_pair_products(Vec<int32_t> a, Vec<int32_t> b, Vec<int32_t> sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // From intrinsics, GCC copies every accumulator in each pass of a loop.
  Vec<int32_t> products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(products.raw)
      : "v"(a.raw), "v"(b.raw));
  return sum;
#elif HWY_TARGET == HWY_SCALAR
  return hn::Set(Tag<int32_t>(), sum.raw + static_cast<int16_t>(a.raw) * static_cast<int16_t>(b.raw) +
                                     (a.raw >> 16) * (b.raw >> 16));
#else
  const Tag<int16_t> halves;
  auto odd = hn::Zero(Tag<int32_t>());
  sum =
      hn::ReorderWidenMulAccumulate(Tag<int32_t>(), hn::BitCast(halves, a), hn::BitCast(halves, b), sum, odd);
  return hn::RearrangeToOddPlusEven(sum, odd);
#endif
}

/// Keeps GCC from loading a vector again for each of its uses.
template <class V>
HWY_INLINE V in_register(V v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(v.raw));
#endif
  return v;
}

/// Bit i is set if lane i of the mask is.
template <class D>
HWY_INLINE std::uint32_t mask_bits(D d, hn::Mask<D> mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(d, mask, bytes.data());
  return hn::MaxLanes(d) > 8 ? bytes[0] | (std::uint32_t{bytes[1]} << 8) : bytes[0];
}

/// Moves the 32-bit lanes that the mask selects to the front.
template <class V, class M>
HWY_INLINE V compress(V v, M mask) {
  const hn::DFromV<V> d;
  if constexpr (kLanes<float> == 4 || kLanes<float> == 8) {
    // Highway 1.0 builds its table for this on the stack, at every call.
    static constexpr auto kOrders = [] {
      std::array<std::array<std::int32_t, kLanes<float>>, (1 << kLanes<float>)> orders{};
      for (std::size_t bits = 0; bits < orders.size(); ++bits) {
        for (int lane = 0, count = 0; lane < kLanes<float>; ++lane) {
          if ((bits >> lane & 1) != 0) orders[bits][count++] = lane;
        }
      }
      return orders;
    }();
    return hn::TableLookupLanes(v, hn::SetTableIndices(d, kOrders[mask_bits(Tag<float>(), mask)].data()));
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // The form that zeroes the other lanes waits for its register's last value, on AMD.
    const __m512 lanes = hn::BitCast(Tag<float>(), v).raw;
    return hn::BitCast(d, Vec<float>{_mm512_mask_compress_ps(lanes, mask.raw, lanes)});
#else
    return hn::Compress(v, hn::RebindMask(d, mask));
#endif
  }
}

template <class T>
HWY_INLINE T least_lane(Vec<T> v) {
  return hn::GetLane(hn::MinOfLanes(Tag<T>(), v));
}

template <class T>
HWY_INLINE T sum_lanes(Vec<T> v) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
