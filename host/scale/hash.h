// Hashes that tell one job or one step from another. They hold within one build.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace botrys {

/// A number's bytes, or those of a run of numbers.
template <class T>
std::string_view bytes_in(const T& value) {
  if constexpr (requires { std::data(value); }) {
    return {reinterpret_cast<const char*>(std::data(value)), std::size(value) * sizeof(*std::data(value))};
  } else {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
}

template <class... Parts>
std::size_t hash_of(const Parts&... parts) {
  const std::hash<std::string_view> hash;
  return hash(bytes_in(std::array{hash(bytes_in(parts))...}));
}

}  // namespace botrys
