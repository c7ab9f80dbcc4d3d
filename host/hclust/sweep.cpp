// Choosing a tree's cut by its silhouette.
#include <botrys/error.h>
#include <botrys/hclust.h>

#include <algorithm>
#include <cmath>

namespace botrys {

CutSweep cut_sweep(Context& context, const PairData& data, const Tree& tree, Index first_k, Index last_k,
                   const SilhouetteOptions& options) {
  if (first_k < 2 || last_k < first_k) throw UsageError("a range of k rises, and starts at 2 or more");
  const Index parts = 1 + std::ranges::count(tree.merges, HUGE_VAL, &Merge::height);
  CutSweep sweep;
  for (Index k = std::clamp(parts, first_k, last_k); k <= last_k; ++k) {
    Cut cut = cut_tree(tree, {k});
    SilhouetteResult widths = silhouette(context, data, cut.labels, options);
    sweep.cuts.push_back({{k, {}, cut.sizes, cut.below, cut.above}, widths.average});
    if (sweep.cuts.size() > 1 && !(widths.average > sweep.silhouette.average)) continue;
    sweep.suggested = std::move(cut);
    sweep.silhouette = std::move(widths);
  }
  return sweep;
}

}  // namespace botrys
