// A metric over tiles of pairs, then a reducer. The metrics that users name all come down to a few forms of
// accumulation, after the host has scaled or coded the columns.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

enum class Form {
  squares,    ///< Σ (a - b)²
  absolutes,  ///< Σ |a - b|
  maximum,    ///< max |a - b|
  powers,     ///< (Σ |a - b|^power)^(1 / power)
  canberra,   ///< Σ |a - b| / (|a| + |b|)
  gower,      ///< The weighted mean of min(|a - b|, 1)
  unequal,    ///< The share of columns that differ, each counted `power` times
  bits,       ///< The same, on columns that are packed into the bits of words as wide as a value
  stored,     ///< The one column holds a row number, in the same kind of word, into a given matrix
};

struct PairMetric {
  Form form = Form::squares;
  /// Each pair counts its own columns, leaving out NaN and an asymmetric column's 0-0. Sums are scaled up to
  /// all columns, as R does, and a pair that shares none gives NaN.
  bool counted = false;
  bool root = false;  ///< For squares: the root, and otherwise half or all of the sum, as `power` says.
  double power = 1;
  double total = 1;  ///< The weight of all columns.
};

/// Calls `f.template run<Form, Counted>()` for the metric's form.
template <class Call>
void with_form(const PairMetric& metric, Call&& f) {
#define BOTRYS_CASE(form) \
  case Form::form:        \
    return metric.counted ? f.template run<Form::form, true>() : f.template run<Form::form, false>()
  switch (metric.form) {
    BOTRYS_CASE(squares);
    BOTRYS_CASE(absolutes);
    BOTRYS_CASE(maximum);
    BOTRYS_CASE(powers);
    BOTRYS_CASE(canberra);
    BOTRYS_CASE(gower);
    BOTRYS_CASE(unequal);
    BOTRYS_CASE(bits);
    case Form::stored: return f.template run<Form::stored, false>();
  }
#undef BOTRYS_CASE
}

/// The rule for one column.
template <class T>
struct ColumnRule {
  T weight;
  T floor;  ///< It counts in a pair only if a + b is above this.
};

/// Row-major if square, and otherwise the upper triangle by rows.
template <class T>
struct StoredMatrix {
  const T* values = nullptr;
  Index size = 0;
  bool condensed = false;

  BOTRYS_HD Index count() const { return condensed ? size * (size - 1) / 2 : size * size; }
  BOTRYS_HD T at(Index i, Index j) const {
    if (!condensed) return values[i * size + j];
    const Index low = lesser(i, j), high = greater(i, j);
    return i == j ? 0 : values[low * (2 * size - low - 1) / 2 + high - low - 1];
  }
};

/// Points are kept in panels of this many, each panel column-major. The last point fills the last panel.
inline constexpr int kPanel = 64;

/// A point's number in the panels.
using Place = std::int32_t;

template <class T>
struct PairPoints {
  const T* panels = nullptr;
  const T* weights = nullptr;  ///< For each place in the panels; 0 for the filling.
  const ColumnRule<T>* rules = nullptr;
  Index count = 0, cols = 0;
  StoredMatrix<T> stored;

  BOTRYS_HD Index padded() const { return round_up(count, kPanel); }
  BOTRYS_HD const T* panel(Index p) const { return panels + p * cols * kPanel; }
};

struct PairProblem {
  PairMetric metric;
  std::variant<PairPoints<float>, PairPoints<double>> points;
};

/// Some rows of a distance matrix. If it is `upper`, row i has only the columns after i.
struct MatrixBlock {
  Index first_row = 0, rows = 0, first_col = 0, end_col = 0;
  bool upper = false;

  BOTRYS_HD Index begin_col(Index row) const { return upper ? row + 1 : first_col; }

  /// Where a row begins in the block's output.
  BOTRYS_HD Index offset(Index row) const {
    const Index above = row - first_row;
    return upper ? above * (2 * end_col - first_row - row - 1) / 2 : above * (end_col - first_col);
  }
  BOTRYS_HD Index size() const { return offset(first_row + rows); }
};

/// Points 0 .. starts[k] lie in order of cluster, and the queries are `count` points from `first` on.
struct ClusterQuery {
  const Index* starts = nullptr;
  const double* totals = nullptr;  ///< Each cluster's weight.
  Label k = 0;
  Index first = 0, count = 0;     ///< `first` begins a panel.
  const Label* labels = nullptr;  ///< Of the queries.
  /// Each cluster begins a panel, the queries are all points, and there is memory for a sum for every point
  /// and cluster.
  bool symmetric = false;
};

/// What a silhouette needs to know of one point.
struct ClusterMeans {
  double own_sum = 0;  ///< Of the weighted distances within its cluster; NaN if any of its distances is.
  double nearest = kInfinity<double>;
  Label neighbour = -1;
  Label padding = 0;  ///< So that a GPU writes every byte that is copied.

  BOTRYS_HD void add(Label cluster, Label own, double sum, double total) {
    own_sum += cluster == own ? sum : 0 * sum;
    if (cluster == own || !(sum / total < nearest)) return;
    nearest = sum / total;
    neighbour = cluster;
  }
};

/// Hears what share of a call is done.
using OnShare = std::function<void(double)>;

class NeighbourEngine;
class RowEngine;
class SwapEngine;
struct RowProblem;

/// Results do not depend on the number of threads.
class PairEngine {
 public:
  virtual ~PairEngine() = default;

  /// `out` has the points' type.
  virtual void distances(const MatrixBlock& block, void* out) = 0;

  virtual void cluster_means(const ClusterQuery& query, std::span<ClusterMeans> out,
                             const OnShare& on_share) = 0;

  /// For each point x, over the points y within `cutoff` of it: Σ w (x - y) and then Σ w. They are written as
  /// panels of cols + 1 columns. Only for plain squares in double precision.
  virtual void neighbour_sums(double cutoff, std::span<double> out, const OnShare& on_share) = 0;

  /// The row-major matrix from some points to others, or to all if `cols` is empty. It is quicker if the
  /// columns are those of the last call.
  virtual void between(std::span<const Place> rows, std::span<const Place> cols, double* out) = 0;

  // Reducers that keep a state. They must not outlive this engine, nor their arguments.
  /// With `uses_table_order`, the CPU's costs have the same bits whether or not its distances are tabulated.
  virtual std::unique_ptr<SwapEngine> swap_engine(bool uses_table_order) = 0;
  virtual std::unique_ptr<NeighbourEngine> neighbour_engine(std::span<const Place> names) = 0;
  virtual std::unique_ptr<RowEngine> row_engine(const RowProblem& problem) = 0;
};

}  // namespace botrys::kernels
