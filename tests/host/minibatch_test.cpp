// Mini-batch k-means: its batches, its result, and the same bits however it is run.
#include <gmock/gmock.h>

#include <random>
#include <utility>

#include "host/kmeans/checks.h"
#include "host/kmeans/relocation.h"
#include "tests/support/backends.h"
#include "tests/support/files.h"
#include "tests/support/kmeans_oracle.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

// `group_count` groups of unit variance, far apart, in consecutive rows.
Sample make_sorted_groups(Index group_count, Index rows_per_group, Index cols) {
  std::mt19937 random(3);
  std::normal_distribution<double> normal;
  std::vector<double> values;
  for (Index group = 0; group < group_count; ++group) {
    std::vector<double> mean(cols);
    for (double& value : mean) value = 20 * normal(random);
    for (Index i = 0; i < rows_per_group * cols; ++i) values.push_back(mean[i % cols] + normal(random));
  }
  return {values, cols, true};
}

Rows make_reader(const Sample& data) {
  const auto read_rows = [&data](Index first, Index count) {
    const auto slice = [&](auto view) -> AnyMatrixView {
      return row_major(&view(first, 0), count, view.cols);
    };
    return Matrix{std::visit(slice, data.view()), nullptr};
  };
  return {data.rows, data.cols, data.view().index() == 0 ? Precision::float32 : Precision::float64,
          read_rows};
}

class MiniBatch : public OnBackend {};

TEST(BatchSampler, AnEpochVisitsEachRowOnce) {
  std::mt19937 random(1);
  for (unsigned seed = 0; seed < 200; ++seed) {
    const auto row_count = static_cast<Index>(1 + random() % 500);
    kernels::BatchSampler sampler{.random = kernels::RandomStream(seed),
                                  .batches_per_epoch = static_cast<Index>(1 + random() % 9),
                                  .run_length = static_cast<Index>(1 + random() % 7)};
    std::vector<int> visit_counts(row_count);
    for (; sampler.batch_index < sampler.batches_per_epoch; ++sampler.batch_index) {
      const Index count = sampler.count_rows_below(row_count);
      ASSERT_GE(sampler.get_row(count), row_count);
      for (Index position = 0; position < count; ++position) ++visit_counts.at(sampler.get_row(position));
    }
    ASSERT_THAT(visit_counts, testing::Each(1));
  }
}

TEST(Relocation, PairsTheCheapestMergeWithTheBestSplit) {
  // Merging 0 and 1 costs 2 * 2 / (2 + 2) * 1 = 1. Every other merge costs 100.
  std::vector<kernels::ClusterScore> scores{{2, 0, 1, 1}, {2, 0, 1, 0}, {2, 0.5, 100, 3}, {2, 1.5, 100, 2}};
  const std::vector<kernels::Relocation> relocations = choose_relocations(scores);
  ASSERT_EQ(relocations.size(), 1);
  EXPECT_EQ(std::tuple(relocations[0].source, relocations[0].target, relocations[0].neighbor),
            std::tuple(3, 0, 1));
  scores[3].split_gain = 0.9;
  EXPECT_THAT(choose_relocations(scores), testing::IsEmpty());
}

TEST_P(MiniBatch, GivesTheSameBitsOnEveryBackend) {
  for (int kind = 0; kind < kKinds; kind += on_gpu() ? 2 : 1) {
    SCOPED_TRACE(kind);
    const Sample data =
        make_sample(static_cast<Kind>(kind), 500, kind % 4 == 0 ? 37 : 3 + kind, kind % 3 != 0, kind);
    const std::vector<double> weights = kind % 4 == 2 ? make_weights(data.rows, 1) : std::vector<double>();
    const KMeansOptions options{.k = 11,
                                .init = KMeansInit::random,
                                .restarts = 1,
                                .cosine = kind == 4,
                                .weights = weights,
                                .algorithm = KMeansAlgorithm::minibatch,
                                .epochs = 2.5};
    const KMeansResult result = kmeans(context(), data.view(), options);
    if (!options.cosine) expect_consistent(data, weights, result);
    const std::string& target = GetParam();
    cap_simd("");
    Context baseline = cpu_context(1);
    expect_identical(result, kmeans(baseline, data.view(), options));
    cap_simd(on_gpu() ? "" : target);
  }
}

