// Published results, and inputs that break other software.
#include <gmock/gmock.h>

#include <random>

#include "tests/support/backends.h"
#include "tests/support/iris.h"
#include "tests/support/linkage_oracle.h"
#include "tests/support/pair_oracle.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

std::vector<double> heights_of(const Tree& tree) {
  std::vector<double> heights;
  heights.reserve(tree.merges.size());
  for (const Merge& merge : tree.merges) heights.push_back(merge.height);
  return heights;
}

class KnownTrees : public testing::Test {
 protected:
  HclustResult fit(const Sample& data, Linkage linkage, Index neighbors = 0,
                   Metric::Kind kind = Metric::Kind::euclidean) {
    return hclust(context, {data.view(), {kind}}, {linkage, neighbors});
  }
  Context context = cpu_context();
};

// R's UScitiesD, and the listing of SAS's PROC CLUSTER with K=3.
TEST_F(KnownTrees, MileagesGiveTheFusionDensitiesOfSas) {
  const Sample miles(
      {587,  1212, 701, 1936, 604,  748,  2139, 2182, 543,  920,  940,  1745, 1188, 713,  1858,
       1737, 597,  879, 831,  1726, 1631, 949,  1021, 1494, 1374, 968,  1420, 1645, 1891, 1220,
       2339, 2451, 347, 959,  2300, 1092, 2594, 2734, 923,  2571, 2408, 205,  678,  2442, 2329},
      1);
  for (const Linkage linkage : {Linkage::density, Linkage::two_stage}) {
    const HclustResult result = fit(miles, linkage, 3, Metric::Kind::given);
    std::vector<double> densities = heights_of(result.tree);
    for (double& value : densities) value = 1 / value;
    EXPECT_THAT(densities, Pointwise(DoubleNear(6e-4), {96.106, 95.263, 86.465, 74.079, 74.079, 71.968,
                                                        66.341, 63.509, 61.775}));
    EXPECT_EQ(result.tree.merges[3].left, 3);  // Houston comes before Miami.
    EXPECT_EQ(result.modes, linkage == Linkage::two_stage ? 2 : 0);
    EXPECT_THAT(cut_tree(result.tree, {2}).labels, ElementsAre(0, 0, 1, 0, 1, 0, 0, 1, 1, 0));
  }
}

TEST_F(KnownTrees, IrisHasThreeModalClustersOfWhichOneNeverJoins) {
  const HclustResult result = fit({iris_mm(), 4}, Linkage::two_stage, 8);
  ASSERT_EQ(result.modes, 3);
  EXPECT_THAT(cut_tree(result.tree, {3}).sizes, ElementsAre(50, 51, 49));
  EXPECT_NEAR(1 / result.tree.merges[147].height, 2.6277, 1e-4);
  EXPECT_EQ(result.tree.merges[148].height, HUGE_VAL);
  EXPECT_EQ(cut_tree(result.tree).k, 2);
  EXPECT_THAT(error_of([&] {
                cut_tree(fit({iris_mm(), 4}, Linkage::density, 2).tree, {2});
              }),
              HasSubstr("--neighbors"));
}

// From R 4.2: the last three heights of hclust and of cluster::diana.
TEST_F(KnownTrees, IrisHasTheHeightsOfR) {
  const std::vector<std::pair<Linkage, std::vector<double>>> expected{
      {Linkage::single, {7.3484692, 8.1853528, 16.4012195}},
      {Linkage::complete, {32.1091887, 40.2492236, 70.8519583}},
      {Linkage::average, {17.8556648, 19.6361409, 40.6268269}},
      {Linkage::weighted, {15.1079408, 26.2979460, 44.9347640}},
      {Linkage::ward, {63.9940682, 123.0039605, 324.4760700}},
      {Linkage::centroid, {16.9855167, 18.1024315, 39.7400403}},
      {Linkage::median, {14.4905549, 28.9677156, 43.1207153}},
      {Linkage::divisive, {29.2916370, 47.1274867, 70.8519583}},
  };
  for (const auto& [linkage, last] : expected) {
    const std::vector<double> heights = heights_of(fit({iris_mm(), 4}, linkage).tree);
    EXPECT_THAT(std::vector(heights.end() - 3, heights.end()), Pointwise(DoubleNear(1e-6), last))
        << linkage_name(linkage);
  }
}

