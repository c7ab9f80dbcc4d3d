// Vectors as half-precision codes, which tensor cores multiply. kernels/nearest.h has the margin.
#pragma once

#include <cuda_fp16.h>

#include "kernels/cuda/runtime.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/nearest.h"

namespace botrys::kernels::cuda {

inline constexpr int kChunkColumns = 32;

/// Tensor cores truncate rather than round as they add, so each column may cost a few units of 2^-24.
inline CodedMargin half_margin(Index cols) {
  return {1024, 0x1p-11 + 0x1p-20, static_cast<double>(cols + 32) * 0x1p-22};
}

/// Each vector is padded with zeros to whole chunks.
struct Codes {
  __half* values;
  CodedNorm* norms;
  int chunks;

  __device__ Codes from(Index vector) const {
    return {values + vector * chunks * kChunkColumns, norms + vector, chunks};
  }

  /// A chunk is four parts of 16 bytes.
  __device__ const uint4* part(Index vector, int chunk, int part) const {
    return reinterpret_cast<const uint4*>(values) + (vector * chunks + chunk) * 4 + part;
  }

  /// A team of `Lanes` lanes codes one vector, and a lane takes `Run` neighbouring columns at a time.
  /// `centred(c)` is a coordinate and `coding_for(length)` a Coding. A vector of no columns is padding,
  /// infinitely far away.
  template <int Lanes, int Run, class Centred, class CodingFor>
  __device__ void write(Index vector, int cols, Centred centred, CodingFor coding_for) const {
    using T = decltype(centred(0));
    struct alignas(2 * Run) Part {
      __half of[Run];
    };
    const int first = lane_id() % Lanes * Run;
    const auto value = [&](int c) { return c < cols ? centred(c) : T{0}; };
    T sum = 0;
    for (int c = first; c < cols; c += Lanes * Run) {
#pragma unroll
      for (int i = 0; i < Run; ++i) sum = fma(value(c + i), value(c + i), sum);
    }
    const Coding coding = coding_for(sqrt(warp_sum<Lanes>(sum)));

    float squares = 0;
    const auto factor = static_cast<T>(coding.factor);
    for (int c = first; c < chunks * kChunkColumns; c += Lanes * Run) {
      Part part;
#pragma unroll
      for (int i = 0; i < Run; ++i) {
        part.of[i] = __float2half_rn(static_cast<float>(value(c + i) * factor));
        squares = fmaf(__half2float(part.of[i]), __half2float(part.of[i]), squares);
      }
      *reinterpret_cast<Part*>(from(vector).values + c) = part;
    }
    squares = warp_sum<Lanes>(squares);
    if (first == 0) norms[vector] = cols > 0 ? coding.with_codes(squares) : CodedNorm{0, kInfinity<float>};
  }
};

class CodeArrays {
 public:
  CodeArrays(Index vectors, Index cols)
      : chunks_(static_cast<int>(ceil_div(cols, kChunkColumns))),
        values_(vectors * chunks_ * kChunkColumns),
        norms_(vectors) {}

  static Index bytes(Index vectors, Index cols) { return vectors * (2 * round_up(cols, kChunkColumns) + 8); }

  Codes view() const { return {values_.data(), norms_.data(), chunks_}; }

 private:
  int chunks_;
  DeviceArray<__half> values_;
  DeviceArray<CodedNorm> norms_;
};

}  // namespace botrys::kernels::cuda
