// The CPU's MiniBatchEngine.
#pragma once

#include "kernels/cpu/thread_pool.h"
#include "kernels/interface/kmeans.h"

namespace botrys::kernels {

/// `problem` must outlive the engine.
std::unique_ptr<MiniBatchEngine> make_cpu_minibatch_engine(ThreadPool& pool, const KMeansProblem& problem,
                                                           const MiniBatchConfig& config);

Index estimate_cpu_minibatch_bytes(const KMeansProblem& problem, int thread_count);

}  // namespace botrys::kernels
