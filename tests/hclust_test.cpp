#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/linkage_oracle.h"
#include "tests/support/pair_oracle.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

constexpr Linkage kAgglomerative[] = {Linkage::single, Linkage::complete, Linkage::average, Linkage::weighted,
                                      Linkage::ward,   Linkage::centroid, Linkage::median};

std::vector<std::tuple<Index, Index, double>> merges_of(const Tree& tree) {
  std::vector<std::tuple<Index, Index, double>> merges;
  for (const Merge& merge : tree.merges) merges.emplace_back(merge.left, merge.right, merge.height);
  return merges;
}

MATCHER_P(RelativelyNear, tolerance, "") {
  const auto [a, b] = arg;
  return a == b || std::abs(a - b) <= tolerance * b;
}

class Trees : public OnBackend {
 protected:
  void check(const PairData& data, const std::vector<double>& distances, Linkage linkage, double tolerance,
             const std::vector<double>& weights = {}) {
    EXPECT_EQ(
        replay(hclust(context(), data, {linkage, 0, weights}).tree, distances, linkage, tolerance, weights),
        "")
        << linkage_name(linkage);
  }
};

TEST_P(Trees, EveryMetricAndLinkageMergesAClosestPair) {
  for (int turn = 0; const std::string& name : metric_names()) {
    SCOPED_TRACE(name);
    const PairCase narrow(name, 70, 4, true, false), gappy(name, 66, 19, false, true);
    for (const Linkage linkage : kAgglomerative) {
      if (on_gpu() && ++turn % 3 != 0) continue;
      check(narrow.pairs(), narrow.expected(), linkage, 2e-4);
      check(gappy.pairs(), gappy.expected(), linkage, 1e-9);
    }
  }
}

// On the CPU, few columns take the k-d tree and many take the scans.
TEST_P(Trees, HardDataMergesAClosestPair) {
  for (int kind = 0; kind < kKinds; ++kind) {
    for (const Index cols : {2, 130}) {
      SCOPED_TRACE(testing::Message() << "kind " << kind << ", " << cols << " columns");
      const bool single = kind % 2 == 1;
      const Sample data = make_sample(static_cast<Kind>(kind),
                                      on_gpu()    ? 40
                                      : cols == 2 ? 260
                                                  : 130,
                                      cols, single, kind);
      const std::vector<double> distances = plain_distances(data, {});
      for (const Linkage linkage : kAgglomerative)
        check({data.view()}, distances, linkage, single ? 1e-5 : 1e-7);
    }
  }
}

TEST_P(Trees, WeightsCountAsCopies) {
  for (const char* name : {"euclidean", "manhattan", "canberra"}) {
    const PairCase c(name, 90, 3, false, false);
    std::vector<double> weights;
    for (Index r = 0; r < 90; ++r) weights.push_back(0.5 + static_cast<double>(r * r % 7));
    for (const Linkage linkage : {Linkage::average, Linkage::weighted, Linkage::centroid, Linkage::ward})
      check(c.pairs(), c.expected(), linkage, 1e-9, weights);
  }
}

TEST_P(Trees, AGivenMatrixAndItsCondensedFormAgreeWithTheDefinition) {
  const PairCase c("euclidean", 150, 3, false, false);
  for (const bool condensed : {false, true}) {
    const Matrix given = distance_matrix(context(), c.pairs(), {.condensed = condensed});
    for (const Linkage linkage : kAgglomerative)
      check({given.view, {Metric::Kind::given}}, c.expected(), linkage, 1e-9);
  }
}

TEST_P(Trees, TiesInCompleteLinkageGoToTheFirstRowsAsInR) {
  for (const char* name : {"manhattan", "hamming", "euclidean"}) {
    const Sample data = make_sample(Kind::lattice, 140, 4, false, 5);
    const Metric metric = Metric::parse(name);
    EXPECT_EQ(merges_of(hclust(context(), {data.view(), metric}).tree),
              merges_of(plain_agglomeration(plain_distances(data, metric), Linkage::complete)))
        << name;
  }
}

TEST_P(Trees, AllFiveBitRowsTwiceGiveAValidTree) {
  std::vector<double> values(320);
  for (int i = 0; i < 320; ++i) values[i] = i / 5 >> i % 5 & 1;
  const Sample data(values, 5);
  const Metric hamming = Metric::parse("hamming");
  for (const Linkage linkage : kAgglomerative)
    check({data.view(), hamming}, plain_distances(data, hamming), linkage, 1e-9);
}

TEST_P(Trees, DivisiveFollowsTheDefinition) {
  for (const PairCase& c : {PairCase("euclidean", on_gpu() ? 530 : 700, 2, false, false),
                            PairCase("gower", 90, 7, false, true)}) {
    EXPECT_THAT(meeting_heights(hclust(context(), c.pairs(), {Linkage::divisive}).tree),
                Pointwise(RelativelyNear(1e-12), meeting_heights(plain_divisive(c.expected()))));
  }
}

