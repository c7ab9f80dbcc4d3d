// Searches through a k-d tree, for few columns. They work in double precision and fuse no product, so a
// distance has the bits that R's dist gives it.
#pragma once

#include "kernels/clusters.h"
#include "kernels/cpu/thread_pool.h"

namespace botrys::kernels {

/// Whether boxes bound the metric's distances.
inline bool suits_tree(const PairMetric& metric) {
  return !metric.counted && (metric.form == Form::squares || metric.form == Form::absolutes ||
                             metric.form == Form::maximum || metric.form == Form::gower);
}

struct TreeProblem {
  PairMetric metric;
  std::vector<ColumnRule<double>> rules;
  ClusterPoints points;  ///< In the order of kd_sort.
};

/// How many points a search for one nearest neighbour looks at, on average over a sample.
double tree_visits(ThreadPool& pool, const TreeProblem& problem);

std::unique_ptr<NeighbourEngine> tree_neighbours(ThreadPool& pool, TreeProblem problem);

/// Clusters as centroids, under Euclidean distance.
std::unique_ptr<ClusterEngine> tree_centroids(ThreadPool& pool, TreeProblem problem);

/// Clusters as their points, blended by mean or maximum. The metric must come from a norm, so that two
/// clusters are no nearer than their centroids.
std::unique_ptr<ClusterEngine> tree_clouds(ThreadPool& pool, TreeProblem problem, Blend blend);

}  // namespace botrys::kernels
