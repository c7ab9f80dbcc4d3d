#include <gmock/gmock.h>

#include "tests/support/backends.h"
#include "tests/support/pair_oracle.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

std::vector<double> cells(const Matrix& matrix) {
  std::vector<double> all;
  for (Index i = 0; i < matrix.rows() * matrix.cols(); ++i)
    all.push_back(matrix.at(i / matrix.cols(), i % matrix.cols()));
  return all;
}

class Distances : public OnBackend {
 protected:
  std::vector<double> condensed(const Sample& data, const std::string& metric,
                                std::vector<ColumnKind> kinds = {}) {
    return cells(
        distance_matrix(context(), {data.view(), Metric::parse(metric), kinds}, {.condensed = true}));
  }
};

TEST_P(Distances, EveryMetricFollowsItsDefinition) {
  for (const std::string& name : metric_names()) {
    for (int variant = 0; variant < 8; ++variant) {
      const bool single = variant % 2 == 0, gaps = variant / 2 % 2 == 1;
      SCOPED_TRACE(name + ", variant " + std::to_string(variant));
      const PairCase c(name, variant < 4 ? 133 : 90,
                       variant < 4             ? 5
                       : name == "mahalanobis" ? 20
                                               : 70,
                       single, gaps);
      const std::vector<double> actual = cells(distance_matrix(context(), c.pairs())),
                                expected = c.expected();
      ASSERT_EQ(actual.size(), expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i)
        ASSERT_NEAR(actual[i], expected[i], (single ? 5e-6 : 1e-12) * (0.2 + expected[i])) << i;
    }
  }
}

TEST_P(Distances, EveryShapeOfOutputHasTheSameValues) {
  const Index n = 1100, split = 77;  // More than one block.
  const Sample data = make_sample(Kind::uniform, n, 2, true, 1);
  const Matrix square = distance_matrix(context(), {data.view()});
  std::vector<double> upper, across;
  for (Index i = 0; i < n; ++i) {
    ASSERT_EQ(square.at(i, i), 0);
    for (Index j = i + 1; j < n; ++j) {
      ASSERT_EQ(square.at(i, j), square.at(j, i));
      upper.push_back(square.at(i, j));
      if (i < split && j >= split) across.push_back(square.at(i, j));
    }
  }
  const Matrix packed = distance_matrix(context(), {data.view()}, {.condensed = true});
  EXPECT_EQ(cells(packed), upper);
  EXPECT_EQ(cells(distance_matrix(context(), {data.view()}, {.split = split})), across);
  EXPECT_EQ(cells(distance_matrix(context(), {packed.view, {Metric::Kind::given}})), cells(square));
}

TEST_P(Distances, SmallInputsThatBreakOtherSoftware) {
  EXPECT_THAT(condensed(Sample({16384, 16384.25}, 1, true), "euclidean"), ElementsAre(0.25));
  EXPECT_THAT(condensed(Sample({0, 0x1p100, 0x1p-100}, 1, true), "euclidean"),
              ElementsAre(0x1p100, 0x1p-100, 0x1p100));
  EXPECT_THAT(condensed(Sample({0, 0, 1e30, 1e-30}, 2, true), "minkowski:200"),
              ElementsAre(DoubleNear(1e30, 1e24)));
  EXPECT_THAT(condensed(Sample({-30, -20, -5}, 1), "gower"), Pointwise(DoubleNear(1e-15), {0.4, 1.0, 0.6}));
  EXPECT_THAT(condensed(Sample({0, 7, 0, 9, 5, 9}, 2), "gower", {ColumnKind::nominal, ColumnKind::nominal}),
              ElementsAre(0.5, 1, 0.5));
  EXPECT_THAT(condensed(Sample({1, NAN, 3, 7, 4, 5, NAN, 3}, 4), "euclidean"),
              ElementsAre(DoubleNear(7.071068, 1e-6)));
  EXPECT_THAT(condensed(Sample({0, 0, 0, 0}, 2), "jaccard"), ElementsAre(0));
  const std::vector<double> by_column{0, 3, 6, 0, 4, 8};
  EXPECT_THAT(cells(distance_matrix(context(), {column_major(by_column.data(), 3, 2)}, {.condensed = true})),
              ElementsAre(5, 10, 5));
}

