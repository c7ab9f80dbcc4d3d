// Ranks the rows that can become the centers of empty clusters.
#pragma once

#include "kernels/cuda/kmeans/step.cuh"
#include "kernels/cuda/runtime.cuh"

namespace botrys::kernels::cuda {

/// `block_sums` is scratch for enqueue_distances. Returns nothing if the sort does not fit in device memory.
std::optional<RepairCandidates> find_repair_candidates(const Queue& queue, const Step& step,
                                                       double* block_sums);

/// Copies row i of the host matrix `centers` to the center of `clusters[i]`.
void scatter_centers(const Queue& queue, const Step& step, std::span<const Label> clusters,
                     std::span<const double> centers);

}  // namespace botrys::kernels::cuda
