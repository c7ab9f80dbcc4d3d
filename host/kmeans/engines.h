// Centre engines that stand in front of those of the devices, so that Lloyd's algorithm is written once.
#pragma once

#include "host/kmeans/problem.h"
#include "host/scale/journal.h"

namespace botrys {

struct KMeansWork {
  double fit_count = 1;
  double center_count = 0;  ///< Summed over the fits.
  double passes = 0;        ///< Over the rows, in each fit.
  bool needs_seeding = false;
};

/// If the rows stay on the device.
Effort estimate_kmeans_cost(const SpreadRows& rows, const KMeansWork& work);

struct KMeansJob {
  Effort effort;  ///< If the rows stay on the device.
  double passes = 0;
  Index result_bytes = 0;
};

/// An engine on the device that suits the job, whose name goes to `device`. The rows stay there if they fit,
/// and otherwise pass through in blocks. `part` must outlive the engine.
std::unique_ptr<kernels::KMeansEngine> create_kmeans_engine(PreparedProblem& data, KMeansJob job,
                                                            kernels::KMeansProblem& part,
                                                            std::string& device);

/// For rows that are on several ranks, or that pass through the device in blocks of `block_rows` (0 if they
/// stay). It adds up the shards' exact sums, so it gives the bits of one engine over all rows.
std::unique_ptr<kernels::KMeansEngine> sharded_engine(const PreparedProblem& data, kernels::Backend& backend,
                                                      Index block_rows);

/// Records the starts and the steps, and skips those that the journal has.
std::unique_ptr<kernels::KMeansEngine> journaled_engine(Runtime& runtime,
                                                        std::unique_ptr<kernels::KMeansEngine> inner);

}  // namespace botrys
