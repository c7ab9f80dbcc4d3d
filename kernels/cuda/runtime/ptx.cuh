// Inline PTX for compute capability 8.0 and later.
#pragma once

#include <cstdint>

namespace botrys::kernels::cuda::ptx {

__device__ inline std::uint32_t to_shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts a copy of 16 bytes from global memory to the shared-memory address `destination`.
__device__ inline void cp_async_16(std::uint32_t destination, const void* source) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(destination), "l"(source) : "memory");
}
__device__ inline void cp_async_16(void* destination, const void* source) {
  cp_async_16(to_shared_address(destination), source);
}

__device__ inline void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `PendingCount` of this thread's committed groups are in flight.
template <int PendingCount>
__device__ inline void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PendingCount) : "memory");
}

/// Within one unit in the last place. Subnormal numbers count as zero.
__device__ inline float reciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

/// Within one unit in the last place.
__device__ inline float root(float value) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

/// base + index * stride, in one instruction.
__device__ inline const std::uint8_t* add_product(const std::uint8_t* base, std::uint32_t index,
                                                  std::uint32_t stride) {
  const std::uint8_t* address = nullptr;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(address) : "r"(index), "r"(stride), "l"(base));
  return address;
}

/// Loads four 8 x 8 matrices of 16-bit values. Lanes 8i to 8i + 7 supply the row addresses of matrix i.
__device__ inline void ldmatrix_x4(std::uint32_t (&fragments)[4], std::uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragments[0]), "=r"(fragments[1]), "=r"(fragments[2]), "=r"(fragments[3])
               : "r"(address)
               : "memory");
}
__device__ inline void ldmatrix_x4(std::uint32_t (&fragments)[4], const void* row) {
  ldmatrix_x4(fragments, to_shared_address(row));
}

#define BOTRYS_MMA(INSTRUCTION, CONSTRAINT)                                                   \
  asm volatile(INSTRUCTION " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : CONSTRAINT(d[0]), CONSTRAINT(d[1]), CONSTRAINT(d[2]), CONSTRAINT(d[3])       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/// d (16 x 8, int32) += a (16 x 32, int8) * b (32 x 8, int8).
__device__ inline void mma(int* d, const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
  BOTRYS_MMA("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "+r");
}

/// d (16 x 8, float32) += a (16 x 16, float16) * b (16 x 8, float16).
__device__ inline void mma(float* d, const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
  BOTRYS_MMA("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "+f");
}

#undef BOTRYS_MMA

}  // namespace botrys::kernels::cuda::ptx
