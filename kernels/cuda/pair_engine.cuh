// The GPU's engines that work on pairs.
#pragma once

#include "kernels/centroids.h"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

std::unique_ptr<PairEngine> make_pair_engine(const Queue& queue, const PairProblem& problem);
std::unique_ptr<ClusterEngine> make_centroid_engine(const Queue& queue, const CentroidProblem& problem);

}  // namespace botrys::kernels::cuda
