// Large copies between pageable host memory and the device. The driver would stage them with one thread, at a
// fraction of the bus's rate. Here the host's threads fill or empty one pinned slot while the other travels.
#pragma once

#include <array>

#include "kernels/backend.h"
#include "kernels/cuda/memory.cuh"

namespace botrys::kernels::cuda {

class Relay {
 public:
  Relay(cudaStream_t stream, CopyBytes copy);

  /// On return the host's bytes have been read, though they may not have arrived.
  void upload(char* to, const char* from, Index bytes) const;

  /// On return they have arrived.
  void download(char* to, const char* from, Index bytes) const;

 private:
  struct DestroyEvent {
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };
  struct Slot {
    Block bytes;
    std::unique_ptr<CUevent_st, DestroyEvent> travelled;
  };

  void travel(const Slot& slot, void* to, const void* from, Index bytes, cudaMemcpyKind way) const;

  cudaStream_t stream_;
  CopyBytes copy_;
  std::array<Slot, 2> slots_;
};

}  // namespace botrys::kernels::cuda
