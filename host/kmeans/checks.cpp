#include "host/kmeans/checks.h"

#include <botrys/error.h>

#include "host/checks.h"
#include "host/matrices.h"
#include "host/scale/hash.h"
#include "host/text.h"

namespace botrys {

constexpr int kMaxRestarts = 1'000'000;
constexpr double kMaxEpochs = 10'000;

// From these sizes on, mini-batches reach a lower WGSS sooner than k-means++.
constexpr Index kMinMiniBatchClusters = 128;
constexpr Index kMinMiniBatchColumns = 16;
constexpr Index kMinMiniBatchRowsPerCluster = 16;
constexpr double kMinMiniBatchWork = 4e9;  // Rows x columns x k.

void check_kmeans(const SpreadRows& data, const KMeansOptions& options, Index last_k) {
  const Index rows = data.rows(), cols = data.cols();
  if (options.k < 1) throw UsageError(fmt::format("k is {}, but it must be at least 1", options.k));
  if (last_k < options.k) throw UsageError(fmt::format("the range {}..{} of k is empty", options.k, last_k));
  if (options.restarts < 0 || options.restarts > kMaxRestarts)
    throw UsageError("restarts must be from 1 to 1,000,000");
  if (options.max_iterations < 0) throw UsageError("the iteration limit must not be negative");
  if (!(options.tolerance >= 0)) throw UsageError("the tolerance must not be negative");
  if (!(options.epochs > 0 && options.epochs <= kMaxEpochs))
    throw UsageError(fmt::format("epochs must be > 0 and <= {}, got {}", kMaxEpochs, options.epochs));
  if (last_k > rows)
    throw InputError(fmt::format("k is {}, but the data has only {}", last_k, counted(rows, "row")));
  if (last_k > std::numeric_limits<Label>::max() / 2) throw UsageError("k is past the limit of 2^30 - 1");
  if (cols < 1 || cols > kernels::kMaxKMeansColumns) {
    throw InputError(fmt::format("the data has {} columns; k-means takes from 1 to 1,000,000", cols));
  }
  if (!options.start) return;
  if (last_k != options.k) throw UsageError("a given start fixes k, so it cannot go with a range");
  if (options.restarts > 1) throw UsageError("a given start cannot go with restarts");
  check_start_shape(options, cols);
}

void check_start_shape(const KMeansOptions& options, Index column_count) {
  if (rows_of(*options.start) == options.k && cols_of(*options.start) == column_count) return;
  throw InputError(fmt::format(
      "the start has {} of {}, but k is {} and the data has {}", counted(rows_of(*options.start), "centre"),
      counted(cols_of(*options.start), "column"), options.k, counted(column_count, "column")));
}

double check_centers(Runtime& runtime, std::span<const double> centers, Index column_count) {
  if (centers.empty()) return 0;
  try {
    const Matrix matrix{row_major(centers.data(), std::ssize(centers) / column_count, column_count), nullptr};
    return std::ranges::max(checked_magnitudes(runtime, matrix), {}, &kernels::Magnitudes::largest).largest;
  } catch (const CellError& error) {
    throw InputError(fmt::format("the centers, {}", error.what()));
  }
}

Matrix get_initial_centers(Runtime& runtime, const KMeansOptions& options) {
  if (!options.start) return {row_major<double>(nullptr, 0, 0), nullptr};
  Matrix start = std::visit([&](auto view) { return copy_as<double>(runtime, view); }, *options.start);
  try {
    checked_magnitudes(runtime, start);
    return options.cosine ? unit_rows(runtime, start.view) : start;
  } catch (const CellError& error) {
    throw InputError(fmt::format("the start, {}", error.what()));
  }
}

KMeansInit resolve_init(const KMeansOptions& options, Index row_count, Index column_count, Index k) {
  if (options.init != KMeansInit::automatic) return options.init;
  const double work =
      static_cast<double>(row_count) * static_cast<double>(column_count) * static_cast<double>(k);
  const bool is_large = k >= kMinMiniBatchClusters && column_count >= kMinMiniBatchColumns &&
                        row_count >= kMinMiniBatchRowsPerCluster * k && work >= kMinMiniBatchWork;
  return is_large ? KMeansInit::minibatch : KMeansInit::kmeans_plus_plus;
}

std::size_t fingerprint_of(const KMeansOptions& options, std::span<const double> start) {
  return hash_of(options.k, options.init, start, options.restarts, options.max_iterations, options.tolerance,
                 options.cosine, options.seed, options.algorithm, options.epochs);
}

int kmeans_restarts(const KMeansOptions& options, Index values, Index k) {
  if (options.start || k == 1) return 1;
  return options.restarts > 0 ? options.restarts
                              : static_cast<int>(std::clamp<Index>(2'000'000 / values / k, 1, 10));
}

}  // namespace botrys
