#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/iris.h"
#include "tests/support/mixture_oracle.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

// NEO-k-means' choice for given centres, from all pairs in order.
std::vector<double> plain_overlap(const std::vector<double>& squares, Index k, Index extra, Index outliers) {
  const Index rows = std::ssize(squares) / k;
  std::vector<Index> order(squares.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return squares[a] < squares[b]; });
  std::vector<double> chosen(squares.size());
  std::vector<bool> placed(rows);
  Index count = 0;
  for (const Index i : order) {
    if (count < rows - outliers && !placed[i / k]) placed[i / k] = true, chosen[i] = 1, ++count;
  }
  for (const Index i : order) {
    if (count < rows + extra && chosen[i] == 0) chosen[i] = 1, ++count;
  }
  return chosen;
}

class SoftClusters : public OnBackend {};

TEST_P(SoftClusters, FuzzyIrisHasTheObjectiveOfFanny) {
  std::vector<double> values = iris_mm();
  for (double& value : values) value /= 10;
  const FuzzyResult fit =
      fuzzy(context(), Sample(values, 4).view(), {{.k = 3, .restarts = 2, .tolerance = 1e-12}});
  EXPECT_NEAR(fit.objective, 60.505711, 1e-6);
  EXPECT_NEAR(fit.partition_coefficient, 0.783397, 1e-6);
  EXPECT_THAT(fit.sizes, ElementsAre(50, 40, 60));
}

// The start is rows, so the first step has distances of 0.
TEST_P(SoftClusters, FuzzyStepsFollowTheDefinition) {
  for (const auto& [cols, fuzziness, single] :
       {std::tuple(3, 2.0, false), {11, 1.2, false}, {2, 7.5, false}, {40, 1.5, true}}) {
    const Sample data = make_sample(Kind::blobs, 1300, cols, single, cols), start = data.first_distinct(5);
    const std::vector<double> weights = single ? std::vector<double>() : make_weights(1300, 2);
    std::vector<double> centres = start.values, powers;
    double objective = 0;
    for (int step = 0; step <= 2; ++step) {
      powers = fuzzy_memberships(data, centres, fuzziness);
      for (std::size_t i = 0; i < powers.size(); ++i)
        powers[i] = std::pow(powers[i], fuzziness) * (single ? 1 : weights[i / 5]);
      objective =
          std::inner_product(powers.begin(), powers.end(), squared_distances(data, centres).begin(), 0.0);
      if (step < 2) centres = plain_m_step(data, powers, Family::parse("VII")).means;
    }
    const FuzzyResult fit =
        fuzzy(context(), data.view(),
              {{.k = 5, .start = start.view(), .max_iterations = 2, .tolerance = 0, .weights = weights},
               0,
               fuzziness,
               true});
    const double tolerance = single ? 1e-4 : 1e-9;
    EXPECT_THAT(fit.centers, Pointwise(DoubleNear(tolerance), centres));
    EXPECT_THAT(fit.memberships,
                Pointwise(DoubleNear(tolerance), fuzzy_memberships(data, fit.centers, fuzziness)));
    EXPECT_NEAR(fit.objective, objective, tolerance * objective);
    std::vector<double> gaps = squared_distances(Sample(fit.centers, cols), fit.centers);
    std::erase(gaps, 0.0);
    const double total = single ? 1300 : std::accumulate(weights.begin(), weights.end(), 0.0);
    EXPECT_NEAR(fit.xie_beni * total * std::ranges::min(gaps) / fit.objective, 1, 1e-9);
  }
}

TEST_P(SoftClusters, OverlappingIrisHasTheCheckValues) {
  const Sample iris(iris_mm(), 4), start({51, 35, 14, 2, 70, 32, 47, 14, 63, 33, 60, 25}, 4);
  const auto fit = [&](double shared, double outliers) {
    return overlap(context(), iris.view(), {{.k = 3, .start = start.view()}, 0, shared, outliers});
  };
  EXPECT_NEAR(fit(0, 0).objective, 7885.1441, 1e-4);
  EXPECT_THAT(fit(0, 0).sizes, ElementsAre(50, 62, 38));
  EXPECT_NEAR(fit(0.1, 0).objective, 9486.5030, 1e-4);
  const OverlapResult both = fit(0.1, 0.02);
  EXPECT_NEAR(both.objective, 8770.8303, 1e-4);
  EXPECT_THAT(both.sizes, ElementsAre(50, 60, 55));
  EXPECT_EQ(std::count(both.labels.begin(), both.labels.end(), -1), 3);
  EXPECT_EQ(both.shared.size(), 18);
}

