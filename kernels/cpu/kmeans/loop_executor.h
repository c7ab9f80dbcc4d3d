// The CPU's executor for kernels/math/minibatch.h.
#pragma once

#include "kernels/block_sums.h"

namespace botrys::kernels {

/// The compiler vectorizes these loops for the SIMD target of the function that they are inlined into.
struct LoopExecutor {
  template <class Function>
  BOTRYS_HD void for_each(Index count, const Function& function) const {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (Index i = 0; i < count; ++i) function(i);
  }

  template <class Function>
  BOTRYS_HD auto sum(Index count, const Function& function) const {
    decltype(function(0)) accumulators[kStrands] = {};
    Index first = 0;
    for (; first + kStrands <= count; first += kStrands) {
#pragma GCC unroll 1
      for (Index i = 0; i < kStrands; ++i) accumulators[i] += function(first + i);
    }
    for (Index i = 0; first + i < count; ++i) accumulators[i] += function(first + i);
    return fold_strands(accumulators);
  }

  template <class Function>
  BOTRYS_HD double compute_once(const Function& function) const {
    return function();
  }
};

}  // namespace botrys::kernels
