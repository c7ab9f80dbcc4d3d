// The GPU's MixtureEngine.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/mixtures.h"

namespace botrys::kernels::cuda {

Index mixture_plan_bytes(const MixturePlan& plan, Index rows);
std::unique_ptr<MixtureEngine> make_mixture_engine(const Queue& queue, const MixtureProblem& problem);

}  // namespace botrys::kernels::cuda
