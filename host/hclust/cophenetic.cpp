// With the leaves in the tree's order, two of them meet at the latest merge of any gap between them. Along a
// row of the distance matrix that height changes only at a few gaps.
#include <botrys/hclust.h>

#include "host/matrices.h"
#include "host/pairs/space.h"

namespace botrys {
namespace {

// Of distances less a shift, and heights less their mean.
struct Sums {
  double distances = 0, squares = 0, products = 0;
};

struct Gap {
  Index merge = 0, next = 0;  // The next gap of a later merge.
  double height = 0;
};

std::vector<Gap> gaps_of(const Tree& tree, std::span<const Index> order, double mean, double unit) {
  const Index leaves = tree.leaves();
  std::vector<Index> ends(2 * leaves - 1);
  std::vector<Gap> gaps(leaves - 1);
  for (Index i = 0; i < leaves; ++i) ends[order[i]] = i;
  for (Index i = 0; i < leaves - 1; ++i) {
    ends[leaves + i] = ends[tree.merges[i].right];
    gaps[ends[tree.merges[i].left]] = {i, ends[leaves + i], (tree.merges[i].height - mean) / unit};
  }
  return gaps;
}

template <class T>
Sums sum_row(const T* row, Index leaf, std::span<const Gap> gaps, double shift) {
  constexpr Index kStrands = 8;
  Sums sums;
  for (Index gap = leaf; gap < std::ssize(gaps); gap = gaps[gap].next) {
    double totals[kStrands] = {}, squares[kStrands] = {};
    Index i = gap - leaf;
    const Index end = gaps[gap].next - leaf;
    for (; i + kStrands <= end; i += kStrands) {
      for (Index s = 0; s < kStrands; ++s)
        totals[s] += row[i + s] - shift, squares[s] += std::pow(row[i + s] - shift, 2);
    }
    for (; i < end; ++i) totals[0] += row[i] - shift, squares[0] += std::pow(row[i] - shift, 2);
    for (Index s = 1; s < kStrands; ++s) totals[0] += totals[s], squares[0] += squares[s];
    sums = {sums.distances + totals[0], sums.squares + squares[0],
            sums.products + totals[0] * gaps[gap].height};
  }
  return sums;
}

}  // namespace

double cophenetic_correlation(Context& context, const PairData& data, const Tree& tree) {
  const Runtime::CallScope scope(context.runtime());
  Runtime& runtime = context.runtime();
  tree.check();
  const Features features = summable_features(runtime, data, {});
  const Index leaves = tree.leaves();
  if (features.points != leaves)
    throw UsageError(fmt::format("a tree of {} leaves for {} rows", leaves, features.points));
  if (leaves < 3) return NAN;
  const auto [lowest, highest] = std::ranges::minmax(tree.merges, {}, &Merge::height);
  if (lowest.height == highest.height || std::isinf(highest.height)) return NAN;

  const double pairs = static_cast<double>(leaves) * static_cast<double>(leaves - 1) / 2;
  const auto share = [&](const Merge& m) {
    return static_cast<double>(tree.size_of(m.left) * tree.size_of(m.right)) / pairs;
  };
  double mean = 0, variance = 0;
  for (const Merge& merge : tree.merges) mean += share(merge) * merge.height;
  for (const Merge& merge : tree.merges)
    variance += share(merge) * std::pow((merge.height - mean) / highest.height, 2);
  const std::vector<Index> order = tree.leaf_order();
  const std::vector<Gap> gaps = gaps_of(tree, order, mean, highest.height);

  const Index height = std::clamp<Index>(runtime.memory_limit() / 64 / leaves, 1, kernels::kPanel);
  const PairSpace space(runtime, features,
                        {fmt::format("the cophenetic correlation of {} rows", leaves),
                         pairs,
                         (8 * height + 64) * leaves,
                         order,
                         {},
                         pairs});
  return with_precision(precision_of(features.values.view), [&]<class T>(T) {
    const kernels::Buffer<T> values(height * leaves);
    std::vector<Sums> rows(height);
    Sums all;
    double shift = 0;
    for (Index first = 0; first < leaves - 1; first += height) {
      const kernels::MatrixBlock block{first, std::min(height, leaves - 1 - first), 0, leaves, true};
      runtime.progress("cophenetic",
                       1 - std::pow(static_cast<double>(leaves - first) / static_cast<double>(leaves), 2), 1);
      space.engine().distances(block, values.data());
      if (first == 0) shift = values[(leaves - 1) / 2];
      runtime.pool().parallel_for(
          block.rows, kernels::grain_for(leaves - first), [&](Index begin, Index end, int) {
            for (Index r = begin; r < end; ++r)
              rows[r] = sum_row(&values[block.offset(first + r)], first + r, gaps, shift);
          });
      for (const Sums& row : std::span(rows).first(block.rows))
        all = {all.distances + row.distances, all.squares + row.squares, all.products + row.products};
    }
    const double spread = all.squares / pairs - std::pow(all.distances / pairs, 2);
    return spread > 0 ? std::clamp(all.products / pairs / std::sqrt(spread * variance), -1.0, 1.0)
                      : double{NAN};
  });
}

}  // namespace botrys
