// The thread pool, cgroup limits and the generator.
#include <gmock/gmock.h>

#include "host/resources.h"
#include "kernels/cpu/thread_pool.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"

namespace botrys::test {
namespace {

TEST(ThreadPool, CoversEveryItemOnce) {
  kernels::ThreadPool pool(5);
  for (Index count = 0; count < 200; ++count) {
    std::vector<int> visits(count);
    pool.parallel_for(count, 1 + count % 7, [&](Index begin, Index end, int worker) {
      EXPECT_LT(worker, 5);
      for (Index i = begin; i < end; ++i) ++visits[i];
    });
    EXPECT_THAT(visits, testing::Each(1));
  }
}

TEST(ThreadPool, RethrowsTheEarliestError) {
  kernels::ThreadPool pool(4);
  const auto fail = [](Index i, Index, int) {
    if (i >= 300) throw InputError(std::to_string(i));
  };
  for (int repeat = 0; repeat < 20; ++repeat)
    EXPECT_EQ(error_of([&] { pool.parallel_for(1000, 1, fail); }), "300");
}

TEST(Cgroups, TheTightestAncestorCountsInVersion2) {
  const Scratch root;
  root.write("job/cpu.max", "250000 100000\n");
  root.write("job/memory.max", "max\n");
  root.write("job/step/cpu.max", "max 100000\n");
  root.write("job/step/memory.max", "1048576\n");
  const CgroupLimits limits = read_cgroup_limits(root.write("self", "0::/job/step\n"), root.path(""));
  EXPECT_EQ(limits.cpus, 3);
  EXPECT_EQ(limits.memory, 1048576);
  EXPECT_EQ(granted_memory(limits), 1048576);
}

TEST(Cgroups, MemoryHighCounts) {
  const Scratch root;
  root.write("job/memory.max", "8388608\n");
  root.write("job/memory.high", "1048576\n");
  EXPECT_EQ(read_cgroup_limits(root.write("self", "0::/job\n"), root.path("")).memory, 1048576);
}

TEST(Cgroups, Version1IsRead) {
  const Scratch root;
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write("cpu,cpuacct/a/cpu.cfs_quota_us", "50000\n");
  root.write("cpu,cpuacct/a/cpu.cfs_period_us", "100000\n");
  root.write("memory/a/memory.limit_in_bytes", "4096\n");
  const CgroupLimits limits =
      read_cgroup_limits(root.write("self", "3:cpu,cpuacct:/a\n2:memory:/a\n"), root.path(""));
  EXPECT_EQ(granted_cpus(limits), 1);
  EXPECT_EQ(limits.memory, 4096);
}

TEST(Generate, UniformValuesHaveTheRightMoments) {
  Context context = cpu_context();
  const Matrix data = generate(context, {.rows = 50'000, .cols = 2});
  double sum = 0, squares = 0, products = 0;
  for (Index r = 0; r < data.rows(); ++r) {
    ASSERT_TRUE(data.at(r, 0) >= 0 && data.at(r, 0) < 1);
    sum += data.at(r, 0);
    squares += data.at(r, 0) * data.at(r, 0);
    products += data.at(r, 0) * data.at(r, 1);
  }
  EXPECT_NEAR(sum / 50'000, 0.5, 0.005);
  EXPECT_NEAR(squares / 50'000, 1.0 / 3, 0.005);
  EXPECT_NEAR(products / 50'000, 0.25, 0.005);
}

TEST(Generate, BlobsHaveTheirSpread) {
  Context context = cpu_context();
  const Matrix data = generate(
      context, {.shape = GenerateOptions::Shape::blobs, .rows = 20'000, .cols = 8, .k = 2, .spread = 0.5});
  const KMeansResult fit = kmeans(context, data.view, {.k = 2});
  EXPECT_THAT(fit.sizes, testing::ElementsAre(10'000, 10'000));
  EXPECT_NEAR(fit.wgss / (20'000 * 8), 0.25, 0.005);
}

}  // namespace
}  // namespace botrys::test
