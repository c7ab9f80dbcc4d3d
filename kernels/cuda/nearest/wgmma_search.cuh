// The search main loop for Hopper. Its instantiations are in wgmma_search.cu, the only file built for sm_90a.
#pragma once

#include "kernels/cuda/nearest/layout.cuh"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda::nearest {

/// Requires compute capability 9.0 exactly.
template <class Epilogue>
void launch_wgmma_search(const Queue& queue, CodeType code_type, const SearchOperands& operands,
                         const typename Epilogue::Params& params);

}  // namespace botrys::kernels::cuda::nearest