TEST_F(KnownTrees, AnInversionStillGivesEveryK) {
  const Tree tree = fit({{0, 0, 2, 0, 1, 1.9}, 2}, Linkage::centroid).tree;
  EXPECT_THAT(heights_of(tree), Pointwise(DoubleNear(1e-12), {2.0, 1.9}));
  for (Index k = 1; k <= 3; ++k) EXPECT_EQ(cut_tree(tree, {k}).sizes.size(), k);
  EXPECT_EQ(cut_tree(tree, {.height = 1.95}).k, 3);
  EXPECT_EQ(cut_tree(tree, {.height = 2}).k, 1);
}

TEST_F(KnownTrees, CutsByHeightAndAtTheLargestDrop) {
  const Tree tree = fit({{12, 0, 1, 5, 30}, 1}, Linkage::single).tree;
  EXPECT_THAT(heights_of(tree), ElementsAre(1, 4, 7, 18));
  EXPECT_THAT(cut_tree(tree).labels, ElementsAre(0, 0, 0, 0, 1));
  const Cut cut = cut_tree(tree, {.height = 4});
  EXPECT_THAT(cut.labels, ElementsAre(0, 1, 1, 1, 2));
  EXPECT_EQ(std::pair(cut.below, cut.above), std::pair(4.0, 7.0));
  EXPECT_THAT(error_of([&] { cut_tree(tree, {6}); }), HasSubstr("k is 6, but there are only 5 rows"));
}

TEST_F(KnownTrees, ASweepSuggestsTheWidestSilhouette) {
  const Sample data({0, 1, 10, 11, 30, 31}, 1);
  const Tree tree = fit(data, Linkage::average).tree;
  const CutSweep sweep = cut_sweep(context, {data.view(), {}}, tree, 2, 5);
  EXPECT_EQ(sweep.cuts.size(), 4);
  EXPECT_THAT(sweep.suggested.labels, ElementsAre(0, 0, 1, 1, 2, 2));
  EXPECT_NEAR(sweep.silhouette.average, 1 - (2 / 10.5 + 2 / 9.5 + 1 / 19.5 + 1 / 20.5) / 6, 1e-12);
  EXPECT_EQ(sweep.cuts[1].silhouette, sweep.silhouette.average);
  EXPECT_THROW(cut_sweep(context, {data.view(), {}}, tree, 3, 2), UsageError);
}

TEST_F(KnownTrees, FarFromTheOriginNothingCancels) {
  const Sample data({16384, 16384.25, 16384.5, 16388, 16388.25, 16388.5}, 1, true);
  const Tree tree = fit(data, Linkage::ward).tree;
  EXPECT_EQ(tree.merges[0].height, 0.25);
  EXPECT_NEAR(tree.merges[4].height, 4 * std::sqrt(3), 1e-12);
}

TEST_F(KnownTrees, OneRowCopiesAndChainsNeedNoRecursion) {
  std::vector<double> chain(6000);
  for (int i = 0; i < 6000; ++i) chain[i] = i * i;
  for (int linkage = 0; linkage <= static_cast<int>(Linkage::divisive); ++linkage) {
    SCOPED_TRACE(linkage);
    EXPECT_EQ(cut_tree(fit({{3}, 1}, static_cast<Linkage>(linkage)).tree).k, 1);
    const Tree copies = fit({std::vector(6000, 0.1), 1}, static_cast<Linkage>(linkage)).tree;
    EXPECT_EQ(copies.merges.back().height, 0);
    EXPECT_EQ(cut_tree(copies).k, 1);
    EXPECT_EQ(cut_tree(fit({chain, 1}, static_cast<Linkage>(linkage)).tree, {5}).sizes.size(), 5);
  }
}

