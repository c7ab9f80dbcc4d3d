// Starts for one k of a sweep, from the fit of a neighboring k. They escape the local optima in which two
// groups share a center while another group has two.
#pragma once

#include <botrys/kmeans.h>

#include "host/kmeans/problem.h"

namespace botrys {

/// `centers`, and the row of a sample that lowers the sample's WGSS most as one more center. Collective.
std::vector<double> add_best_center(const PreparedProblem& data, std::vector<double> centers);

/// `centers` with the two clusters merged whose union raises the WGSS least. `sizes` has their rows.
std::vector<double> merge_closest_centers(std::vector<double> centers, std::span<const Index> sizes);

}  // namespace botrys
