#include "kernels/cpu/row_decoder.h"

#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_decoder.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

// The compiler vectorizes the plain loops.
template <class Element>
void widen_values(const Element* HWY_RESTRICT stored, Index count, float* HWY_RESTRICT out) {
  Index i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // Only the hardware conversion keeps infinities and NaN.
  if constexpr (std::is_same_v<Element, Float16>) {
    const hn::Rebind<hwy::float16_t, Tag<float>> halves;
    for (; i + kLanes<float> <= count; i += kLanes<float>) {
      const auto loaded = hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(stored + i));
      hn::StoreU(hn::PromoteTo(Tag<float>(), loaded), Tag<float>(), out + i);
    }
  }
#endif
  for (; i < count; ++i) out[i] = static_cast<float>(to_real(stored[i]));
}

void decode_compact_rows(const RowMatrix& rows, Index first_row, Index row_count, float* out) {
  const Index column_count = rows.column_count;
  visit_element_type(rows.type, [&]<class Element>(Element) {
    widen_values(static_cast<const Element*>(rows.data) + first_row * column_count, row_count * column_count,
                 out);
  });
  for (Index r = 0; rows.unit_scales != nullptr && r < row_count; ++r) {
    const UnitScale scale = rows.unit_scales[first_row + r];
    float* row = out + r * column_count;
    for (Index c = 0; c < column_count; ++c) row[c] = scale.apply(row[c]);
  }
}

// `squares` has one element for each column.
UnitScale compute_unit_scale(const float* row, Index column_count, double* squares) {
  std::uint32_t max_bits = 0;
  for (Index c = 0; c < column_count; ++c)
    max_bits = std::max(max_bits, std::bit_cast<std::uint32_t>(row[c]) & 0x7fffffffU);
  const double max_abs = std::bit_cast<float>(max_bits);
  for (Index c = 0; c < column_count; ++c) squares[c] = UnitScale::get_scaled_square(row[c], max_abs);
  double sum = 0;
  for (Index c = 0; c < column_count; ++c) sum += squares[c];
  return {max_abs, 1 / std::sqrt(sum)};
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(decode_compact_rows);
HWY_EXPORT(compute_unit_scale);

void decode_rows(const RowMatrix& rows, Index first_row, Index row_count, float* out) {
  HWY_DYNAMIC_DISPATCH(decode_compact_rows)(rows, first_row, row_count, out);
}

const float* decode_to_thread_buffer(const RowMatrix& rows, Index first_row, Index row_count) {
  thread_local std::vector<float> buffer;
  if (std::ssize(buffer) < row_count * rows.column_count) buffer.resize(row_count * rows.column_count);
  decode_rows(rows, first_row, row_count, buffer.data());
  return buffer.data();
}

void compute_unit_scales(ThreadPool& pool, const RowMatrix& rows, Index row_count, UnitScale* scales) {
  pool.parallel_for(row_count, grain_for(rows.column_count), [&](Index begin, Index end, int) {
    std::vector<double> squares(rows.column_count);
    for (Index r = begin; r < end; ++r) {
      scales[r] = HWY_DYNAMIC_DISPATCH(compute_unit_scale)(decode_to_thread_buffer(rows, r, 1),
                                                           rows.column_count, squares.data());
    }
  });
}

}  // namespace botrys::kernels
#endif
