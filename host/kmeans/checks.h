// The options of k-means, which fuzzy and overlapping clusters take too.
#pragma once

#include <botrys/kmeans.h>

#include "host/scale/spread_rows.h"

namespace botrys {

void check_kmeans(const SpreadRows& data, const KMeansOptions& options, Index last_k);

/// Throws InputError unless `options.start` is k x column_count.
void check_start_shape(const KMeansOptions& options, Index column_count);

/// Throws InputError if a value is not finite or out of range. Returns the largest magnitude.
double check_centers(Runtime& runtime, std::span<const double> centers, Index column_count);

/// `options.start` as row-major float64, at unit length for cosine. It has no rows if no start is given.
Matrix get_initial_centers(Runtime& runtime, const KMeansOptions& options);

/// The values of a row-major float64 matrix.
inline std::span<const double> get_values(const Matrix& matrix) {
  return {std::get<MatrixView<double>>(matrix.view).data,
          static_cast<std::size_t>(matrix.rows() * matrix.cols())};
}

/// `options.init`, with `automatic` replaced. It depends on the shape alone, never on the device.
KMeansInit resolve_init(const KMeansOptions& options, Index row_count, Index column_count, Index k);

/// By default, fewer for data of more values.
int kmeans_restarts(const KMeansOptions& options, Index values, Index k);

/// A hash of what decides the result.
std::size_t fingerprint_of(const KMeansOptions& options, std::span<const double> start);

}  // namespace botrys
