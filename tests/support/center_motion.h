// Adversarial center updates, for testing the bounds of the assigners.
#pragma once

#include <cmath>
#include <random>

#include "tests/support/samples.h"

namespace botrys::test {

/// Changes each center with the probability `changed_fraction`. Most of those move a little toward a row. In
/// a third of the calls, some instead jump to a row, to another center, or far away.
inline void move_centers(std::vector<double>& centers, const Sample& data, double changed_fraction,
                         std::mt19937& random) {
  const Index cols = data.cols;
  const Index k = std::ssize(centers) / cols;
  const double step = std::pow(0.1, 1 + random() % 4);
  const bool has_jumps = random() % 3 == 0;
  for (Index j = 0; j < k; ++j) {
    if (!std::bernoulli_distribution(changed_fraction)(random)) continue;
    const auto move_kind = has_jumps ? random() % 14 : 3;
    const double* target =
        move_kind == 1 ? &centers[random() % k * cols] : data.row(static_cast<Index>(random() % data.rows));
    for (Index c = 0; c < cols; ++c) {
      double& value = centers[j * cols + c];
      value = move_kind < 2    ? target[c]
              : move_kind == 2 ? 50 * target[c]
                               : value + step * (target[c] - value);
    }
  }
}

}  // namespace botrys::test
