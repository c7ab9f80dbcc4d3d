#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/pair_oracle.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

std::vector<Label> labels_for(Index rows, Label k) {
  std::vector<Label> labels;
  labels.reserve(rows);
  for (Index r = 0; r < rows; ++r) labels.push_back(static_cast<Label>((r % 7 == 0 ? r / 7 : r) % k));
  return labels;
}

std::vector<double> plain_widths(const std::vector<double>& distances, const std::vector<Label>& labels,
                                 Label k) {
  std::vector<double> widths;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    std::vector<double> sums(k), counts(k);
    for (std::size_t j = 0; j < labels.size(); ++j) {
      sums[labels[j]] += distances[i * labels.size() + j];
      counts[labels[j]] += j != i ? 1 : 0;
    }
    const double a = sums[labels[i]] / counts[labels[i]];
    double b = HUGE_VAL;
    for (Label c = 0; c < k; ++c) b = c != labels[i] && counts[c] > 0 ? std::min(b, sums[c] / counts[c]) : b;
    widths.push_back(counts[labels[i]] > 0 && a != b ? (b - a) / std::max(a, b) : 0);
  }
  return widths;
}

class Silhouettes : public OnBackend {
 protected:
  void check(const PairCase& c, Label k, double tolerance) {
    const std::vector<Label> labels = labels_for(c.data.rows, k);
    EXPECT_THAT(silhouette(context(), c.pairs(), labels).widths,
                Pointwise(DoubleNear(tolerance), plain_widths(c.expected(), labels, k)));
  }
};

TEST_P(Silhouettes, EveryMetricFollowsTheDefinition) {
  for (const std::string& name : metric_names()) {
    SCOPED_TRACE(name);
    check(PairCase(name, 150, 4, true, false), 6, 1e-5);
    check(PairCase(name, 140, 19, false, true), 90, 1e-12);
  }
}

TEST_P(Silhouettes, LargeClustersAndGivenMatrices) {
  const PairCase c("euclidean", 1300, 3, false, false);
  check(c, 2, 1e-12);
  check(PairCase("manhattan", 900, 3, true, false), 3, 1e-5);
  const std::vector<Label> labels = labels_for(1300, 3);
  const std::vector<double> expected = plain_widths(c.expected(), labels, 3);
  for (const bool condensed : {false, true}) {
    const Matrix given = distance_matrix(context(), c.pairs(), {.condensed = condensed});
    EXPECT_THAT(silhouette(context(), {given.view, {Metric::Kind::given}}, labels).widths,
                Pointwise(DoubleNear(1e-12), expected));
  }
}

TEST_P(Silhouettes, ASingletonHasWidthZero) {
  const SilhouetteResult result =
      silhouette(context(), {Sample({0, 2, 10, 12, 50}, 1).view()}, std::vector<Label>{1, 1, 0, 0, 2});
  EXPECT_THAT(result.widths, Pointwise(DoubleNear(1e-15), {9.0 / 11, 7.0 / 9, 7.0 / 9, 9.0 / 11, 0.0}));
  EXPECT_THAT(result.neighbors, testing::ElementsAre(0, 0, 1, 1, 0));
  EXPECT_NEAR(result.average, (18.0 / 11 + 14.0 / 9) / 5, 1e-15);
  EXPECT_NEAR(result.cluster_averages[0], (9.0 / 11 + 7.0 / 9) / 2, 1e-15);
}

TEST_P(Silhouettes, WeightsActAsCopies) {
  const Sample data({0, 2, 10, 13, 50, 7}, 1), copies({0, 0, 0, 2, 10, 10, 13}, 1);
  const std::vector<double> weights{3, 1, 2, 1, 0, 0};
  for (const char* name : {"euclidean", "sqeuclidean"}) {
    const SilhouetteResult a = silhouette(context(), {data.view(), Metric::parse(name)},
                                          std::vector<Label>{0, 0, 1, 1, 2, 1}, {.weights = weights});
    const SilhouetteResult b =
        silhouette(context(), {copies.view(), Metric::parse(name)}, std::vector<Label>{0, 0, 0, 0, 1, 1, 1});
    EXPECT_NEAR(a.average, b.average, 1e-15);
    EXPECT_NEAR(a.widths[2], b.widths[4], 1e-15);
  }
}

TEST_P(Silhouettes, FloatsTakeWeightsThatAreFarApart) {
  const Sample data({0, 2, 10, 13}, 1, true);
  const std::vector<double> weights{1e60, 1e60, 1, 1};
  EXPECT_THAT(
      silhouette(context(), {data.view()}, std::vector<Label>{0, 0, 1, 1}, {.weights = weights}).widths,
      Pointwise(DoubleNear(1e-12), {10.5 / 11.5, 8.5 / 9.5, 6.0 / 9, 9.0 / 12}));
}

TEST_P(Silhouettes, ASampleHasExactWidthsAndAnHonestError) {
  const PairCase c("euclidean", 700, 3, false, false);
  const std::vector<Label> labels = labels_for(700, 6);
  const SilhouetteResult whole = silhouette(context(), c.pairs(), labels);
  double squares = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const SilhouetteResult part = silhouette(context(), c.pairs(), labels, {.sample = 100, .seed = seed});
    Index count = 0;
    for (Index r = 0; r < 700; ++r) count += std::abs(part.widths[r] - whole.widths[r]) < 1e-12 ? 1 : 0;
    EXPECT_EQ(count, 100);
    squares += std::pow((part.average - whole.average) / part.standard_error, 2) / 20;
  }
  EXPECT_NEAR(squares, 1.2, 0.9);
}

TEST_P(Silhouettes, WhatIsUndefinedIsRefused) {
  const Sample data({1, 1, 1, NAN, NAN, 2}, 2);
  EXPECT_THROW(silhouette(context(), {data.view()}, std::vector<Label>{0, 0, 1}), PairError);
  EXPECT_THAT(error_of([&] {
                silhouette(context(), {data.view()}, std::vector<Label>{0, 0, 0});
              }),
              testing::HasSubstr("at least 2 clusters"));
}

INSTANTIATE_TEST_SUITE_P(All, Silhouettes, testing::ValuesIn(all_backends()), backend_name);

TEST(Silhouette, HasTheSameBitsOnAnyThreads) {
  const Sample data = make_sample(Kind::blobs, 4000, 3, true, 1);
  for (const Label k : {3, 100}) {
    Context one = cpu_context(1), many = cpu_context(5);
    EXPECT_EQ(silhouette(one, {data.view()}, labels_for(4000, k)).widths,
              silhouette(many, {data.view()}, labels_for(4000, k)).widths);
  }
}

}  // namespace
}  // namespace botrys::test
