// Sums and products over all rows, in double precision, in an order that does not depend on the threads.
#pragma once

#include <botrys/matrix.h>

#include <span>

#include "host/runtime.h"

namespace botrys {

inline constexpr Index kMaxCovarianceColumns = 4096;

/// Empty spans give every row weight 1, and group 0.
struct RowGroups {
  std::span<const double> weights{};
  std::span<const Label> labels{};
  Index count = 1;

  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
  Label label(Index row) const { return labels.empty() ? 0 : labels[row]; }
};

/// Every `step`-th row, without a copy, and their weights if there are any.
struct SomeRows {
  SomeRows(AnyMatrixView data, std::span<const double> all_weights, Index step);

  AnyMatrixView view;
  std::vector<double> weights;
};

/// For each group and column, over the cells that are not NaN. Equal values have exactly no squares.
struct GroupMeans {
  std::vector<double> masses, means;
  std::vector<double> squares;  ///< About the mean.
};

GroupMeans group_means(Runtime& runtime, const AnyMatrixView& data, const RowGroups& groups);

/// The sums of squares and products about each row's own group's means.
std::vector<double> scatter_of(Runtime& runtime, const AnyMatrixView& data, const RowGroups& groups,
                               std::span<const double> means);

struct Moments {
  double count = 0;  ///< The sum of the weights.
  std::vector<double> means, covariance;
};

/// With divisor count - 1. `weights` may be empty.
Moments moments_of(Runtime& runtime, const AnyMatrixView& data, std::span<const double> weights);

/// (x - means) * W for each row, which depends on no other. W has a row for each column.
Matrix project_rows(Runtime& runtime, const AnyMatrixView& data, std::span<const double> means,
                    std::span<const double> w, Precision precision);

/// The scatter about `means` times W, which has at most 8 columns, without the scatter itself.
std::vector<double> scatter_times(Runtime& runtime, const AnyMatrixView& data,
                                  std::span<const double> weights, std::span<const double> means,
                                  std::span<const double> w);

}  // namespace botrys
