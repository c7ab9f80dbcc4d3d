// Prediction from memory, on every backend, against plain oracles.
#include <gmock/gmock.h>

#include <numbers>

#include "tests/support/backends.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::HasSubstr;

class Models : public OnBackend {
 protected:
  Prediction reloaded(const Model& model, const AnyMatrixView& rows, bool memberships = false) {
    const std::string text = format_model(model);
    const Model again = parse_model(text, "m");
    EXPECT_EQ(format_model(again), text);
    return predict(context(), again, rows, memberships);
  }

  // Rows that come in blocks of other sizes than the fit's, or one by one, get the same labels.
  void expect_fitted_labels(const Model& model, const Sample& data, const std::vector<Label>& labels) {
    EXPECT_EQ(reloaded(model, data.view()).labels, labels);
    for (const auto& [first, count] : {std::pair<Index, Index>(7, 1), {data.rows / 3, 37}}) {
      const auto some = [&, from = first, rows = count](auto view) -> AnyMatrixView {
        return row_major(&view(from, 0), rows, view.cols);
      };
      EXPECT_THAT(predict(context(), model, std::visit(some, data.view())).labels,
                  testing::ElementsAreArray(&labels[first], count));
    }
  }
};

double squared_distance(const double* a, const double* b, Index cols) {
  double sum = 0;
  for (Index c = 0; c < cols; ++c) sum += (a[c] - b[c]) * (a[c] - b[c]);
  return sum;
}

TEST_P(Models, KMeansGivesFittedRowsTheirLabelsAndNewRowsTheNearestCentre) {
  for (int kind = 0; kind < kKinds; ++kind) {
    for (const Index cols : {3, 20}) {
      SCOPED_TRACE(kind);
      const bool single = (kind + cols) % 2 == 0;
      const Sample data = make_sample(static_cast<Kind>(kind), 300, cols, single, 1),
                   fresh = make_sample(static_cast<Kind>(kind), 200, cols, single, 2);
      const KMeansResult fit = kmeans(context(), data.view(), {.k = 6, .restarts = 1, .max_iterations = 5});
      const Model model = model_of({data.view()}, fit);
      expect_fitted_labels(model, data, fit.labels);
      const std::vector<Label> labels = reloaded(model, fresh.view()).labels;
      for (Index r = 0; r < fresh.rows; ++r) {
        std::vector<double> distances(6);
        for (Index j = 0; j < 6; ++j)
          distances[j] = squared_distance(fresh.row(r), &fit.centers[j * cols], cols);
        ASSERT_EQ(labels[r], std::ranges::min_element(distances) - distances.begin()) << r;
      }
    }
  }
}

TEST_P(Models, PamKeepsTheFitsScalesAndItsRuleForTies) {
  for (const char* name : {"euclidean", "seuclidean", "mahalanobis", "manhattan", "canberra", "gower",
                           "hamming", "minkowski:3"}) {
    SCOPED_TRACE(name);
    const Sample data = make_sample(Kind::lattice, 150, 4, std::string_view(name).size() % 2 == 0, 3);
    const PairData pairs{data.view(), Metric::parse(name)};
    const PamResult fit = pam(context(), pairs, {.k = 5, .restarts = 1});
    expect_fitted_labels(model_of(pairs, fit), data, fit.labels);
  }
}

TEST_P(Models, GowerMeasuresNewRowsInTheFitsRanges) {
  const Sample data({0, 0, 1, 0, 0, 0, 99, 1, 100, 1, 99, 1}, 2);
  const PairData pairs{data.view(), Metric::parse("gower")};
  const Model model = model_of(pairs, pam(context(), pairs, {.k = 2}));
  // In the range of these rows alone, the first column would decide.
  const Sample fresh({48, 0.6, 51, 0.4, NAN, 0.9}, 2);
  EXPECT_THAT(reloaded(model, fresh.view()).labels, testing::ElementsAre(1, 0, 1));
}

TEST_P(Models, MixturesAndFuzzyClustersRepeatTheirMemberships) {
  const Index rows = on_gpu() ? 600 : 7000;  // The larger one stays in float.
  const Sample data = make_sample(Kind::uniform, rows, 8, true, 4);
  for (const char* family : {"VII", "VVI", "EEE", "VVV"}) {
    const GmmResult fit = gmm(context(), data.view(),
                              {.first_k = 3,
                               .last_k = 3,
                               .families = {Family::parse(family)},
                               .restarts = 1,
                               .max_iterations = 3,
                               .memberships = true});
    expect_fitted_labels(model_of(fit), data, fit.labels);
    const Prediction again = reloaded(model_of(fit), data.view(), true);
    EXPECT_EQ(again.memberships, fit.memberships) << family;
    EXPECT_EQ(again.log_densities, fit.log_densities) << family;
  }
  const FuzzyResult fit =
      fuzzy(context(), data.view(),
            {.search = {.k = 4, .restarts = 1, .max_iterations = 3}, .fuzziness = 1.5, .memberships = true});
  expect_fitted_labels(model_of({data.view()}, fit), data, fit.labels);
  EXPECT_EQ(reloaded(model_of({data.view()}, fit), data.view(), true).memberships, fit.memberships);
}

TEST_P(Models, ANewRowGetsTheMixturesDensityHoweverFarItIs) {
  const Model model{.method = Model::Method::gmm,
                    .k = 2,
                    .cols = 1,
                    .mixture = {Family::parse("V"), 2, 1, {0.25, 0.75}, {0, 3}, {1e-24, 4}},
                    .frame = {Precision::float32, {0}}};
  const Sample fresh({2, 1e9}, 1, true);
  const Prediction found = reloaded(model, fresh.view());
  for (Index r = 0; r < 2; ++r) {
    const double expected =
        std::log(0.75 / std::sqrt(8 * std::numbers::pi)) - std::pow(fresh.values[r] - 3, 2) / 8;
    EXPECT_NEAR(found.log_densities[r], expected, 1e-5 * std::abs(expected));
    EXPECT_EQ(found.labels[r], 1);
  }
}

TEST_P(Models, RefusesRowsThatDoNotFit) {
  const Model model{.k = 2, .cols = 2, .centers = {0, 0, 1, 1}};
  EXPECT_THAT(error_of([&] {
                predict(context(), model, Sample({1, 2, 3}, 3).view());
              }),
              HasSubstr("3 columns, but the model has 2"));
  EXPECT_THAT(error_of([&] {
                predict(context(), model, Sample({1, 2, 3, NAN}, 2).view());
              }),
              HasSubstr("row 1, column 1"));
  EXPECT_THAT(error_of<UsageError>([&] {
                predict(context(), model, Sample({1, 2}, 2).view(), true);
              }),
              HasSubstr("no memberships"));
}

INSTANTIATE_TEST_SUITE_P(, Models, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
