// The low-precision filters, where their margins are tightest. Each CPU assigner is driven directly, since a
// fit takes only the one that suits its shape.
#include <gmock/gmock.h>

#include <mutex>
#include <random>

#include "host/kmeans/problem.h"
#include "kernels/cpu/assigner.h"
#include "tests/support/backends.h"
#include "tests/support/center_motion.h"
#include "tests/support/kmeans_oracle.h"

namespace botrys::test {
namespace {

using kernels::Filter;

// It keeps only the clusters' sizes.
class Ledger final : public kernels::ClusterSums {
 public:
  explicit Ledger(Index k) : sizes(k) {}
  void apply(std::span<const kernels::Move> moves, int /*worker*/, bool /*cold*/) override {
    const std::scoped_lock lock(mutex_);
    for (const kernels::Move& move : moves)
      ++sizes[move.to], sizes[std::max(move.from, 0)] -= move.from >= 0 ? 1 : 0;
  }
  Index update(double* /*centres*/) override { return 0; }
  void add_to(Index* /*totals*/) const override {}
  std::span<Index> merge_cluster(Index /*cluster*/) override { return {}; }
  void invalidate() override {}

  std::vector<Index> sizes;

 private:
  std::mutex mutex_;
};

class Assigners : public OnBackend {
 protected:
  // Each takes over the labels of the one before.
  void follow(const Sample& data, Index wanted, unsigned seed) {
    std::vector<double> centres = data.first_distinct(wanted).values;
    const Index k = std::ssize(centres) / data.cols;
    const PreparedProblem prepared({context().runtime(), data.view()}, {{}, k});
    const kernels::KMeansProblem problem = prepared.part(prepared.rows().pieces()[0]);
    kernels::ThreadPool& pool = context().runtime().pool();
    const std::array assigners{
        make_sweep_assigner(pool, problem, Filter::direct), make_sweep_assigner(pool, problem, Filter::codes),
        make_bound_assigner(pool, problem), data.cols <= 16 ? make_box_assigner(pool, problem) : nullptr};
    std::mt19937 random(seed);
    std::vector<Label> labels;
    Ledger ledger(k);
    for (std::size_t turn = seed; turn < seed + assigners.size(); ++turn) {
      const std::size_t which = turn % assigners.size();
      if (!assigners[which]) continue;
      assigners[which]->start(centres, labels);
      for (int step = 0; step < (which < 2 ? 2 : 7); ++step) {
        SCOPED_TRACE(testing::Message() << "assigner " << which << ", step " << step);
        const std::vector<Label> expected = find_nearest_centers(data, centres);
        Index moved = 0;
        for (Index r = 0; r < data.rows; ++r) moved += labels.empty() || labels[r] != expected[r] ? 1 : 0;
        ASSERT_EQ(assigners[which]->assign(centres, ledger).moved, moved);
        labels.resize(data.rows);
        assigners[which]->copy_labels(labels);
        ASSERT_EQ(labels, expected);
        for (Label j = 0; j < k; ++j) ASSERT_EQ(ledger.sizes[j], std::ranges::count(labels, j));
        move_centers(centres, data, 0.8, random);
      }
    }
  }
};

TEST_P(Assigners, FindTheNearestCentreHoweverTheCentresMove) {
  std::mt19937 random(11);
  for (unsigned seed = 0; seed < 96; ++seed) {
    const auto rows = static_cast<Index>(1 + random() % 700),
               cols = static_cast<Index>(1 + random() % (seed % 3 == 0 ? 70 : 12));
    const auto k = static_cast<Index>(1 + random() % (seed % 5 < 2 ? 150 : 20));
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << rows << " x " << cols << ", k " << k);
    follow(make_sample(static_cast<Kind>(seed % kKinds), rows, cols, random() % 2 == 0, seed), k,
           seed / kKinds);
  }
  follow(make_sample(Kind::blobs, 9000, 3, true, 1), 70, 3);
  follow(make_sample(Kind::uniform, 150, 530, false, 1), 35, 2);
}

INSTANTIATE_TEST_SUITE_P(All, Assigners, testing::ValuesIn(cpu_backends()), backend_name);

class Filters : public OnBackend {
 protected:
  // Returns the share of rechecks.
  double expect_exact(const Sample& data, Index k) {
    const Sample start = data.first_distinct(k);
    const KMeansResult result =
        kmeans(context(), data.view(),
               {.k = start.rows, .start = start.view(), .max_iterations = 4, .tolerance = 0});
    EXPECT_EQ(result.labels, plain_lloyd(data, {}, start.values, 4).labels);
    return result.rechecked;
  }

  // A few columns and centres go to direct differences, and many to codes.
  static constexpr std::array<std::pair<Index, Index>, 2> kShapes{{{4, 6}, {96, 70}}};
};

TEST_P(Filters, AreExactOnDenormals) {
  for (const auto& [cols, k] : kShapes) {
    std::vector<double> values = make_sample(Kind::blobs, 300, cols, false, 1).values;
    std::vector<double> all = values;
    for (double& value : all) value *= 1e-42;
    expect_exact({all, cols, true}, k);
    for (Index i = 0; i < std::ssize(values); ++i) values[i] *= i % 2 == 0 || i / cols % 5 == 0 ? 1e-42 : 1;
    expect_exact({values, cols, true}, k);
    for (Index i = 0; i < std::ssize(values); i += 2) values[i] *= 1e-278;
    expect_exact({values, cols}, k);
  }
}

// Clamped, the last row would lie on the first centre, though it is far nearer to the second.
TEST_P(Filters, AreExactBeyondTheRangeOfFloat) {
  for (const auto& [cols, k] : kShapes) {
    std::vector<double> values = make_sample(Kind::uniform, 300, cols, false, 2).values;
    values[0] = 0x1p55, values[cols] = values[299 * cols] = 0x1p70, values[cols + 1] = 0x1p50;
    values[298 * cols + 1] = -1e139;
    expect_exact({values, cols}, k);
  }
}

TEST_P(Filters, RecheckNearTiesAndLittleElse) {
  for (const auto& [cols, k] : kShapes) {
    EXPECT_GT(expect_exact(make_sample(Kind::near_tie, 300, cols, true, 3), 2), 0.1);
    EXPECT_LT(expect_exact(make_sample(Kind::blobs, 600, cols, true, 3), 6), 0.05);
    EXPECT_LT(expect_exact(make_sample(Kind::offset, 600, cols, false, 3), k), 0.4);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Filters, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
