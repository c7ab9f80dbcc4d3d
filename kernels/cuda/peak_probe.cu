// A GPU's peak rates. Each kernel writes its result only if that has a value that it never has, which keeps
// the compiler from dropping the work.
#include "kernels/cuda/peak_probe.cuh"
#include "kernels/cuda/runtime/ptx.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kThreads = 256, kChains = 8;

__global__ void __launch_bounds__(kThreads) read_all(float4* values, Index count) {
  float sum = 0;
#pragma unroll 4
  for (Index i = Index{blockIdx.x} * kThreads + threadIdx.x; i < count; i += Index{gridDim.x} * kThreads) {
    const float4 v = values[i];
    sum += v.x + v.y + v.z + v.w;
  }
  if (sum < 0) values->x = sum;
}

__global__ void __launch_bounds__(kThreads) multiply_in_float(float4* values, int rounds) {
  const float factor = values->x;
  float sums[kChains], total = 0;
  for (int i = 0; i < kChains; ++i) sums[i] = static_cast<float>(i + threadIdx.x);
#pragma unroll 16
  for (int round = 0; round < rounds; ++round) {
    for (float& sum : sums) sum = fmaf(sum, factor, factor);
  }
  for (const float sum : sums) total += sum;
  if (total < 0) values->x = total;
}

__global__ void __launch_bounds__(kThreads) multiply_in_half(float4* values, int rounds) {
  const std::uint32_t bits = __float_as_uint(values->x), a[4] = {bits, bits, bits, bits};
  float sums[kChains][4] = {}, total = 0;
  for (int i = 0; i < kChains; ++i) sums[i][0] = static_cast<float>(i);  // Equal chains could be merged.
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (auto& sum : sums) ptx::mma(sum, a, bits, bits);
  }
  for (const auto& sum : sums) total += sum[0] + sum[1] + sum[2] + sum[3];
  if (total < 0) values->x = total;
}

class Probe final : public PeakProbe {
 public:
  Probe(const Queue& queue, Index bytes)
      : queue_(queue),
        values_(ceil_div(bytes, 16)),
        blocks_(
            lesser(queue.resident_blocks(multiply_in_half, kThreads, 0), ceil_div(values_.size(), kThreads))),
        rounds_(static_cast<int>(greater<Index>(bytes >> 15, 1))) {
    queue.fill_bytes(values_.data(), 0, values_.size());
  }

  double read_memory() override {
    queue_.launch(read_all, greater(blocks_, values_.size() / (16 * kThreads)), kThreads, 0, values_.data(),
                  values_.size());
    queue_.wait();
    return 16 * static_cast<double>(values_.size());
  }

  double multiply_floats() override { return 2 * repeat(multiply_in_float); }
  double multiply_codes() override { return 2.0 * 16 * 8 * 16 / kWarp * repeat(multiply_in_half); }

 private:
  // Returns how many steps the threads took.
  double repeat(void (*kernel)(float4*, int)) {
    queue_.launch(kernel, blocks_, kThreads, 0, values_.data(), rounds_);
    queue_.wait();
    return static_cast<double>(blocks_ * kThreads * kChains) * rounds_;
  }

  const Queue& queue_;
  DeviceArray<float4> values_;
  Index blocks_;
  int rounds_;
};

}  // namespace

std::unique_ptr<PeakProbe> make_peak_probe(const Queue& queue, Index bytes) {
  queue.activate();
  return std::make_unique<Probe>(queue, bytes);
}

}  // namespace botrys::kernels::cuda
