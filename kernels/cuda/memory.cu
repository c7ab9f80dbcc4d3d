#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>

#include "kernels/cuda/memory.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {
namespace {

thread_local std::weak_ptr<const cudaStream_t> allocation_stream;

// No work uses `block` any more. cudaFree would wait for every stream of the GPU.
void free_on_device(void* block) {
  if (cudaFreeAsync(block, cudaStreamPerThread) == cudaSuccess) {
    cudaStreamSynchronize(cudaStreamPerThread);
  } else {  // The GPU has no stream-ordered allocator.
    cudaGetLastError();
    cudaFree(block);
  }
}

// The kept blocks of one kind, oldest first.
class Shelf {
 public:
  explicit Shelf(Memory memory) : memory_(memory) {}

  Index bytes() const { return bytes_; }

  void* take(Index bytes) {
    const auto found = std::ranges::find(blocks_, bytes, &Kept::bytes);
    if (found == blocks_.end()) return nullptr;
    void* block = found->block;
    blocks_.erase(found), bytes_ -= bytes;
    return block;
  }

  void put(void* block, Index bytes, Index most) {
    bytes > most ? blocks_.push_front({block, bytes}) : blocks_.push_back({block, bytes});
    bytes_ += bytes;
    trim(most);
  }

  void trim(Index most) {
    for (; bytes_ > most || blocks_.size() > tuning::kMostKeptBlocks; blocks_.pop_front()) {
      if (memory_ == Memory::device) {
        free_on_device(blocks_.front().block);
      } else {
        cudaFreeHost(blocks_.front().block);
      }
      bytes_ -= blocks_.front().bytes;
    }
  }

 private:
  struct Kept {
    void* block;
    Index bytes;
  };
  Memory memory_;
  std::deque<Kept> blocks_;
  Index bytes_ = 0;
};

struct Store {
  Shelf device{Memory::device}, pinned{Memory::pinned};
  Index keepers = 0, most_on_device = 0;
  bool keeps = false;

  Shelf& shelf(Memory memory) { return memory == Memory::device ? device : pinned; }
  Index most(Memory memory) const {
    return keepers == 0 || !keeps     ? 0
           : memory == Memory::device ? most_on_device
                                      : tuning::kMostKeptPinnedBytes;
  }
};

struct Stores {
  std::mutex mutex;
  std::map<int, Store> of_gpus;
};

// Never destroyed, as a caller's static context may outlive it.
Stores& stores() {
  static auto* const all = new Stores;
  return *all;
}

template <class Use>
auto with_store(int ordinal, Use use) {
  const std::scoped_lock lock(stores().mutex);
  return use(stores().of_gpus[ordinal]);
}

int current_gpu() {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal));
  return ordinal;
}

}  // namespace

void set_allocation_stream(const std::shared_ptr<const cudaStream_t>& stream) { allocation_stream = stream; }

void ReleaseBlock::operator()(void* block) const noexcept {
  int current = ordinal;
  cudaGetDevice(&current);
  if (current != ordinal) cudaSetDevice(ordinal);
  if (const auto owner = stream.lock()) {
    cudaStreamSynchronize(*owner);
  } else {
    cudaDeviceSynchronize();
  }
  with_store(ordinal, [&](Store& store) { store.shelf(memory).put(block, bytes, store.most(memory)); });
  if (current != ordinal) cudaSetDevice(current);
}

Block allocate(Memory memory, Index bytes) {
  if (bytes <= 0) return {};
  const int ordinal = current_gpu();
  return with_store(ordinal, [&](Store& store) {
    void* block = store.shelf(memory).take(bytes);
    const auto ask = [&, size = static_cast<std::size_t>(bytes)] {
      return memory == Memory::device ? cudaMalloc(&block, size) : cudaMallocHost(&block, size);
    };
    if (block == nullptr && ask() != cudaSuccess) {
      cudaGetLastError();
      store.shelf(memory).trim(0);
      check(ask());
    }
    return Block(block, {memory, ordinal, bytes, allocation_stream});
  });
}

BlockKeeper::BlockKeeper(int ordinal) : ordinal_(ordinal) {
  std::size_t free = 0, total = 0;
  check(cudaSetDevice(ordinal));
  check(cudaMemGetInfo(&free, &total));
  with_store(ordinal, [&](Store& store) {
    ++store.keepers;
    const char* setting = std::getenv("BOTRYS_KEEP_GPU_MEMORY");
    store.keeps = setting == nullptr || std::string_view(setting) != "0";
    store.most_on_device = static_cast<Index>(total) / tuning::kKeptPartOfMemory;
  });
}

BlockKeeper::~BlockKeeper() {
  with_store(ordinal_, [](Store& store) {
    if (--store.keepers == 0) store.device.trim(0), store.pinned.trim(0);
  });
}

Index free_device_bytes() {
  return with_store(current_gpu(), [](Store& store) {
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total));
    return static_cast<Index>(free) + store.device.bytes();
  });
}

}  // namespace botrys::kernels::cuda
