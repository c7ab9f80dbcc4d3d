#include "host/kmeans/relocation.h"

#include <algorithm>

namespace botrys {
namespace {

constexpr Index kClustersPerRelocation = 6;  // At least; it limits how many centers move at once.

using RankedCluster = std::pair<double, Label>;

// Keeps the `count` lowest entries, in ascending order.
void keep_lowest(std::vector<RankedCluster>& clusters, Index count) {
  if (count < std::ssize(clusters)) {
    std::ranges::nth_element(clusters, clusters.begin() + count);
    clusters.resize(count);
  }
  std::ranges::sort(clusters);
}

}  // namespace

std::vector<kernels::Relocation> choose_relocations(std::span<const kernels::ClusterScore> scores) {
  const Index cluster_count = std::ssize(scores);
  const Index max_count = kernels::ceil_div(cluster_count, kClustersPerRelocation);
  std::vector<RankedCluster> costs;
  std::vector<RankedCluster> negated_gains;
  for (Label cluster = 0; cluster < cluster_count; ++cluster) {
    const kernels::ClusterScore& score = scores[cluster];
    const double neighbor_mass = scores[score.neighbor].mass;
    const double reduced_mass =
        score.mass > 0 ? score.mass * (neighbor_mass / (score.mass + neighbor_mass)) : 0;
    // A neighbor without mass is about to be removed itself, and says nothing about the cost.
    if (neighbor_mass > 0 || score.mass == 0)
      costs.emplace_back(reduced_mass * score.squared_distance, cluster);
    negated_gains.emplace_back(-score.split_gain, cluster);
  }
  keep_lowest(costs, max_count);
  keep_lowest(negated_gains, 2 * max_count);

  enum class Role : char { none, removed, changed };
  std::vector<Role> roles(cluster_count, Role::none);
  std::vector<kernels::Relocation> relocations;
  auto source = negated_gains.begin();
  for (const auto& [cost, target] : costs) {
    const bool has_mass = scores[target].mass > 0;
    const auto neighbor = static_cast<Label>(has_mass ? scores[target].neighbor : -1);
    if (roles[target] != Role::none || (has_mass && roles[neighbor] == Role::removed)) continue;
    while (source != negated_gains.end() &&
           (roles[source->second] != Role::none || source->second == target || source->second == neighbor))
      ++source;
    if (source == negated_gains.end() || !(-source->first > cost)) break;
    relocations.push_back(
        {source->second, target, has_mass && roles[neighbor] == Role::none ? neighbor : -1});
    roles[source->second] = Role::changed;
    roles[target] = Role::removed;
    if (has_mass) roles[neighbor] = Role::changed;
  }
  return relocations;
}

}  // namespace botrys
