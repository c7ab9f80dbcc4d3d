// The GPU's nearest search and the bounds in front of it, against a brute force.
#include <gmock/gmock.h>

#include "host/kmeans/problem.h"
#include "tests/support/backends.h"
#include "tests/support/center_motion.h"
#include "tests/support/kmeans_oracle.h"

namespace botrys::test {
namespace {

class NearestSearch : public OnBackend {
 protected:
  // Assigns the rows once for each entry of `changed_fractions`, and moves that fraction of the centers after
  // it.
  void check_assignments(const Sample& data, std::vector<double> centers,
                         const std::vector<double>& changed_fractions, unsigned seed = 0) {
    const PreparedProblem prepared({context().runtime(), data.view()}, {{}, std::ssize(centers) / data.cols});
    const kernels::KMeansProblem problem = prepared.part(prepared.rows().pieces()[0]);
    const auto engine = context().runtime().gpu(0).make_kmeans_engine(problem);
    std::mt19937 random(seed);
    std::vector<Label> labels(data.rows, -1);
    engine->start(centers);
    for (std::size_t step = 0; step < changed_fractions.size(); ++step) {
      SCOPED_TRACE(testing::Message() << "step " << step);
      const std::vector<Label> expected = find_nearest_centers(data, centers);
      Index moved_count = 0;
      for (Index r = 0; r < data.rows; ++r) moved_count += labels[r] != expected[r] ? 1 : 0;
      const kernels::AssignmentStats stats = engine->assign();
      engine->copy_labels(labels);
      ASSERT_EQ(labels, expected);
      ASSERT_EQ(stats.moved, moved_count);
      ASSERT_EQ(stats.tied != 0, has_tie(data, centers, expected));
      move_centers(centers, data, changed_fractions[step], random);
      engine->set_centers(centers);
    }
  }

 private:
  static bool has_tie(const Sample& data, const std::vector<double>& centers,
                      const std::vector<Label>& labels) {
    for (Index r = 0; r < data.rows; ++r) {
      const double nearest = squared_distance(data.row(r), &centers[labels[r] * data.cols], data.cols);
      for (Index j = labels[r] + 1; j < std::ssize(centers) / data.cols; ++j) {
        if (squared_distance(data.row(r), &centers[j * data.cols], data.cols) == nearest) return true;
      }
    }
    return false;
  }
};

TEST_P(NearestSearch, MatchesBruteForceAsCentersMove) {
  std::mt19937 random(5);
  for (unsigned seed = 0; seed < kKinds; ++seed) {
    const auto cols = static_cast<Index>(17 + random() % 30);
    const Sample data = make_sample(static_cast<Kind>(seed), 400, cols, seed % 3 != 0, seed);
    const Index k = seed % 2 == 0 ? 300 : 5 + static_cast<Index>(random() % 100);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << cols << " columns, k " << k);
    check_assignments(data, data.first_distinct(k).values, {1, 0.05, 0, 0.3, 1, 0}, seed);
  }
}

// The shapes cover resident and streamed row chunks, partial chunks, and both code types.
TEST_P(NearestSearch, MatchesBruteForceOnWideRows) {
  for (const auto& [cols, k] : {std::pair<Index, Index>{337, 130}, {350, 800}, {470, 260}, {1001, 70}}) {
    SCOPED_TRACE(testing::Message() << cols << " columns, k " << k);
    check_assignments(make_sample(Kind::blobs, 140, cols, true, 1),
                      make_sample(Kind::blobs, k, cols, true, 2).values, {0.1, 0});
  }
}

// Each row has hundreds of candidates, which first spill and then exhaust the spill pool.
TEST_P(NearestSearch, SeparatesNearlyEqualCenters) {
  const Sample data = make_sample(Kind::uniform, 60, 20, true, 3);
  for (const Index cluster_stride : {9, 1}) {
    std::vector<double> centers = make_sample(Kind::uniform, 700, 20, false, 4).values;
    for (Index j = 0; j < 700; j += cluster_stride) {
      for (Index c = 0; c < 20; ++c) centers[j * 20 + c] = data.row(0)[c] + 1e-9 * centers[j * 20 + c];
    }
    check_assignments(data, centers, {0});
  }
}

TEST_P(NearestSearch, HandlesRowsAndCentersWithoutCodes) {
  std::vector<double> values = make_sample(Kind::uniform, 200, 24, false, 6).values;
  std::vector<double> centers = make_sample(Kind::uniform, 40, 24, false, 7).values;
  for (int i = 0; i < 12; ++i) {
    values[i * 24 + i] = std::ldexp(1.0, 30 + 4 * i);
    centers[i * 24 + i] = std::ldexp(1.0, 31 + 4 * i);
  }
  values[20 * 24] = -1e100;
  check_assignments({values, 24}, centers, {0.5, 0});
  centers.erase(centers.begin(), centers.begin() + 8 * 24);
  centers.resize(4 * 24);  // Every center is too far to have codes.
  check_assignments({values, 24}, centers, {0});
}

INSTANTIATE_TEST_SUITE_P(, NearestSearch, testing::Values("cuda"), backend_name);

}  // namespace
}  // namespace botrys::test
