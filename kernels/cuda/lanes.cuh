// A thread's single value as the lanes of the shared formulas.
#pragma once

#include <cmath>
#include <type_traits>

namespace botrys::kernels::cuda {

template <class T>
struct Lanes {
  using V = T;
  using Word = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

  __device__ static T of(T value) { return value; }
  __device__ static T pick(bool test, T yes, T no) { return test ? yes : no; }
  __device__ static T abs(T v) { return std::fabs(v); }
  __device__ static T min(T a, T b) { return std::fmin(a, b); }
  __device__ static T max(T a, T b) { return std::fmax(a, b); }
  __device__ static T fma(T a, T b, T c) { return std::fma(a, b, c); }
  __device__ static T sqrt(T v) { return std::sqrt(v); }
  __device__ static T exp(T v) { return std::exp(v); }
  __device__ static T log(T v) { return std::log(v); }
  __device__ static T exp_in_range(T v) { return std::exp(v); }
  __device__ static T load(const T* from) { return *from; }
  __device__ static void store(T v, T* to) { *to = v; }

  __device__ static Word word(T v) {
    if constexpr (sizeof(T) == 4)
      return __float_as_uint(v);
    else
      return static_cast<Word>(__double_as_longlong(v));
  }
  __device__ static T holding(Word w) {
    if constexpr (sizeof(T) == 4)
      return __uint_as_float(w);
    else
      return __longlong_as_double(static_cast<long long>(w));
  }
  __device__ static T ones_in(Word w) { return holding(sizeof(T) == 4 ? __popc(w) : __popcll(w)); }
  __device__ static T ones_in_xor(T a, T b) { return ones_in(word(a) ^ word(b)); }
  __device__ static T ones_in_or(T a, T b) { return ones_in(word(a) | word(b)); }
  __device__ static T add_words(T a, T b) { return holding(word(a) + word(b)); }
  __device__ static T from_word(T v) { return static_cast<T>(static_cast<unsigned>(word(v))); }
};

}  // namespace botrys::kernels::cuda
