// What the host adds to the kernels: starts, restarts, the sweep, limits and the host process.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>

#include "host/kmeans/elbow.h"
#include "tests/support/backends.h"
#include "tests/support/kmeans_oracle.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// R 4.2: kmeans(women, women[c(1, 2, 3), ], iter.max = 100, algorithm = "Lloyd").
TEST(KMeans, GivesTheAnswerOfR) {
  const std::vector<double> weight{115, 117, 120, 123, 126, 129, 132, 135, 139, 142, 146, 150, 154, 159, 164};
  std::vector<double> values;
  for (int i = 0; i < 15; ++i) values.insert(values.end(), {58.0 + i, weight[i]});
  const Sample data(values, 2), start = data.first_distinct(3);
  Context context = cpu_context();
  const KMeansResult fit = kmeans(context, data.view(), {.k = 3, .start = start.view()});
  EXPECT_THAT(fit.sizes, ElementsAre(5, 5, 5));
  EXPECT_NEAR(fit.wgss, 421.2, 1e-9);
  EXPECT_EQ(fit.iterations, 8);
}

// The chance of each pair of starts is worked out from the definition, with two trials for k = 2.
TEST(KMeans, SeedingDrawsAsGreedyKMeansPlusPlusDoes) {
  const std::vector<double> x{0, 1, 3, 7}, w{1, 2, 1, 0.5};
  const auto potential = [&](int a, int b) {
    double sum = 0;
    for (int i = 0; i < 4; ++i) sum += w[i] * std::min(std::pow(x[i] - x[a], 2), std::pow(x[i] - x[b], 2));
    return sum;
  };
  std::map<std::pair<double, double>, double> excess;
  for (int i = 0; i < 64; ++i) {
    const int first = i / 16, a = i / 4 % 4, b = i % 4;
    const auto chance = [&](int j) { return w[j] * std::pow(x[j] - x[first], 2) / potential(first, first); };
    excess[std::minmax(x[first], x[potential(first, b) < potential(first, a) ? b : a])] -=
        w[first] / 4.5 * chance(a) * chance(b);
  }
  Context context = cpu_context(1);
  constexpr int kRuns = 4000;
  for (std::uint64_t seed = 0; seed < kRuns; ++seed) {
    const auto centres = kmeans(context, Sample(x, 1).view(),
                                {.k = 2, .restarts = 1, .max_iterations = 0, .seed = seed, .weights = w})
                             .centers;
    excess[std::minmax(centres[0], centres[1])] += 1.0 / kRuns;
  }
  for (const auto& [pair, difference] : excess)
    EXPECT_NEAR(difference, 0, 0.025) << pair.first << " and " << pair.second;
}

TEST(KMeans, WholeWeightsActAsRepeatedRows) {
  const Sample data = make_sample(Kind::lattice, 200, 3, true, 1), start = data.first_distinct(4);
  std::vector<double> weights, repeated;
  for (Index r = 0; r < data.rows; ++r) {
    weights.push_back(static_cast<double>(r % 3 + 1));
    for (Index copy = 0; copy <= r % 3; ++copy) repeated.insert(repeated.end(), data.row(r), data.row(r) + 3);
  }
  Context context = cpu_context();
  const KMeansResult a = kmeans(context, data.view(), {.k = 4, .start = start.view(), .weights = weights});
  const KMeansResult b = kmeans(context, Sample(repeated, 3).view(), {.k = 4, .start = start.view()});
  EXPECT_EQ(a.centers, b.centers);
  EXPECT_NEAR(a.wgss, b.wgss, 1e-9);
}

