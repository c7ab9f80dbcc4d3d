// Density linkage (Wong and Lane 1983) and SAS's two-stage form of it. An edge outside the minimum spanning
// forest is of no use to either stage: a cluster that is still small has taken all its earlier edges.
#include <cfloat>

#include "host/hclust/linkages.h"
#include "host/sort.h"

namespace botrys {
namespace {

using kernels::Neighbour;

// Powers of radii need the range of long double.
using Wide = long double;
constexpr double kHighest = 1e300;

struct Ball {
  double radius = 0, mass = 0;
};

// 1 / density. A sum of two is rounded only once, so that for whole numbers equal sums tie.
struct Sparseness {
  Wide volume = 0, mass = 1;

  Wide operator+(const Sparseness& other) const {
    return (volume * other.mass + other.volume * mass) / (mass * other.mass);
  }
};

struct Link {
  Edge edge;       // Between rows, with their distance as its cost.
  double key = 0;  // The height.
};

class Density {
 public:
  Density(LinkageSearch& search, const HclustOptions& options, double dimension)
      : search_(search),
        points_(search.points()),
        options_(options),
        dimension_(dimension),
        balls_(points_.count()),
        sparseness_(points_.distinct().point_of.size()) {}

  DensityEdges run() {
    // Ties can make the links quadratic in number. Then they are listed again once their heights are known,
    // and thinned to a forest as they come.
    const Index most =
        std::max<Index>(2 * points_.count() * std::min(options_.neighbors, points_.count()), 1 << 16);
    points_.runtime().require_memory(2 * most * Index{2 * sizeof(Link) + 8}, "the graph of neighbours");
    const auto engine = search_.neighbour_engine();
    bool whole = true;
    find_balls(*engine, [&] {
      if (!(whole = whole && std::ssize(links_) <= most)) links_.clear();
    });
    weigh_balls();
    if (!whole) {
      balls_.assign(balls_.size(), {});
      find_balls(*engine, [&] {
        if (std::ssize(links_) > most) thin();
      });
    }
    thin();
    link_copies();
    const Index rows = std::ssize(points_.distinct().point_of);
    DisjointSets sets(rows);
    std::vector<double> masses(options_.weights.begin(), options_.weights.end());
    masses.resize(rows, 1);
    DensityEdges result;
    std::vector<Edge> refused;
    for (const Link& link : links_) {
      const Edge edge{link.key, link.edge.low, link.edge.high};
      const Place a = sets.find(edge.low), b = sets.find(edge.high);
      const bool modal = options_.linkage == Linkage::two_stage && std::min(masses[a], masses[b]) >= wanted_;
      (modal ? refused : result.edges).push_back(edge);
      if (!modal) masses[sets.unite(a, b)] = masses[a] + masses[b];
    }
    if (options_.linkage == Linkage::two_stage) result.modes = rows - std::ssize(result.edges);
    for (const Edge& edge : refused) sets.unite(sets.find(edge.low), sets.find(edge.high));
    for (Place r = 1; r < rows; ++r) {
      if (sets.find(r) == sets.find(0)) continue;
      sets.unite(sets.find(0), sets.find(r));
      refused.push_back({HUGE_VAL, 0, r});
    }
    result.edges.insert(result.edges.end(), refused.begin(), refused.end());
    return result;
  }

 private:
  // A point whose list ends in a tie with its radius is asked again, for a longer one.
  template <class AfterBatch>
  void find_balls(kernels::NeighbourEngine& engine, const AfterBatch& after_batch) {
    const Index count = points_.count();
    std::vector<Place> queries(count), again;
    std::iota(queries.begin(), queries.end(), 0);
    std::vector<Neighbour> heaps;

    for (Index width = std::min(options_.neighbors, count); !queries.empty();
         width = std::min((width < 128 ? 2 : 16) * width, count)) {
      const auto piece = [&](Index first, Index total) {
        for (Index most = std::max<Index>(1, std::max<Index>(count, 1 << 16) / width); total > 0;
             first += most, total -= most) {
          const auto some = std::span(queries).subspan(first, std::min(most, total));
          heaps.assign(some.size() * width, Neighbour::none());
          engine.search(some, static_cast<int>(width), heaps.data());
          const auto list = [&](Index q) { return std::span(heaps).subspan(q * width, width); };
          points_.runtime().pool().parallel_for(std::ssize(some), kernels::grain_for(16 * width),
                                                [&](Index begin, Index end, int) {
                                                  for (Index q = begin; q < end; ++q)
                                                    std::ranges::sort(list(q), std::less());
                                                });
          for (Index q = 0; q < std::ssize(some); ++q) {
            if (!take_ball(some[q], list(q))) again.push_back(some[q]);
          }
          after_batch();
        }
      };
      search_.in_pieces(std::ssize(queries), piece, "neighbours");
      queries = std::exchange(again, {});
    }
  }

