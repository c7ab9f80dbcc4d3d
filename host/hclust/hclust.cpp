#include <botrys/hclust.h>
#include <fmt/format.h>

#include "host/call.h"
#include "host/checks.h"
#include "host/hclust/forest.h"
#include "host/hclust/linkages.h"
#include "host/matrices.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr std::array<std::string_view, 10> kNames{"single",   "complete", "average", "weighted",  "ward",
                                                  "centroid", "median",   "density", "two-stage", "divisive"};

bool is_density(Linkage linkage) { return linkage == Linkage::density || linkage == Linkage::two_stage; }

// Fills in the number of neighbours.
HclustOptions completed(HclustOptions options, Index rows) {
  const std::span<const double> weights = options.weights;
  const kernels::Magnitudes range = check_weights(weights, rows);
  if (const auto zero = std::ranges::find(weights, 0.0); zero != weights.end())
    throw CellError(zero - weights.begin(), -1,
                    "the weight is 0, and every leaf of a tree needs one above it");
  if (range.smallest < 1e-12 || range.largest > 1e15 || range.largest > 1e12 * range.smallest)
    throw InputError(
        "the weights of a tree's leaves must be from 1e-12 to 1e15, and within a factor of 1e12");
  if (!weights.empty() && options.linkage == Linkage::divisive)
    throw UsageError("divisive clustering takes no weights");
  if (!is_density(options.linkage)) {
    if (options.neighbors != 0)
      throw UsageError("only the linkages density and two-stage take a number of neighbours");
    return options;
  }
  const double total =
      weights.empty() ? static_cast<double>(rows) : std::accumulate(weights.begin(), weights.end(), 0.0);
  if (options.neighbors == 0)
    options.neighbors = std::max<Index>(2, std::llround(std::min(1.5 * std::log2(total), total / 3)));
  if (options.neighbors < 2)
    throw UsageError("the number of neighbours counts the row itself, so it must be at least 2");
  if (static_cast<double>(options.neighbors) * kNearlyAll > total && rows > 1) {
    throw InputError(fmt::format("a density needs {} neighbours, but the rows {} only {:g}",
                                 options.neighbors, weights.empty() ? "number" : "weigh", total));
  }
  return options;
}

// Above 128 columns every search computes in float32, and rounds equal distances alike.
bool needs_float64_for_ties(const PairData& data) {
  return precision_of(data.values) == Precision::float32 && data.metric.kind != Metric::Kind::given &&
         cols_of(data.values) <= 128 && is_prone_to_ties({data.values, nullptr});
}

std::vector<Edge> edges_of(LinkagePoints& points, const HclustOptions& options, std::string& device) {
  if (auto edges = dense_edges(points)) return *std::move(edges);
  const auto* floats = std::get_if<MatrixView<float>>(&points.features().values.view);
  if (floats != nullptr && !points.has_centroids() && has_float64_dense_table(points)) {
    Features wide_features =
        points.features();  // The search takes the precision of the table that it replaces.
    wide_features.values = copy_as<double>(points.runtime(), *floats);
    LinkagePoints wide_points(points.runtime(), wide_features, options);
    return edges_of(wide_points, options, device);
  }
  LinkageSearch search(points);
  std::vector<Edge> edges;
  if (points.linkage() == Linkage::single) {
    edges = single_edges(search);
  } else {
    Forest forest(search);
    is_reducible(points.linkage()) ? merge_in_rounds(forest) : merge_closest_first(forest);
    edges = std::move(forest).edges();
  }
  device = search.device();
  return edges;
}

// The copies of a row come first, at height 0.
std::vector<Edge> agglomerate(LinkagePoints& points, const HclustOptions& options, std::string& device) {
  const DistinctPoints& distinct = points.distinct();
  std::vector<Edge> edges;
  for (Place r = 0; r < std::ssize(distinct.point_of); ++r) {
    const auto first = static_cast<Place>(distinct.firsts[distinct.point_of[r]]);
    if (first != r) edges.push_back({0, first, r});
  }
  std::ranges::sort(edges, std::less());
  std::vector<Edge> found = edges_of(points, options, device);
  found.insert(found.begin(), edges.begin(), edges.end());
  return found;
}

}  // namespace

Linkage parse_linkage(std::string_view text) {
  const Choice choice = parse_choice(text, kNames, "linkage");
  if (choice.argument)
    throw UsageError(fmt::format("the linkage {} takes no argument", kNames[choice.index]));
  return static_cast<Linkage>(choice.index);
}

std::string_view linkage_name(Linkage linkage) { return kNames[static_cast<int>(linkage)]; }

HclustResult hclust(Context& context, const PairData& data, const HclustOptions& chosen) {
  return run_call(context.runtime(), data.values, [&] {
    Runtime& runtime = context.runtime();
    const Matrix values = needs_float64_for_ties(data) ? copy_as<double>(runtime, std::get<0>(data.values))
                                                       : Matrix{data.values, nullptr};
    Features features =
        summable_features(runtime, {values.view, data.metric, data.kinds, data.column_weights}, {});
    const HclustOptions options = completed(chosen, features.points);
    const bool given = data.metric.kind == Metric::Kind::given;
    if (is_geometric(options.linkage) && !given && !is_euclidean(features.metric)) {
      runtime.notice(fmt::format("{} linkage takes the distances as if they were Euclidean",
                                 linkage_name(options.linkage)));
    }
    HclustResult result{{}, options.neighbors, 0, "cpu"};
    if (options.linkage == Linkage::divisive) {
      result.tree = tree_from(divisive_edges(runtime, features, result.device));
      return result;
    }
    auto dimension = static_cast<double>(given ? 1 : cols_of(data.values));
    if (is_density(options.linkage) &&
        is_euclidean(features.metric)) {  // Squares of whole numbers tie exactly.
      features.metric = {.total = features.metric.total};
      dimension /= 2;
    }
    LinkagePoints points(runtime, features, options);
    if (is_density(options.linkage)) {
      LinkageSearch search(points);
      const DensityEdges found = density_edges(search, options, dimension);
      result.tree = tree_from(found.edges);
      result.modes = found.modes;
      result.device = search.device();
    } else {
      result.tree = tree_from(agglomerate(points, options, result.device));
    }
    return result;
  });
}

}  // namespace botrys
