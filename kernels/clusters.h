// Clusters that merge. Each is known by the place of one of its points, and named by its first row.
#pragma once

#include "kernels/neighbours.h"

namespace botrys::kernels {

struct Join {
  Place kept, gone;  ///< `kept` has at least as many points.
  Place name;
  double share;    ///< Of `gone` in the new mean.
  double cost;     ///< Between the two.
  double inverse;  ///< Of the new cluster.
};

/// The cost between two clusters is their blended distance over the sum of their inverses. An inverse is
/// 1 / (2 weight) for Ward's linkage, and 1/2 for the others.
class ClusterEngine {
 public:
  virtual ~ClusterEngine() = default;

  virtual void nearest(std::span<const Place> queries, Neighbour* out) = 0;

  /// No cluster is in two of the joins.
  virtual void join(std::span<const Join> joins) = 0;

  /// Says which clusters are left, in rising order, so that they can be packed more tightly.
  virtual void keep(std::span<const Place> live) = 0;
};

BOTRYS_HD double toward(double from, double to, double share) { return from + share * (to - from); }

/// Points in double precision, row-major, that begin as one cluster each.
struct ClusterPoints {
  std::vector<double> values;
  Index cols = 0;
  std::span<const Place> names;
  std::span<const double> inverses;

  Index count() const { return std::ssize(names); }
};

/// How the distances between the points of two clusters become one.
enum class Blend { mean, mean_square, maximum };

/// A mean of distances is rounded differently by each order of summation, and that order depends on the
/// device and on which rows are cached. So costs within this relative difference are tied. A maximum is never
/// rounded.
BOTRYS_HD double get_tie_tolerance(Blend blend) { return blend == Blend::maximum ? 0 : 0x1p-40; }

/// Whether the cost `a` is below `b` and not tied with it. `a` is finite.
BOTRYS_HD bool is_lower_cost(double a, double b, double tolerance) {
  return a + tolerance * std::fabs(a) < b;
}

/// The neighbor with the lower cost, or of two tied ones that with the lower name.
BOTRYS_HD Neighbour select_nearer(const Neighbour& a, const Neighbour& b, double tolerance) {
  if (is_lower_cost(a.cost, b.cost, tolerance)) return a;
  return is_lower_cost(b.cost, a.cost, tolerance) || b.name < a.name ? b : a;
}

BOTRYS_HD double blended(Blend blend, double kept, double gone, double share) {
  return blend == Blend::maximum ? greater(kept, gone) : toward(kept, gone, share);
}

/// Lists of points, each of which gives one row of blended distances.
struct PointGroups {
  std::vector<Place> places;
  std::vector<double> shares;  ///< They add up to 1 in each group.
  std::vector<Place> starts{0};

  Index count() const { return std::ssize(starts) - 1; }
};

/// A cluster as a column of the rows. Mean squares less both spreads give the squared distance between
/// centroids, whatever the metric: the Lance-Williams formulas in closed form.
struct alignas(16) ColumnState {
  double spread;  ///< NaN if the cluster is gone.
  double inverse;
};

BOTRYS_HD double column_cost(double value, const ColumnState& a, const ColumnState& b) {
  return (value - (a.spread + b.spread)) / (a.inverse + b.inverse);
}

/// Testing a value against this times the inverses spares a division, and passes all that could tie with the
/// cost.
BOTRYS_HD double just_above(double cost) { return cost + 0x1p-39 * std::fabs(cost); }

struct RowColumns {
  std::vector<ColumnState> states;
  std::vector<Place> names;
  std::vector<double> scales;
  std::vector<Place> column_of;  ///< For each point.
  std::vector<double> weights;   ///< For each point: its share in its cluster, over that column's scale.
};

struct RowJoin {
  Place kept, gone;          ///< Columns.
  Place kept_row, gone_row;  ///< Both, or -1 twice.
  Place name;
  double share;
  ColumnState state;
};

struct RowQuery {
  Place row, column;
};

struct RowProblem {
  Blend blend = Blend::mean;
  Index stride = 0, rows = 0;
  Index batch = 0;                      ///< The most groups in one call to `fill`.
  const RowColumns* columns = nullptr;  ///< The caller brings it up to date before each call.
};

/// Rows of blended distances from some clusters to all.
class RowEngine {
 public:
  virtual ~RowEngine() = default;

  virtual void fill(const PointGroups& groups, std::span<const Place> rows) = 0;

  /// Joins these columns in every row, and each pair of rows.
  virtual void join(std::span<const RowJoin> joins) = 0;

  /// A neighbour's place is its column.
  virtual void nearest(std::span<const RowQuery> queries, Neighbour* out) = 0;

  /// Halves the stride and keeps only these columns. Row r becomes row 2r, and `rows` lists those in use.
  virtual void narrow(std::span<const Place> columns, std::span<const Place> rows) = 0;
};

}  // namespace botrys::kernels
