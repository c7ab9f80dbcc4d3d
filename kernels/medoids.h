// The cost of swapping a candidate for each of k medoids, in one pass over the points (Schubert and
// Rousseeuw 2021). With d a point's distance to the candidate, its own cost changes by
//   min(d, first) - first            whichever medoid goes, and by a further
//   clamp(d, first, second) - first  if that is its own.
#pragma once

#include "kernels/pairs.h"

namespace botrys::kernels {

/// Segments begin and end at multiples of this.
inline constexpr int kSwapGroup = 16;

/// Points that share their nearest medoid.
struct SwapSegment {
  Place begin, end;
  Label medoid;
};

/// What is known of a group and those after it in its segment. By the triangle inequality, a candidate that
/// is at least `reach` from their medoid is nearer to none of them than its second medoid is.
struct alignas(16) SwapTail {
  double reach;
  double loss;  ///< Σ weight (second - first)
};

/// The medoids come first in `places`, and the segments follow in order of medoid. Filling has weight 0.
struct SwapState {
  std::vector<Place> places;
  std::vector<double> first, second, weights;  ///< For each of `places`.
  std::vector<SwapSegment> segments;
  std::vector<SwapTail> tails;  ///< For each group.
};

/// One candidate's sums over one segment. Neither is negative, so neither cancels.
struct alignas(16) SwapPart {
  double gain, loss;
};

/// A candidate's gain, and the least loss of any medoid.
struct SwapCost {
  double gain, loss;
  Label medoid;
  Label padding = 0;  ///< So that a GPU writes every byte that is copied.
};

/// Where the points that a candidate at `distance` from the medoid can affect end.
BOTRYS_HD Place affected_end(const SwapSegment& segment, const SwapTail* tails, double distance) {
  Place low = segment.begin / kSwapGroup, high = segment.end / kSwapGroup;
  while (low < high) {
    const Place middle = low + (high - low) / 2;
    if (tails[middle].reach <= distance) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low * kSwapGroup;
}

/// `parts` has one for each segment, `stride` apart.
BOTRYS_HD SwapCost best_swap(const SwapSegment* segments, Index count, const SwapPart* parts, Index stride) {
  SwapCost cost{0, kInfinity<double>, 0};
  double loss = 0;
  for (Index s = 0; s < count; ++s) {
    const SwapPart part = parts[s * stride];
    cost.gain += part.gain;
    loss += part.loss;
    if (s + 1 < count && segments[s + 1].medoid == segments[s].medoid) continue;
    if (loss < cost.loss) cost.loss = loss, cost.medoid = segments[s].medoid;
    loss = 0;
  }
  return cost;
}

/// The most terms that are added in the points' precision before a sum moves to double.
inline constexpr int kSwapRun = 64;

class SwapEngine {
 public:
  virtual ~SwapEngine() = default;

  /// The state must stay as it is until the next call.
  virtual void set_state(const SwapState& state) = 0;

  /// It needs a SwapPart for each candidate and segment.
  virtual void costs(std::span<const Place> candidates, SwapCost* out) = 0;
};

}  // namespace botrys::kernels
