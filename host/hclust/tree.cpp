// Building, checking and cutting a tree. Nothing here recurses.
#include <fmt/format.h>

#include "host/hclust/edges.h"
#include "host/labels.h"
#include "host/text.h"

namespace botrys {
namespace {

// Only the top merges count, because a near-duplicate pair makes a large drop at the bottom. A height that is
// below an earlier one counts as that one.
Index k_at_largest_drop(const Tree& tree) {
  const Index max_k =
      std::max<Index>(2, std::min(tree.leaves() / 2, std::max<Index>(20, tree.leaves() / 10)));
  Index k = 1;
  double largest = 0, top = tree.merges.empty() ? 0 : tree.merges[0].height;
  for (Index i = 1; i < std::ssize(tree.merges); ++i) {
    const double drop = tree.merges[i].height - top;
    if (drop > 0 && drop >= largest && tree.leaves() - i <= max_k) largest = drop, k = tree.leaves() - i;
    top = std::max(top, tree.merges[i].height);
  }
  return k;
}

std::vector<bool> merges_kept(const Tree& tree, const CutOptions& options) {
  const Index leaves = tree.leaves();
  std::vector<bool> kept(leaves - 1);
  if (options.height) {
    if (options.k || !(*options.height >= 0)) throw UsageError("a cut takes either k or a height from 0");
    const auto whole = [&](Index node) { return node < leaves || kept[node - leaves]; };
    for (Index i = 0; i < leaves - 1; ++i) {
      const Merge& merge = tree.merges[i];
      kept[i] = merge.height <= *options.height && std::isfinite(merge.height) && whole(merge.left) &&
                whole(merge.right);
    }
    return kept;
  }
  const Index k = options.k ? *options.k : k_at_largest_drop(tree);
  if (k < 1) throw UsageError("k must be at least 1");
  if (k > leaves)
    throw InputError(
        fmt::format("k is {}, but there {} only {}", k, leaves == 1 ? "is" : "are", counted(leaves, "row")));
  const Index parts = 1 + std::ranges::count(tree.merges, HUGE_VAL, &Merge::height);
  if (k > 1 && k < parts) {
    throw InputError(fmt::format(
        "k is {}, but the rows fall into {} parts that no neighbours connect; raise k or --neighbors", k,
        parts));
  }
  std::fill_n(kept.begin(), leaves - k, true);
  return kept;
}

}  // namespace

Tree tree_from(std::span<const Edge> edges) {
  const Index leaves = std::ssize(edges) + 1;
  DisjointSets sets(leaves);
  std::vector<Place> nodes(leaves);
  std::iota(nodes.begin(), nodes.end(), 0);
  Tree tree;
  tree.merges.reserve(edges.size());
  for (const Edge& edge : edges) {
    const Place a = sets.find(edge.low), b = sets.find(edge.high), root = sets.unite(a, b);
    tree.merges.push_back(
        {std::min(nodes[a], nodes[b]), std::max(nodes[a], nodes[b]), edge.cost, sets.size_of(root)});
    nodes[root] = static_cast<Place>(leaves + std::ssize(tree.merges) - 1);
  }
  return tree;
}

void Tree::check() const {
  std::vector<bool> used(2 * leaves());
  for (Index i = 0; i < std::ssize(merges); ++i) {
    const Merge& merge = merges[i];
    for (const Index node : {merge.left, merge.right}) {
      if (node < 0 || node >= leaves() + i || used[node])
        throw CellError(i, -1, fmt::format("node {} does not exist yet, or is merged twice", node));
      used[node] = true;
    }
    if (!(merge.height >= 0)) throw CellError(i, -1, "the height is missing or negative");
    if (merge.size != size_of(merge.left) + size_of(merge.right))
      throw CellError(i, -1, "the size is not the sum of the two parts' sizes");
  }
}

std::vector<double> Tree::linkage_matrix() const {
  std::vector<double> values;
  values.reserve(4 * merges.size());
  for (const Merge& m : merges)
    values.insert(values.end(), {static_cast<double>(m.left), static_cast<double>(m.right), m.height,
                                 static_cast<double>(m.size)});
  return values;
}

Tree Tree::from_linkage_matrix(const AnyMatrixView& matrix) {
  const Matrix values{matrix, nullptr};
  if (values.cols() != 4) throw UsageError("a linkage matrix has 4 columns");
  Tree tree;
  for (Index r = 0; r < values.rows(); ++r) {
    const auto whole = [&](Index c) {
      const double value = values.at(r, c);
      if (!(std::abs(value) < 0x1p53) || value != std::floor(value))
        throw CellError(r, c, "nodes and sizes are whole numbers");
      return static_cast<Index>(value);
    };
    tree.merges.push_back({whole(0), whole(1), values.at(r, 2), whole(3)});
  }
  tree.check();
  return tree;
}

std::vector<Index> Tree::leaf_order() const {
  std::vector<Index> starts(2 * leaves() - 1), order(leaves());
  for (Index i = std::ssize(merges) - 1; i >= 0; --i) {
    starts[merges[i].left] = starts[leaves() + i];
    starts[merges[i].right] = starts[leaves() + i] + size_of(merges[i].left);
  }
  for (Index leaf = 0; leaf < leaves(); ++leaf) order[starts[leaf]] = leaf;
  return order;
}

Cut cut_tree(const Tree& tree, const CutOptions& options) {
  tree.check();
  const std::vector<bool> kept = merges_kept(tree, options);
  const Index leaves = tree.leaves();
  Cut cut{.labels = std::vector<Label>(2 * leaves - 1, -1), .sizes = {}, .above = HUGE_VAL};
  for (Index node = 2 * leaves - 2; node >= 0; --node) {
    const Merge* merge = node < leaves ? nullptr : &tree.merges[node - leaves];
    if (merge != nullptr && !kept[node - leaves]) {
      cut.above = std::min(cut.above, merge->height);
      continue;
    }
    if (cut.labels[node] < 0) cut.labels[node] = static_cast<Label>(cut.k++);
    if (merge == nullptr) continue;
    cut.labels[merge->left] = cut.labels[merge->right] = cut.labels[node];
    cut.below = std::max(cut.below, merge->height);
  }
  cut.labels.resize(leaves);
  number_by_first_row(cut.labels, cut.k);
  cut.sizes = cluster_sizes(cut.labels, cut.k);
  return cut;
}

}  // namespace botrys
