#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/iris.h"
#include "tests/support/pair_oracle.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

// PAM as its definition has it.
struct PlainPam {
  std::vector<double> distances, weights;
  Index n = std::llround(std::sqrt(distances.size()));

  double weight(Index r) const { return weights.empty() ? 1 : weights[r]; }

  double cost(const std::vector<Index>& medoids) const {
    double sum = 0;
    for (Index r = 0; r < n; ++r) {
      double least = HUGE_VAL;
      for (const Index m : medoids) least = std::min(least, distances[m * n + r]);
      sum += weight(r) * least;
    }
    return sum;
  }

  // The best after replacing one of the medoids from `first` on.
  std::vector<Index> best_swap(const std::vector<Index>& medoids, std::size_t first = 0) const {
    std::vector<Index> best = medoids;
    double least = cost(best);
    for (Index r = 0; r < n; ++r) {
      for (std::size_t m = first; m < medoids.size() && weight(r) > 0; ++m) {
        std::vector<Index> other = medoids;
        other[m] = r;
        if (const double found = cost(other); found < least * (1 - 1e-13)) least = found, best = other;
      }
    }
    return best;
  }

  std::vector<Index> classic(std::size_t k) const {
    std::vector<Index> medoids{0};
    for (medoids = best_swap(medoids); medoids.size() < k; medoids = best_swap(medoids, medoids.size() - 1))
      medoids.push_back(medoids[0]);
    while (best_swap(medoids) != medoids) medoids = best_swap(medoids);
    return medoids;
  }

  void expect_consistent(const PamResult& fit, double tolerance) const {
    EXPECT_NEAR(fit.cost, cost(fit.medoids), tolerance * fit.cost);
    double by_labels = 0;
    for (Index r = 0; r < n; ++r) by_labels += weight(r) * distances[fit.medoids[fit.labels[r]] * n + r];
    EXPECT_NEAR(fit.cost, by_labels, tolerance * fit.cost);
    for (Label j = 0; j < fit.k; ++j)
      EXPECT_EQ(fit.sizes[j], std::count(fit.labels.begin(), fit.labels.end(), j));
  }

  void expect_local_optimum(const PamResult& fit, double tolerance) const {
    expect_consistent(fit, tolerance);
    EXPECT_GE(cost(best_swap(fit.medoids)), fit.cost * (1 - tolerance));
  }
};

class Medoids : public OnBackend {};

TEST_P(Medoids, EveryMetricEndsWhereNoSwapHelps) {
  for (const std::string& name : metric_names()) {
    SCOPED_TRACE(name);
    const PairCase narrow(name, 140, 5, true, false), gappy(name, 70, 19, false, true);
    PlainPam{narrow.expected(), {}}.expect_local_optimum(
        pam(context(), narrow.pairs(), {.k = 3, .restarts = 1}), 1e-5);
    // With missing cells, only the classic algorithm takes every row as a candidate.
    const PlainPam oracle{gappy.expected(), {}};
    oracle.expect_local_optimum(pam(context(), gappy.pairs(), {.k = 5, .algorithm = PamAlgorithm::classic}),
                                1e-10);
    oracle.expect_consistent(pam(context(), gappy.pairs(), {.k = 5, .restarts = 1}), 1e-10);
    const PairCase complete(name, 70, 19, false, false);
    PlainPam{complete.expected(), {}}.expect_local_optimum(
        pam(context(), complete.pairs(), {.k = 5, .restarts = 1}), 1e-10);
  }
}

TEST_P(Medoids, HardDataAndWeightsEndWhereNoSwapHelps) {
  for (int kind = 0; kind < kKinds; ++kind) {
    SCOPED_TRACE(kind);
    const Sample data = make_sample(static_cast<Kind>(kind), 150, 3, kind % 2 == 0, kind);
    const PlainPam plain{plain_distances(data, {}),
                         kind % 3 == 0 ? make_weights(150, kind) : std::vector<double>()};
    for (const Index k : {1, 2, 19})
      plain.expect_local_optimum(
          pam(context(), {data.view()}, {.k = k, .restarts = 1, .weights = plain.weights}), 1e-6);
  }
}

