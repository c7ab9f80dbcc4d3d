// Uninitialized arrays, aligned for SIMD. Large ones ask for huge pages, which makes the first touch
// several times cheaper.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "kernels/portable.h"

namespace botrys::kernels {

struct ReleaseBytes {
  std::size_t size = 0;
  void operator()(void* bytes) const;
};

/// Throws std::bad_alloc.
std::unique_ptr<void, ReleaseBytes> allocate_bytes(std::size_t size);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : bytes_(allocate_bytes(static_cast<std::size_t>(size) * sizeof(T))), size_(size) {}

  Buffer(Index size, T value) : Buffer(size) { std::uninitialized_fill_n(data(), size, value); }

  T* data() const { return static_cast<T*>(bytes_.get()); }
  Index size() const { return size_; }
  T& operator[](Index i) const { return data()[i]; }
  std::span<T> span() const { return {data(), static_cast<std::size_t>(size_)}; }

 private:
  std::unique_ptr<void, ReleaseBytes> bytes_;
  Index size_ = 0;
};

}  // namespace botrys::kernels
