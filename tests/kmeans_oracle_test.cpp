// One table of cases, run on every backend against the plain oracle.
#include "tests/support/kmeans_oracle.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/backends.h"

namespace botrys::test {
namespace {

struct Case {
  Kind kind;
  Index rows, cols, k;
  bool single = true, weighted = false;
};

// Between them they reach every kernel, every width of register tile, and partial tiles of each.
constexpr std::array<Case, 24> kCases{{
    {Kind::uniform, 1, 1, 1},
    {Kind::uniform, 7, 3, 7, false},
    {Kind::uniform, 1100, 1, 9},
    {Kind::uniform, 3000, 2, 130},
    {Kind::uniform, 2500, 5, 10},
    {Kind::blobs, 1300, 4, 40, false, true},
    {Kind::lattice, 1500, 2, 11},
    {Kind::lattice, 900, 6, 17, false},
    {Kind::offset, 1200, 3, 12},
    {Kind::offset, 700, 7, 12, false},
    {Kind::tight, 900, 8, 15, false},
    {Kind::wild, 1000, 5, 14},
    {Kind::tiny, 600, 3, 6},
    {Kind::near_tie, 800, 5, 2},
    {Kind::blobs, 600, 11, 5, true, true},
    {Kind::uniform, 600, 16, 33},
    {Kind::uniform, 700, 13, 500},
    {Kind::lattice, 500, 33, 20},
    {Kind::offset, 400, 40, 70},
    {Kind::tight, 300, 64, 20, false, true},
    {Kind::wild, 500, 27, 12, false},
    {Kind::near_tie, 300, 50, 2, false},
    {Kind::blobs, 260, 131, 67},
    {Kind::tiny, 140, 600, 3},
}};

class KMeansOracle : public OnBackend {
 protected:
  void follow_oracle(const Case& c, unsigned seed, Index iterations) {
    SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(c.kind) << ", " << c.rows << " x "
                                    << c.cols << ", k " << c.k << ", single " << c.single << ", weighted "
                                    << c.weighted << ", seed " << seed);
    const Sample data = make_sample(c.kind, c.rows, c.cols, c.single, seed), start = data.first_distinct(c.k);
    const std::vector<double> weights = c.weighted ? make_weights(c.rows, seed) : std::vector<double>();
    const KMeansResult result = kmeans(context(), data.view(),
                                       {.k = start.rows,
                                        .start = start.view(),
                                        .max_iterations = iterations,
                                        .tolerance = 0,
                                        .weights = weights});
    const KMeansResult expected = plain_lloyd(data, weights, start.values, iterations);
    expect_consistent(data, weights, result);
    EXPECT_EQ(result.labels, expected.labels);
    EXPECT_EQ(result.iterations, expected.iterations);
    EXPECT_EQ(result.converged, expected.converged);
    EXPECT_THAT(result.centers, testing::Pointwise(testing::DoubleEq(), expected.centers));
  }

  // Against one thread of the best SIMD target.
  void match_baseline(const Sample& data, const KMeansOptions& options) {
    const KMeansResult result = kmeans(context(), data.view(), options);
    if (!options.cosine) expect_consistent(data, options.weights, result);
    cap_simd("");
    Context baseline = cpu_context(1);
    expect_identical(result, kmeans(baseline, data.view(), options));
    cap_simd(on_gpu() ? "" : GetParam());
  }
};

TEST_P(KMeansOracle, FollowsPlainLloyd) {
  for (const Case& c : kCases) follow_oracle(c, 1, 25);
}

TEST_P(KMeansOracle, FollowsPlainLloydOnRandomShapes) {
  std::mt19937 random(7);
  for (unsigned seed = 0; seed < 80; ++seed) {
    const auto rows = static_cast<Index>(40 + random() % 1500);
    const auto cols = static_cast<Index>(2 + random() % (seed % 3 == 0 ? 70 : 12)),
               k = static_cast<Index>(1 + random() % (rows / 12));
    follow_oracle({static_cast<Kind>(seed % kKinds), rows, cols, k, random() % 2 == 0, random() % 4 == 0},
                  seed, 12);
  }
}

TEST_P(KMeansOracle, HandlesMoreCentresThanOneTileOrTableHolds) {
  follow_oracle({Kind::uniform, 1400, 2, 1100}, 2, 2);
  follow_oracle({Kind::wild, 1600, 260, 700, false}, 2, 2);  // Threads share one copy of the sums.
}

// On a GPU, blocks take several groups of rows while the tiles of centres go round.
TEST_P(KMeansOracle, HandlesManyTilesOfCentresAtEveryWidth) {
  for (const Index cols : {40, 96, 128}) follow_oracle({Kind::uniform, 2300, cols, 290}, 4, 2);
}

// Late steps skip the rows that bounds have settled, and a repaired centre jumps.
TEST_P(KMeansOracle, RunsToTheEndWhileMostRowsRest) {
  for (const Kind kind : {Kind::blobs, Kind::uniform, Kind::wild, Kind::lattice})
    follow_oracle({kind, 2200, 17, 9, kind != Kind::wild}, 5, 300);
}

TEST_P(KMeansOracle, HandlesManyRows) {
  follow_oracle({Kind::uniform, 70'000, 3, 20}, 3, 4);
  follow_oracle({Kind::blobs, 9000, 24, 40}, 3, 12);
}

TEST_P(KMeansOracle, SeededFitsHaveTheSameBitsEverywhere) {
  for (const Case& c : kCases) {
    SCOPED_TRACE(testing::Message() << c.rows << " x " << c.cols << ", k " << c.k);
    const std::vector<double> weights = c.weighted ? make_weights(c.rows, 5) : std::vector<double>();
    match_baseline(make_sample(c.kind, c.rows, c.cols, c.single, 5),
                   {.k = std::min<Index>(c.k, on_gpu() ? 70 : 500),
                    .restarts = 2,
                    .max_iterations = 3,
                    .seed = 9,
                    .weights = weights});
  }
}

TEST_P(KMeansOracle, SeedingHasTheSameBitsOverManyRunsAndTrials) {
  match_baseline(make_sample(Kind::blobs, 34'000, 2, true, 6), {.k = 4, .restarts = 1, .max_iterations = 0});
  match_baseline(make_sample(Kind::uniform, 430, 2, false, 6),
                 {.k = 410, .restarts = 1, .max_iterations = 0});
}

TEST_P(KMeansOracle, CosineAndRandomStartsHaveTheSameBitsEverywhere) {
  for (const Index cols : {3, 40}) {
    const Sample data = make_sample(Kind::blobs, 500, cols, true, 8);
    match_baseline(data, {.k = 5, .restarts = 1, .cosine = true});
    match_baseline(data, {.k = 5, .init = KMeansInit::random, .restarts = 2});
  }
}

INSTANTIATE_TEST_SUITE_P(All, KMeansOracle, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
