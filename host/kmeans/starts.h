// Choosing rows to be centers.
#pragma once

#include <unordered_set>

#include "host/kmeans/problem.h"

namespace botrys {

/// A set of rows, compared by value.
class DistinctRows {
 public:
  DistinctRows(const SpreadRows& data, Index wanted) : data_(data), wanted_(wanted) {}

  /// Takes those of `next(0)`, `next(1)`, ... `next(count - 1)` that are new, until it is full. A negative
  /// one is passed over.
  void take(Index count, const std::function<Index(Index)>& next);

  const std::vector<Index>& rows() const { return rows_; }
  Index size() const { return std::ssize(rows_); }

 private:
  const SpreadRows& data_;
  Index wanted_;
  std::unordered_set<std::size_t> hashes_;
  std::vector<Index> rows_;
};

/// Draws rows in proportion to their weights.
class RowSampler {
 public:
  explicit RowSampler(const PreparedProblem& data);

  Index draw(kernels::RandomStream random, Index i) const;

  /// k distinct rows with weight. Throws InputError with the count if there are fewer.
  std::vector<Index> draw_distinct(kernels::RandomStream random, Index k) const;

 private:
  const PreparedProblem& data_;
  std::vector<double> running_weights_;
};

/// These rows as centers.
std::vector<double> fetch_centers(const SpreadRows& data, std::span<const Index> rows);

}  // namespace botrys
