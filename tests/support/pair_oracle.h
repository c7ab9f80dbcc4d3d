// Each metric, pair by pair, as its definition has it. It shares no code with the library.
#pragma once

#include <botrys/distance.h>

#include "tests/support/samples.h"

namespace botrys::test {

/// The square matrix.
std::vector<double> plain_distances(const Sample& data, const Metric& metric,
                                    std::span<const ColumnKind> kinds = {},
                                    std::span<const double> column_weights = {});

/// Data that suits a metric: mixed for Gower, and with gaps if asked and the metric allows them.
struct PairCase {
  PairCase(const std::string& name, Index rows, Index cols, bool single, bool gaps);

  PairData pairs() const { return {data.view(), metric, kinds, column_weights}; }
  std::vector<double> expected() const { return plain_distances(data, metric, kinds, column_weights); }

  Metric metric;
  std::vector<ColumnKind> kinds;
  std::vector<double> column_weights;
  Sample data;
};

const std::vector<std::string>& metric_names();

}  // namespace botrys::test
