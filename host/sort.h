// A stable sort that leaves nearly all of the work to the SIMD sort of numbers.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/cpu/select.h"

namespace botrys {

/// `key` is finite and not negative, and never falls along the order of `less`.
template <class T, class Key, class Less>
void sort_by_key(std::vector<T>& items, const Key& key, const Less& less) {
  // The low bits of each key make way for the item's number.
  const std::uint64_t low = std::bit_ceil(items.size()) - 1;
  std::vector<double> keys(items.size());
  for (std::size_t i = 0; i < items.size(); ++i)
    keys[i] = std::bit_cast<double>((std::bit_cast<std::uint64_t>(key(items[i]) + 1e-300) & ~low) | i);
  kernels::sort_values(keys);
  const auto bits = [&](std::size_t i) { return std::bit_cast<std::uint64_t>(keys[i]); };
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) sorted.push_back(items[bits(i) & low]);
  for (std::size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    while (end < items.size() && (bits(end) | low) == (bits(begin) | low)) ++end;
    if (end > begin + 1) std::stable_sort(sorted.begin() + begin, sorted.begin() + end, less);
  }
  items = std::move(sorted);
}

}  // namespace botrys
