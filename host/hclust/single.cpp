// Borůvka's algorithm: in each round, every component but the largest takes its least edge to another.
// A point remembers its last neighbours. The first of them outside its component is still its nearest, and
// if there is none, the last bounds the cost, which mostly shows that no search is needed.
#include "host/hclust/linkages.h"
#include "host/sort.h"

namespace botrys {
namespace {

using kernels::Neighbour;

class Boruvka {
 public:
  explicit Boruvka(LinkageSearch& search)
      : search_(search),
        engine_(search.neighbour_engine()),
        count_(search.points().count()),
        width_(search.has_tree() ? 2 : 6),
        sets_(count_),
        groups_(count_),
        lists_(count_ * width_, Neighbour::none(0)),
        least_(count_) {}

  std::vector<Edge> run() {
    std::vector<Edge> edges;
    for (int round = 1; std::ssize(edges) < count_ - 1; ++round) {
      const Place largest = regroup();
      std::vector<Place> unsure;
      for (Place p = 0; p < count_; ++p) {
        if (groups_[p] != largest && !propose(p)) unsure.push_back(p);
      }
      // A few go first, so that the others start from a good bound.
      const std::string stage = "neighbours, round " + std::to_string(round);
      if (round > 1) search(unsure, 16, stage, 0);
      search(unsure, 1, stage, 1);
      for (Place p = 0; p < count_; ++p) {
        if (groups_[p] != p || p == largest) continue;
        const Place a = sets_.find(p), b = sets_.find(least_[p].other);
        if (a == b) continue;
        sets_.unite(a, b);
        edges.push_back(least_[p].edge);
      }
    }
    sort_by_key(
        edges, [](const Edge& edge) { return edge.cost; }, std::less());
    return edges;
  }

 private:
  struct Least {
    Edge edge{HUGE_VAL, 0, 0};
    Place other = -1;
  };

  std::span<Neighbour> list(Place p) { return std::span(lists_).subspan(Index{p} * width_, width_); }

  // Returns the largest component.
  Place regroup() {
    Place largest = sets_.find(0);
    for (Place p = 0; p < count_; ++p) {
      groups_[p] = sets_.find(p);
      least_[p] = {};
      if (groups_[p] == p && sets_.size_of(p) > sets_.size_of(largest)) largest = p;
    }
    engine_->set_groups(groups_);
    return largest;
  }

  bool propose(Place p) {
    for (const Neighbour& near : list(p)) {
      if (near.place < 0) break;
      if (groups_[near.place] == groups_[p]) continue;
      const Edge edge = Edge::between(search_.points().names()[p], near.name, near.cost);
      if (edge < least_[groups_[p]].edge) least_[groups_[p]] = {edge, near.place};
      return true;
    }
    return false;
  }

  void search(std::vector<Place>& unsure, std::size_t step, std::string_view stage, double shown) {
    std::erase_if(unsure,
                  [&](Place p) { return p < 0 || list(p).back().cost > least_[groups_[p]].edge.cost; });
    std::vector<Place> queries;
    for (std::size_t i = 0; i < unsure.size(); i += step) queries.push_back(std::exchange(unsure[i], -1));
    std::vector<Neighbour> heaps;
    const auto piece = [&](Index first, Index count) {
      const auto some = std::span(queries).subspan(first, count);
      heaps.clear();
      for (const Place p : some)
        heaps.insert(heaps.end(), width_, Neighbour::none(least_[groups_[p]].edge.cost));
      engine_->search(some, width_, heaps.data());
      for (auto heap = heaps.begin(); const Place p : some) {
        std::sort(heap, heap + width_);
        std::copy_n(std::exchange(heap, heap + width_), width_, list(p).begin());
        propose(p);
      }
    };
    search_.in_pieces(std::ssize(queries), piece, stage, 0, shown);
  }

  LinkageSearch& search_;
  std::unique_ptr<kernels::NeighbourEngine> engine_;
  Index count_;
  int width_;
  DisjointSets sets_;
  std::vector<Place> groups_;
  std::vector<Neighbour> lists_;
  std::vector<Least> least_;  // By the component's root.
};

}  // namespace

std::vector<Edge> single_edges(LinkageSearch& search) { return Boruvka(search).run(); }

}  // namespace botrys
