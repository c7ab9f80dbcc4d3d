#include <gmock/gmock.h>

#include <bit>
#include <numeric>
#include <random>

#include "tests/support/backends.h"
#include "tests/support/iris.h"
#include "tests/support/mixture_oracle.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

std::vector<Label> turns(Index rows, Label k) {
  std::vector<Label> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = static_cast<Label>(r % k);
  return labels;
}

// Row r belongs to group r mod k. Columns are correlated, and groups are `apart` standard deviations apart.
Sample groups(Index rows, Index cols, Label k, double apart, bool single, double origin = 0) {
  std::mt19937 random(static_cast<unsigned>(rows + cols));
  std::normal_distribution<double> normal;
  std::vector<double> values;
  for (Index r = 0; r < rows; ++r) {
    const auto j = static_cast<double>(r % k);
    const double common = normal(random);
    for (Index c = 0; c < cols; ++c)
      values.push_back(origin + apart * std::sin(j * static_cast<double>(c + 1) + j * j) +
                       (1 + j / k) * normal(random) + common / 2);
  }
  return {values, cols, single};
}

class Mixtures : public OnBackend {
 protected:
  // Two M-steps, and the E-step after them.
  void check(const Sample& data, Label k, const char* name, double tolerance,
             const std::vector<double>& weights = {}) {
    SCOPED_TRACE(testing::Message() << name << " on " << data.rows << " x " << data.cols << ", k = " << k);
    const Family family = Family::parse(name);
    const std::vector<Label> start = turns(data.rows, k);
    const GmmResult fit = gmm(context(), data.view(),
                              {.families = {family},
                               .start = start,
                               .max_iterations = 2,
                               .tolerance = 0,
                               .memberships = true,
                               .weights = weights});
    const auto weight = [&](Index r) { return weights.empty() ? 1 : weights[r]; };
    std::vector<double> shares(data.rows * k), densities;
    for (Index r = 0; r < data.rows; ++r) shares[r * k + start[r]] = 1;
    Mixture expected = fit.mixture;
    const bool closed = std::string_view(name) != "VEE";
    for (int step = 0; step < 2; ++step) {
      for (Index i = 0; i < data.rows * k; ++i) shares[i] *= weight(i / k);
      if (closed) expected = plain_m_step(data, shares, fit.family);
      densities = normalize_scores(shares = plain_scores(data, expected), k);
    }
    EXPECT_THAT(fit.mixture.weights, Pointwise(DoubleNear(tolerance), expected.weights));
    EXPECT_THAT(fit.mixture.means, Pointwise(DoubleNear(10 * tolerance), expected.means));
    EXPECT_THAT(fit.mixture.covariances, Pointwise(DoubleNear(10 * tolerance), expected.covariances));
    EXPECT_THAT(fit.memberships, Pointwise(DoubleNear(100 * tolerance), shares));
    EXPECT_THAT(fit.log_densities, Pointwise(DoubleNear(300 * tolerance), densities));
    double loglik = 0, sharpness = 0, total = 0;
    for (Index r = 0; r < data.rows; ++r) {
      const double largest = *std::max_element(&shares[r * k], &shares[r * k] + k);
      ASSERT_NEAR(shares[r * k + fit.labels[r]], largest, 100 * tolerance);
      ASSERT_NEAR(fit.uncertainties[r], 1 - largest, 100 * tolerance);
      loglik += weight(r) * densities[r], sharpness += weight(r) * std::log(largest), total += weight(r);
    }
    EXPECT_NEAR(fit.loglik, loglik, 10 * tolerance * total);
    EXPECT_NEAR(fit.icl, 2 * (loglik + sharpness) - static_cast<double>(fit.df) * std::log(total),
                30 * tolerance * total);
  }
};

TEST_P(Mixtures, EveryFormFollowsTheDefinition) {
  for (const char* name : {"EII", "VII", "EEI", "VVI", "EEE", "VEE", "VVV"}) {
    for (const Index cols : {1, 2, 5, 6, 7, 13})
      check(groups(300 + 9 * cols, cols, 3, 1, false), 3, name, 1e-11);
    check(groups(600, 37, 2, 0.3, false), 2, name, 1e-11);
    check(groups(1100, 3, 41, 2, false), 41, name, 1e-10);
  }
}

