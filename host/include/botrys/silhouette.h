// Silhouette widths (Rousseeuw 1987), exact and in memory linear in the rows.
#pragma once

#include <botrys/distance.h>

namespace botrys {

struct SilhouetteOptions {
  std::span<const double> weights{};  ///< A row counts as this many copies of itself.
  Index sample = 0;  ///< If not 0, only so many random rows get a width, each against all rows.
  std::uint64_t seed = 0;
};

struct SilhouetteResult {
  std::vector<double> widths;    ///< NaN for a row outside the sample.
  std::vector<Label> neighbors;  ///< The nearest other cluster; -1 outside the sample.
  std::vector<double> cluster_averages;
  std::vector<Index> sizes;
  double average = 0;
  Index sampled = 0;          ///< 0 if every row has a width.
  double standard_error = 0;  ///< Of a sampled average.
  std::string device;
};

/// Labels run from 0. At least two clusters must have rows.
SilhouetteResult silhouette(Context& context, const PairData& data, std::span<const Label> labels,
                            const SilhouetteOptions& options = {});

}  // namespace botrys
