#include "kernels/cpu/select.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/random.h"

namespace botrys::kernels {
namespace {

std::pair<double, double> by_partition(std::vector<double>& values, Index n) {
  const auto nth = values.begin() + n;
  std::nth_element(values.begin(), nth, values.end());
  return {*nth, nth + 1 == values.end() ? *nth : *std::min_element(nth + 1, values.end())};
}

}  // namespace

void sort_values(std::span<double> values) {
  hwy::Sorter()(values.data(), values.size(), hwy::SortAscending());
}

std::pair<double, double> extremes(std::span<const double> values) {
  constexpr std::size_t kAbreast = 8;
  std::array<double, kAbreast> low, high;
  low.fill(values[0]);
  high.fill(values[0]);
  const auto take = [&](std::size_t lane, double value) {
    low[lane] = lesser(low[lane], value);
    high[lane] = greater(high[lane], value);
  };
  std::size_t i = 0;
  for (; i + kAbreast <= values.size(); i += kAbreast) {
    for (std::size_t lane = 0; lane < kAbreast; ++lane) take(lane, values[i + lane]);
  }
  for (; i < values.size(); ++i) take(0, values[i]);
  return {*std::min_element(low.begin(), low.end()), *std::max_element(high.begin(), high.end())};
}

// Floyd and Rivest (1975): a sample brackets the rank, and one pass without branches keeps what lies between.
std::pair<double, double> nth_and_next(std::span<const double> values, Index n) {
  constexpr Index kSample = 4096, kMargin = 128;
  const Index size = std::ssize(values);
  std::vector<double> kept;
  if (size > 4 * kSample) {
    for (Index i = 0; i < kSample; ++i) kept.push_back(values[RandomStream().below(size, i)]);
    const Index middle = n * kSample / size;
    const double low = middle < kMargin ? -kInfinity<double> : by_partition(kept, middle - kMargin).first;
    const double high =
        middle + kMargin >= kSample ? kInfinity<double> : by_partition(kept, middle + kMargin).first;
    Index below = 0, count = 0;
    for (Index first = 0; first < size; first += kSample) {
      kept.resize(count + kSample + 1);
      for (const double value : values.subspan(first, lesser(kSample, size - first))) {
        kept[count] = value;
        below += value < low ? 1 : 0;
        count += static_cast<Index>(value >= low) & static_cast<Index>(value <= high);
      }
    }
    kept.resize(count);
    if (n >= below && n + 1 < below + count) return by_partition(kept, n - below);
  }
  kept.assign(values.begin(), values.end());
  return by_partition(kept, n);
}

}  // namespace botrys::kernels
