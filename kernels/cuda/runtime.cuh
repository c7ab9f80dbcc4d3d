// Streams, launches and copies.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "kernels/cuda/relay.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {

/// A stream on one GPU.
class Queue {
 public:
  /// It makes a stream, unless the caller has one. Without `copy`, no copy goes through a Relay.
  explicit Queue(int ordinal, std::optional<void*> stream = std::nullopt, CopyBytes copy = {})
      : ordinal_(ordinal),
        stream_(static_cast<cudaStream_t>(stream.value_or(nullptr))),
        owned_(!stream),
        copy_(std::move(copy)) {
    check(cudaSetDevice(ordinal));
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, ordinal));
    int major = 0;
    int minor = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal));
    check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, ordinal));
    compute_capability_ = 10 * major + minor;
    if (owned_) check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    shared_stream_ = std::make_shared<const cudaStream_t>(stream_);
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() {
    relay_.reset();  // Its blocks wait for the stream.
    if (owned_) cudaStreamDestroy(stream_);
  }

  int ordinal() const { return ordinal_; }
  cudaStream_t get_stream() const { return stream_; }
  int get_multiprocessor_count() const { return multiprocessors_; }
  int get_compute_capability() const { return compute_capability_; }  ///< 90 for 9.0.

  /// Makes this GPU the calling thread's, and this stream the one that its allocations are used on.
  void activate() const {
    check(cudaSetDevice(ordinal_));
    set_allocation_stream(shared_stream_);
  }
  void wait() const { check(cudaStreamSynchronize(stream_)), ++waits_; }
  void drain() const noexcept { cudaStreamSynchronize(stream_); }
  Index waits() const { return waits_; }

  Index free_bytes() const { return activate(), free_device_bytes(); }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), Index blocks, int threads, int shared_bytes,
              Arguments... arguments) const {
    if (blocks == 0) return;
    kernel<<<static_cast<unsigned>(blocks), threads, shared_bytes, stream_>>>(arguments...);
    check(cudaGetLastError());
  }

  /// A kernel needs this before it takes more than 48 KB of shared memory in all.
  template <class... Parameters>
  void grant_shared(void (*kernel)(Parameters...), int shared_bytes) const {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  }

  /// The blocks of a kernel that the GPU runs at once. It also grants the kernel its shared memory.
  template <class... Parameters>
  Index resident_blocks(void (*kernel)(Parameters...), int threads, int shared_bytes) const {
    if (shared_bytes > 0) grant_shared(kernel, shared_bytes);
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
    return Index{greater(blocks, 1)} * multiprocessors_;
  }

  /// Host memory must stay as it is until the next wait.
  template <class T>
  void upload(T* to, const T* from, Index count) const {
    const Index bytes = count * Index{sizeof(T)};
    if (!relays(bytes)) return copy_directly(to, from, count, cudaMemcpyHostToDevice);
    relay_->upload(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from), bytes);
  }
  template <class T>
  void download(T* to, const T* from, Index count) const {
    const Index bytes = count * Index{sizeof(T)};
    if (!relays(bytes)) return copy_directly(to, from, count, cudaMemcpyDeviceToHost);
    relay_->download(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from), bytes);
  }
  template <class T>
  void copy_directly(T* to, const T* from, Index count, cudaMemcpyKind way) const {
    if (count > 0) check(cudaMemcpyAsync(to, from, count * sizeof(T), way, stream_));
  }
  template <class T>
  void fill_bytes(T* to, int byte, Index count) const {
    if (count > 0) check(cudaMemsetAsync(to, byte, count * sizeof(T), stream_));
  }

 private:
  bool relays(Index bytes) const {
    if (!copy_ || bytes < tuning::kLeastRelayedBytes) return false;
    if (!relay_) relay_.emplace(stream_, copy_);
    return true;
  }

  int ordinal_, multiprocessors_ = 0;
  int compute_capability_ = 0;
  cudaStream_t stream_;
  std::shared_ptr<const cudaStream_t> shared_stream_;
  bool owned_;
  CopyBytes copy_;
  mutable std::optional<Relay> relay_;
  mutable Index waits_ = 0;
};

/// An array on the device, and one in pinned host memory, between which a copy does not block.
template <class T>
class Staged {
 public:
  /// The caller need not wait.
  template <class Range>
  T* send(const Queue& queue, const Range& values) {
    if (sent_at_ == queue.waits()) queue.wait();
    sent_at_ = queue.waits();
    room_for(std::ssize(values));
    std::copy(std::begin(values), std::end(values), pinned());
    queue.copy_directly(data(), pinned(), size_, cudaMemcpyHostToDevice);
    return data();
  }

  /// For a kernel to fill. Both arrays lose their contents if they have to grow.
  T* room_for(Index size) {
    if ((size_ = size) > device_.size()) {
      device_.room_for(greater<Index>(size, lesser<Index>(2 * size + 256, 1 << 16)));
      pinned_ = allocate(Memory::pinned, device_.size() * Index{sizeof(T)});
    }
    return data();
  }

  /// Waits for the queue.
  std::span<const T> fetch(const Queue& queue) const {
    queue.copy_directly(pinned(), data(), size_, cudaMemcpyDeviceToHost);
    queue.wait();
    return on_host();
  }

  T* data() const { return device_.data(); }
  T* pinned() const { return static_cast<T*>(pinned_.get()); }
  std::span<const T> on_host() const { return {pinned(), static_cast<std::size_t>(size_)}; }

 private:
  Block pinned_;
  DeviceArray<T> device_;
  Index size_ = 0, sent_at_ = -1;
};

/// For kernels with one thread an item.
inline constexpr int kItemThreads = 256;
__device__ inline Index item_id() { return Index{blockIdx.x} * kItemThreads + threadIdx.x; }

template <class Kernel, class... Arguments>
void for_items(const Queue& queue, Kernel kernel, Index items, Arguments... arguments) {
  queue.launch(kernel, ceil_div(items, kItemThreads), kItemThreads, 0, items, arguments...);
}

}  // namespace botrys::kernels::cuda