// Large enough for several segments to a medoid, and for runs of candidates that skip points.
TEST_P(Medoids, LargerDataEndsWhereNoSwapHelps) {
  const Sample data = make_sample(Kind::blobs, 2200, 2, true, 4);
  const PlainPam plain{plain_distances(data, {}), {}};
  for (const Index k : {1, 4}) plain.expect_local_optimum(pam(context(), {data.view()}, {.k = k}), 1e-6);
}

TEST_P(Medoids, ClassicIsBuildAndBestFirstSwap) {
  for (const char* name : {"euclidean", "manhattan", "cosine"}) {
    const PairCase c(name, 130, 4, false, false);
    const Matrix given = distance_matrix(context(), c.pairs(), {.condensed = true});
    const std::vector<Index> expected = PlainPam{c.expected(), {}}.classic(6);
    for (const PairData& data : {c.pairs(), PairData{given.view, {Metric::Kind::given}}})
      EXPECT_THAT(pam(context(), data, {6, PamAlgorithm::classic}).medoids,
                  UnorderedElementsAreArray(expected))
          << name;
  }
}

// From R 4.2's cluster::pam, less one.
TEST_P(Medoids, ClassicHasTheMedoidsOfROnIris) {
  const Sample iris(iris_mm(), 4);
  EXPECT_THAT(pam(context(), {iris.view(), {Metric::Kind::euclidean}}, {3, PamAlgorithm::classic}).medoids,
              ElementsAre(7, 78, 112));
  EXPECT_THAT(pam(context(), {iris.view(), {Metric::Kind::euclidean}}, {9, PamAlgorithm::classic}).medoids,
              ElementsAre(7, 47, 48, 86, 80, 96, 83, 112, 105));
  EXPECT_THAT(pam(context(), {iris.view(), {Metric::Kind::manhattan}}, {3, PamAlgorithm::classic}).medoids,
              ElementsAre(7, 147, 94));
  EXPECT_THAT(pam(context(), {iris.view(), {Metric::Kind::manhattan}}, {9, PamAlgorithm::classic}).medoids,
              ElementsAre(7, 47, 10, 54, 81, 99, 142, 112, 105));
}

TEST_P(Medoids, SamplesReportTheCostOverAllRows) {
  const Sample data = make_sample(Kind::blobs, 900, 3, false, 2);
  const PlainPam plain{plain_distances(data, {}), {}};
  const double exact = pam(context(), {data.view()}, {.k = 4, .restarts = 1}).cost;
  for (const PamAlgorithm algorithm : {PamAlgorithm::clara, PamAlgorithm::onebatch}) {
    const PamResult fit = pam(context(), {data.view()}, {.k = 4, .algorithm = algorithm, .sample = 120});
    plain.expect_consistent(fit, 1e-12);
    EXPECT_EQ(fit.sample, 120);
    EXPECT_LT(fit.cost, 1.15 * exact);
  }
}

TEST_P(Medoids, ARowWithoutWeightIsNeverAMedoid) {
  const Sample data({0, 10, 5000}, 1);
  const std::vector<double> weights{1, 1, 0};
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const PamResult fit =
        pam(context(), {data.view()}, {.k = 2, .restarts = 1, .seed = seed, .weights = weights});
    EXPECT_THAT(fit.medoids, ElementsAre(0, 1));
    EXPECT_THAT(fit.labels, ElementsAre(0, 1, 1));
  }
}

INSTANTIATE_TEST_SUITE_P(, Medoids, testing::ValuesIn(all_backends()), backend_name);

