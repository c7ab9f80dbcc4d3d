// Searches for the nearest points. Of two at the same cost the one with the lower name is nearer, which is
// the rule of both R and SAS.
#pragma once

#include <bit>

#include "kernels/pairs.h"

namespace botrys::kernels {

struct alignas(16) Neighbour {
  double cost;
  Place place, name;

  /// Stands for none, and gives way to any neighbour up to this cost.
  BOTRYS_HD static Neighbour none(double cutoff = kInfinity<double>) { return {cutoff, -1, INT32_MAX}; }

  BOTRYS_HD bool operator<(const Neighbour& other) const {
    return cost < other.cost || (cost == other.cost && name < other.name);
  }
};

/// Keeps the nearest `count` in a heap, with the farthest of them first.
BOTRYS_HD void offer(Neighbour* heap, int count, const Neighbour& found) {
  if (!(found < heap[0])) return;
  int at = 0;
  for (int child = 1; child < count; at = child, child = 2 * child + 1) {
    if (child + 1 < count && heap[child] < heap[child + 1]) ++child;
    if (!(found < heap[child])) break;
    heap[at] = heap[child];
  }
  heap[at] = found;
}

/// `found` has heaps for all queries from one share of the points, then from the next, and so on.
inline void offer_shares(std::span<const Neighbour> found, Index queries, int count, Neighbour* heaps) {
  for (Index first = 0; first < std::ssize(found); first += queries * count) {
    for (Index i = 0; i < queries * count; ++i) offer(heaps + i / count * count, count, found[first + i]);
  }
}

/// A normal number that is equal only to that of the same group.
template <class T>
BOTRYS_HD T group_tag(Place group) {
  if constexpr (sizeof(T) == sizeof(float)) return std::bit_cast<float>(group + (1 << 23));
  return static_cast<T>(group);
}

/// What a scan of all points asks of one query. Each point has a tag, here that of its group. Every distance
/// is held against the limit, and `consider` gets the few that pass.
template <class T>
struct PointProbe {
  struct Setting {
    const T* tags;
    const Place* names;
    Index count;
  };

  BOTRYS_HD void start(const Setting& setting, Place query, Neighbour* found, int wanted) {
    heap = found, count = wanted, own = setting.tags[query], limit = static_cast<T>(found->cost);
  }

  BOTRYS_HD void consider(const Setting& setting, Index position, T distance, T /*tag*/) {
    if (position >= setting.count) return;
    offer(heap, count, {distance, static_cast<Place>(position), setting.names[position]});
    limit = static_cast<T>(heap->cost);
  }

  BOTRYS_HD void finish(const Setting& /*setting*/) const {}

  static constexpr bool kScalesLimit = false;  ///< It passes if tag != own and distance <= limit.
  Neighbour* heap;
  int count;
  T own, limit;
};

class NeighbourEngine {
 public:
  virtual ~NeighbourEngine() = default;

  /// A point finds no neighbour in its own group. At first each is alone in one.
  virtual void set_groups(std::span<const Place> groups) = 0;

  /// `heaps` has `count` places for each query, all filled with Neighbour::none.
  virtual void search(std::span<const Place> queries, int count, Neighbour* heaps) = 0;
};

}  // namespace botrys::kernels
