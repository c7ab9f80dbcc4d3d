#include "kernels/cpu/buffer.h"

#include <sys/mman.h>

#include <new>

namespace botrys::kernels {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr std::size_t kCacheLine = 64;

#ifdef __SANITIZE_ADDRESS__
// The sanitizer guards only whole blocks of the heap.
bool is_mapped(std::size_t /*size*/) { return false; }
void* from_heap(std::size_t size) { return ::operator new (size, std::align_val_t{kCacheLine}); }
void to_heap(void* bytes) { ::operator delete (bytes, std::align_val_t{kCacheLine}); }
#else
bool is_mapped(std::size_t size) { return size >= kHugePage / 2; }

// glibc's aligned allocation rarely reuses a freed block, and fresh pages cost more than a small job. The
// byte before the result says how far it is from the block's start.
void* from_heap(std::size_t size) {
  auto* block = static_cast<unsigned char*>(::operator new(size + kCacheLine));
  const std::size_t offset = kCacheLine - reinterpret_cast<std::uintptr_t>(block) % kCacheLine;
  block[offset - 1] = static_cast<unsigned char>(offset);
  return block + offset;
}

void to_heap(void* bytes) {
  auto* aligned = static_cast<unsigned char*>(bytes);
  ::operator delete(aligned - aligned[-1]);
}
#endif

std::size_t whole_pages(std::size_t size) { return (size + kHugePage - 1) / kHugePage * kHugePage; }

}  // namespace

std::unique_ptr<void, ReleaseBytes> allocate_bytes(std::size_t size) {
  if (!is_mapped(size)) return {from_heap(size), {size}};

  // Map one page more than is needed, and trim both ends to a huge-page boundary.
  const std::size_t length = whole_pages(size);
  std::size_t room = length + kHugePage;
  void* const mapped = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  void* aligned = mapped;
  std::align(kHugePage, length, aligned, room);
  if (aligned != mapped) munmap(mapped, length + kHugePage - room);
  munmap(static_cast<char*>(aligned) + length, room - length);
  madvise(aligned, length, MADV_HUGEPAGE);
  return {aligned, {size}};
}

void ReleaseBytes::operator()(void* bytes) const {
  if (is_mapped(size)) {
    munmap(bytes, whole_pages(size));
  } else {
    to_heap(bytes);
  }
}

}  // namespace botrys::kernels
