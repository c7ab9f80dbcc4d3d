// The GPU's searches for neighbours at sizes where tensor cores filter them; see kernels/cuda/tuning.cuh.
#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/linkage_oracle.h"
#include "tests/support/pair_oracle.h"

namespace botrys::test {
namespace {

class FilteredSearch : public OnBackend {
 protected:
  void check(const Sample& data, std::initializer_list<Linkage> linkages, double tolerance,
             const Metric& metric = {}, const std::vector<double>& weights = {}) {
    const std::vector<double> distances = plain_distances(data, metric);
    for (const Linkage linkage : linkages) {
      const Tree tree = hclust(context(), {data.view(), metric}, {linkage, 0, weights}).tree;
      EXPECT_EQ(replay(tree, distances, linkage, tolerance, weights), "") << linkage_name(linkage);
    }
  }

  // With more than 128 columns the CPU measures distances between points with the same roundings.
  void compare_with_cpu(const Sample& data, const HclustOptions& options, double tolerance) {
    Context cpu = cpu_context();
    const Tree expected = hclust(cpu, {data.view()}, options).tree,
               found = hclust(context(), {data.view()}, options).tree;
    for (std::size_t i = 0; i < expected.merges.size(); ++i) {
      const Merge &a = expected.merges[i], &b = found.merges[i];
      ASSERT_EQ(std::pair(a.left, a.right), std::pair(b.left, b.right)) << linkage_name(options.linkage);
      ASSERT_NEAR(a.height, b.height, tolerance) << linkage_name(options.linkage);
    }
  }
};

TEST_P(FilteredSearch, HardDataMergesAClosestPair) {
  for (int kind = 0; kind < kKinds; ++kind) {
    SCOPED_TRACE(testing::Message() << "kind " << kind);
    const bool single = kind % 2 == 1;
    check(make_sample(static_cast<Kind>(kind), 570, 32, single, kind), {Linkage::single, Linkage::ward},
          single ? 1e-5 : 1e-7);
  }
}

// Every neighbour on a lattice is as near as the next, to within what float16 cannot see.
TEST_P(FilteredSearch, NearTiesAndCopiesMergeAClosestPair) {
  const Sample lattice = make_sample(Kind::lattice, 700, 7, false, 1),
               noise = make_sample(Kind::uniform, 700, 32, false, 2);
  std::vector<double> values;
  for (Index r = 0; r < 800; ++r) {
    for (Index c = 0; c < 32; ++c)
      values.push_back(1e3 + lattice.row(r % 700)[c % 7] + 1e-5 * noise.row(r % 700)[c]);
  }
  check({values, 32}, {Linkage::single, Linkage::ward}, 1e-10);
}

TEST_P(FilteredSearch, WeightsAndHalvedSquaresMergeAClosestPair) {
  const Sample data = make_sample(Kind::blobs, 450, 40, false, 3);
  std::vector<double> weights = make_weights(data.rows, 4);
  for (double& weight : weights) weight += 0.01;
  check(data, {Linkage::ward}, 1e-9, {}, weights);
  check(data, {Linkage::single}, 1e-9, Metric::parse("cosine"));
}

TEST_P(FilteredSearch, WideRowsGiveTheTreeOfTheCpu) {
  compare_with_cpu(make_sample(Kind::blobs, 300, 260, true, 5), {Linkage::single}, 0);
  compare_with_cpu(make_sample(Kind::uniform, 300, 130, true, 6), {Linkage::density, 5}, 0);
  compare_with_cpu(make_sample(Kind::uniform, 300, 130, true, 7), {Linkage::ward}, 1e-12);
}

// With over 2,048 rows and few queries, several blocks share the points.
TEST_P(FilteredSearch, SharesOfThePointsGiveTheTreeOfTheCpu) {
  const Sample data = make_sample(Kind::blobs, 2400, 11, false, 7);
  for (const Linkage linkage : {Linkage::single, Linkage::ward}) compare_with_cpu(data, {linkage}, 1e-9);
}

INSTANTIATE_TEST_SUITE_P(, FilteredSearch, testing::Values("cuda"), backend_name);

}  // namespace
}  // namespace botrys::test
