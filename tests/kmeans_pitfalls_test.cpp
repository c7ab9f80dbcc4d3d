// Small inputs that break other clustering software, on every backend.
#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/kmeans_oracle.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class KMeansPitfalls : public OnBackend {};

// The values in the first of many columns, which reaches the kernels for wide data.
Sample widened(const std::vector<double>& values, Index cols, bool single) {
  std::vector<double> wide(values.size() * cols, 0.1);
  for (std::size_t r = 0; r < values.size(); ++r) wide[r * cols] = values[r];
  return {wide, cols, single};
}

TEST_P(KMeansPitfalls, FarFromTheOrigin) {
  for (const Index cols : {1, 40}) {
    const Sample data = widened({16384, 16384.25, 16384.5, 16388, 16388.25, 16388.5}, cols, true);
    const KMeansResult fit = kmeans(context(), data.view(), {.k = 2, .restarts = 1});
    EXPECT_THAT(fit.sizes, ElementsAre(3, 3));
    EXPECT_EQ(fit.wgss, 0.25);
  }
}

TEST_P(KMeansPitfalls, SumsDoNotStall) {
  std::vector<float> values(on_gpu() ? 40'000 : 20'000'000, 1);
  for (std::size_t i = 1; i < values.size(); i += 2) values[i] = 3;
  const KMeansResult fit = kmeans(context(), row_major(values.data(), std::ssize(values), 1), {.k = 1});
  EXPECT_THAT(fit.centers, ElementsAre(2));
  EXPECT_EQ(fit.wgss, static_cast<double>(values.size()));
}

TEST_P(KMeansPitfalls, AHugeCellLeavesTheOtherCentresExact) {
  for (const Index cols : {1, 40}) {
    for (const bool single : {true, false}) {
      const Sample data = widened({1, 1 + 0x1p-22, 1e30, 5, 5.5}, cols, single);
      const KMeansResult fit = kmeans(context(), data.view(), {.k = 3, .restarts = 1});
      EXPECT_THAT(fit.labels, ElementsAre(0, 0, 1, 2, 2));
      EXPECT_EQ(fit.centers[0], 1 + 0x1p-23);
      EXPECT_EQ(fit.centers[2 * cols], 5.25);
    }
  }
}

TEST_P(KMeansPitfalls, AHugeCellLeavesNoTraceInAClusterThatItPassedThrough) {
  const Sample data({0.1, 0.1, 0.1, 1e100}, 1), start({0, -1e120}, 1);
  const KMeansResult fit = kmeans(context(), data.view(), {.k = 2, .start = start.view()});
  EXPECT_THAT(fit.centers, ElementsAre(0.1, 1e100));
  EXPECT_EQ(fit.wgss, 0);
}

TEST_P(KMeansPitfalls, TooFewDistinctRows) {
  std::vector<double> values(60);
  for (int i = 0; i < 60; ++i) values[i] = i % 3 == 0 && i % 2 == 0 ? -0.0 : 0.1 * (i % 3);
  const Sample data(values, 1);
  EXPECT_THAT(error_of([&] { kmeans(context(), data.view(), {.k = 5}); }),
              HasSubstr("k is 5, but the data has only 3 distinct rows"));
  EXPECT_THAT(error_of([&] { kmeans(context(), data.view(), {.k = 61}); }),
              HasSubstr("k is 61, but the data has only 60 rows"));
  EXPECT_THAT(error_of([&] { kmeans(context(), row_major(values.data(), 0, 1), {.k = 1}); }),
              HasSubstr("0 rows"));
  EXPECT_THAT(error_of<UsageError>([&] { kmeans(context(), data.view(), {.k = 0}); }), HasSubstr("k is 0"));
  EXPECT_EQ(kmeans(context(), data.view(), {.k = 3, .init = KMeansInit::random}).wgss, 0);
}

TEST_P(KMeansPitfalls, TiesOnAGridGiveTheSameBytesOnAnyThreads) {
  std::vector<double> values;
  for (int i = 0; i < 3600; ++i) values.insert(values.end(), {std::floor(i / 60.0), i % 60 * 1.0});
  const Sample data(values, 2, true);
  const KMeansOptions options{.k = 7, .restarts = 1};
  const KMeansResult fit = kmeans(context(), data.view(), options);
  expect_consistent(data, {}, fit);
  for (const int threads : {1, 2, 3, 8, 400}) {
    Context other = cpu_context(threads);
    expect_identical(fit, kmeans(other, data.view(), options));
  }
}

TEST_P(KMeansPitfalls, TiedRowsGoToTheLowerOfTheFinalNumbers) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const Sample data = make_sample(Kind::lattice, 40, seed % 2 == 0 ? 4 : 20, true, 3);
    expect_consistent(data, {},
                      kmeans(context(), data.view(),
                             {.k = 6, .restarts = 1, .max_iterations = seed < 6 ? 0 : 100, .seed = seed}));
  }
}

