#include "host/plots/typical.h"

#include <numeric>

#include "host/pairs/space.h"
#include "host/shuffle.h"

namespace botrys::plots {
namespace {

constexpr Index kMostPairs = 50'000'000, kLeastJudges = 50;

std::vector<double> squares_from(const Matrix& values, std::span<const kernels::Place> rows,
                                 const double* centre) {
  std::vector<double> squares(rows.size());
  std::visit(
      [&](auto view) {
        for (std::size_t i = 0; i < rows.size(); ++i) {
          for (Index c = 0; c < view.cols; ++c) squares[i] += std::pow(view(rows[i], c) - centre[c], 2);
        }
      },
      values.view);
  return squares;
}

std::vector<double> distance_sums(const Scene& scene, kernels::PairEngine& engine,
                                  std::span<const kernels::Place> rows,
                                  std::span<const kernels::Place> judges) {
  std::vector<double> sums(rows.size()), block;
  const std::size_t height = std::max<std::size_t>(4, (1 << 20) / rows.size());
  for (std::size_t first = 0; first < judges.size(); first += height) {
    const auto some = judges.subspan(first, std::min(height, judges.size() - first));
    block.resize(some.size() * rows.size());
    engine.between(some, rows, block.data());
    for (const double* distance = block.data(); const kernels::Place judge : some) {
      const double weight = RowGroups{scene.data.weights}.weight(judge);
      for (double& sum : sums) sum += weight * *distance++;
    }
  }
  return sums;
}

}  // namespace

TypicalRows typical_rows(const Scene& scene, std::span<const Label> clusters, Index count) {
  const Dataset& data = scene.data;
  const std::span<const Index> medoids = scene.findings.medoids;
  std::vector<std::vector<kernels::Place>> members(scene.groups());
  for (kernels::Place r = 0; r < std::ssize(scene.labels); ++r) members[scene.labels[r]].push_back(r);
  const Features features = summable_features(scene.runtime(), data.pairs(), {});
  const bool by_mean =
      medoids.empty() && features.metric.form == kernels::Form::squares && !features.scales.has_missing;
  const Index most_judges = std::max(kLeastJudges, kMostPairs / data.rows());
  std::optional<PairSpace> space;
  if (!by_mean)
    space.emplace(scene.runtime(), features, PairJob{"typical rows", static_cast<double>(kMostPairs)});
  const GroupMeans means = by_mean ? group_means(scene.runtime(), features.values.view,
                                                 {data.weights, scene.labels, scene.groups()})
                                   : GroupMeans();

  TypicalRows typical{
      {},
      by_mean ? "Typical rows are those nearest to their cluster's mean, in the space that was clustered."
      : !medoids.empty() ? "Typical rows are the medoid and those nearest to it."
      : std::ranges::max(scene.sizes) <= most_judges
          ? "Typical rows are those with the least mean distance to their cluster's rows."
          : fmt::format("Typical rows are those with the least mean distance to at most {} random rows of "
                        "their cluster.",
                        fmt::group_digits(most_judges))};
  for (const Label j : clusters) {
    const std::vector<kernels::Place>& rows = members[j];
    const std::vector<kernels::Place> judges =
        medoids.empty()
            ? items_at<kernels::Place>(rows, spread_sample(std::ssize(rows), most_judges,
                                                           kernels::RandomStream(scene.options.seed)))
            : std::vector{static_cast<kernels::Place>(medoids[j])};
    const std::vector<double> scores =
        by_mean ? squares_from(features.values, rows, &means.means[j * features.values.cols()])
                : distance_sums(scene, space->engine(), rows, judges);
    std::vector<Index> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    const auto rank = [&](Index i) {
      return std::tuple(std::isnan(scores[i]) ? HUGE_VAL : scores[i],
                        !medoids.empty() && rows[i] != medoids[j], i);
    };
    std::ranges::partial_sort(order, order.begin() + std::min(count, std::ssize(order)), {}, rank);
    order.resize(std::min(count, std::ssize(order)));
    for (Index& row : order) row = rows[row];
    typical.rows.push_back(order);
  }
  return typical;
}

}  // namespace botrys::plots
