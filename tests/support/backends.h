// A fixture that runs a test on every SIMD target of this machine, and on the GPU.
#pragma once

#include <botrys/botrys.h>
#include <gtest/gtest.h>

namespace botrys::test {

/// "cuda", and the name of each SIMD target.
std::vector<std::string> all_backends();
std::vector<std::string> cpu_backends();

/// With no GPU, a CUDA test is skipped; it fails instead if BOTRYS_REQUIRE_GPU is set.
class OnBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static bool on_gpu() { return GetParam() == "cuda"; }
  Context& context() { return *context_; }

 private:
  std::optional<Context> context_;
};

inline std::string backend_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

Context cpu_context(int threads = 2);

/// The message of the error that `f` throws, which must be of this type.
template <class Expected = InputError, class F>
std::string error_of(const F& f) {
  try {
    f();
  } catch (const Expected& error) {
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return "";
}

}  // namespace botrys::test