TEST_P(Distances, UndefinedDistancesAreNamed) {
  const auto message = [&](const Sample& data, const char* metric) {
    return error_of([&] { condensed(data, metric); });
  };
  for (const char* metric : {"euclidean", "chebyshev", "minkowski:3", "canberra", "gower", "hamming"}) {
    EXPECT_THAT(message(Sample({1, 1, 1, NAN, NAN, 2}, 2), metric),
                HasSubstr("rows 1 and 2 have no column in common"))
        << metric;
  }
  EXPECT_THAT(message(Sample({1, 2, 0, 0}, 2), "cosine"), HasSubstr("row 1: every value is zero"));
  EXPECT_THAT(message(Sample({1, 2, 3, 0.1, 0.1, 0.1}, 3), "correlation"),
              HasSubstr("row 1: every value is the same"));
  EXPECT_THAT(message(Sample({1, 2, 0, HUGE_VAL}, 2), "manhattan"),
              HasSubstr("row 1, column 1: the value is infinite"));
  EXPECT_THAT(message(Sample({1, 2, 2, 4, 4, 8}, 2), "mahalanobis"),
              HasSubstr("column 1: it follows from the columns before it"));
  EXPECT_THAT(message(Sample({1, 0, 2, 1}, 2), "dice"),
              HasSubstr("row 1, column 0: dice takes only 0 and 1"));
}

TEST_P(Distances, TheSixCoefficientsOfTwoItems) {
  const Sample items({1, 0, 0, 1, 1, 1, 1, 0, 1, 0}, 5);
  std::vector<double> similarities;
  for (const std::string& name : std::span(metric_names()).last(6)) {
    similarities.push_back(
        distance_matrix(context(), {items.view(), Metric::parse(name)}, {.as_similarity = true}).at(0, 1));
  }
  EXPECT_THAT(similarities,
              Pointwise(DoubleNear(1e-15), {3.0 / 5, 3.0 / 4, 3.0 / 7, 1.0 / 2, 2.0 / 3, 1.0 / 3}));
  EXPECT_EQ(distance_matrix(context(), {Sample({0, 3}, 1).view()}, {.as_similarity = true}).at(0, 1), 0.25);
}

INSTANTIATE_TEST_SUITE_P(All, Distances, testing::ValuesIn(all_backends()), backend_name);

// 65,537 rows have more than 2^31 pairs, and they stream through a few megabytes.
TEST(DistanceStream, PairsPast32BitsAreInOrder) {
  constexpr Index kRows = 65'537;
  std::vector<float> line(kRows);
  for (Index i = 0; i < kRows; ++i) line[i] = static_cast<float>(i);
  Context context({.device = {Device::Kind::cpu}, .memory_limit = 200 << 20});
  DistanceStream stream(context, {row_major(line.data(), kRows, 1), {Metric::Kind::manhattan}},
                        {.condensed = true});
  Index row = 0, total = 0;
  while (const auto block = stream.next()) {
    const auto view = std::get<MatrixView<float>>(*block);
    for (Index at = 0; at < view.rows; at += kRows - 1 - row++) {
      ASSERT_EQ(view.data[at], 1);
      ASSERT_EQ(view.data[at + kRows - 2 - row], kRows - 1 - row);
    }
    total += view.rows;
  }
  EXPECT_EQ(total, kRows * (kRows - 1) / 2);
}

TEST(Similarities, GiveDistancesOnlyIfNonNegativeDefinite) {
  Context context = cpu_context();
  EXPECT_THAT(cells(distances_from_similarities(context, Sample({1, 0.5, 0.5, 1}, 2).view())),
              ElementsAre(0, 1, 1, 0));
  const auto message = [&](const Sample& s) {
    return error_of([&] { distances_from_similarities(context, s.view()); });
  };
  EXPECT_THAT(message(Sample({1, 0.9, 0, 0.9, 1, 0.9, 0, 0.9, 1}, 3)),
              HasSubstr("not non-negative definite"));
  EXPECT_THAT(message(Sample({2, 0, 0, 1}, 2)), HasSubstr("the diagonal must be 1"));
  EXPECT_THAT(message(Sample({1, 0.2, 0.3, 1}, 2)), HasSubstr("not symmetric"));
}

}  // namespace
}  // namespace botrys::test