TEST(Pam, TooFewDistinctRowsAreCounted) {
  Context context = cpu_context();
  std::vector<double> values(60);
  for (int r = 0; r < 60; ++r) values[r] = r % 3;
  const Sample data(values, 1);
  const Matrix given = distance_matrix(context, {data.view()});
  for (int algorithm = 0; algorithm < 4; ++algorithm) {
    for (const PairData& pairs : {PairData{data.view()}, PairData{given.view, {Metric::Kind::given}}}) {
      const PamOptions options{5, static_cast<PamAlgorithm>(algorithm), 0, algorithm < 2 ? 0 : 10};
      EXPECT_THAT(error_of([&] { pam(context, pairs, options); }),
                  HasSubstr("k is 5, but there are only 3 distinct rows"));
    }
  }
  EXPECT_THAT(pam(context, {data.view()}, {3}).sizes, ElementsAre(20, 20, 20));
  EXPECT_THROW(pam(context, {data.view()}, {0}), UsageError);
}

TEST(Pam, AGridGivesTheSameBitsOnAnyNumberOfThreads) {
  std::vector<double> values;
  for (int r = 0; r < 3600; ++r) values.insert(values.end(), {std::floor(r / 60.0), r % 60 * 1.0});
  const Sample grid(values, 2, true);
  Context one = cpu_context(1);
  const PamResult first = pam(one, {grid.view()}, {7});
  for (const int threads : {2, 3, 8}) {
    Context many = cpu_context(threads);
    const PamResult fit = pam(many, {grid.view()}, {7});
    EXPECT_EQ(std::tie(fit.medoids, fit.labels, fit.cost), std::tie(first.medoids, first.labels, first.cost));
  }
}

// Small inputs run their starts side by side.
TEST(Pam, ManyStartsGiveTheSameBitsOnAnyNumberOfThreads) {
  const Sample data = make_sample(Kind::uniform, 300, 6, true, 3);
  Context one = cpu_context(1), four = cpu_context(4);
  const PamResult a = pam(one, {data.view()}, {.k = 12, .restarts = 70}),
                  b = pam(four, {data.view()}, {.k = 12, .restarts = 70});
  EXPECT_EQ(std::tie(a.medoids, a.labels, a.cost, a.swaps), std::tie(b.medoids, b.labels, b.cost, b.swaps));
  EXPECT_LE(a.cost, pam(one, {data.view()}, {12, PamAlgorithm::classic}).cost);
}

TEST(Pam, ATableOfManyPanelsEndsWhereNoSwapHelps) {
  Context context = cpu_context();
  const Sample data = make_sample(Kind::blobs, 1100, 24, true, 5);
  PlainPam{plain_distances(data, {}), {}}.expect_local_optimum(pam(context, {data.view()}, {5}), 1e-6);
}

TEST(Pam, ZeroAndMinusZeroAreOneRow) {
  Context context = cpu_context();
  const Sample data({0, 1, -0.0, 1, 2, 3}, 2);
  EXPECT_THAT([&] { pam(context, {data.view()}, {9}); },
              testing::Throws<TooFewRowsError>(testing::Property(&TooFewRowsError::distinct, 2)));
}

// Packed into a word, a lone last bit looks like -0.
TEST(Pam, RowsThatDifferInTheLastBitOfAWordAreDistinct) {
  Context context = cpu_context();
  std::vector<double> values(64);
  values[63] = 1;
  EXPECT_EQ(pam(context, {Sample(values, 32, true).view(), Metric::parse("hamming")}, {2}).cost, 0);
}

TEST(Pam, ASweepSuggestsTheWidestSilhouette) {
  Context context = cpu_context();
  const Sample data({0, 1, 2, 20, 21, 22, 50, 51, 52}, 1);
  const PamSweep sweep = pam_sweep(context, {data.view()}, {2}, 5);
  EXPECT_THAT(sweep.suggested.medoids, UnorderedElementsAre(1, 4, 7));
  ASSERT_EQ(sweep.fits.size(), 4);
  for (const PamFit& fit : sweep.fits) EXPECT_EQ(fit.medoids, pam(context, {data.view()}, {fit.k}).medoids);
}

}  // namespace
}  // namespace botrys::test
