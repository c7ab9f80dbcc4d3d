// Partitioning around medoids. docs/pam.md defines the result.
#pragma once

#include <botrys/silhouette.h>

namespace botrys {

enum class PamAlgorithm {
  fasterpam,  ///< Ends where no single swap lowers the cost.
  classic,    ///< The same, by BUILD and best-first SWAP, as R's pam.
  clara,      ///< Approximate: FasterPAM on samples of the rows.
  onebatch,   ///< Approximate: any row can be a medoid, but swaps are judged on a sample.
};

/// From a name such as "classic".
PamAlgorithm parse_pam_algorithm(std::string_view text);

struct PamOptions {
  Index k = 0;
  PamAlgorithm algorithm = PamAlgorithm::fasterpam;
  int restarts = 0;  ///< Starts or samples to try. 0: 5 for CLARA, and else from 10 on small data down to 1.
  Index sample = 0;  ///< Rows in a sample. 0: 80 + 4k for CLARA, and 100 ln(kn) for OneBatchPAM.
  std::uint64_t seed = 0;
  std::span<const double> weights{};  ///< One for each row, or none. A row of weight 0 is never a medoid.
  std::string checkpoint{};  ///< A file from which the same call resumes; docs/scale.md has the rules.
};

struct PamFit {
  Index k = 0;
  std::vector<Index> medoids;  ///< The row of each cluster's medoid.
  std::vector<Index> sizes;
  double cost = 0;  ///< The weighted sum of the distances from all rows to their medoids.
  Index swaps = 0;
  int restarts = 0;
  Index sample = 0;  ///< 0 if the fit is not approximate.
};

struct PamResult : PamFit {
  std::vector<Label> labels;  ///< Each row's nearest medoid; of several, the one in the first row.
  MetricScales scales;
  std::string device;
};

PamResult pam(Context& context, const PairData& data, const PamOptions& options);

struct PamSweep {
  std::vector<PamFit> fits;
  std::vector<SilhouetteResult> silhouettes;  ///< Of each fit, without the rows' widths.
  PamResult suggested;                        ///< The fit with the widest silhouette.
};

/// Fits every k from `options.k`, which is at least 2, to `last_k`. Each fit equals that of pam().
PamSweep pam_sweep(Context& context, const PairData& data, const PamOptions& options, Index last_k,
                   Index silhouette_sample = 0);

}  // namespace botrys
