// k-means as a textbook has it. It shares no code with the library.
#pragma once

#include <botrys/kmeans.h>

#include "tests/support/samples.h"

namespace botrys::test {

double squared_distance(const double* a, const double* b, Index cols);

std::vector<Label> find_nearest_centers(const Sample& data, const std::vector<double>& centres);

/// Lloyd's algorithm until no label changes. `weights` may be empty.
KMeansResult plain_lloyd(const Sample& data, std::span<const double> weights, std::vector<double> centres,
                         Index max_iterations);

/// Checks that the labels, sizes and WGSS belong to the centres.
void expect_consistent(const Sample& data, std::span<const double> weights, const KMeansResult& result);

/// Checks that two results have the same bits.
void expect_identical(const KMeansResult& a, const KMeansResult& b);

}  // namespace botrys::test
