#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

std::unique_ptr<PeakProbe> make_peak_probe(const Queue& queue, Index bytes);

}  // namespace botrys::kernels::cuda