TEST_P(Mixtures, FloatDataFollowsTheDefinition) {
  for (const char* name : {"VII", "EEI", "VVI", "EEE", "VVV"}) {
    check(groups(10'100, 5, 4, 1, true), 4, name, 1e-6);
    check(groups(1500, 34, 3, 0.3, true), 3, name, 2e-6);
  }
}

// On the GPU these tiles do not fit in shared memory.
TEST_P(Mixtures, WideDataAndManyComponentsFollowTheDefinition) {
  check(groups(400, 170, 2, 0.1, false), 2, "EEE", 1e-10);
  check(groups(500, 170, 2, 0.1, false), 2, "VVV", 1e-9);
  check(groups(300, 400, 2, 0.1, true), 2, "VVI", 1e-5);
  check(groups(3000, 2, 200, 3, false), 200, "VII", 1e-10);
}

TEST_P(Mixtures, WeightsOffsetsAndTightGroupsLoseNothing) {
  std::vector<double> weights(700);
  for (Index r = 0; r < 700; ++r) weights[r] = static_cast<double>(r % 5) * 1.7;
  for (const char* name : {"EII", "EEE", "VVV"}) {
    check(groups(700, 8, 3, 1, false), 3, name, 1e-11, weights);
    check(groups(700, 8, 3, 1e6, false), 3, name, 1e-8);
    check(groups(7000, 8, 3, 1, true, 16384), 3, name, 1e-6);
    check(groups(7000, 8, 3, 100, true), 3, name, 1e-5);
  }
}

// From mclust 6.0's me() on the species, with tolerances of 1e-13, and nMclustParams().
TEST_P(Mixtures, EveryFamilyHasTheLikelihoodOfMclust) {
  const std::vector<double> logliks{-1783.353232, -1765.865151, -1742.976578, -1721.019783, -1721.636637,
                                    -1688.411516, -1637.905099, -1619.111219, -1615.691291, -1596.791926,
                                    -1596.401435, -1567.624339, -1587.086937, -1561.736533};
  const std::vector<Index> counts{15, 17, 18, 20, 24, 26, 24, 26, 30, 32, 36, 38, 42, 44};
  std::vector<Label> species = turns(150, 3);
  std::sort(species.begin(), species.end());
  const GmmResult result =
      gmm(context(), Sample(iris_mm(), 4).view(), {.start = species, .tolerance = 1e-13});
  ASSERT_EQ(result.fits.size(), 14);
  for (std::size_t i = 0; i < 14; ++i) {
    EXPECT_NEAR(result.fits[i].loglik, logliks[i], 2e-6) << result.fits[i].family.name();
    EXPECT_EQ(result.fits[i].df, counts[i]);
    EXPECT_NEAR(result.fits[i].bic, 2 * logliks[i] - static_cast<double>(counts[i]) * std::log(150), 1e-5);
  }
}

// Groups that differ only in their spreads along one set of axes have their own covariances in these
// families.
TEST_P(Mixtures, CommonAxesAreFoundInManyColumns) {
  constexpr Index kCols = 21;
  std::vector<double> values;
  values.reserve(6 * kCols * kCols);
  for (Index r = 0; r < 6 * kCols; ++r) {
    const Index j = r % 3, axis = r / 6;
    const double reach =
        (r % 2 == 0 ? 1 : -1) * static_cast<double>(1 + (axis + 7 * j) * (j == 1 ? 2 : 1) % kCols);
    for (Index c = 0; c < kCols; ++c)  // A reflection of the axis.
      values.push_back(1000.0 * static_cast<double>(j) + reach * ((c == axis ? 1 : 0) - 2.0 / kCols));
  }
  const Sample data(values, kCols);
  const std::vector<Label> start = turns(data.rows, 3);
  std::vector<double> shares(data.rows * 3);
  for (Index r = 0; r < data.rows; ++r) shares[r * 3 + start[r]] = 1;
  const std::vector<double> expected = plain_m_step(data, shares, Family()).covariances;
  for (const char* name : {"EVE", "VVE", "EEV", "VEV"}) {
    const GmmResult fit =
        gmm(context(), data.view(),
            {.families = {Family::parse(name)}, .start = start, .max_iterations = 1, .tolerance = 0});
    EXPECT_THAT(fit.mixture.covariances, Pointwise(DoubleNear(1e-6), expected)) << name;
  }
}

// Mclust(iris[, 1:4] * 10)
TEST_P(Mixtures, TheSearchFindsTheModelOfMclustOnIris) {
  const GmmResult result = gmm(context(), Sample(iris_mm(), 4).view(), {.last_k = on_gpu() ? 3 : 9});
  EXPECT_EQ(result.family.name(), "VEV");
  EXPECT_THAT(result.sizes, testing::ElementsAre(50, 100));
  EXPECT_NEAR(result.bic, -3324.8306, 1e-3);
  EXPECT_EQ(result.fits.size(), on_gpu() ? 42 : 126);
}

INSTANTIATE_TEST_SUITE_P(, Mixtures, testing::ValuesIn(all_backends()), backend_name);

class MixtureSearch : public testing::Test {
 protected:
  Context context = cpu_context();
};

TEST_F(MixtureSearch, OneColumnHasTwoFamiliesAndNoCancellation) {
  std::vector<double> values(60'000);
  for (int r = 0; r < 60'000; ++r) values[r] = 8192.5 + r % 2;
  for (const Index rows : {50, 60'000}) {
    const Sample data({values.begin(), values.begin() + rows}, 1, true);
    const GmmResult result = gmm(context, data.view(), {.last_k = 3});
    ASSERT_EQ(result.fits.size(), 6);
    EXPECT_EQ(result.family.name(1), "E");
    EXPECT_EQ(result.k, 1);  // Two components would collapse.
    EXPECT_NEAR(result.mixture.covariances[0], 0.25, 1e-7);
    EXPECT_TRUE(result.fits[3].singular);
  }
}

TEST_F(MixtureSearch, ASpikeOfCopiesNeverWins) {
  std::vector<double> values = groups(200, 2, 2, 4, false).values;
  values.insert(values.end(), 60, 7.3);
  const GmmResult result = gmm(context, Sample(values, 2).view());
  for (Index j = 0; j < result.k; ++j)
    EXPECT_GT(std::min(result.mixture.covariance(j, 0, 0), result.mixture.covariance(j, 1, 1)), 1e-3);
  EXPECT_TRUE(
      std::any_of(result.fits.begin(), result.fits.end(), [](const GmmFit& fit) { return fit.singular; }));
  const GmmResult regular =
      gmm(context, Sample(values, 2).view(), {.first_k = 3, .last_k = 3, .families = {Family()}, .prior = 1});
  EXPECT_EQ(regular.sizes[2], 30);
}

TEST_F(MixtureSearch, UnitsAndOriginDoNotMatter) {
  const Sample data = groups(400, 3, 3, 3, false);
  const std::vector<std::pair<std::vector<Family>, std::vector<double>>> cases{
      {{}, {1e-20, 1e-20, 1e-20}},
      {{Family::parse("VVV"), Family::parse("EVI"), Family::parse("VEE")}, {1e-30, 1, 1e12}}};
  for (const auto& [families, scales] : cases) {
    std::vector<double> values = data.values;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = (values[i] + 1e5) * scales[i % 3];
    const GmmOptions options{.last_k = 4, .families = families};
    const GmmResult plain = gmm(context, data.view(), options),
                    moved = gmm(context, Sample(values, 3).view(), options);
    EXPECT_EQ(moved.labels, plain.labels);
    EXPECT_NEAR(moved.loglik + 400 * std::log(scales[0] * scales[1] * scales[2]), plain.loglik, 1e-4);
  }
}

TEST_F(MixtureSearch, DegenerateColumnsAreNamed) {
  std::vector<double> values = groups(100, 3, 2, 4, false).values;
  for (std::size_t i = 0; i < values.size(); i += 3) values[i + 2] = values[i] - 2 * values[i + 1];
  const GmmResult diagonal = gmm(context, Sample(values, 3).view(), {.last_k = 2});
  EXPECT_EQ(diagonal.dependent_column, 2);
  for (const GmmFit& fit : diagonal.fits) EXPECT_EQ(fit.singular, !fit.family.is_diagonal());
  EXPECT_THAT(error_of([&] { gmm(context, Sample(values, 3).view(), {.families = {Family()}}); }),
              HasSubstr("column 2: it follows"));
  EXPECT_TRUE(std::isfinite(
      gmm(context, Sample(values, 3).view(), {.last_k = 2, .families = {Family()}, .prior = 1}).bic));
  for (std::size_t i = 0; i < values.size(); i += 3) values[i + 1] = 0.1;
  EXPECT_THAT(error_of([&] { gmm(context, Sample(values, 3).view()); }),
              HasSubstr("column 1: it is constant"));
  EXPECT_EQ(gmm(context, groups(20, 50, 2, 5, false).view()).k, 2);
}

TEST_F(MixtureSearch, TooFewDistinctRowsAreCounted) {
  const Sample data({1, 2, 4, 1, 2, 4, 1, 2, 4}, 1);
  EXPECT_THAT(error_of([&] { gmm(context, data.view(), {.first_k = 5, .last_k = 5}); }),
              HasSubstr("3 distinct rows"));
  EXPECT_THAT(error_of([&] { gmm(context, data.view(), {.first_k = 3, .last_k = 3}); }),
              HasSubstr("singular"));
  EXPECT_THROW(gmm(context, data.view(), {.first_k = 0}), UsageError);
}

// k-means cannot part the first two, so there is no start for three components.
TEST_F(MixtureSearch, RowsThatDifferByAlmostNothingOnlyCostAStart) {
  std::vector<double> values(6000);
  for (int r = 0; r < 6000; ++r) values[r] = std::array{0.0, 1e-200, 1.0}[r % 3];
  EXPECT_EQ(gmm(context, Sample(values, 1).view(), {.last_k = 3}).k, 1);
}

TEST_F(MixtureSearch, AWildCellAndARareGroupGetComponentsOfTheirOwn) {
  for (const auto& [rows, far, count] : {std::tuple(600, 1e30, 1), {60'000, 1e8, 1}, {60'000, 200.0, 4}}) {
    std::vector<double> values = groups(rows, 2, 3, 9, true).values;
    for (int i = 0; i < count; ++i) values[2 * (rows / 2 + i)] += far;
    const GmmResult result = gmm(context, Sample(values, 2, true).view(),
                                 {.first_k = 3, .last_k = 4, .families = {Family::parse("EEE")}});
    EXPECT_EQ(result.k, 4) << far;
    EXPECT_EQ(result.sizes.back(), count) << far;
  }
}

TEST_F(MixtureSearch, CountsAreNotTakenForSpikes) {
  std::vector<double> values(1024);
  for (unsigned r = 0; r < 1024; ++r) values[r] = std::popcount(r % 256);
  EXPECT_EQ(gmm(context, Sample(values, 1).view()).k, 1);
}

TEST_F(MixtureSearch, AGroupTooNarrowForFloatIsFittedInDouble) {
  std::vector<double> values = groups(30'000, 2, 2, 20, true).values;
  for (std::size_t i = 0; i < values.size(); i += 4) values[i + 1] = values[i] + 2e-4 * values[i + 1];
  const GmmResult result =
      gmm(context, Sample(values, 2, true).view(), {.last_k = 2, .families = {Family()}});
  EXPECT_THAT(result.sizes, testing::ElementsAre(15'000, 15'000));
}

// So many rows start from a sample.
TEST_F(MixtureSearch, LargeDataGivesTheSameBitsOnAnyNumberOfThreads) {
  const Sample data = groups(45'000, 2, 3, 6, true);
  const GmmOptions options{.first_k = 2, .last_k = 4, .families = {Family::parse("EII"), Family()}};
  Context one = cpu_context(1), five = cpu_context(5);
  const GmmResult a = gmm(one, data.view(), options), b = gmm(five, data.view(), options);
  EXPECT_EQ(std::pair(a.k, a.family), std::pair(Index{3}, Family()));
  EXPECT_EQ(std::tie(a.loglik, a.labels, a.mixture.covariances),
            std::tie(b.loglik, b.labels, b.mixture.covariances));
  std::vector<double> scores = plain_scores(data, a.mixture);
  const std::vector<double> densities = normalize_scores(scores, 3);
  EXPECT_NEAR(a.loglik, std::accumulate(densities.begin(), densities.end(), 0.0), 0.05);
}

}  // namespace
}  // namespace botrys::test
