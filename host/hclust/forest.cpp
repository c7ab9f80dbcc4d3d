#include "host/hclust/forest.h"

#include "host/sort.h"

namespace botrys {

Forest::Forest(LinkageSearch& search)
    : search_(search),
      linkage_(search.points().linkage()),
      reducible_(is_reducible(linkage_)),
      engine_(search.cluster_engine()),
      count_(search.points().count()),
      places_(count_) {
  const LinkagePoints& points = search.points();
  clusters_.reserve(count_);
  made_.reserve(count_);
  for (Index p = 0; p < count_; ++p) clusters_.push_back({points.masses()[p], points.names()[p], 1});
  std::iota(places_.begin(), places_.end(), 0);
}

std::span<const kernels::Neighbour> Forest::nearest(std::span<const Place> queries) {
  if (!pending_.empty()) engine_->join(pending_);
  pending_.clear();
  if (5 * count_ <= 4 * std::ssize(places_)) {
    std::erase_if(places_, [&](Place p) { return clusters_[p].points == 0; });
    engine_->keep(places_);
  }
  found_.resize(queries.size());
  const auto search = [&](Index first, Index count) {
    engine_->nearest(queries.subspan(first, count), &found_[first]);
  };
  const auto done = [&](Index more) {
    return static_cast<double>(std::ssize(made_) + more) / static_cast<double>(clusters_.size());
  };
  if (made_.empty()) {
    search_.in_pieces(std::ssize(queries), search, "neighbours");
  } else {
    search_.in_pieces(std::ssize(queries), search, "merging", done(0), done(std::ssize(queries) / 8));
  }
  return found_;
}

Place Forest::merge(Place a, Place b, double cost) {
  // The order decides how a centroid is rounded, so dense_edges has the same rule.
  if (std::tie(clusters_[a].points, clusters_[b].name) < std::tie(clusters_[b].points, clusters_[a].name))
    std::swap(a, b);
  Cluster &kept = clusters_[a], &gone = clusters_[b];
  const double mass = kept.mass + gone.mass;
  const Edge edge = Edge::between(kept.name, gone.name, std::max(cost, 0.0));
  pending_.push_back(
      {a, b, edge.low, share_of(linkage_, kept.mass, gone.mass), edge.cost, inverse_of(linkage_, mass)});
  made_.push_back({edge, edge.low, edge.high});
  kept = {mass, edge.low, kept.points + std::exchange(gone.points, 0)};
  --count_;
  return a;
}

void Forest::sort_merges() {
  // Each run of tied costs takes its lowest.
  std::vector<std::pair<double, Index>> costs;
  const double tolerance = get_tie_tolerance();
  for (Index i = 0; tolerance > 0 && i < std::ssize(made_); ++i) costs.emplace_back(made_[i].rank.cost, i);
  if (!costs.empty())
    sort_by_key(
        costs, [](const auto& entry) { return entry.first; }, std::less());
  for (std::size_t i = 1; i < costs.size(); ++i) {
    if (!kernels::is_lower_cost(costs[i - 1].first, costs[i].first, tolerance))
      made_[costs[i].second].rank.cost = made_[costs[i - 1].second].rank.cost;
  }
  // Rounding must not put a merge before one of its parts.
  std::vector<Edge> ranks(search_.points().features().points, Edge{0, -1, -1});  // By the cluster's name.
  for (Made& made : made_)
    ranks[made.low] = made.rank = std::max({made.rank, ranks[made.low], ranks[made.high]});
  sort_by_key(
      made_, [](const Made& made) { return made.rank.cost; },
      [](const Made& a, const Made& b) { return a.rank < b.rank; });
}

std::vector<Edge> Forest::edges() && {
  engine_.reset();
  clusters_ = {};
  if (reducible_) sort_merges();
  std::vector<Edge> edges;
  edges.reserve(made_.size());
  for (const Made& made : made_)
    edges.push_back(
        {is_geometric(linkage_) ? std::sqrt(made.rank.cost) : made.rank.cost, made.low, made.high});
  return edges;
}

}  // namespace botrys