TEST_P(MiniBatch, StreamedRowsGiveTheSameBits) {
  const Sample data = make_sample(Kind::blobs, on_gpu() ? 3001 : 20'001, 40, false, 1);
  const std::vector<double> weights(data.rows, 0.3);
  const KMeansOptions options{.k = 3,
                              .init = KMeansInit::minibatch,
                              .restarts = 1,
                              .max_iterations = 1,
                              .cosine = true,
                              .weights = weights,
                              .epochs = 1};
  std::string notices;
  Context limited({.device = Device::parse(on_gpu() ? "cuda" : "cpu"),
                   .threads = 2,
                   .memory_limit = data.rows * 260,
                   .on_notice = [&](std::string_view text) { notices += text; }});
  Context baseline = cpu_context();
  expect_identical(kmeans(limited, make_reader(data), options), kmeans(baseline, data.view(), options));
  EXPECT_THAT(notices, HasSubstr("the rows stream"));
}

// With one cluster, the mean of the last epoch's rows is the mean of all rows.
TEST_P(MiniBatch, OneClusterEndsAtTheWeightedMean) {
  const Sample data = make_sample(Kind::offset, 300, 9, false, 2);
  std::vector<double> weights(data.rows);
  for (Index r = 0; r < data.rows; ++r) weights[r] = static_cast<double>(r % 5);
  const KMeansResult result =
      kmeans(context(), data.view(),
             {.k = 1, .weights = weights, .algorithm = KMeansAlgorithm::minibatch, .epochs = 3});
  const std::vector<double> expected = plain_lloyd(data, weights, data.first_distinct(1).values, 2).centers;
  // The values are near 1e12, whose unit in the last place is 1.2e-4.
  EXPECT_THAT(result.centers, testing::Pointwise(testing::DoubleNear(5e-4), expected));
}

TEST_P(MiniBatch, PartialFitIsAWeightedRunningMean) {
  const Sample start({0, 0, 100, 100}, 2);
  const KMeansOptions options{.k = 2, .start = start.view()};
  MiniBatchState state;
  const KMeansResult first =
      kmeans_partial_fit(context(), Sample({1, 2, 3, 6, 90, 90}, 2).view(), options, state);
  EXPECT_THAT(first.centers, testing::Pointwise(testing::DoubleNear(1e-12), {2, 4, 90, 90}));
  EXPECT_EQ(first.labels, (std::vector<Label>{0, 0, 1}));
  EXPECT_NEAR(first.wgss, 10, 1e-12);

  // The earlier batch now counts half: two rows at (2, 4) against one of weight 3 at (6, 8).
  const std::vector<double> weights{3};
  const Sample batch({6, 8}, 2);
  const KMeansResult second =
      kmeans_partial_fit(context(), batch.view(), {.k = 2, .weights = weights}, state);
  EXPECT_THAT(second.centers, testing::Pointwise(testing::DoubleNear(1e-12), {5, 7, 90, 90}));

  const MiniBatchState saved_state = state;
  EXPECT_THAT(error_of([&] {
                kmeans_partial_fit(context(), Sample({1, NAN}, 2).view(), options, state);
              }),
              HasSubstr("NaN"));
  EXPECT_THAT(error_of([&] {
                kmeans_partial_fit(context(), Sample({1, 2, 3}, 3).view(), options, state);
              }),
              HasSubstr("the batch has 3 columns"));
  EXPECT_EQ(state.values, saved_state.values);
}

INSTANTIATE_TEST_SUITE_P(All, MiniBatch, testing::ValuesIn(all_backends()), backend_name);

// Random rows miss about a third of the groups, and Lloyd's algorithm cannot recover them.
TEST(MiniBatchStart, FindsEverySeparatedGroupInSortedRows) {
  const Sample data = make_sorted_groups(150, 60, 16);
  Context context = cpu_context();
  const KMeansResult result =
      kmeans(context, data.view(), {.k = 150, .init = KMeansInit::minibatch, .tolerance = 0});
  EXPECT_TRUE(result.converged);
  EXPECT_THAT(result.sizes, testing::Each(60));
  EXPECT_EQ(result.labels, plain_lloyd(data, {}, result.centers, 10).labels);
  EXPECT_GT(kmeans(context, data.view(), {.k = 150, .init = KMeansInit::random}).wgss, 10 * result.wgss);
}

TEST(MiniBatchSums, ResolveSmallValues) {
  std::mt19937 random(5);
  std::normal_distribution<double> normal;
  std::vector<double> values(Index{700} * 20);
  for (double& value : values) value = normal(random);
  Context context = cpu_context();
  const auto fit_scaled = [&](int exponent) {
    std::vector<double> scaled = values;
    for (double& value : scaled) value = std::ldexp(value, exponent);
    const KMeansOptions options{.k = 12, .init = KMeansInit::random, .algorithm = KMeansAlgorithm::minibatch};
    return std::ldexp(kmeans(context, row_major(std::as_const(scaled).data(), 700, 20), options).wgss,
                      -2 * exponent);
  };
  const double expected = fit_scaled(0);
  for (const int exponent : {-120, -133, -250, -340})
    EXPECT_NEAR(fit_scaled(exponent), expected, 1e-3 * expected) << exponent;
}

TEST(MiniBatchStart, IsTheDefaultOnlyOnLargeProblems) {
  EXPECT_EQ(resolve_init({}, 1'000'000, 384, 4096), KMeansInit::minibatch);
  EXPECT_EQ(resolve_init({}, 60'000, 784, 1000), KMeansInit::minibatch);
  EXPECT_EQ(resolve_init({}, 1'000'000, 5, 10), KMeansInit::kmeans_plus_plus);
  EXPECT_EQ(resolve_init({}, 5000, 64, 200), KMeansInit::kmeans_plus_plus);
  EXPECT_EQ(resolve_init({.init = KMeansInit::random}, 1'000'000, 384, 4096), KMeansInit::random);
}

TEST(MiniBatchCheckpoint, AResumedFitEqualsAnUninterruptedOne) {
  const Scratch directory;
  const Sample data = make_sample(Kind::uniform, 3000, 3, false, 5);
  KMeansOptions options{.k = 7, .init = KMeansInit::minibatch, .restarts = 2};
  Context baseline = cpu_context();
  const KMeansResult expected = kmeans(baseline, data.view(), options);
  options.checkpoint = directory.path("checkpoint");
  int interruption_count = 0;
  for (bool is_finished = false; !is_finished && interruption_count < 100;) {
    int update_count = 0;
    Context context({.device = {Device::Kind::cpu}, .on_progress = [&](const Progress& progress) {
                       return progress.stage != "mini-batch k-means" || ++update_count < 20;
                     }});
    try {
      expect_identical(kmeans(context, data.view(), options), expected);
      is_finished = true;
    } catch (const Cancelled&) {
      ++interruption_count;
    }
  }
  EXPECT_THAT(interruption_count, testing::AllOf(testing::Gt(2), testing::Lt(100)));
}

}  // namespace
}  // namespace botrys::test
