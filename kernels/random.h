// A counter-based generator: draw i of a stream depends on nothing but the stream's key and i.
#pragma once

#include "kernels/portable.h"

namespace botrys::kernels {

/// SplitMix64 (Steele, Lea and Flood 2014), indexed rather than stepped.
class RandomStream {
 public:
  BOTRYS_HD explicit RandomStream(std::uint64_t seed = 0) : key_(scramble(seed + kStep)) {}

  /// An independent stream, one for each `id`.
  BOTRYS_HD RandomStream fork(Index id) const { return RandomStream(~bits(id)); }

  BOTRYS_HD std::uint64_t bits(Index i) const {
    return scramble(key_ + kStep * (static_cast<std::uint64_t>(i) + 1));
  }

  /// Uniform on [0, 1).
  BOTRYS_HD double uniform(Index i) const { return static_cast<double>(bits(i) >> 11) * 0x1p-53; }

  /// Uniform on 0 .. bound - 1.
  BOTRYS_HD Index below(Index bound, Index i) const {
    return lesser(static_cast<Index>(uniform(i) * static_cast<double>(bound)), bound - 1);
  }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15;

  BOTRYS_HD static std::uint64_t scramble(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t key_;
};

}  // namespace botrys::kernels
