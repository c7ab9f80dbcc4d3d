// The rules of greedy k-means++ (Arthur and Vassilvitskii 2007) that both devices share.
//
// A round costs one pass over the data. The pass lowers each row's `nearest` by the last round's winner and
// sums, block by block, the potential that each candidate would leave. The winner's block sums then serve to
// draw the next candidates, so only the drawn blocks are read again.
#pragma once

#include "kernels/block_sums.h"
#include "kernels/random.h"

namespace botrys::kernels {

/// With the last winner, a pass tracks at most 16 rows.
inline constexpr int kMaxTrials = 15;

struct SeedRequest {
  Index k = 0;
  Index first_row = 0;
  RandomStream random;

  int trials() const { return lesser(2 + static_cast<int>(std::log(static_cast<double>(k))), kMaxTrials); }
};

/// One column's term of the seeding distance, which is taken in the data's own precision.
template <class T>
BOTRYS_HD T add_seeding_term(T sum, T a, T b) {
  return std::fma(a - b, a - b, sum);
}

BOTRYS_HD int least_potential(const double* potentials, int trials) {
  int best = 0;
  for (int t = 1; t < trials; ++t) best = potentials[t] < potentials[best] ? t : best;
  return best;
}

BOTRYS_HD double seeding_target(RandomStream random, Index round, int trial, double potential) {
  return random.uniform(round * kMaxTrials + trial) * potential;
}

}  // namespace botrys::kernels
