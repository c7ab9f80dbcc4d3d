#include "tests/support/kmeans_oracle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace botrys::test {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

double weight_of(std::span<const double> weights, Index row) { return weights.empty() ? 1 : weights[row]; }

std::vector<Index> empty_clusters(std::span<const double> weights, const std::vector<Label>& labels,
                                  Index k) {
  std::vector<Index> empty(k);
  std::iota(empty.begin(), empty.end(), 0);
  for (Index r = 0; r < std::ssize(labels); ++r) {
    if (weight_of(weights, r) > 0) empty[labels[r]] = -1;
  }
  std::erase(empty, -1);
  return empty;
}

void move_to_means(const Sample& data, std::span<const double> weights, KMeansResult& fit) {
  std::vector<Quad> sums(fit.centers.size()), totals(fit.k);
  for (Index r = 0; r < data.rows; ++r) {
    totals[fit.labels[r]] += weight_of(weights, r);
    for (Index c = 0; c < data.cols; ++c)
      sums[fit.labels[r] * data.cols + c] += weight_of(weights, r) * data.row(r)[c];
  }
  for (Index i = 0; i < std::ssize(sums); ++i) {
    if (totals[i / data.cols] > 0) fit.centers[i] = static_cast<double>(sums[i] / totals[i / data.cols]);
  }
}

// Returns whether any cluster was empty.
bool repair(const Sample& data, std::span<const double> weights, KMeansResult& fit) {
  const std::vector<Index> empty = empty_clusters(weights, fit.labels, fit.k);
  std::vector<std::pair<double, Index>> farthest;
  for (Index r = 0; r < data.rows && !empty.empty(); ++r) {
    const double distance = squared_distance(data.row(r), &fit.centers[fit.labels[r] * data.cols], data.cols);
    if (weight_of(weights, r) > 0 && distance > 0) farthest.emplace_back(-distance, r);
  }
  std::sort(farthest.begin(), farthest.end());
  std::set<std::vector<double>> used;
  for (const auto& [distance, r] : farthest) {
    if (used.size() == empty.size() || !used.emplace(data.row(r), data.row(r) + data.cols).second) continue;
    std::copy_n(data.row(r), data.cols, &fit.centers[empty[used.size() - 1] * data.cols]);
  }
  return !empty.empty();
}

}  // namespace

double squared_distance(const double* a, const double* b, Index cols) {
  double sum = 0;
  for (Index c = 0; c < cols; ++c) sum += (a[c] - b[c]) * (a[c] - b[c]);
  return sum;
}

std::vector<Label> find_nearest_centers(const Sample& data, const std::vector<double>& centres) {
  std::vector<Label> labels;
  std::vector<double> distances(centres.size() / data.cols);
  for (Index r = 0; r < data.rows; ++r) {
    for (Index j = 0; j < std::ssize(distances); ++j)
      distances[j] = squared_distance(data.row(r), &centres[j * data.cols], data.cols);
    labels.push_back(
        static_cast<Label>(std::min_element(distances.begin(), distances.end()) - distances.begin()));
  }
  return labels;
}

KMeansResult plain_lloyd(const Sample& data, std::span<const double> weights, std::vector<double> centres,
                         Index max_iterations) {
  KMeansResult fit;
  fit.k = std::ssize(centres) / data.cols;
  fit.centers = std::move(centres);
  while (!fit.converged && fit.iterations < max_iterations) {
    const std::vector<Label> before = std::exchange(fit.labels, find_nearest_centers(data, fit.centers));
    move_to_means(data, weights, fit);
    fit.converged = !repair(data, weights, fit) && before == fit.labels;
    ++fit.iterations;
  }
  do {
    fit.labels = find_nearest_centers(data, fit.centers);
  } while (repair(data, weights, fit));
  return fit;
}

void expect_consistent(const Sample& data, std::span<const double> weights, const KMeansResult& result) {
  ASSERT_EQ(result.labels, find_nearest_centers(data, result.centers));
  EXPECT_TRUE(empty_clusters(weights, result.labels, result.k).empty());
  std::vector<Index> sizes(result.k);
  long double wgss = 0;
  for (Index r = 0; r < data.rows; ++r) {
    ++sizes[result.labels[r]];
    wgss += weight_of(weights, r) *
            squared_distance(data.row(r), &result.centers[result.labels[r] * data.cols], data.cols);
  }
  EXPECT_EQ(result.sizes, sizes);
  EXPECT_NEAR(result.wgss, static_cast<double>(wgss), 1e-13 * result.wgss);
}

void expect_identical(const KMeansResult& a, const KMeansResult& b) {
  EXPECT_EQ(a.labels, b.labels);
  EXPECT_EQ(a.centers, b.centers);
  EXPECT_EQ(a.wgss, b.wgss);
  EXPECT_EQ(a.iterations, b.iterations);
  EXPECT_EQ(a.converged, b.converged);
}

}  // namespace botrys::test
