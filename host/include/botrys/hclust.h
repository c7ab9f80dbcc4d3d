// Hierarchical clustering. docs/hclust.md defines the result.
#pragma once

#include <botrys/silhouette.h>

namespace botrys {

enum class Linkage {
  single,
  complete,
  average,
  weighted,
  ward,
  centroid,
  median,
  density,
  two_stage,
  divisive
};

/// From a name such as "ward" or "two-stage".
Linkage parse_linkage(std::string_view text);
std::string_view linkage_name(Linkage linkage);

/// A row of SciPy's linkage matrix. Of n leaves, leaf i is node i, and merge i makes node n + i.
struct Merge {
  Index left = 0, right = 0;
  double height = 0;  ///< Infinite between parts that a density linkage does not connect.
  Index size = 0;
};

struct Tree {
  std::vector<Merge> merges;

  Index leaves() const { return std::ssize(merges) + 1; }
  Index size_of(Index node) const { return node < leaves() ? 1 : merges[node - leaves()].size; }

  /// Throws InputError unless every node is merged once, after it is made, and the sizes add up.
  void check() const;

  /// Row-major, with 4 columns: left, right, height and size.
  std::vector<double> linkage_matrix() const;

  /// Throws CellError unless it is a tree.
  static Tree from_linkage_matrix(const AnyMatrixView& matrix);

  /// The leaves from left to right.
  std::vector<Index> leaf_order() const;
};

struct HclustOptions {
  Linkage linkage = Linkage::complete;
  Index neighbors = 0;  ///< For the density linkages, counting the row itself. 0: 1.5 log2(rows).
  std::span<const double> weights{};  ///< Positive. A row counts as this many copies of itself.
};

struct HclustResult {
  Tree tree;
  Index neighbors = 0;
  Index modes = 0;  ///< The clusters that the first stage of two-stage linkage leaves.
  std::string device;
};

HclustResult hclust(Context& context, const PairData& data, const HclustOptions& options = {});

/// With neither, the cut is at the largest drop between two heights.
struct CutOptions {
  std::optional<Index> k{};
  std::optional<double> height{};  ///< No cluster holds a merge above it.
};

struct Cut {
  Index k = 0;
  std::vector<Label> labels;
  std::vector<Index> sizes;
  double below = 0;  ///< The greatest height within a cluster.
  double above = 0;  ///< The least height of a merge that is undone; infinite if there is none.
};

Cut cut_tree(const Tree& tree, const CutOptions& options = {});

struct ScoredCut : Cut {
  double silhouette = 0;
};

struct CutSweep {
  std::vector<ScoredCut> cuts;  ///< Without their labels.
  Cut suggested;                ///< The first with the widest silhouette.
  SilhouetteResult silhouette;  ///< Of that one.
};

/// Cuts at every k from `first_k`, which is at least 2, to `last_k`. It skips a k below the number of parts
/// that a density linkage leaves.
CutSweep cut_sweep(Context& context, const PairData& data, const Tree& tree, Index first_k, Index last_k,
                   const SilhouetteOptions& options = {});

/// Pearson's r between the distances of all pairs and the heights at which they meet. It is NaN if either is
/// constant or a height is infinite. It takes quadratic time and linear memory.
double cophenetic_correlation(Context& context, const PairData& data, const Tree& tree);

/// Throws InputError if the distances between the rows of `data` show that they are not the tree's leaves in
/// their order. It tests up to 256 merges of two leaves.
void check_leaf_order(Context& context, const PairData& data, const Tree& tree);

}  // namespace botrys
