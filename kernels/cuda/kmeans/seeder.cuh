// Greedy k-means++ on the GPU; kernels/seeding.h describes a round. The host only queues the rounds.
#pragma once

#include "kernels/cuda/kmeans/step.cuh"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

std::vector<std::vector<Index>> seed_on_gpu(const Queue& queue, const Points& points,
                                            std::span<const SeedRequest> requests,
                                            const std::function<void(Index)>& on_rounds);

}  // namespace botrys::kernels::cuda