TEST_P(KMeansPitfalls, ARowWithoutWeightIsNeverACentre) {
  const Sample data({0, 10, 5000}, 1);
  const std::vector<double> weights{1, 1, 0};
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const KMeansInit init = seed % 2 == 0 ? KMeansInit::random : KMeansInit::kmeans_plus_plus;
    const KMeansResult fit = kmeans(context(), data.view(),
                                    {.k = 2, .init = init, .restarts = 1, .seed = seed, .weights = weights});
    EXPECT_THAT(fit.centers, ElementsAre(0, 10));
    EXPECT_THAT(fit.labels, ElementsAre(0, 1, 1));
  }
}

TEST_P(KMeansPitfalls, TheResultBelongsToTheReturnedCentres) {
  const Sample data = make_sample(Kind::uniform, 600, 3, true, 1);
  for (const Index limit : {0, 1, 3}) {
    const KMeansResult fit = kmeans(context(), data.view(), {.k = 8, .restarts = 3, .max_iterations = limit});
    expect_consistent(data, {}, fit);
    EXPECT_EQ(fit.iterations, limit);
    EXPECT_FALSE(fit.converged);
  }
  expect_consistent(data, {}, kmeans(context(), data.view(), {.k = 8, .restarts = 1, .tolerance = 0.05}));
}

TEST_P(KMeansPitfalls, EmptyClustersAreRepaired) {
  for (const Index cols : {2, 30}) {
    const Sample data = make_sample(Kind::blobs, 300, cols, true, 2),
                 start(std::vector<double>(5 * cols, 1000), cols);
    for (const Index limit : {0, 1, 50}) {
      const KMeansResult fit =
          kmeans(context(), data.view(), {.k = 5, .start = start.view(), .max_iterations = limit});
      expect_consistent(data, {}, fit);
      EXPECT_EQ(fit.labels, plain_lloyd(data, {}, start.values, limit).labels);
    }
  }
}

TEST_P(KMeansPitfalls, MemoryOrderDoesNotMatter) {
  const std::vector<double> by_row{0, 0, 3, 4, 6, 9}, by_column{0, 3, 6, 0, 4, 9},
      spaced{0, -1, 0, -1, -1, 3, -1, 4, -1, -1, 6, -1, 9};
  const KMeansResult fit = kmeans(context(), row_major(by_row.data(), 3, 2), {.k = 2});
  EXPECT_THAT(fit.centers, ElementsAre(1.5, 2, 6, 9));
  expect_identical(fit, kmeans(context(), column_major(by_column.data(), 3, 2), {.k = 2}));
  expect_identical(fit, kmeans(context(), MatrixView<double>{spaced.data(), 3, 2, 5, 2}, {.k = 2}));
}

TEST_P(KMeansPitfalls, CosineSeesOnlyDirections) {
  const Sample data({1, 0, 200, 2, 0, 1e-200, 0.03, 3, 50, -0.5}, 2);
  const KMeansResult fit = kmeans(context(), data.view(), {.k = 2, .cosine = true});
  EXPECT_THAT(fit.labels, ElementsAre(0, 0, 1, 1, 0));
  EXPECT_NEAR(fit.centers[0], 1, 1e-15);
  EXPECT_NEAR(std::hypot(fit.centers[2], fit.centers[3]), 1, 1e-15);
  EXPECT_NEAR(fit.wgss, 4 * (1 - std::cos(std::atan(0.01))) + 4 * (1 - std::cos(std::atan(0.01) / 2)), 1e-14);
  const Sample parallel({1, 1, 3, 3, 7, 7, 5, 5, 1, 0}, 2);
  EXPECT_THAT(error_of([&] { kmeans(context(), parallel.view(), {.k = 3, .cosine = true}); }),
              HasSubstr("only 2 distinct directions"));
  const Sample opposed({1, 0, -1, 0}, 2);
  EXPECT_EQ(kmeans(context(), opposed.view(), {.k = 1, .cosine = true}).wgss, 4);
}

TEST_P(KMeansPitfalls, UndefinedValuesAreNamed) {
  const auto message = [&](std::vector<double> values, bool cosine) {
    return error_of<CellError>(
        [&] { kmeans(context(), Sample(std::move(values), 2).view(), {.k = 1, .cosine = cosine}); });
  };
  EXPECT_EQ(message({1, 2, 3, NAN}, false), "row 1, column 1: the value is NaN");
  EXPECT_EQ(message({1, 2, -HUGE_VAL, 4}, true), "row 1, column 0: the value is infinite");
  EXPECT_THAT(message({1, 2e200, 3, 4}, false),
              HasSubstr("row 0, column 1: the value 2e+200 is past the limit"));
  EXPECT_THAT(message({1, 2, 0, 0}, true), HasSubstr("row 1: every value is zero"));
  EXPECT_THAT(error_of([&] {
                kmeans(context(), Sample({1e-200, 2e-200, 3e-200}, 1).view(), {.k = 2});
              }),
              HasSubstr("differ by too little"));
}

INSTANTIATE_TEST_SUITE_P(All, KMeansPitfalls, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
