#include "tests/support/backends.h"

#include <cstdlib>

#include "kernels/cpu/simd_targets.h"

namespace botrys::test {

std::vector<std::string> cpu_backends() { return kernels::simd_targets(); }

std::vector<std::string> all_backends() {
  std::vector<std::string> names = cpu_backends();
  names.emplace_back("cuda");
  return names;
}

Context cpu_context(int threads) { return Context({.device = {Device::Kind::cpu}, .threads = threads}); }

void OnBackend::SetUp() {
  if (!on_gpu()) {
    cap_simd(GetParam());
    ASSERT_EQ(kernels::simd_targets().front(), GetParam());
    context_ = cpu_context(3);
    return;
  }
  try {
    context_.emplace(ContextOptions{.device = {Device::Kind::cuda}});
  } catch (const DeviceError& error) {
    ASSERT_EQ(std::getenv("BOTRYS_REQUIRE_GPU"), nullptr) << error.what();  // NOLINT(concurrency-mt-unsafe)
    GTEST_SKIP() << error.what();
  }
}

void OnBackend::TearDown() { cap_simd(""); }

}  // namespace botrys::test
