// The CUDA and MPI modules, which are loaded only when they are needed.
#pragma once

#include "kernels/backend.h"

namespace botrys {

/// Throws DeviceError with the reason if the module cannot be loaded.
const kernels::CudaModule& cuda_module();

/// Call it after opening a GPU.
void record_cuda_context();

/// Whether this process has started CUDA: by opening a GPU here, or on the first GPU through any library.
bool has_cuda_context();

/// Whether this process is a fork of one in which botrys had opened a GPU.
bool is_forked_from_cuda_process();

/// The ordinals of the GPUs whose compute capability suffices; none without a driver or the CUDA module.
std::vector<int> list_supported_gpus();

/// Makes `ordinal` the thread's current GPU again, without creating a context on a GPU that has none.
void restore_cuda_device(int ordinal) noexcept;

}  // namespace botrys
