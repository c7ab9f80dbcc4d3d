// Stable radix sorts of key-index pairs, by CUB. They are instantiated once, in sort.cu.
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

/// The buffers of a sort. The caller's kernel fills `get_keys()` and `get_indices()`.
template <class Key>
class PairSorter {
 public:
  PairSorter(const Queue& queue, Index capacity);

  Key* get_keys() const { return keys_.data(); }
  std::uint32_t* get_indices() const { return indices_.data(); }
  const Key* get_sorted_keys() const { return keys_.data() + capacity_; }
  const std::uint32_t* get_sorted_indices() const { return indices_.data() + capacity_; }

  /// Sorts the first `count` pairs in ascending order of the key's bits from `begin_bit` on.
  void enqueue_sort(Index count, int begin_bit) const;

 private:
  const Queue& queue_;
  Index capacity_;
  DeviceArray<Key> keys_;
  DeviceArray<std::uint32_t> indices_;
  mutable DeviceArray<char> scratch_;
};

}  // namespace botrys::kernels::cuda
