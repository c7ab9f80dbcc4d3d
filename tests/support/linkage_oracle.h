// The linkages as their definitions have them, on a square matrix. They share no code with the library.
#pragma once

#include <botrys/hclust.h>

namespace botrys::test {

/// Replays the merges with the Lance-Williams formulas. Returns what is wrong with the first that does not
/// join a closest pair at its distance, or nothing.
std::string replay(const Tree& tree, std::vector<double> distances, Linkage linkage, double tolerance,
                   std::vector<double> weights = {});

/// Merges the closest pair each time; of several, that with the first rows.
Tree plain_agglomeration(std::vector<double> distances, Linkage linkage);

/// DIANA, density or two-stage linkage. Parts that never join do so at infinity, in order of their first
/// rows.
Tree plain_divisive(const std::vector<double>& distances);
Tree plain_density(const std::vector<double>& distances, Index neighbors, double dimension, bool two_stage);

/// The height at which each pair meets.
std::vector<double> meeting_heights(const Tree& tree);

}  // namespace botrys::test
