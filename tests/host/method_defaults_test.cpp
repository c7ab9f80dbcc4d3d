// The default options on data that defeats a single start or a plain rule.
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "tests/support/backends.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Row r is normal around the center r mod k, with deviation 1. The centers are uniform in [0, extent).
std::vector<double> make_blobs(Index row_count, Index column_count, Index k, double extent, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<double> centers(k * column_count);
  for (double& value : centers) value = extent * std::uniform_real_distribution<>()(generator);
  std::vector<double> values(row_count * column_count);
  for (Index i = 0; i < std::ssize(values); ++i)
    values[i] = centers[i % (k * column_count)] + std::normal_distribution<>()(generator);
  return values;
}

Index count_distinct_labels(std::span<const Label> labels, Index first, Index step) {
  std::set<Label> distinct;
  for (Index r = first; r < std::ssize(labels); r += step) distinct.insert(labels[r]);
  return std::ssize(distinct);
}

class MethodDefaults : public testing::Test {
 protected:
  std::string notices;
  Context context{{.device = Device::parse("cpu"),
                   .threads = 2,
                   .on_notice = [this](std::string_view notice) { notices += notice; }}};
};

TEST_F(MethodDefaults, OutliersDoNotTakeTheComponents) {
  for (const unsigned seed : {1, 2, 3}) {
    std::vector<double> values = make_blobs(128, 3, 2, 30, seed);
    for (Index i = 0; i < 8; ++i) values[(120 + i) * 3 + i % 3] = 500 * std::pow(2.2, i);
    const Sample data(values, 3);
    const GmmResult fit = gmm(context, data.view(), {.first_k = 3, .last_k = 3});
    EXPECT_THAT(fit.sizes, ElementsAre(60, 60, 8)) << seed;
    double previous_loglik = -HUGE_VAL;
    for (const int restarts : {1, 2, 3, 5, 9, 20}) {
      const double loglik =
          gmm(context, data.view(),
              {.first_k = 4, .last_k = 4, .families = {Family::parse("VVV")}, .restarts = restarts})
              .loglik;
      EXPECT_GE(loglik, previous_loglik) << seed << ", " << restarts;
      previous_loglik = loglik;
    }
  }
}

TEST_F(MethodDefaults, TheSuggestedKIsTheNumberOfBlobs) {
  for (const Index k : {20, 35, 50}) {
    const Sample data(make_blobs(20'000, 8, k, 70, k), 8, true);
    EXPECT_EQ(kmeans_sweep(context, data.view(), {.k = 1}, 60).suggested.k, k);
  }
  EXPECT_FALSE(
      kmeans_sweep(context, Sample(make_blobs(3000, 10, 1, 0, 1), 10).view(), {.k = 1}, 20).clear_drop);
  gmm(context, Sample(make_blobs(500, 2, 6, 70, 1), 2).view(), {.last_k = 3});
  EXPECT_THAT(notices, HasSubstr("the last of the range"));
}

TEST_F(MethodDefaults, PamComesNearTheBestKnownCost) {
  const Sample data(make_blobs(1600, 11, 6, 2, 5), 11, true);
  for (const Index k : {4, 8}) {
    const double best_cost = pam(context, {data.view()}, {.k = k, .restarts = 40, .seed = 9}).cost;
    EXPECT_LT(pam(context, {data.view()}, {.k = k}).cost, 1.005 * best_cost) << k;
  }
}

TEST_F(MethodDefaults, MedoidsAreTheMostCompleteRowsOfTheirClusters) {
  for (const bool lacks_column : {false, true}) {
    std::vector<double> values = make_blobs(202, 5, 1, 0, 3);
    for (Index r = 0; r < 202; ++r) {
      for (Index c = 1; c < 5; ++c) values[r * 5 + c] += r % 2 == 0 ? 0 : 30;
      values[r * 5] = static_cast<double>(r / 2 % 2);
      if (lacks_column && r % 2 == 1) values[r * 5 + 4] = NAN;
    }
    for (const Index r : {199, 201}) std::fill_n(&values[r * 5 + 1], 4, NAN);
    const Sample data(values, 5);
    const PamResult fit = pam(context, {data.view(), Metric::parse("gower")}, {.k = 2});
    const std::span labels = std::span(fit.labels).first(198);
    EXPECT_EQ(count_distinct_labels(labels, 0, 2), 1) << lacks_column;
    EXPECT_EQ(count_distinct_labels(labels, 1, 2), 1) << lacks_column;
    EXPECT_NE(labels[0], labels[1]) << lacks_column;
  }
}

TEST_F(MethodDefaults, ADuplicateRowDoesNotDecideTheCut) {
  std::vector<double> values = make_blobs(121, 3, 3, 60, 2);
  std::copy_n(values.begin(), 3, values.end() - 3);
  EXPECT_LE(cut_tree(hclust(context, {Sample(values, 3).view()}).tree, {}).k, 3);
}

TEST_F(MethodDefaults, CollapsedFuzzyCentersAreNotConverged) {
  EXPECT_FALSE(fuzzy(context, Sample(make_blobs(400, 100, 1, 0, 1), 100).view(), {{.k = 3}}).converged);
  EXPECT_THAT(notices, HasSubstr("--fuzziness"));
}

}  // namespace
}  // namespace botrys::test
