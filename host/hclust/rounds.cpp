// Under a reducible linkage, two clusters that are each other's nearest can merge at any time. Each round
// searches for a batch of clusters and merges all such pairs.
//
// A cluster whose nearest has merged is stale. Searching again for all of them would take cubic time when
// one cluster is the nearest of many. So a round searches for the new clusters and for those that a search
// has just found, as a nearest-neighbour chain would, and for other stale ones only as merges earn it.
#include <deque>

#include "host/hclust/forest.h"

namespace botrys {
namespace {

constexpr Index kSearchesPerMerge = 2;

class Rounds {
 public:
  explicit Rounds(Forest& forest)
      : forest_(forest), nodes_(forest.count()), next_(forest.places().begin(), forest.places().end()) {}

  void run() {
    for (std::vector<Place> batch; forest_.count() > 1;) {
      call_stale();
      if (next_.empty() && !held_.empty()) {
        for (const Place cluster : std::exchange(held_, {})) call(cluster);
        largest_ *= 2;
      }
      if (next_.empty()) {  // Rounding has closed a cycle of nearest neighbours.
        for (const Place cluster : forest_.places()) settle(cluster);
        continue;
      }
      batch.swap(next_);
      next_.clear();
      if (16 * batch.size() > forest_.places().size()) {  // In order, neighbours share cache lines.
        batch.clear();
        std::ranges::copy_if(forest_.places(), std::back_inserter(batch),
                             [&](Place p) { return nodes_[p].state == State::called; });
      }
      const auto found = forest_.nearest(batch);
      for (std::size_t i = 0; i < batch.size(); ++i) follow(batch[i], found[i]);
      for (const Place cluster : batch) settle(cluster);
    }
  }

 private:
  enum class State { called, held, fresh, stale, gone };
  struct Node {
    double cost = 0;
    Place nearest = -1;
    Place first_follower = -1, previous = -1, next = -1;  // The fresh clusters with one nearest form a list.
    State state = State::called;
  };

  void call(Place cluster) {
    nodes_[cluster].state = State::called;
    next_.push_back(cluster);
  }

  void call_stale() {
    for (; !stale_.empty() && (credit_ > 0 || next_.empty()); stale_.pop_front()) {
      if (nodes_[stale_.front()].state != State::stale) continue;
      call(stale_.front());
      credit_ -= credit_ > 0 ? 1 : 0;
    }
  }

  void follow(Place cluster, const kernels::Neighbour& found) {
    Node& node = nodes_[cluster];
    node = {found.cost,
            found.place,
            node.first_follower,
            -1,
            std::exchange(nodes_[found.place].first_follower, cluster),
            State::fresh};
    if (node.next >= 0) nodes_[node.next].previous = cluster;
  }

  Edge edge_of(Place cluster) const {
    return Edge::between(forest_.name(cluster), forest_.name(nodes_[cluster].nearest), nodes_[cluster].cost);
  }

  void settle(Place cluster) {
    if (nodes_[cluster].state != State::fresh) return;
    const Place other = nodes_[cluster].nearest;
    const Node& target = nodes_[other];
    if (target.state == State::stale) call(other);
    if (target.state != State::fresh) return;
    if (target.nearest != cluster) {
      // But for rounding, the other's own edge is the lesser.
      if (edge_of(other).is_before(edge_of(cluster), forest_.get_tie_tolerance())) return;
      (target.previous < 0 ? nodes_[target.nearest].first_follower : nodes_[target.previous].next) =
          target.next;
      if (target.next >= 0) nodes_[target.next].previous = target.previous;
    }
    nodes_[cluster].state = nodes_[other].state = State::gone;
    for (const Place part : {cluster, other}) {
      for (Place p = std::exchange(nodes_[part].first_follower, -1); p >= 0; p = nodes_[p].next) {
        if (nodes_[p].state == State::gone) continue;
        nodes_[p].state = State::stale;
        stale_.push_back(p);
      }
    }
    const Place merged = forest_.merge(cluster, other, nodes_[cluster].cost);
    if (forest_.size(merged) > largest_) {
      nodes_[merged].state = State::held;
      held_.push_back(merged);
    } else {
      call(merged);
    }
    credit_ += kSearchesPerMerge;
  }

  Forest& forest_;
  std::vector<Node> nodes_;
  std::vector<Place> next_;
  std::deque<Place> stale_;
  Index credit_ = 0;
  std::vector<Place> held_;  // Clusters above a size wait until the others can do no more.
  Index largest_ = forest_.wants_even_growth() ? 32 : INT64_MAX;
};

}  // namespace

void merge_in_rounds(Forest& forest) { Rounds(forest).run(); }

}  // namespace botrys
