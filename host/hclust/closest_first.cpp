// Centroid and median linkage must merge the closest pair each time (Müllner 2011). A cluster's last search
// bounds its cost to all that were there then, and a newer cluster has made a search of its own. So only a
// stale bound at the top of the heap needs another.
#include <queue>

#include "host/hclust/forest.h"

namespace botrys {
namespace {

constexpr std::size_t kBatch = 4;

struct Bound {
  Edge edge;
  Place cluster, nearest;
  Place merges;  // How many had been made at the search.
};

}  // namespace

void merge_closest_first(Forest& forest) {
  std::vector<Place> batch(forest.places().begin(), forest.places().end());
  std::vector<Place> changed_at(batch.size(), 0);
  const auto is_later = [tolerance = forest.get_tie_tolerance()](const Bound& a, const Bound& b) {
    return b.edge.is_before(a.edge, tolerance);
  };
  std::priority_queue<Bound, std::vector<Bound>, decltype(is_later)> heap(is_later);
  for (Place merges = 0; forest.count() > 1;) {
    for (; !heap.empty() && batch.size() < kBatch; heap.pop()) {
      const Bound& top = heap.top();
      if (changed_at[top.cluster] > top.merges) continue;
      if (changed_at[top.nearest] > top.merges) {
        batch.push_back(top.cluster);
      } else if (batch.empty()) {
        changed_at[top.cluster] = changed_at[top.nearest] = ++merges;
        batch.push_back(forest.merge(top.cluster, top.nearest, top.edge.cost));
      } else {
        break;
      }
    }
    if (forest.count() == 1) return;
    const auto found = forest.nearest(batch);
    for (std::size_t i = 0; i < batch.size(); ++i)
      heap.push({Edge::between(forest.name(batch[i]), found[i].name, found[i].cost), batch[i], found[i].place,
                 merges});
    batch.clear();
  }
}

}  // namespace botrys
