#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/runtime/sort.cuh"

namespace botrys::kernels::cuda {

template <class Key>
PairSorter<Key>::PairSorter(const Queue& queue, Index capacity)
    : queue_(queue), capacity_(round_up(capacity, 8)), keys_(2 * capacity_), indices_(2 * capacity_) {}

template <class Key>
void PairSorter<Key>::enqueue_sort(Index count, int begin_bit) const {
  std::size_t scratch_bytes = 0;
  const auto sort_pairs = [&](void* scratch) {
    check(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys_.data(), keys_.data() + capacity_,
                                          indices_.data(), indices_.data() + capacity_,
                                          static_cast<std::uint32_t>(count), begin_bit, 8 * sizeof(Key),
                                          queue_.get_stream()));
  };
  sort_pairs(nullptr);
  sort_pairs(scratch_.room_for(static_cast<Index>(scratch_bytes)));
}

template class PairSorter<std::uint32_t>;
template class PairSorter<std::uint64_t>;

}  // namespace botrys::kernels::cuda
