#include "tests/support/linkage_oracle.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace botrys::test {
namespace {

using Rows = std::vector<Index>;

Index side_of(const std::vector<double>& matrix) { return std::llround(std::sqrt(matrix.size())); }

// Each cluster stays in the place of its first row.
struct Clusters {
  Clusters(std::vector<double> distances, Linkage chosen, std::vector<double> masses)
      : n(side_of(distances)), d(std::move(distances)), w(std::move(masses)), linkage(chosen), live(n) {
    w.resize(n, 1);
    std::iota(live.begin(), live.end(), 0);
    for (Index i = 0; i < n * n && linkage == Linkage::ward; ++i)
      d[i] *= std::sqrt(2 * w[i / n] * w[i % n] / (w[i / n] + w[i % n]));
  }

  std::pair<Index, Index> closest() const {
    std::pair<Index, Index> best{live[0], live[1]};
    for (auto a = live.begin(); a != live.end(); ++a) {
      for (auto b = a + 1; b != live.end(); ++b)
        best = d[*a * n + *b] < d[best.first * n + best.second] ? std::pair(*a, *b) : best;
    }
    return best;
  }

  double updated(Index a, Index b, Index c) const {
    const double x = d[a * n + c], y = d[b * n + c], z = d[a * n + b], sum = w[a] + w[b];
    switch (linkage) {
      case Linkage::single: return std::min(x, y);
      case Linkage::complete: return std::max(x, y);
      case Linkage::average: return (w[a] * x + w[b] * y) / sum;
      case Linkage::weighted: return (x + y) / 2;
      case Linkage::ward:
        return std::sqrt(((w[a] + w[c]) * x * x + (w[b] + w[c]) * y * y - w[c] * z * z) / (sum + w[c]));
      case Linkage::centroid:
        return std::sqrt((w[a] * x * x + w[b] * y * y - w[a] * w[b] * z * z / sum) / sum);
      default: return std::sqrt((x * x + y * y) / 2 - z * z / 4);
    }
  }

  void merge(Index a, Index b) {
    std::erase(live, b);
    for (const Index c : live) {
      if (c != a) d[a * n + c] = d[c * n + a] = updated(a, b, c);
    }
    w[a] += w[b];
  }

  Index n;
  std::vector<double> d, w;
  Linkage linkage;
  Rows live;
};

struct Builder {
  explicit Builder(Index n) : nodes(n) { std::iota(nodes.begin(), nodes.end(), 0); }

  Index size(Index row) const { return std::count(nodes.begin(), nodes.end(), nodes[row]); }

  void join(Index a, Index b, double height) {
    const Index x = nodes[a], y = nodes[b];
    tree.merges.push_back({std::min(x, y), std::max(x, y), height, size(a) + size(b)});
    std::replace_if(
        nodes.begin(), nodes.end(), [&](Index node) { return node == x || node == y; },
        std::ssize(nodes) + std::ssize(tree.merges) - 1);
  }

  Rows nodes;
  Tree tree;
};

}  // namespace

std::string replay(const Tree& tree, std::vector<double> distances, Linkage linkage, double tolerance,
                   std::vector<double> weights) {
  Clusters clusters(std::move(distances), linkage, std::move(weights));
  const Index n = clusters.n;
  if (tree.leaves() != n) return "the number of merges is wrong";
  tree.check();
  Rows place = clusters.live;
  for (const Merge& merge : tree.merges) {
    const Index a = place[merge.left], b = place[merge.right];
    const auto [x, y] = clusters.closest();
    const double own = clusters.d[a * n + b], least = clusters.d[x * n + y];
    if (!(std::abs(merge.height - own) <= tolerance * own + 1e-3 * tolerance * tree.merges.back().height) ||
        own > least * (1 + tolerance))
      return fmt::format("merge {} is at {}; its parts are {} apart, and the closest {}",
                         std::ssize(place) - n, merge.height, own, least);
    clusters.merge(std::min(a, b), std::max(a, b));
    place.push_back(std::min(a, b));
  }
  return "";
}

