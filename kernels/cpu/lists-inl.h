// Between arrays of rows and lists of some of them. Included once per target.
#if defined(BOTRYS_LISTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_LISTS_INL_H_
#undef BOTRYS_LISTS_INL_H_
#else
#define BOTRYS_LISTS_INL_H_
#endif

#include <bit>

#include "kernels/cpu/assigner.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// Highway 1.0 builds an Iota on the stack unless its start is a constant.
HWY_INLINE Vec<int32_t> places_from(Index first) {
  return hn::Add(hn::Iota(Tag<int32_t>(), 0), hn::Set(Tag<int32_t>(), static_cast<std::int32_t>(first)));
}

/// Lists the places where two arrays of labels differ. `out` needs room for one vector more.
HWY_INLINE Index list_changes(const Label* a, const Label* b, Index count, std::int32_t* out) {
  const Tag<Label> d;
  Index size = 0, r = 0;
  for (; r + kLanes<Label> <= count; r += kLanes<Label>) {
    const auto differs = hn::RebindMask(Tag<float>(), hn::Ne(hn::LoadU(d, a + r), hn::LoadU(d, b + r)));
    hn::StoreU(compress(places_from(r), differs), d, out + size);
    size += static_cast<Index>(hn::CountTrue(Tag<float>(), differs));
  }
  for (; r < count; ++r) out[size] = static_cast<std::int32_t>(r), size += a[r] != b[r] ? 1 : 0;
  return size;
}

/// The rows of a chunk whose labels change.
class MoveList {
 public:
  /// Brings `labels` up to `found`. `cluster_of` turns one of them into a cluster's number.
  template <class ClusterOf>
  void collect(const KMeansProblem& problem, Index first, Index count, Label* labels, const Label* found,
               ClusterOf cluster_of) {
    if (moves_.size() < count)
      listed_ = Buffer<std::int32_t>(count + kLanes<Label>), moves_ = Buffer<Move>(count);
    const std::int32_t* listed = listed_.data();
    const Index size = size_ = list_changes(labels, found, count, listed_.data());
    const Index row_bytes = problem.values.get_row_bytes();
    const char* values = problem.values.get_row_address(first);
    const double* weights = problem.weights;
    Move* moves = moves_.data();
    for (Index i = 0; i < size; ++i) {
      const Index r = listed[i];
      moves[i] = {values + r * row_bytes, weights != nullptr ? weights[first + r] : 1, cluster_of(labels[r]),
                  cluster_of(found[r])};
      labels[r] = found[r];
    }
  }

  /// Returns how many there were.
  Index apply(ClusterSums& sums, int worker, bool cold) {
    sums.apply(moves_.span().first(size_), worker, cold);
    return std::exchange(size_, 0);
  }

 private:
  Buffer<std::int32_t> listed_;
  Buffer<Move> moves_;
  Index size_ = 0;
};

/// Undoes `compress`: the lanes that the mask selects take the first lanes of `listed`, and the others
/// `rest`.
template <class V>
HWY_INLINE V expand(V listed, hn::Mask<Tag<float>> mask, V rest) {
  const hn::DFromV<V> d;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Tag<float> df;
  return hn::BitCast(
      d, Vec<float>{_mm512_mask_expand_ps(hn::BitCast(df, rest).raw, mask.raw, hn::BitCast(df, listed).raw)});
#else
  static constexpr auto kRanks = [] {
    std::array<std::array<std::int32_t, kLanes<float>>, (1 << kLanes<float>)> ranks{};
    for (unsigned bits = 0; bits < ranks.size(); ++bits) {
      for (int lane = 0; lane < kLanes<float>; ++lane)
        ranks[bits][lane] = std::popcount(bits & ((1U << lane) - 1));
    }
    return ranks;
  }();
  const auto ranks = hn::SetTableIndices(d, kRanks[mask_bits(Tag<float>(), mask)].data());
  return hn::IfThenElse(hn::RebindMask(d, mask), hn::TableLookupLanes(listed, ranks), rest);
#endif
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
