// A linkage matrix has no row names, so only the distances can show that a table is not in its tree's order.
#include <botrys/hclust.h>

#include "host/matrices.h"
#include "host/pairs/space.h"
#include "host/shuffle.h"

namespace botrys {

void check_leaf_order(Context& context, const PairData& data, const Tree& tree) {
  Runtime& runtime = context.runtime();
  const Runtime::CallScope scope(runtime);
  tree.check();
  const Features features = summable_features(runtime, data, {});
  if (features.points != tree.leaves())
    throw UsageError(fmt::format("a tree of {} leaves for {} rows", tree.leaves(), features.points));
  std::vector<Merge> leaf_merges;
  std::ranges::copy_if(tree.merges, std::back_inserter(leaf_merges),
                       [](const Merge& merge) { return merge.size == 2; });
  if (leaf_merges.empty()) return;

  std::vector<Index> rows;  // The two leaves of each sampled merge.
  std::vector<double> heights;
  for (const Index i : evenly_spaced(std::ssize(leaf_merges), 256)) {
    rows.insert(rows.end(), {leaf_merges[i].left, leaf_merges[i].right});
    heights.push_back(leaf_merges[i].height);
  }
  const Index row_count = std::ssize(rows);
  const PairSpace space(runtime, features, {"checking the order of the leaves", 0, 8 * row_count, rows});
  std::vector<double> distances(row_count);
  Index match_count = 0;
  Index near_count = 0;  // Of the pairs that are nearer than the median distance to the other sampled rows.
  for (kernels::Place left = 0; left < row_count; left += 2) {
    space.engine().between({&left, 1}, {}, distances.data());
    const double distance = distances[left + 1];
    match_count += std::abs(distance - heights[left / 2]) <= 1e-4 * distance + 1e-12 ? 1 : 0;
    near_count +=
        2 * std::ranges::count_if(distances, [&](double other) { return other < distance; }) <= row_count ? 1
                                                                                                          : 0;
  }
  // Density linkages, weights and other options change the heights, but leave merged leaves near each other.
  const Index merge_count = std::ssize(heights);
  const bool has_other_heights = 2 * match_count < merge_count || match_count == 0;
  if (match_count == merge_count || 5 * near_count >= (has_other_heights ? 4 : 5) * merge_count) return;
  throw InputError(
      "the rows are not in the order of the tree's leaves: rows that the tree merges first are far apart. "
      "Give the "
      "table in its order at the fit, with the fit's input options");
}

}  // namespace botrys