Tree plain_agglomeration(std::vector<double> distances, Linkage linkage) {
  Clusters clusters(std::move(distances), linkage, {});
  Builder builder(clusters.n);
  while (clusters.live.size() > 1) {
    const auto [a, b] = clusters.closest();
    builder.join(a, b, clusters.d[a * clusters.n + b]);
    clusters.merge(a, b);
  }
  return builder.tree;
}

Tree plain_divisive(const std::vector<double>& distances) {
  const Index n = side_of(distances);
  const auto sum = [&](Index from, const Rows& to) {
    return std::accumulate(to.begin(), to.end(), 0.0,
                           [&](double total, Index r) { return total + distances[from * n + r]; });
  };
  std::vector<Rows> open{Builder(n).nodes};
  std::vector<Merge> splits;
  while (!open.empty()) {
    Rows rest = open.back(), splinter;
    open.pop_back();
    if (rest.size() < 2) continue;
    double diameter = 0;
    for (const Index a : rest) {
      for (const Index b : rest) diameter = std::max(diameter, distances[a * n + b]);
    }
    while (rest.size() > 1) {
      std::vector<double> pulls;
      for (const Index r : rest)
        pulls.push_back(sum(r, rest) / static_cast<double>(rest.size() - 1) -
                        sum(r, splinter) / std::max<double>(splinter.size(), 1));
      const auto best = std::max_element(pulls.begin(), pulls.end());
      if (*best <= 0 && !splinter.empty()) break;
      splinter.push_back(rest[best - pulls.begin()]);
      std::erase(rest, splinter.back());
    }
    std::sort(splinter.begin(), splinter.end());
    splits.push_back({rest[0], splinter[0], diameter});
    open.insert(open.end(), {rest, splinter});
  }
  Builder builder(n);
  for (auto split = splits.rbegin(); split != splits.rend(); ++split)
    builder.join(split->left, split->right, split->height);
  return builder.tree;
}

Tree plain_density(const std::vector<double>& distances, Index neighbors, double dimension, bool two_stage) {
  const Index n = side_of(distances);
  std::vector<double> radii, volumes, counts;
  double least = HUGE_VAL;
  for (Index i = 0; i < n; ++i) {
    std::vector<double> row(&distances[i * n], &distances[i * n] + n);
    std::sort(row.begin(), row.end());
    radii.push_back(row[neighbors - 1]);
    volumes.push_back(std::pow(radii[i], dimension));
    counts.push_back(static_cast<double>(std::upper_bound(row.begin(), row.end(), radii[i]) - row.begin()));
    least = volumes[i] > 0 ? std::min(least, volumes[i] / counts[i]) : least;
  }
  std::vector<std::tuple<double, double, Index, Index>> edges;
  for (Index i = 0; i < n * n; ++i) {
    const Index a = i / n, b = i % n;
    if (a < b && distances[i] <= std::max(radii[a], radii[b]))
      edges.emplace_back((volumes[a] * counts[b] + volumes[b] * counts[a]) / (counts[a] * counts[b]),
                         distances[i], a, b);
  }
  std::sort(edges.begin(), edges.end());
  Builder builder(n);
  for (const bool careful : {two_stage, false}) {
    for (const auto& [sum, distance, a, b] : edges) {
      if (builder.nodes[a] != builder.nodes[b] &&
          !(careful && std::min(builder.size(a), builder.size(b)) >= neighbors))
        builder.join(a, b, sum / 2 / least / 100);
    }
  }
  for (Index r = 1; r < n; ++r) {
    if (builder.nodes[r] != builder.nodes[0]) builder.join(0, r, HUGE_VAL);
  }
  return builder.tree;
}

std::vector<double> meeting_heights(const Tree& tree) {
  const Index n = tree.leaves();
  std::vector<double> heights(n * n);
  std::vector<Rows> members;
  for (Index r = 0; r < n; ++r) members.push_back({r});
  for (const Merge& merge : tree.merges) {
    Rows both = std::move(members[merge.left]);
    for (const Index a : both) {
      for (const Index b : members[merge.right]) heights[a * n + b] = heights[b * n + a] = merge.height;
    }
    both.insert(both.end(), members[merge.right].begin(), members[merge.right].end());
    members.push_back(std::move(both));
  }
  return heights;
}

}  // namespace botrys::test