  bool take_ball(Place p, std::span<const Neighbour> list) {
    Ball ball{0, points_.masses()[p]};
    std::size_t inside = 0;
    for (; inside < list.size() && list[inside].place >= 0; ++inside) {
      if (ball.mass >= wanted_ && list[inside].cost > ball.radius) break;
      ball = {list[inside].cost, ball.mass + points_.masses()[list[inside].place]};
    }
    if (inside == list.size()) return false;
    balls_[p] = ball;
    for (const Neighbour& near : list.first(inside)) {
      // If the other has its ball already, and this point is in it, the link is there.
      if (balls_[near.place].mass == 0 || near.cost > balls_[near.place].radius)
        links_.push_back({Edge::between(points_.names()[p], near.name, near.cost)});
    }
    return true;
  }

  // The unit is a power of two, so that equal densities stay equal.
  void weigh_balls() {
    double least = HUGE_VAL;
    for (const Ball& ball : balls_) least = ball.radius > 0 ? std::min(least, ball.radius) : least;
    const int unit = std::isinf(least) ? 0 : std::ilogb(least) / 2 * 2;
    points_.runtime().pool().parallel_for(points_.count(), 1024, [&](Index begin, Index end, int) {
      for (Index p = begin; p < end; ++p)
        sparseness_[points_.names()[p]] = {
            std::min(std::pow(std::ldexp(Wide{balls_[p].radius}, -unit), Wide{dimension_}),
                     LDBL_MAX / 1e200L),
            balls_[p].mass};
    });
    for (const auto& [volume, mass] : sparseness_)
      least_ = volume > 0 ? std::min(least_, volume / mass) : least_;
  }

  // The greatest finite density is 100.
  double height(Wide sum) const { return static_cast<double>(std::min<Wide>(sum / least_ / 200, kHighest)); }

  Wide sum(const Link& link) const { return sparseness_[link.edge.low] + sparseness_[link.edge.high]; }

  auto order() const {
    return [this](const Link& a, const Link& b) {
      if (a.key != b.key) return a.key < b.key;
      return a.key == kHighest && sum(a) != sum(b) ? sum(a) < sum(b) : a.edge < b.edge;
    };
  }

  // Kruskal's algorithm, which leaves the links of the forest in order.
  void thin() {
    for (Link& link : links_) link.key = height(sum(link));
    sort_by_key(
        links_, [](const Link& link) { return link.key; }, order());
    DisjointSets sets(std::ssize(sparseness_));
    std::erase_if(links_, [&](const Link& link) {
      const Place a = sets.find(link.edge.low), b = sets.find(link.edge.high);
      if (a != b) sets.unite(a, b);
      return a == b;
    });
  }

  // A copy joins its first row, or that row's densest neighbour if that comes sooner.
  void link_copies() {
    const DistinctPoints& distinct = points_.distinct();
    const Index rows = std::ssize(sparseness_);
    if (points_.count() == rows) return;
    std::vector<Link> best(rows);
    for (Place r = 0; r < rows; ++r) best[r] = {{0, r, r}, height(sparseness_[r] + sparseness_[r])};
    for (const Link& link : links_) {
      for (const Place end : {link.edge.low, link.edge.high}) best[end] = std::min(best[end], link, order());
    }
    for (Place r = 0; r < rows; ++r) {
      const auto first = static_cast<Place>(distinct.firsts[distinct.point_of[r]]);
      const Edge& edge = best[first].edge;
      sparseness_[r] = sparseness_[first];
      if (first != r) links_.push_back({Edge::between(r, edge.low + edge.high - first, edge.cost)});
    }
    thin();
  }

  LinkageSearch& search_;
  const LinkagePoints& points_;
  const HclustOptions& options_;
  double dimension_, wanted_ = static_cast<double>(options_.neighbors) * kNearlyAll;
  std::vector<Ball> balls_;
  std::vector<Sparseness> sparseness_;  // By row.
  Wide least_ = LDBL_MAX;
  std::vector<Link> links_;
};

}  // namespace

DensityEdges density_edges(LinkageSearch& search, const HclustOptions& options, double dimension) {
  return Density(search, options, dimension).run();
}

}  // namespace botrys
