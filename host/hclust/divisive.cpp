// DIANA (Kaufman and Rousseeuw 1990). The point that is farthest from the others on average starts a splinter
// group, and others follow while one is nearer to that group than to the rest. A height is a diameter.
//
// A point's sum of distances follows from the last split, and a diameter from the parts' and the greatest
// distance between them. So splitting off a few points takes linear time.
#include "host/hclust/linkages.h"
#include "host/matrices.h"

namespace botrys {
namespace {

constexpr Index kSmall = 512;  // Up to this size, a cluster's matrix is fetched once for all its splits.

class Divisive {
 public:
  Divisive(Runtime& runtime, kernels::PairEngine& engine, Index count)
      : runtime_(runtime), engine_(engine), order_(count), points_(count) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  std::vector<Edge> run() {
    std::vector<Edge> edges;
    std::vector<Index> parents;
    std::vector<std::pair<std::span<Place>, Index>> open{{order_, -1}};
    while (!open.empty()) {
      const auto [cluster, parent] = open.back();
      open.pop_back();
      if (cluster.size() < 2) continue;
      if (!renew_sums(cluster)) {
        for (Index i = std::ssize(cluster) - 1; i > 0; --i) edges.push_back({0, cluster[0], cluster[i]});
        parents.resize(edges.size(), -1);
        done_ += std::pow(cluster.size(), 2);
        continue;
      }
      const auto [size, apart] = split(cluster);
      open.insert(open.end(),
                  {{cluster.first(size), std::ssize(edges)}, {cluster.subspan(size), std::ssize(edges)}});
      edges.push_back(Edge::between(cluster[0], cluster[size], apart));
      parents.push_back(parent);
    }
    for (Index i = std::ssize(edges) - 1; i >= 0; --i) {
      if (parents[i] >= 0) edges[parents[i]].cost = std::max(edges[parents[i]].cost, edges[i].cost);
    }
    std::ranges::reverse(edges);
    std::ranges::stable_sort(edges, {}, &Edge::cost);
    return edges;
  }

 private:
  struct Point {
    double sum = 0, measured_sum = HUGE_VAL;
    Index in_matrix = -1;
  };

  // Valid until the next call.
  const double* distances(std::span<const Place> from, std::span<const Place> cluster) {
    rows_.resize(from.size() * cluster.size());
    if (std::ssize(cluster) > kSmall) {
      runtime_.progress("splitting", done_, std::pow(order_.size(), 2));
      engine_.between(from, cluster, rows_.data());
      return rows_.data();
    }
    if (points_[cluster[0]].in_matrix < 0) {
      matrix_.resize(cluster.size() * (matrix_size_ = cluster.size()));
      engine_.between(cluster, cluster, matrix_.data());
      for (Index i = 0; const Place p : cluster) points_[p].in_matrix = i++;
    }
    for (double* out = rows_.data(); const Place p : from) {
      for (const Place other : cluster)
        *out++ = matrix_[points_[p].in_matrix * matrix_size_ + points_[other].in_matrix];
    }
    return rows_.data();
  }

  // Measures again the sums that have lost digits by subtraction. Returns whether any is above 0.
  bool renew_sums(std::span<const Place> cluster) {
    const Index size = std::ssize(cluster), most = std::clamp<Index>((1 << 21) / size, 4, 256);
    const double floor = size <= kSmall ? 1 : 1e-6;
    std::vector<Place> worn;
    std::ranges::copy_if(cluster, std::back_inserter(worn),
                         [&](Place p) { return points_[p].sum < floor * points_[p].measured_sum; });
    for (Index first = 0; first < std::ssize(worn); first += most) {
      const auto batch = std::span(worn).subspan(first, std::min(most, std::ssize(worn) - first));
      const double* rows = distances(batch, cluster);
      runtime_.pool().parallel_for(std::ssize(batch), kernels::grain_for(size),
                                   [&](Index begin, Index end, int) {
                                     for (Index b = begin; b < end; ++b)
                                       points_[batch[b]].sum = points_[batch[b]].measured_sum =
                                           std::reduce(rows + b * size, rows + (b + 1) * size);
                                   });
    }
    return std::ranges::any_of(cluster, [&](Place p) { return points_[p].sum > 0; });
  }

  // Moves the splinter group to the front, and returns its size and its greatest distance to the rest. Of
  // equal points the first moves.
  std::pair<Index, double> split(std::span<Place> cluster) {
    const Index size = std::ssize(cluster);
    std::vector<double> sums, to_splinter(size),
        farthest(size);  // The sum of a point that has moved is minus infinity.
    for (const Place p : cluster) sums.push_back(points_[p].sum);
    Index moved = 0;
    for (Index next = std::ranges::max_element(sums) - sums.begin(); next >= 0;) {
      const double* row = distances(cluster.subspan(next, 1), cluster);
      sums[std::exchange(next, -1)] = -HUGE_VAL;
      const auto gone = static_cast<double>(++moved), others = static_cast<double>(size - moved - 1);
      double best = others > 0 ? 0 : HUGE_VAL;
      for (Index i = 0; i < size; ++i) {
        to_splinter[i] += row[i];
        farthest[i] = std::max(farthest[i], row[i]);
        const double pull = (sums[i] - to_splinter[i]) * gone - to_splinter[i] * others;
        if (pull > best) best = pull, next = i;
      }
      done_ += 2 * (others - gone + 2);
    }
    std::vector<Place> rest;
    double apart = 0;
    for (Index i = 0, front = 0; i < size; ++i) {
      const bool stays = sums[i] > -HUGE_VAL;
      apart = stays ? std::max(apart, farthest[i]) : apart;
      points_[cluster[i]].sum = stays ? sums[i] - to_splinter[i] : to_splinter[i];
      (stays ? rest.emplace_back() : cluster[front++]) = cluster[i];
    }
    std::ranges::copy(rest, cluster.begin() + moved);
    return {moved, apart};
  }

  Runtime& runtime_;
  kernels::PairEngine& engine_;
  std::vector<Place> order_;
  std::vector<Point> points_;
  std::vector<double> rows_, matrix_;
  std::size_t matrix_size_ = 0;
  double done_ = 0;  // Ordered pairs that are apart.
};

}  // namespace

std::vector<Edge> divisive_edges(Runtime& runtime, const Features& features, std::string& device) {
  // The host does a share of the work for every pair, so only wide rows gain from a GPU.
  const Index rows = features.points;
  const PairSpace space(runtime, features,
                        {fmt::format("divisive clustering of {} rows", rows),
                         features.values.cols() > 64 ? std::pow(rows, 2) : 0,
                         160 * rows + std::min<Index>(8 * rows * rows, 20 << 20)});
  device = space.device();
  return Divisive(runtime, space.engine(), rows).run();
}

}  // namespace botrys
