// A weighted sample that stands for all rows.
#pragma once

#include "host/mixtures/em.h"

namespace botrys {

struct RowSample {
  Matrix rows;
  std::vector<double> weights;
};

/// Of about `count` rows.
RowSample sample_rows(const Em& em, Index count, std::uint64_t seed);

}  // namespace botrys