TEST_P(Trees, DensityLinkagesFollowTheDefinition) {
  const Sample blobs = make_sample(Kind::blobs, 200, 3, false, 1),
               wide = make_sample(Kind::blobs, 100, 130, false, 2);
  const Sample copies = make_sample(Kind::lattice, 200, 3, false, 3);
  for (const auto& [data, name] :
       {std::pair(&blobs, "euclidean"), {&wide, "euclidean"}, {&blobs, "canberra"}, {&copies, "manhattan"}}) {
    for (const Linkage linkage : {Linkage::density, Linkage::two_stage}) {
      const Metric metric = Metric::parse(name);
      const Tree expected = plain_density(plain_distances(*data, metric), 7, static_cast<double>(data->cols),
                                          linkage == Linkage::two_stage);
      EXPECT_THAT(meeting_heights(hclust(context(), {data->view(), metric}, {linkage, 7}).tree),
                  Pointwise(RelativelyNear(1e-9), meeting_heights(expected)))
          << name << " " << linkage_name(linkage);
    }
  }
}

TEST_P(Trees, CopheneticCorrelationIsPearsonsOverAllPairs) {
  const PairCase c("manhattan", 200, 3, true, false);
  for (const Linkage linkage : {Linkage::average, Linkage::single, Linkage::median}) {
    const Tree tree = hclust(context(), c.pairs(), {linkage}).tree;
    const std::vector<double> x = c.expected(), y = meeting_heights(tree);
    const auto moment = [](const auto& a, const auto& b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) -
             std::accumulate(a.begin(), a.end(), 0.0) * std::accumulate(b.begin(), b.end(), 0.0) /
                 (200 * 199);
    };
    EXPECT_THAT(cophenetic_correlation(context(), c.pairs(), tree),
                DoubleNear(moment(x, y) / std::sqrt(moment(x, x) * moment(y, y)), 1e-6));
  }
}

// The CPU's tree is the oracle for the scans and the rows, at sizes that have many panels, shares and rounds.
TEST_P(Trees, ScansAndRowsAgreeWithTheTreeOnLargerData) {
  const Sample data = make_sample(Kind::blobs, on_gpu() ? 1100 : 2600, 3, false, 9);
  Context plain = cpu_context();
  const Matrix given = distance_matrix(plain, {data.view()});
  for (const Linkage linkage :
       {Linkage::single, Linkage::complete, Linkage::average, Linkage::weighted, Linkage::ward}) {
    const PairData other = on_gpu() ? PairData{data.view()} : PairData{given.view, {Metric::Kind::given}};
    const Tree a = hclust(plain, {data.view()}, {linkage}).tree, b = hclust(context(), other, {linkage}).tree;
    for (std::size_t i = 0; i < a.merges.size(); ++i) {
      ASSERT_EQ(std::pair(a.merges[i].left, a.merges[i].right),
                std::pair(b.merges[i].left, b.merges[i].right))
          << linkage_name(linkage);
      ASSERT_NEAR(a.merges[i].height, b.merges[i].height, 1e-9);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Trees, testing::ValuesIn(all_backends()), backend_name);

TEST(TreeMemory, ASmallCacheOfRowsGivesTheSameTree) {
  const PairCase c("canberra", 420, 5, false, false);
  Context tight({.device = {Device::Kind::cpu}, .threads = 2, .memory_limit = 300'000});
  for (const Linkage linkage :
       {Linkage::complete, Linkage::average, Linkage::weighted, Linkage::ward, Linkage::centroid})
    EXPECT_EQ(replay(hclust(tight, c.pairs(), {linkage}).tree, c.expected(), linkage, 1e-9), "")
        << linkage_name(linkage);
  Context tiny({.device = {Device::Kind::cpu}, .memory_limit = 150'000});
  EXPECT_THAT(error_of<MemoryError>([&] { hclust(tiny, c.pairs()); }),
              testing::HasSubstr("complete linkage of 420 rows needs"));
}

TEST(TreeMemory, DensityLinkageWithNearlyAllPairsTiedFollowsTheDefinition) {
  std::vector<double> values;
  for (int r = 0; r < 450; ++r) values.insert(values.end(), {r % 301 * 1.0, r % 211 * 1.0});
  const Sample data(values, 2);
  const Metric hamming = Metric::parse("hamming");
  Context context = cpu_context();
  EXPECT_THAT(meeting_heights(hclust(context, {data.view(), hamming}, {Linkage::two_stage, 4}).tree),
              Pointwise(RelativelyNear(1e-9),
                        meeting_heights(plain_density(plain_distances(data, hamming), 4, 2, true))));
}

TEST(TreeThreads, AnyNumberGivesTheSameBits) {
  for (const Sample& data :
       {make_sample(Kind::lattice, 3000, 5, true, 1), make_sample(Kind::uniform, 1200, 40, true, 2)}) {
    for (int linkage = 0; linkage <= static_cast<int>(Linkage::divisive); ++linkage) {
      Context one = cpu_context(1), five = cpu_context(5);
      const HclustOptions options{static_cast<Linkage>(linkage)};
      EXPECT_EQ(merges_of(hclust(one, {data.view()}, options).tree),
                merges_of(hclust(five, {data.view()}, options).tree))
          << linkage;
    }
  }
}

}  // namespace
}  // namespace botrys::test
