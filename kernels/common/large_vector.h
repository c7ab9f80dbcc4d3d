// Large results that the API returns as std::vector.
#pragma once

#include <sys/mman.h>

#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

/// Reserves `capacity` elements and asks for huge pages, which makes their first touch several times cheaper.
template <class T>
void reserve_huge_pages(std::vector<T>& values, Index capacity) {
  constexpr std::uintptr_t kHugePageBytes = 2 << 20;
  values.reserve(capacity);
  char* bytes = reinterpret_cast<char*>(values.data());
  const std::uintptr_t skipped_bytes = -reinterpret_cast<std::uintptr_t>(bytes) % kHugePageBytes;
  const std::uintptr_t byte_count = capacity * sizeof(T);
  if (byte_count >= skipped_bytes + kHugePageBytes)
    madvise(bytes + skipped_bytes, byte_count - skipped_bytes, MADV_HUGEPAGE);
}

/// `size` zeros.
template <class T>
std::vector<T> make_large_vector(Index size) {
  std::vector<T> values;
  reserve_huge_pages(values, size);
  values.resize(size);
  return values;
}

template <class T>
std::vector<T> copy_large_vector(const std::vector<T>& source) {
  std::vector<T> values;
  reserve_huge_pages(values, std::ssize(source));
  values.assign(source.begin(), source.end());
  return values;
}

}  // namespace botrys::kernels
