#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

ColumnScale fit(const std::string& method, const std::vector<double>& values,
                const std::vector<double>& weights = {}) {
  Context context = cpu_context();
  return fit_scaling(context, Sample(values, 1).view(), std::array{ScaleMethod::parse(method)}, weights)
      .scales[0];
}

// The robust methods' values are SAS's; the others follow from their formulas by hand.
TEST(Standardize, EveryMethodGivesTheKnownValues) {
  const std::vector<double> x{20, 1, 2, 3, NAN, 4, 5, 6, 7, 9, 12};
  const double deviation = std::sqrt(288.9 / 9);
  for (const auto& [method, location, scale] :
       std::vector<std::tuple<std::string, double, double>>{{"mean", 6.9, 1},
                                                            {"median", 5.5, 1},
                                                            {"sum", 0, 69},
                                                            {"euclen", 0, std::sqrt(765)},
                                                            {"ustd", 0, std::sqrt(76.5)},
                                                            {"std", 6.9, deviation},
                                                            {"range", 1, 19},
                                                            {"midrange", 10.5, 9.5},
                                                            {"maxabs", 0, 20},
                                                            {"iqr", 5.5, 6},
                                                            {"mad", 5.5, 3},
                                                            {"abw:4", 5.071409, 4.214244},
                                                            {"ahuber:1.5", 5.75, 4.093101},
                                                            {"awave:2", 4.157534, 5.631541},
                                                            {"ahuber:0.1", 5.5, 3},
                                                            {"spacing:0.3", 2, 2},
                                                            {"spacing:0.5", 3, 4},
                                                            {"spacing:0.55", 3.5, 5},
                                                            {"agk:0.2", 6.9, 1.118034},
                                                            {"agk:1", 6.9, deviation},
                                                            {"l:2", 6.9, deviation},
                                                            {"l:1", 5.5, 39.0 / 9}}) {
    EXPECT_NEAR(fit(method, x).location, location, 5e-7) << method;
    EXPECT_NEAR(fit(method, x).scale, scale, 5e-7) << method;
  }
}

TEST(Standardize, ThePowerLocationBalancesTheSlopes) {
  const std::vector<double> x = make_sample(Kind::blobs, 500, 1, false, 1).values;
  for (const double p : {1.2, 3.0, 8.0}) {
    const ColumnScale scale = fit("l:" + std::to_string(p), x);
    double slope = 0, size = 0, powers = 0;
    for (const double v : x) {
      slope += std::copysign(std::pow(std::abs(v - scale.location), p - 1), v - scale.location);
      size += std::pow(std::abs(v - scale.location), p - 1);
      powers += std::pow(std::abs(v - scale.location), p);
    }
    EXPECT_NEAR(slope / size, 0, 1e-9);
    EXPECT_NEAR(scale.scale, std::pow(powers / 499, 1 / p), 1e-12);
  }
}

TEST(Standardize, AgkEqualsTheListedPairs) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    const std::vector<double> x =
        make_sample(static_cast<Kind>(seed % kKinds), 50 + 20 * seed, 1, false, seed).values;
    std::vector<double> gaps;
    for (std::size_t i = 0; i < x.size(); ++i) {
      for (std::size_t h = 0; h < i; ++h) gaps.push_back(std::abs(x[i] - x[h]));
    }
    std::sort(gaps.begin(), gaps.end());
    gaps.erase(std::upper_bound(gaps.begin(), gaps.end(), gaps[gaps.size() / 8 - 1]), gaps.end());
    double squares = 0;
    for (const double gap : gaps) squares += gap * gap;
    const double expected = std::sqrt(squares / 2 / static_cast<double>(gaps.size()));
    EXPECT_NEAR(fit("agk:0.125", x).scale, expected > 0 ? expected : 1, 1e-11 * expected) << seed;
  }
}