TEST_F(KnownTrees, RingsAreFoundBySingleAndTwoStageLinkage) {
  std::vector<double> values;
  std::vector<Label> rings;
  for (int i = 0; i < 600; ++i) {
    const double angle = 0.021 * i + 0.004 * std::sin(i * i), radius = i < 300 ? 1 : 3;
    values.insert(values.end(), {radius * std::cos(angle), radius * std::sin(angle)});
    rings.push_back(i / 300);
  }
  for (const Linkage linkage : {Linkage::single, Linkage::two_stage})
    EXPECT_EQ(cut_tree(fit({values, 2}, linkage).tree, {2}).labels, rings);
}

// Tenths tie or not by their rounding, which must be that of plain arithmetic, as in R.
TEST_F(KnownTrees, IrisInCentimetresHasTheTiesOfPlainArithmetic) {
  std::vector<double> values = iris_mm(), distances;
  for (double& value : values) value /= 10;
  const Sample iris(values, 4);
  for (Index i = 0; i < iris.rows * iris.rows; ++i) {
    double sum = 0;
    for (Index c = 0; c < 4; ++c) sum += std::pow(iris.row(i / iris.rows)[c] - iris.row(i % iris.rows)[c], 2);
    distances.push_back(std::sqrt(sum));
  }
  EXPECT_EQ(fit(iris, Linkage::complete).tree.linkage_matrix(),
            plain_agglomeration(distances, Linkage::complete).linkage_matrix());
}

// Which rows stay in a small cache decides how their means round.
TEST(RowCache, ASmallOneGivesTheSameBitsOnAnyNumberOfThreads) {
  const Sample data = make_sample(Kind::uniform, 12'000, 2, true, 1);
  const auto heights = [&](int threads) {
    Context tight({.device = {Device::Kind::cpu}, .threads = threads, .memory_limit = 60 << 20});
    return heights_of(hclust(tight, {data.view(), {Metric::Kind::canberra}}, {Linkage::average}).tree);
  };
  EXPECT_TRUE(heights(1) == heights(7));
}

TEST_F(KnownTrees, OnePairWithoutACommonColumnIsFoundAmongManyPatterns) {
  constexpr Index kRows = 1300, kCols = 130, kFirst = 17, kSecond = 1201;
  std::mt19937 random(1);
  std::vector<double> values(kRows * kCols);
  for (double& value : values) value = random() % 2 == 0 ? NAN : static_cast<double>(random() % 100);
  EXPECT_NO_THROW(fit({values, kCols}, Linkage::single));
  for (Index c = 0; c < kCols; ++c)
    values[kSecond * kCols + c] = std::isnan(values[kFirst * kCols + c]) ? 1 : NAN;
  EXPECT_THAT(error_of<PairError>([&] {
                fit({values, kCols}, Linkage::single);
              }),
              HasSubstr("rows 17 and 1201"));
}

TEST_F(KnownTrees, RefusesWhatHasNoAnswer) {
  const Sample gaps({1, NAN, 2, 2, NAN, 3}, 2), line({1, 2, 4}, 1);
  EXPECT_THROW(fit(gaps, Linkage::average), PairError);
  EXPECT_THAT(error_of([&] { fit(line, Linkage::density, 4); }), HasSubstr("4 neighbours"));
  EXPECT_THROW(fit(line, Linkage::ward, 2), UsageError);
  EXPECT_THAT(error_of([&] {
                fit({{1e200, 3e200, 2e200}, 1}, Linkage::ward, 0, Metric::Kind::given);
              }),
              HasSubstr("too large"));
  const std::vector<double> weights{1, 0, 1};
  EXPECT_THAT(error_of([&] { hclust(context, {line.view()}, {.weights = weights}); }), HasSubstr("row 1"));
  EXPECT_THAT(error_of([&] { cut_tree({{{0, 1, 1, 2}, {1, 2, 1, 2}}}); }), HasSubstr("merged twice"));
}

}  // namespace
}  // namespace botrys::test
