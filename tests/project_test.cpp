// Projections, against published values and their definitions.
#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/iris.h"
#include "tests/support/samples.h"

namespace botrys::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

using Projections = OnBackend;

// Air miles between ten US cities, as in examples/cities.csv.
// clang-format off
const std::array<double, 100> kMileages{
    0, 587, 1212, 701, 1936, 604, 748, 2139, 2182, 543,
    587, 0, 920, 940, 1745, 1188, 713, 1858, 1737, 597,
    1212, 920, 0, 879, 831, 1726, 1631, 949, 1021, 1494,
    701, 940, 879, 0, 1374, 968, 1420, 1645, 1891, 1220,
    1936, 1745, 831, 1374, 0, 2339, 2451, 347, 959, 2300,
    604, 1188, 1726, 968, 2339, 0, 1092, 2594, 2734, 923,
    748, 713, 1631, 1420, 2451, 1092, 0, 2571, 2408, 205,
    2139, 1858, 949, 1645, 347, 2594, 2571, 0, 678, 2442,
    2182, 1737, 1021, 1891, 959, 2734, 2408, 678, 0, 2329,
    543, 597, 1494, 1220, 2300, 923, 205, 2442, 2329, 0,
};
// clang-format on

void expect_same_up_to_sign(const Matrix& a, const Matrix& b, double tolerance) {
  ASSERT_EQ(a.cols(), b.cols());
  for (Index c = 0; c < a.cols(); ++c) {
    double product = 0;
    for (Index r = 0; r < a.rows(); ++r) product += a.at(r, c) * b.at(r, c);
    for (Index r = 0; r < a.rows(); ++r)
      ASSERT_NEAR(a.at(r, c), product < 0 ? -b.at(r, c) : b.at(r, c), tolerance) << r << ", " << c;
  }
}

// R's prcomp, lda and cmdscale.
TEST_P(Projections, ReproduceIrisAndTheMileages) {
  std::vector<double> centimeters = iris_mm();
  for (double& value : centimeters) value /= 10;
  const Sample iris(centimeters, 4);
  std::vector<Label> species(150);
  for (Label row = 0; row < 150; ++row) species[row] = row / 50;
  const Projection pca = project(context(), {iris.view()});
  EXPECT_THAT(pca.all_eigenvalues,
              Pointwise(DoubleNear(1e-7), {4.22824171, 0.24267075, 0.07820950, 0.02383509}));
  EXPECT_NEAR(pca.coordinates.at(0, 0), -2.684126, 1e-6);

  const Projection canonical = project(context(), {iris.view()}, {ProjectMethod::canonical, 4, species});
  EXPECT_THAT(canonical.eigenvalues, Pointwise(DoubleNear(1e-6), {32.191929, 0.285391}));
  for (Index c = 0; const double expected : {-0.82938, -1.53447, 2.20121, 2.81046})
    EXPECT_NEAR(canonical.coefficients[2 * c++], expected, 1e-5);
  EXPECT_NEAR(canonical.coordinates.at(0, 0), -8.0617998, 1e-6);

  const Projection map =
      project(context(), {row_major(kMileages.data(), 10, 10), {Metric::Kind::given}}, {ProjectMethod::mds});
  EXPECT_THAT(map.eigenvalues, Pointwise(DoubleNear(0.1), {9582144.3, 1686820.2}));
  EXPECT_THAT((std::array{map.coordinates.at(0, 0), map.coordinates.at(0, 1)}),
              Pointwise(DoubleNear(1e-3), {-718.759, 142.994}));
  EXPECT_LT(map.all_eigenvalues.back(), 0);
}

// The three shapes take the whole solver, Lanczos on a matrix, and Lanczos on the data.
TEST_P(Projections, MdsOfEuclideanDistancesIsPca) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>(60, 7), {270, 260}, {30, 2100}}) {
    if (on_gpu() && rows > 100) continue;
    const Sample data = make_sample(Kind::uniform, rows, cols, false, 5);
    std::vector<double> weights(rows);
    for (Index r = 0; r < rows; ++r) weights[r] = static_cast<double>(r % 4);
    const Projection pca = project(context(), {data.view()}, {.dims = 3, .weights = weights}),
                     mds = project(context(), {data.view()},
                                   {.method = ProjectMethod::mds, .dims = 3, .weights = weights});
    expect_same_up_to_sign(pca.coordinates, mds.coordinates, 1e-7);
    EXPECT_NEAR(mds.eigenvalues[2] / pca.eigenvalues[2],
                std::accumulate(weights.begin(), weights.end(), -1.0), 1e-7);
  }
}

// The covariance times the first axis, by plain sums, must be the axis times its eigenvalue.
void expect_first_component(const Projection& found, const Sample& data, std::span<const double> weights) {
  const Index cols = std::ssize(found.means), rows = std::ssize(weights), dims = found.coordinates.cols();
  const double mass = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> means(cols), image(cols);
  for (Index i = 0; i < rows * cols; ++i) means[i % cols] += weights[i / cols] * data.values[i] / mass;
  EXPECT_THAT(found.means, Pointwise(DoubleNear(1e-9), means));
  for (Index r = 0; r < rows; ++r) {
    double score = 0;
    for (Index c = 0; c < cols; ++c) score += (data.row(r)[c] - means[c]) * found.coefficients[c * dims];
    ASSERT_NEAR(found.coordinates.at(r, 0), score, 1e-8);
    for (Index c = 0; c < cols; ++c)
      image[c] += weights[r] * score * (data.row(r)[c] - means[c]) / (mass - 1);
  }
  for (Index c = 0; c < cols; ++c)
    EXPECT_NEAR(image[c] / found.eigenvalues[0], found.coefficients[c * dims], 1e-9);
}

