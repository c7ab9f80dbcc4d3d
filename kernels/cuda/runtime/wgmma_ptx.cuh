// Inline PTX that only sm_90a has: mbarriers, bulk copies and warpgroup matrix products.
#pragma once

#include "kernels/cuda/runtime/ptx.cuh"

namespace botrys::kernels::cuda::ptx {

__device__ inline void mbarrier_init(std::uint32_t barrier, int arrival_count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrival_count) : "memory");
}

__device__ inline void mbarrier_arrive(std::uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ inline void mbarrier_arrive_expect_bytes(std::uint32_t barrier, int byte_count) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(byte_count)
               : "memory");
}

/// Waits until the phase with this `parity` has completed.
__device__ inline void mbarrier_wait(std::uint32_t barrier, std::uint32_t parity) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "RETRY:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
      "@!p bra RETRY;\n"
      "}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

/// Makes this thread's shared-memory writes visible to wgmma and to bulk copies.
__device__ inline void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void cp_async_bulk(std::uint32_t destination, const void* source, int byte_count,
                                     std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          destination),
      "l"(source), "r"(byte_count), "r"(barrier)
      : "memory");
}

template <int RegisterCount>
__device__ inline void increase_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(RegisterCount));
}

template <int RegisterCount>
__device__ inline void decrease_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(RegisterCount));
}

/// Describes a K-major tile of 128-byte rows with the 128-byte swizzle. Groups of 8 rows are 1,024 bytes
/// apart.
__device__ inline std::uint64_t make_tile_descriptor(std::uint32_t address) {
  return std::uint64_t{(address & 0x3ffff) >> 4} | std::uint64_t{1} << 16 | std::uint64_t{1024 >> 4} << 32 |
         std::uint64_t{1} << 62;
}

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PendingCount>
__device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PendingCount) : "memory");
}

/// Keeps the compiler from moving a use of `value` above the preceding wgmma_wait.
__device__ inline void fence_register(int& value) { asm volatile("" : "+r"(value)::"memory"); }
__device__ inline void fence_register(float& value) { asm volatile("" : "+f"(value)::"memory"); }

// clang-format off
#define BOTRYS_OPERANDS_4(C, i) C(d[i]), C(d[i + 1]), C(d[i + 2]), C(d[i + 3])
#define BOTRYS_OPERANDS_16(C, i) \
  BOTRYS_OPERANDS_4(C, i), BOTRYS_OPERANDS_4(C, i + 4), BOTRYS_OPERANDS_4(C, i + 8), BOTRYS_OPERANDS_4(C, i + 12)
#define BOTRYS_OPERANDS_32(C, i) BOTRYS_OPERANDS_16(C, i), BOTRYS_OPERANDS_16(C, i + 16)
#define BOTRYS_NAMES_10(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define BOTRYS_NAMES_30 BOTRYS_NAMES_10() BOTRYS_NAMES_10(1) BOTRYS_NAMES_10(2)
#define BOTRYS_WGMMA_256(INSTRUCTION, SUFFIX, C)                                                        \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0; " INSTRUCTION " {" BOTRYS_NAMES_30              \
               BOTRYS_NAMES_10(3) BOTRYS_NAMES_10(4) BOTRYS_NAMES_10(5) BOTRYS_NAMES_10(6)              \
               BOTRYS_NAMES_10(7) BOTRYS_NAMES_10(8) BOTRYS_NAMES_10(9) BOTRYS_NAMES_10(10)             \
               BOTRYS_NAMES_10(11) "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, p" SUFFIX "; }" \
               : BOTRYS_OPERANDS_32(C, 0), BOTRYS_OPERANDS_32(C, 32), BOTRYS_OPERANDS_32(C, 64),        \
                 BOTRYS_OPERANDS_32(C, 96) : "l"(a), "l"(b), "r"(int{accumulate}))
// clang-format on

/// d (64 x 256) = a (64 x 32 bytes) * b (256 x 32 bytes), plus d if `accumulate`.
__device__ inline void wgmma(int (&d)[128], std::uint64_t a, std::uint64_t b, bool accumulate) {
  BOTRYS_WGMMA_256("wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8", "", "+r");
}
__device__ inline void wgmma(float (&d)[128], std::uint64_t a, std::uint64_t b, bool accumulate) {
  BOTRYS_WGMMA_256("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16", ", 1, 1, 0, 0", "+f");
}

}  // namespace botrys::kernels::cuda::ptx
