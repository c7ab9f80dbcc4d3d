#include <gmock/gmock.h>

#include "host/effort.h"
#include "tests/support/backends.h"

namespace botrys::test {
namespace {

class Bench : public OnBackend {};

TEST_P(Bench, GivesEachKernelsShareOfAPeak) {
  const BenchResult result = bench(context(), {.seconds = 0, .most_rows = 256});
  EXPECT_EQ(result.device, on_gpu() ? "cuda:0" : "cpu");
  ASSERT_EQ(result.peaks.size(), 3);
  ASSERT_EQ(result.kernels.size(), 9);
  for (const KernelRate& kernel : result.kernels) {
    const auto peak = std::ranges::find(result.peaks, kernel.peak, &PeakRate::name);
    ASSERT_NE(peak, result.peaks.end());
    EXPECT_GT(kernel.per_second, 0);
    EXPECT_DOUBLE_EQ(kernel.share * peak->per_second, kernel.per_second);
    EXPECT_EQ(kernel.rechecked.has_value(), kernel.name == "k-means step");
  }
  EXPECT_THROW(bench(context(), {.most_rows = 5}), UsageError);
}

INSTANTIATE_TEST_SUITE_P(All, Bench, testing::Values(cpu_backends().front(), "cuda"), backend_name);

TEST(DeviceChoice, CountsStartUpTransfersWaitsAndThreads) {
  EXPECT_TRUE(gpu_pays({10, 1e8, 100, true}, 8, false));
  EXPECT_FALSE(gpu_pays({1, 1e8, 100, true}, 8, false));
  EXPECT_TRUE(gpu_pays({1, 1e8, 100, true}, 8, true));
  EXPECT_FALSE(gpu_pays({10, 4e10, 100, true}, 8, true));
  EXPECT_FALSE(gpu_pays({10, 1e8, 1e5, true}, 8, true));
  EXPECT_FALSE(gpu_pays({10, 1e8, 100, true}, 128, true));
}

TEST(DeviceChoice, KeepsTheBitsTheSameOnAnyThreads) {
  for (const int threads : {1, 8, 128}) {
    EXPECT_TRUE(gpu_pays({10, 1e8, 100}, threads, false));
    EXPECT_FALSE(gpu_pays({1, 1e8, 100}, threads, true));
  }
}

}  // namespace
}  // namespace botrys::test
