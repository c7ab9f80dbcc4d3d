#include "host/kmeans/warm_starts.h"

#include <tuple>

#include "host/kmeans/starts.h"
#include "host/shuffle.h"
#include "kernels/nearest.h"

namespace botrys {

std::vector<double> add_best_center(const PreparedProblem& data, std::vector<double> centers) {
  constexpr Index kCandidateCount = 16;
  constexpr Index kRowsPerCenter = 16;
  const Index cols = data.problem().cols;
  const Index k = std::ssize(centers) / cols;
  const std::vector<Index> rows =
      spread_sample(data.problem().rows, std::max<Index>(256, kRowsPerCenter * k), kernels::RandomStream(k));
  const std::vector<double> sample = fetch_centers(data.rows(), rows);
  const auto get_distance = [&](Index i, const double* center) {
    return kernels::reference_distance(&sample[i * cols], center, cols);
  };
  std::vector<double> distances(rows.size(), HUGE_VAL);
  data.rows().runtime().pool().parallel_for(
      std::ssize(rows), kernels::grain_for(k * cols), [&](Index begin, Index end, int) {
        for (Index i = begin; i < end; ++i) {
          for (Index j = 0; j < k; ++j)
            distances[i] = std::min(distances[i], get_distance(i, &centers[j * cols]));
        }
      });

  // The candidates lie at equal steps of the cumulative WGSS.
  std::vector<double> cumulative_wgss(rows.size());
  for (Index i = 0; i < std::ssize(rows); ++i)
    cumulative_wgss[i] = (i > 0 ? cumulative_wgss[i - 1] : 0) + data.weight(rows[i]) * distances[i];
  std::pair<double, Index> best{-1, 0};
  for (Index step = 0; step < kCandidateCount; ++step) {
    const double target = cumulative_wgss.back() * (static_cast<double>(step) + 0.5) / kCandidateCount;
    const Index candidate = std::min(
        std::ranges::lower_bound(cumulative_wgss, target) - cumulative_wgss.begin(), std::ssize(rows) - 1);
    double gain = 0;
    for (Index i = 0; i < std::ssize(rows); ++i)
      gain += data.weight(rows[i]) * std::max(0.0, distances[i] - get_distance(i, &sample[candidate * cols]));
    best = std::max(best, {gain, candidate});
  }
  const auto best_row = std::span(sample).subspan(best.second * cols, cols);
  centers.insert(centers.end(), best_row.begin(), best_row.end());
  return centers;
}

std::vector<double> merge_closest_centers(std::vector<double> centers, std::span<const Index> sizes) {
  const Index k = std::ssize(sizes);
  const Index cols = std::ssize(centers) / k;
  const auto get_fraction = [&](Index a, Index b) {
    return static_cast<double>(sizes[b]) / static_cast<double>(std::max<Index>(sizes[a] + sizes[b], 1));
  };
  std::tuple<double, Index, Index> best{HUGE_VAL, 0, 1};
  for (Index b = 1; b < k; ++b) {
    for (Index a = 0; a < b; ++a) {
      const double distance = kernels::reference_distance(&centers[a * cols], &centers[b * cols], cols);
      best = std::min(best, {static_cast<double>(sizes[a]) * get_fraction(a, b) * distance, a, b});
    }
  }
  const auto [cost, target, source] = best;
  for (Index c = 0; c < cols; ++c)
    centers[target * cols + c] +=
        get_fraction(target, source) * (centers[source * cols + c] - centers[target * cols + c]);
  centers.erase(centers.begin() + source * cols, centers.begin() + (source + 1) * cols);
  return centers;
}

}  // namespace botrys
