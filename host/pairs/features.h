// Scales or codes the columns so that a metric becomes one of the kernels' forms.
#pragma once

#include <botrys/distance.h>

#include "host/runtime.h"
#include "kernels/pairs.h"

namespace botrys {

inline constexpr kernels::ColumnRule<double> kPlainColumn{1, -kernels::kInfinity<double>};

struct Features {
  kernels::PairMetric metric;
  Matrix values;  ///< Row-major. For a given matrix, that matrix.
  Index points = 0;
  std::vector<kernels::ColumnRule<double>> rules;
  MetricScales scales;
};

/// Checks every value. Float data is widened if its squares could leave the range of float. The scales are
/// those of the data, unless some are given.
Features features_of(Runtime& runtime, const PairData& data, const MetricScales* given = nullptr);

/// It also widens float data wherever a sum of distances with these weights could leave the range of float.
Features widened_features(Runtime& runtime, const PairData& data, std::span<const double> weights);

/// The same, for methods that add and compare distances without looking at each. It throws PairError if a
/// pair has none.
Features summable_features(Runtime& runtime, const PairData& data, std::span<const double> weights);

inline ColumnKind kind_of(const PairData& data, Index column) {
  return data.kinds.empty() ? ColumnKind::interval : data.kinds[column];
}

}  // namespace botrys
