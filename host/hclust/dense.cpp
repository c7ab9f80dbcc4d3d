// Few points need no search: the closest pair merges each time, and SIMD passes over all clusters find it.
#include <set>

#include "host/hclust/linkages.h"
#include "host/shuffle.h"
#include "host/sort.h"
#include "kernels/cpu/dense_linkage.h"

namespace botrys {
namespace {

using kernels::DenseClusters;

enum class Method { none, spanning_tree, centroids, table_in_double, table };

// The limits are where the searches take over, as measured.
Method method_for(const LinkagePoints& points) {
  const Index count = points.count(), cols = points.features().values.cols();
  const bool plain = kernels::suits_tree(points.features().metric);
  if (points.linkage() == Linkage::single) {
    const bool few =
        count <= std::min(1500 + 250 * cols, 60'000 / (cols + 4)) || (points.is_small() && count <= 1500);
    return plain && few ? Method::spanning_tree : Method::none;
  }
  if (points.has_centroids()) {
    if (count > std::min<Index>((points.linkage() == Linkage::ward ? 250 : 700) + 200 * cols, 1500))
      return Method::none;
    if (cols <= 10) return Method::centroids;
    // The table rounds otherwise than the centroids of a search on either device, which would decide ties.
    return is_prone_to_ties(points.features().values) ? Method::none : Method::table_in_double;
  }
  if (count > (plain ? std::min<Index>(150 + 300 * cols, 2400) : 2400)) return Method::none;
  return plain && (cols <= 16 || (cols <= 128 && points.is_small())) ? Method::table_in_double
                                                                     : Method::table;
}

std::vector<Edge> spanning_edges(const LinkagePoints& points, const kernels::TreeProblem& problem) {
  std::vector<Edge> edges;
  edges.reserve(points.count());
  for (const auto& [cost, low, high] : kernels::dense_spanning_tree(problem))
    edges.push_back({cost, points.names()[low], points.names()[high]});
  if (edges.size() < 256) {
    std::ranges::sort(edges, std::less());
  } else {
    sort_by_key(
        edges, [](const Edge& edge) { return edge.cost; }, std::less());
  }
  return edges;
}

std::vector<Edge> merge_all(const LinkagePoints& points, DenseClusters& clusters) {
  const Linkage linkage = points.linkage();
  std::vector<double> masses(points.masses().begin(), points.masses().end());
  std::vector<Index> point_counts(masses.size(), 1);
  std::vector<Edge> edges;
  edges.reserve(points.count());
  for (double floor = 0; std::ssize(edges) < points.count() - 1;) {
    if (edges.size() % 256 == 0)
      points.runtime().progress("merging", static_cast<double>(edges.size()),
                                static_cast<double>(masses.size()));
    const auto [found, low, high] = clusters.closest();
    check_cost(found);
    // Rounding must not put a merge below an earlier one.
    const double cost = std::max(found, floor);
    if (is_reducible(linkage)) floor = cost;
    const auto [kept, gone] =
        point_counts[low] < point_counts[high] ? std::pair(high, low) : std::pair(low, high);
    point_counts[low] += point_counts[high];
    const double share = share_of(linkage, masses[kept], masses[gone]);
    clusters.join({kept, gone, low, share, cost, inverse_of(linkage, masses[low] += masses[high])});
    edges.push_back(
        {is_geometric(linkage) ? std::sqrt(cost) : cost, points.names()[low], points.names()[high]});
  }
  return edges;
}

}  // namespace

bool is_prone_to_ties(const Matrix& values) {
  if (values.rows() < 1) return false;
  const std::vector<Index> rows = evenly_spaced(values.rows(), 255);
  for (Index column = 0; column < values.cols(); ++column) {
    std::set<double> distinct_values;
    for (const Index row : rows) {
      if (!std::isnan(values.at(row, column))) distinct_values.insert(values.at(row, column));
      if (2 * distinct_values.size() > rows.size()) return false;
    }
  }
  return true;
}

bool has_float64_dense_table(const LinkagePoints& points) {
  return method_for(points) == Method::table_in_double;
}

std::optional<std::vector<Edge>> dense_edges(LinkagePoints& points) {
  Runtime& runtime = points.runtime();
  const Features& features = points.features();
  const Method method = method_for(points);
  if (method == Method::none) return std::nullopt;
  const Index count = points.count(),
              cols = features.metric.form == kernels::Form::stored ? 1 : features.values.cols();
  const Index bytes =
      (count + kernels::kPanel) * (16 * cols + (method >= Method::table_in_double ? 4 * count : 0));
  const auto pairs = static_cast<double>(count * count);
  if (!may_tabulate(runtime, 0, 0) || runtime.expects_gpu({pairs * static_cast<double>(cols) * 2e-11}))
    return std::nullopt;
  if (method != Method::table && (points.has_centroids() || method == Method::spanning_tree)) {
    // A search would round otherwise, and the tree must not depend on the memory limit.
    runtime.require_memory(points.base_bytes() + bytes, points.job(0).what);
  } else if (!may_tabulate(runtime, points.base_bytes(), bytes)) {
    return std::nullopt;
  }

  const kernels::DenseRule rule{blend_of(points.linkage()), points.linkage() == Linkage::ward,
                                points.inverses(), points.get_tie_tolerance()};
  const kernels::OnShare on_share = [&](double share) { runtime.progress("distances", share, 1); };
  if (method == Method::table) {
    PairJob job = points.job(bytes);
    job.pairs = 0;  // So that it stays on the CPU.
    const PairSpace space(runtime, features, job);
    return merge_all(points, *kernels::dense_table(runtime.pool(), &space.problem(), rule, on_share));
  }
  const kernels::TreeProblem problem{features.metric, features.rules, points.copy()};
  if (method == Method::spanning_tree) return spanning_edges(points, problem);
  return merge_all(points, *(method == Method::centroids
                                 ? kernels::dense_centroids(problem, rule)
                                 : kernels::dense_table(runtime.pool(), &problem, rule, on_share)));
}

}  // namespace botrys
