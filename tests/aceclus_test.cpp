#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/iris.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

class Aceclus : public OnBackend {};

// The listing of SAS's example for PROC ACECLUS.
TEST_P(Aceclus, ReproducesThePublishedIrisListing) {
  const AceclusResult result = aceclus(context(), Sample(iris_mm(), 4).view(), {.proportion = 0.02});
  EXPECT_NEAR(result.threshold, 0.334211, 5e-7);
  std::vector<double> pairs;
  for (const auto& step : result.history) pairs.push_back(step.pairs);
  EXPECT_THAT(pairs, testing::ElementsAre(408, 559, 940, 1506, 2036, 2285, 2366, 2402, 2417, 2429));
  EXPECT_NEAR(result.history[0].change, 0.465775, 5e-7);
  EXPECT_NEAR(result.history[9].rms, 12.047, 5e-4);
  EXPECT_TRUE(result.converged);
  EXPECT_THAT(std::span(result.within_covariance).last(4),
              Pointwise(DoubleNear(5e-9), {2.02902429, 1.74125154, 2.35302594, 2.05166735}));
  EXPECT_THAT(result.eigenvalues, Pointwise(DoubleNear(5e-5), {63.7716, 2.6123, 1.0562, 0.6395}));
  EXPECT_THAT(std::span(result.coefficients).first(4),
              Pointwise(DoubleNear(5e-7), {-0.012009, -0.098074, -0.059852, 0.402352}));
  double setosa = 0;
  for (Index r = 0; r < 50; ++r) setosa += result.scores.at(r, 0) / 50;
  EXPECT_NEAR(setosa, -10.67517, 5e-6);
}

TEST_P(Aceclus, OneStepFromTheIdentityListsTheClosePairs) {
  for (const Index cols : {2, 19}) {
    const Sample data = make_sample(Kind::blobs, 200, cols, false, 2);
    std::vector<double> weights(200);
    for (Index r = 0; r < 200; ++r) weights[r] = static_cast<double>(1 + r % 3);
    const AceclusResult result = aceclus(context(), data.view(),
                                         {.threshold = 0.6,
                                          .initial = AceclusOptions::Initial::identity,
                                          .max_iterations = 1,
                                          .weights = weights});
    std::vector<double> expected(cols * cols);
    double pairs = 0;
    for (Index i = 0; i < 200; ++i) {
      pairs += weights[i] * (weights[i] - 1) / 2;
      for (Index j = 0; j < i; ++j) {
        const auto gap = [&](Index c) { return data.row(i)[c] - data.row(j)[c]; };
        double squared = 0;
        for (Index c = 0; c < cols; ++c) squared += gap(c) * gap(c);
        if (std::sqrt(squared) > result.history[0].cutoff) continue;
        pairs += weights[i] * weights[j];
        for (Index e = 0; e < cols * cols; ++e)
          expected[e] += weights[i] * weights[j] * gap(e / cols) * gap(e % cols);
      }
    }
    for (double& cell : expected) cell /= 2 * pairs;
    EXPECT_EQ(result.history[0].pairs, pairs);
    EXPECT_THAT(result.within_covariance, Pointwise(DoubleNear(1e-11), expected));
  }
}

TEST_P(Aceclus, WhatCannotBeEstimatedIsRefused) {
  EXPECT_THAT(error_of([&] {
                aceclus(context(), Sample({0, 1, 5, 12}, 1).view(), {.threshold = 1e-3});
              }),
              testing::HasSubstr("raise the proportion"));
  EXPECT_THAT(error_of([&] {
                aceclus(context(), Sample({0, 0.1, 5, 0.1, 12, 0.1}, 2).view());
              }),
              testing::HasSubstr("column 1: it is constant"));
}

INSTANTIATE_TEST_SUITE_P(All, Aceclus, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
