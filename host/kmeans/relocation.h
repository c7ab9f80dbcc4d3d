// Chooses the centers that mini-batch k-means moves to where they lower the sum of squares more.
#pragma once

#include <span>
#include <vector>

#include "kernels/math/minibatch.h"

namespace botrys {

/// Pairs the clusters that cost least to merge into their neighbors, by Ward's criterion, with those that
/// gain most from a split, while the gain exceeds the cost. `scores` is indexed by cluster.
std::vector<kernels::Relocation> choose_relocations(std::span<const kernels::ClusterScore> scores);

}  // namespace botrys
