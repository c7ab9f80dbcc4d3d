// The GPU's KMeansEngine.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/interface/kmeans.h"

namespace botrys::kernels::cuda {

std::unique_ptr<KMeansShard> make_gpu_kmeans_engine(const Queue& queue, const KMeansProblem& problem);
Index estimate_gpu_kmeans_bytes(const KMeansProblem& problem);

}  // namespace botrys::kernels::cuda