TEST(Standardize, SelectionEqualsSortingOnLargeColumns) {
  for (const Kind kind : {Kind::uniform, Kind::lattice, Kind::wild}) {
    std::vector<double> x = make_sample(kind, 40'000, 1, false, 4).values;
    const ColumnScale scale = fit("iqr", x);
    std::sort(x.begin(), x.end());
    EXPECT_DOUBLE_EQ(scale.location, (x[19'999] + x[20'000]) / 2);
    EXPECT_DOUBLE_EQ(scale.scale, (x[29'999] + x[30'000]) / 2 - (x[9'999] + x[10'000]) / 2);
  }
}

TEST(Standardize, WeightsMoveTheMeanAndTheMedian) {
  EXPECT_EQ(fit("mean", {0, 10, 5000}, {3, 1, 0}).location, 2.5);
  EXPECT_DOUBLE_EQ(fit("std", {0, 10, 4}, {3, 1, 2}).scale, fit("std", {0, 0, 0, 10, 4, 4}).scale);
  EXPECT_DOUBLE_EQ(fit("std", {0, 10, 4}, {0.125, 0.125, 0.125}).scale, fit("std", {0, 10, 4}).scale);
  EXPECT_EQ(fit("median", {1, 2, 10}, {1, 1, 2}).location, 6);
  EXPECT_EQ(fit("median", {1, 2, 10}, {1, 1, 3}).location, 10);
}

// These are fitted block by block. One block here has no value that counts.
TEST(Standardize, SumsOverLongColumnsEqualPlainOnes) {
  std::vector<double> x = make_sample(Kind::uniform, 3000, 1, false, 2).values, weights(x.size());
  double mass = 0, sum = 0, squares = 0, largest = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    weights[i] = static_cast<double>(i / 100 % 4);
    if (i > 400 && i < 1100) x[i] = NAN;
    if (std::isnan(x[i]) || weights[i] == 0) continue;
    mass += weights[i], sum += weights[i] * x[i], squares += weights[i] * x[i] * x[i];
    largest = std::max(largest, std::abs(x[i]));
  }
  EXPECT_NEAR(fit("mean", x, weights).location, sum / mass, 1e-13);
  EXPECT_NEAR(fit("sum", x, weights).scale, sum, 1e-10);
  EXPECT_NEAR(fit("euclen", x, weights).scale, std::sqrt(squares), 1e-11);
  EXPECT_NEAR(fit("ustd", x, weights).scale, std::sqrt(squares / mass), 1e-13);
  EXPECT_EQ(fit("maxabs", x, weights).scale, largest);
  EXPECT_EQ(fit("mean", std::vector(3000, 0.1)).location, 0.1);
}

// A last row of NaN sends a column the long way, which the known values check.
TEST(Standardize, OnePassAlongTheRowsEqualsColumnByColumnAtAnyLayout) {
  Context context = cpu_context();
  for (unsigned seed = 0; seed < 2 * kKinds; ++seed) {
    const Index rows = 1 + seed * seed * 13, cols = 1 + seed % 5 * 3;
    const Sample data = make_sample(static_cast<Kind>(seed % kKinds), rows, cols, seed < kKinds, seed);
    for (const char* name : {"mean", "sum", "euclen", "ustd", "std", "range", "midrange", "maxabs"}) {
      SCOPED_TRACE(testing::Message() << name << ", seed " << seed);
      const std::vector methods(cols, ScaleMethod::parse(name));
      const Scaling all = fit_scaling(context, data.view(), methods);
      for (Index c = 0; c < cols; ++c) {
        const MatrixView<double> column{data.row(0) + c, rows, 1, cols, 1};
        const ColumnScale found = all.at(0, c),
                          alone = fit_scaling(context, column, std::span(methods).first(1)).at(0, 0);
        EXPECT_EQ(std::pair(found.location, found.scale), std::pair(alone.location, alone.scale));

        std::vector<double> values(rows + 1, NAN);
        for (Index r = 0; r < rows; ++r) values[r] = column(r, 0);
        const ColumnScale expected = fit(name, values);
        EXPECT_EQ(found.degenerate, expected.degenerate);
        EXPECT_NEAR(found.location, expected.location, 1e-13 * fit("maxabs", values).scale);
        const double rounded_mean =
            std::pow(2e-16 * expected.location, 2) / expected.scale;  // Of the long way.
        EXPECT_NEAR(found.scale, expected.scale, 1e-11 * expected.scale + rounded_mean);
      }
    }
  }
}

TEST(Standardize, ConstantAndTinyColumns) {
  EXPECT_TRUE(fit("sum", {0.1, -0.1, 0.4, -0.4}).degenerate);
  const ColumnScale constant = fit("std", std::vector<double>(1000, 0.1));
  EXPECT_TRUE(constant.degenerate);
  EXPECT_EQ(constant.location, 0.1);
  EXPECT_DOUBLE_EQ(fit("std", {1e-200, 2e-200, 3e-200}).scale, 1e-200);
  EXPECT_EQ(fit("l:2", {8192.5, 8193.5}).scale, std::sqrt(0.5));
}

TEST(Standardize, GroupsHaveTheirOwnScalesAndTheInverseRestores) {
  Context context = cpu_context();
  const Sample data({1, 100, 3, 300}, 1);
  const std::vector<Label> groups{0, 1, 0, 1};
  const Scaling scaling =
      fit_scaling(context, data.view(), std::array{ScaleMethod::parse("midrange")}, {}, groups);
  const Matrix z = apply_scaling(context, data.view(), scaling, groups);
  const Matrix back = apply_scaling(context, z.view, scaling, groups, Direction::inverse);
  for (Index r = 0; r < 4; ++r) {
    EXPECT_EQ(z.at(r, 0), r < 2 ? -1 : 1);
    EXPECT_EQ(back.at(r, 0), data.values[r]);
  }
}

}  // namespace
}  // namespace botrys::test