// Many rows take shortcuts that start from every so many of them. Here those see nothing of the first axis.
TEST_P(Projections, PcaDoesNotTrustItsSample) {
  constexpr Index kRows = 3200;
  for (const Index cols : {13, 403}) {
    std::vector<double> values = make_sample(Kind::uniform, kRows, cols, false, 9).values, weights(kRows);
    for (Index r = 0; r < kRows; ++r) {
      weights[r] = static_cast<double>(1 + r % 3);
      for (Index c = 0; c < 2; ++c) values[r * cols + c] *= 100;
      values[r * cols + cols - 1] = r % 4 == 0 ? 0 : r % 2 == 0 ? 50 : -50;
    }
    const Sample data(values, cols);
    const Projection found = project(context(), {data.view()}, {.weights = weights});
    EXPECT_GT(found.coefficients[2 * (cols - 1)], 0.99);
    expect_first_component(found, data, weights);
    Context alone({.threads = 1});
    EXPECT_EQ(project(alone, {data.view()}, {.weights = weights}).coefficients, found.coefficients);
  }
}

// The rows are plus and minus the unit vectors, so that every eigenvalue but the first is the same.
TEST_P(Projections, EqualEigenvaluesGetOrthogonalAxes) {
  constexpr Index kCols = 40;
  std::vector<double> values(2 * kCols * kCols);
  for (Index r = 0; r < 2 * kCols; ++r) values[r * kCols + r / 2] = (r % 2 == 0 ? 1 : -1) * (r < 2 ? 3 : 1);
  const Projection found = project(context(), {Sample(values, kCols).view()}, {.dims = 4});
  EXPECT_THAT(found.eigenvalues, Pointwise(DoubleNear(1e-14), {18.0 / 79, 2.0 / 79, 2.0 / 79, 2.0 / 79}));
  for (Index i = 0; i < 16; ++i) {
    double product = 0;
    for (Index c = 0; c < kCols; ++c)
      product += found.coefficients[4 * c + i / 4] * found.coefficients[4 * c + i % 4];
    EXPECT_NEAR(product, i / 4 == i % 4 ? 1 : 0, 1e-13);
  }
}

TEST_P(Projections, LandmarksRecoverRowsThatLieInFewDimensions) {
  const Sample data = make_sample(Kind::blobs, 3000, 3, false, 6);
  const Projection sampled =
      project(context(), {data.view()}, {.method = ProjectMethod::mds, .landmarks = 20});
  EXPECT_EQ(sampled.landmarks, 20);
  expect_same_up_to_sign(sampled.coordinates, project(context(), {data.view()}).coordinates, 1e-6);
  EXPECT_EQ(project(context(), {data.view()}, {ProjectMethod::mds}).landmarks, 0);
}

TEST_P(Projections, LandmarksFindASmallFarGroup) {
  std::vector<double> values = make_sample(Kind::uniform, 300, 12, false, 8).values;
  for (Index r = 100; r < 102; ++r) values[r * 12 + 5] += 100;
  const Sample data(values, 12);
  const auto leading = [&](Index landmarks) {
    return project(context(), {data.view(), {Metric::Kind::manhattan}},
                   {.method = ProjectMethod::mds, .landmarks = landmarks})
        .eigenvalues[0];
  };
  EXPECT_NEAR(leading(20) / leading(300), 1, 0.05);
}

TEST_P(Projections, WeightsCountCopiesFarFromTheOrigin) {
  const Sample data = make_sample(Kind::offset, 40, 3, false, 7);
  std::vector<double> weights, copies = data.values;
  std::vector<Label> labels(40);
  for (Index r = 0; r < 40; ++r) labels[r] = static_cast<Label>(r % 3), weights.push_back(r < 10 ? 2 : 1);
  std::vector<Label> copied_labels = labels;
  copies.insert(copies.end(), data.row(0), data.row(10));
  copied_labels.insert(copied_labels.end(), labels.begin(), labels.begin() + 10);
  for (const ProjectMethod method : {ProjectMethod::pca, ProjectMethod::canonical, ProjectMethod::mds}) {
    expect_same_up_to_sign(
        project(context(), {data.view()}, {method, 2, labels, weights}).coordinates,
        project(context(), {Sample(copies, 3).view()}, {method, 2, copied_labels}).coordinates, 1e-6);
  }
}

TEST_P(Projections, NameWhatHasNoAxes) {
  const auto failure = [&](const Sample& data, ProjectMethod method) {
    return error_of([&] {
      project(context(), {data.view()}, {method, 2, std::array<Label, 4>{0, 0, 1, 1}});
    });
  };
  EXPECT_THAT(failure(Sample({0.1, 0.1, 0.1, 0.1}, 1), ProjectMethod::pca), HasSubstr("all rows are equal"));
  EXPECT_THAT(failure(Sample({0.1, 0.1, 0.1, 0.1}, 1), ProjectMethod::mds), HasSubstr("distance 0"));
  EXPECT_THAT(failure(Sample({1, 2, NAN, 4}, 1), ProjectMethod::pca), HasSubstr("row 2"));
  EXPECT_THAT(failure(Sample({1, 5, 2, 5, 3, 6, 5, 6}, 2), ProjectMethod::canonical),
              HasSubstr("column 1: within the groups, it is constant"));
  EXPECT_EQ(project(context(), {Sample({1, 2, 2, 4, 3, 6}, 2).view()}).coordinates.cols(), 1);
}

INSTANTIATE_TEST_SUITE_P(, Projections, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace botrys::test
