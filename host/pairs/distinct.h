// Equal rows as one point, so that copies cost no time and make no ties.
#pragma once

#include "host/pairs/features.h"

namespace botrys {

using kernels::Place;

struct DistinctPoints {
  std::vector<Index> firsts;    ///< Each point's first row, rising.
  std::vector<Place> point_of;  ///< For each row.

  Index count() const { return std::ssize(firsts); }

  /// Each point's sum of its rows' weights, which may be empty.
  std::vector<double> masses(std::span<const double> weights) const;
};

/// The rows of a given matrix all count as distinct.
DistinctPoints distinct_points(Runtime& runtime, const Features& features);

}  // namespace botrys