TEST_P(SoftClusters, OverlapChoosesTheLeastPairsAndEndsAtTheirMeans) {
  for (const auto& [extra, outliers] : {std::pair(80, 0), {0, 40}, {1200, 100}, {4000, 8}}) {
    const Sample data = make_sample(Kind::uniform, 800, 3, false, extra);
    const OverlapResult fit =
        overlap(context(), data.view(),
                {{.k = 6, .restarts = 1, .tolerance = 0}, 0, extra / 800.0, outliers / 800.0, true});
    const std::vector<double> squares = squared_distances(data, fit.centers);
    EXPECT_EQ(fit.memberships, plain_overlap(squares, 6, extra > 0 ? extra : -outliers, outliers));
    EXPECT_NEAR(fit.objective,
                std::inner_product(squares.begin(), squares.end(), fit.memberships.begin(), 0.0), 1e-8);
    EXPECT_THAT(fit.centers, Pointwise(DoubleNear(1e-12),
                                       plain_m_step(data, fit.memberships, Family::parse("VII")).means));
  }
}

TEST_P(SoftClusters, TiesInOverlapGoToTheFirstRowsAndClusters) {
  const Sample data = make_sample(Kind::lattice, 500, 2, false, 1), start = data.first_distinct(4);
  const OverlapResult fit = overlap(
      context(), data.view(), {{.k = 4, .start = start.view(), .max_iterations = 0}, 0, 0.5, 0.1, true});
  EXPECT_EQ(fit.memberships, plain_overlap(squared_distances(data, start.values), 4, 250, 50));
}

INSTANTIATE_TEST_SUITE_P(, SoftClusters, testing::ValuesIn(all_backends()), backend_name);

TEST(SoftOptions, AFarOutlierGetsNoCentre) {
  Context context = cpu_context();
  const OverlapResult fit =
      overlap(context, Sample({0, 1, 2, 3, 5000, 20, 21, 22, 23, 24}, 1).view(), {{.k = 2}, 0, 0, 0.1});
  EXPECT_THAT(fit.labels, ElementsAre(0, 0, 0, 0, -1, 1, 1, 1, 1, 1));
}

TEST(SoftOptions, EveryClusterMayBeSmallEnoughToBeOutliers) {
  Context context = cpu_context();
  const OverlapResult fit =
      overlap(context, Sample({0, 1, 9, 10, 20, 21}, 1).view(), {{.k = 3}, 0, 0.01, 0.5});
  EXPECT_THAT(fit.sizes, ElementsAre(2, 2, 2));
}

TEST(SoftOptions, WeightsCountAsCopiesAndRangesFindTheGroups) {
  Context context = cpu_context();
  const Sample data({0, 1, 2, 20, 21, 22, 50, 51, 52, 5000}, 1);
  std::vector<double> weights(10, 2);
  weights[9] = 0;
  const FuzzyResult grades = fuzzy(context, data.view(), {{.k = 2, .weights = weights}, 5});
  EXPECT_THAT(grades.centers, Pointwise(DoubleNear(0.01), {1.0, 21.0, 51.0}));
  EXPECT_EQ(grades.sweep.size(), 4);
  const OverlapResult shared = overlap(context, data.view(), {{.k = 3, .weights = weights}, 0, 1.0 / 9, 0});
  EXPECT_EQ(shared.shared.size(), 1);
  EXPECT_EQ(overlap(context, data.view(), {{.k = 2, .weights = weights}, 5, 0, 0}).k, 3);
  EXPECT_THROW(fuzzy(context, data.view(), {{.k = 2}, 0, 1}), UsageError);
  EXPECT_THROW(overlap(context, data.view(), {{.k = 2}, 0, 1.5}), UsageError);
}

}  // namespace
}  // namespace botrys::test
