// Choosing k from the fall in WGSS.
#pragma once

#include <botrys/view.h>

#include <span>

namespace botrys {

struct Elbow {
  Index k = 0;
  bool clear = false;
};

/// The k after the last big drop, where wgss[i] belongs to k = first_k + i. There are at least two values.
///
/// A drop is the logarithm of the ratio of neighbouring values. It is big if it is twice every later drop,
/// and not trivial beside the largest. If none is big, the steepest drop against log k is taken.
Elbow last_big_drop(std::span<const double> wgss, Index first_k);

}  // namespace botrys
