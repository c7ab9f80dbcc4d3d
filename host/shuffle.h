// Shuffles and samples that are the same with every standard library.
#pragma once

#include <span>
#include <vector>

#include "kernels/random.h"

namespace botrys {

template <class T>
void shuffle(std::span<T> items, kernels::RandomStream random) {
  for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[random.below(i + 1, i)]);
}

/// At most `count` of 0 .. total - 1, rising: one from each of so many equal stretches.
inline std::vector<Index> spread_sample(Index total, Index count, kernels::RandomStream random) {
  std::vector<Index> sample(kernels::lesser(count, total));
  const auto start = [&](Index i) {
    return total / std::ssize(sample) * i + total % std::ssize(sample) * i / std::ssize(sample);
  };
  for (Index i = 0; i < std::ssize(sample); ++i)
    sample[i] = start(i) + random.below(start(i + 1) - start(i), i);
  return sample;
}

/// At most `count` of 0 .. total - 1, at equal steps.
inline std::vector<Index> evenly_spaced(Index total, Index count) {
  std::vector<Index> sample(kernels::lesser(count, total));
  for (Index i = 0; i < std::ssize(sample); ++i) sample[i] = i * total / std::ssize(sample);
  return sample;
}

/// None if there are no items.
template <class T>
std::vector<T> items_at(std::span<const T> items, std::span<const Index> places) {
  std::vector<T> chosen(items.empty() ? 0 : places.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = items[places[i]];
  return chosen;
}

}  // namespace botrys
