// Device and pinned memory, and errors as exceptions. Allocating and freeing take longer than many a job, so
// freed blocks are kept for the next request of their size.
#pragma once

#include <botrys/error.h>
#include <cuda_runtime.h>

#include <memory>

#include "kernels/portable.h"

namespace botrys::kernels::cuda {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) throw MemoryError("the GPU is out of memory; try --device cpu");
  throw DeviceError(std::string("CUDA: ") + cudaGetErrorString(status));
}

enum class Memory { device, pinned };

/// Later allocations of the calling thread are used on `stream`, for as long as that has an owner.
void set_allocation_stream(const std::shared_ptr<const cudaStream_t>& stream);

/// It first waits for `stream`, or for the whole GPU if that has expired.
struct ReleaseBlock {
  Memory memory = Memory::device;
  int ordinal = 0;
  Index bytes = 0;
  std::weak_ptr<const cudaStream_t> stream{};

  void operator()(void* block) const noexcept;
};
using Block = std::unique_ptr<void, ReleaseBlock>;

/// For the calling thread's GPU.
Block allocate(Memory memory, Index bytes);

/// A GPU's freed blocks are kept while it has one of these.
class BlockKeeper {
 public:
  explicit BlockKeeper(int ordinal);
  BlockKeeper(const BlockKeeper&) = delete;
  BlockKeeper& operator=(const BlockKeeper&) = delete;
  ~BlockKeeper();

 private:
  int ordinal_;
};

/// Of the calling thread's GPU, with the blocks that are kept.
Index free_device_bytes();

template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;
  explicit DeviceArray(Index size) : block_(allocate(Memory::device, size * Index{sizeof(T)})), size_(size) {}

  T* data() const { return static_cast<T*>(block_.get()); }
  Index size() const { return size_; }

  /// Makes room, which loses the contents if it has to grow.
  T* room_for(Index size) {
    if (size > size_) *this = DeviceArray(), *this = DeviceArray(size + size / 4);
    return data();
  }

 private:
  Block block_;
  Index size_ = 0;
};

}  // namespace botrys::kernels::cuda