TEST(KMeans, ClustersAreNumberedByFirstRowUnlessTheStartIsGiven) {
  const Sample data({9, 1, 5, 9.5, 1.5}, 1), start({1, 5, 9}, 1);
  Context context = cpu_context();
  EXPECT_THAT(kmeans(context, data.view(), {.k = 3}).labels, ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(kmeans(context, data.view(), {.k = 3, .start = start.view()}).labels,
              ElementsAre(2, 0, 1, 2, 0));
}

TEST(KMeans, MoreRestartsNeverDoWorse) {
  const Sample data = make_sample(Kind::uniform, 400, 2, false, 4);
  Context context = cpu_context();
  std::vector<double> wgss;
  for (const int restarts : {1, 2, 5, 20})
    wgss.push_back(kmeans(context, data.view(), {.k = 12, .restarts = restarts}).wgss);
  EXPECT_TRUE(std::is_sorted(wgss.rbegin(), wgss.rend()));
  EXPECT_LT(wgss.back(), wgss.front());
}

class KMeansSweepOn : public OnBackend {};

TEST_P(KMeansSweepOn, FindsTheBlobsAndEqualsSingleFits) {
  for (const Index cols : {6, 20}) {
    const Matrix data =
        generate(context(), {.shape = GenerateOptions::Shape::blobs, .rows = 200, .cols = cols, .k = 4});
    const KMeansSweep sweep = kmeans_sweep(context(), data.view, {.k = 2, .restarts = 2}, 7);
    EXPECT_EQ(sweep.suggested.k, 4);
    EXPECT_TRUE(sweep.clear_drop);
    ASSERT_EQ(sweep.fits.size(), 6);
    expect_identical(sweep.suggested, kmeans(context(), data.view, {.k = 4, .restarts = 2}));
    EXPECT_EQ(sweep.fits.back().wgss, kmeans(context(), data.view, {.k = 7, .restarts = 2}).wgss);
  }
}

INSTANTIATE_TEST_SUITE_P(All, KMeansSweepOn, testing::ValuesIn(all_backends()), backend_name);

TEST(Elbow, TakesTheLastBigDrop) {
  const auto k = [](const std::vector<double>& wgss) { return last_big_drop(wgss, 1).k; };
  EXPECT_EQ(k({1000, 100, 90, 82, 75}), 2);
  EXPECT_EQ(k({1e6, 100, 60, 10, 9, 8.2}), 4);
  EXPECT_EQ(k({681, 152, 79, 57, 46, 39, 34, 30, 28, 26}), 3);
  EXPECT_EQ(k({100, 70, 40, 1}), 4);
  EXPECT_EQ(k({100, 10, 9, 8, 7.9}), 2);
  EXPECT_FALSE(last_big_drop(std::vector<double>{100, 87, 78, 71, 66}, 1).clear);
}

TEST(KMeans, RefusesWhatDoesNotFitAndGivesTheSize) {
  const Sample data = make_sample(Kind::uniform, 100'000, 5, true, 1);
  Context context({.memory_limit = 3 << 20});
  EXPECT_THAT(error_of<MemoryError>([&] { kmeans(context, data.view(), {.k = 3}); }),
              testing::ContainsRegex("needs [0-9.]+ MiB of memory, and the limit is 3.0 MiB"));
}

TEST(KMeans, RefusesBadWeightsAndStarts) {
  const Sample data({1, 2, 3}, 1), start({1, NAN}, 1);
  Context context = cpu_context();
  const auto weighted = [&](const std::vector<double>& w) {
    return error_of<Error>([&] { kmeans(context, data.view(), {.k = 2, .weights = w}); });
  };
  EXPECT_THAT(weighted({1, -1, 1}), HasSubstr("row 1: the weight is -1"));
  EXPECT_THAT(weighted({0, 0, 0}), HasSubstr("every weight is zero"));
  EXPECT_THAT(weighted({0, 1, 0}), HasSubstr("1 distinct row with a positive weight"));
  EXPECT_THAT(weighted({1, 1}), HasSubstr("2 weights for 3 rows"));
  EXPECT_THAT(error_of([&] { kmeans(context, data.view(), {.k = 2, .start = start.view()}); }),
              HasSubstr("the start, row 1"));
  EXPECT_THAT(error_of([&] { kmeans(context, data.view(), {.k = 3, .start = start.view()}); }),
              HasSubstr("2 centres"));
}

TEST(KMeans, TheCallbackCanCancel) {
  int calls = 0;
  Context context({.on_progress = [&](const Progress&) { return ++calls < 12; }});
  EXPECT_THROW(kmeans(context, make_sample(Kind::uniform, 3000, 4, true, 1).view(), {.k = 9}), Cancelled);
  EXPECT_EQ(calls, 12);
}

TEST(KMeans, WorksInAChildAfterFork) {
  const Sample data = make_sample(Kind::uniform, 60'000, 4, true, 1);
  const KMeansOptions options{.k = 5, .restarts = 1, .max_iterations = 5};
  Context context = cpu_context(4);
  const double wgss = kmeans(context, data.view(), options).wgss;
  const pid_t child = fork();
  if (child == 0) _exit(kmeans(context, data.view(), options).wgss == wgss ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace botrys::test
