// GPU memory for tests. It uses the runtime that the CUDA module has loaded, so the tests link to none.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <memory>

namespace botrys::test {

inline constexpr int kCopyToDevice = 1;

template <class... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
  void* runtime = nullptr;
  for (const char* library : {"libcudart.so.12", "libcudart.so.13"})
    runtime = runtime != nullptr ? runtime : dlopen(library, RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(runtime, nullptr);
  ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(runtime, name))(arguments...), 0) << name;
}

inline std::shared_ptr<void> allocate_on_device(std::size_t byte_count) {
  void* memory = nullptr;
  call_cuda("cudaMalloc", &memory, byte_count);
  return {memory, [](void* allocation) { call_cuda("cudaFree", allocation); }};
}

inline std::shared_ptr<void> upload_bytes(const void* bytes, std::size_t byte_count) {
  std::shared_ptr<void> memory = allocate_on_device(byte_count);
  call_cuda("cudaMemcpy", memory.get(), bytes, byte_count, kCopyToDevice);
  call_cuda("cudaDeviceSynchronize");
  return memory;
}

}  // namespace botrys::test
