#include "host/kmeans/elbow.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace botrys {

Elbow last_big_drop(std::span<const double> wgss, Index first_k) {
  std::vector<double> drops, slopes;
  for (Index i = 1; i < std::ssize(wgss); ++i) {
    drops.push_back(wgss[i] > 0 ? std::log(wgss[i - 1] / wgss[i]) : HUGE_VAL);
    slopes.push_back(drops.back() / std::log1p(1 / static_cast<double>(first_k + i - 1)));
  }
  const double trivial = std::min(0.25, 0.2 * *std::max_element(drops.begin(), drops.end()));
  double later = drops.back();
  for (Index i = std::ssize(drops) - 2; i >= 0; --i) {
    // Local optima alone make small drops differ by a factor of 2.
    const bool has_later_drops = i + 2 < std::ssize(drops);
    const bool is_big = drops[i] >= 0.1 ? drops[i] >= 2 * later
                                        : drops[i] >= 0.02 && drops[i] >= (has_later_drops ? 4 : 10) * later;
    if (is_big && drops[i] > trivial) return {first_k + i + 1, true};
    later = std::max(later, drops[i]);
  }
  return {first_k + 1 + (std::max_element(slopes.begin(), slopes.end()) - slopes.begin()), false};
}

}  // namespace botrys
