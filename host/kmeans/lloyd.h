// Lloyd's algorithm, for every device.
#pragma once

#include <botrys/kmeans.h>

#include "host/kmeans/problem.h"

namespace botrys {

class Lloyd {
 public:
  /// `on_progress` hears what share of a fit is done, as far as that can be told.
  Lloyd(const PreparedProblem& data, kernels::KMeansEngine& engine, const KMeansOptions& options,
        std::function<void(double)> on_progress);

  /// Continues the fit that the engine has started; after mini-batches as the algorithm, it only assigns the
  /// rows. Fills in all but `restarts`, `device` and `init`. Unless the options give the start, clusters are
  /// numbered by their first rows.
  KMeansResult fit(Index k);

 private:
  kernels::AssignmentStats iterate(KMeansResult& result);
  kernels::RepairCandidates find_all_repair_candidates(Index k, std::span<Label> labels,
                                                       std::vector<double>& distances) const;
  void repair_empty_clusters(KMeansResult& result);
  void measure(KMeansResult& result);

  const PreparedProblem& data_;
  kernels::KMeansEngine& engine_;
  const KMeansOptions& options_;
  std::function<void(double)> on_progress_;
  Index rows_, cols_, max_iterations_, settled_, assignments_ = 0;
};

}  // namespace botrys
