// The one order in which both devices add a floating-point value per row, and draw rows by those values.
//
// Rows form blocks of 256. Within a block, strand s adds rows s, s + 32, ... and the 32 strands fold in
// halves, as a warp does. Blocks are added in order within runs of 64, and the runs in order, in double.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels {

inline constexpr int kBlockRows = 256;
inline constexpr int kStrands = 32;
inline constexpr int kRunBlocks = 64;

template <int Half = kStrands / 2, class T>
inline T fold_strands(T* strands) {
  for (int s = 0; s < Half; ++s) strands[s] += strands[s + Half];
  if constexpr (Half > 1) fold_strands<Half / 2>(strands);
  return strands[0];
}

template <class T>
BOTRYS_HD double add_in_order(const T* values, Index count) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += static_cast<double>(values[i]);
  return sum;
}

BOTRYS_HD Index blocks_in_run(Index run, Index blocks) {
  return lesser<Index>(kRunBlocks, blocks - run * kRunBlocks);
}

inline double add_blocks(const double* block_sums, Index blocks) {
  double sum = 0;
  for (Index run = 0; run * kRunBlocks < blocks; ++run) {
    sum += add_in_order(block_sums + run * kRunBlocks, blocks_in_run(run, blocks));
  }
  return sum;
}

/// The item whose share of the running sum holds `target`, which becomes the offset into that share. If
/// rounding carries the target past the end, it is the last item with any mass.
template <class T>
BOTRYS_HD Index walk_to(const T* masses, Index count, double& target) {
  Index last = 0;
  for (Index i = 0; i < count; ++i) {
    const auto mass = static_cast<double>(masses[i]);
    if (target < mass) return i;
    if (mass > 0) last = i;
    target -= mass;
  }
  target = kInfinity<double>;
  return last;
}

}  // namespace botrys::kernels
