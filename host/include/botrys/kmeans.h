// k-means by Lloyd's algorithm or by mini-batches. docs/kmeans.md defines the result.
#pragma once

#include <botrys/rows.h>

#include <optional>
#include <span>

namespace botrys {

enum class KMeansInit {
  kmeans_plus_plus,
  random,
  minibatch,  ///< Random rows, then `epochs` passes of mini-batch k-means.
  automatic,  ///< `minibatch` on large problems, and otherwise `kmeans_plus_plus`.
};

enum class KMeansAlgorithm {
  lloyd,
  minibatch,  ///< Stops after `epochs` passes, then assigns every row exactly.
};

struct KMeansOptions {
  Index k = 0;
  KMeansInit init = KMeansInit::automatic;
  std::optional<AnyMatrixView>
      start{};       ///< k centres to start from, in place of `init`. Their order is kept.
  int restarts = 0;  ///< Starts to try. 0: from 10 on small data down to 1 on large data.
  Index max_iterations = 1000;
  double tolerance = 1e-4;  ///< A fit ends once at most this share of the rows change cluster.
  bool cosine = false;      ///< Rows and centres are scaled to unit length.
  std::uint64_t seed = 0;
  std::span<const double> weights{};  ///< One for each row, or none.
  std::string checkpoint{};  ///< A file from which the same call resumes; docs/scale.md has the rules.
  KMeansAlgorithm algorithm = KMeansAlgorithm::lloyd;
  double epochs =
      5;  ///< Passes of mini-batch k-means, as the algorithm or as the start. It may be fractional.
};

struct KMeansResult {
  Index k = 0;
  std::vector<Label> labels;    ///< Each row's nearest centre.
  std::vector<double> centers;  ///< k x columns, row-major.
  std::vector<Index> sizes;     ///< Rows in each cluster.
  double wgss = 0;              ///< The weighted sum of squared distances from the rows to their centres.
  Index iterations = 0;         ///< Of Lloyd's algorithm; with KMeansAlgorithm::minibatch, its updates.
  bool converged = false;
  int restarts = 0;
  std::string device;
  double rechecked =
      0;  ///< Rechecks in double precision for each row and assignment. It depends on the device.
  std::optional<KMeansInit> init{};  ///< The initialization that ran; empty if the start was given.
};

/// The same input and options give the same result on every device and any number of threads.
KMeansResult kmeans(Context& context, const Rows& data, const KMeansOptions& options);

/// What incremental mini-batch k-means keeps between batches. It can be copied, but its values are internal.
struct MiniBatchState {
  Index k = 0;
  Index cols = 0;
  Index update_count = 0;
  std::vector<double> values{};  ///< Empty before the first batch.
};

/// A state that continues from a fit: its `centers`, and for each cluster the total weight of its rows.
MiniBatchState make_minibatch_state(std::span<const double> centers, std::span<const double> masses);

/// Updates `state` with one batch, and returns the new centers with the batch's labels, sizes and WGSS. The
/// first batch also supplies the initial centers, by `options.init`, unless `options.start` is given. If it
/// throws, `state` is unchanged. Ranks do not communicate.
KMeansResult kmeans_partial_fit(Context& context, const Rows& batch, const KMeansOptions& options,
                                MiniBatchState& state);

/// The weighted sum of squared distances from the rows to their nearest `centers` (k x columns, row-major).
/// With `cosine`, the rows are first scaled to unit length.
double compute_wgss(Context& context, const Rows& data, std::span<const double> centers, bool cosine = false,
                    std::span<const double> weights = {});

/// The float64 Euclidean distance from each row to each of `centers`, as rows x k.
Matrix compute_center_distances(Context& context, const Rows& data, std::span<const double> centers,
                                bool cosine = false, ResultLocation location = ResultLocation::host);

struct KMeansSweep {
  struct Fit {
    Index k = 0;
    std::vector<Index> sizes;
    double wgss = 0;
    Index iterations = 0;
    bool converged = false;
    double score = 0;
  };
  std::vector<Fit> fits;
  KMeansResult suggested;   ///< The fit with the highest score, or else after the last big drop in WGSS.
  bool clear_drop = false;  ///< If false, no drop stood out, and the steepest was taken.
};

/// Judges a fit, as by its silhouette. It may use the context.
using ScoreFit = std::function<double(const KMeansResult&)>;

/// Fits every k from `options.k` to `last_k`. Each fit is that of kmeans() with the same options, or one with
/// a lower WGSS that starts from the fit of a neighboring k.
KMeansSweep kmeans_sweep(Context& context, const Rows& data, const KMeansOptions& options, Index last_k,
                         const ScoreFit& score = {});

}  // namespace botrys
