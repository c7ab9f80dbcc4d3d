// Fitting again and again: on shuffled and resampled rows, and on more and more rows. docs/trust.md defines
// the results.
#pragma once

#include <botrys/gmm.h>
#include <botrys/hclust.h>
#include <botrys/pam.h>
#include <botrys/soft.h>

namespace botrys {

struct TreeCut {
  HclustOptions tree{};
  CutOptions cut{};
};

/// A method and its options. Their weights, and whether they use the cosine, come with the data.
using AnyMethod = std::variant<KMeansOptions, PamOptions, GmmOptions, FuzzyOptions, OverlapOptions, TreeCut>;

struct Partition {
  std::vector<Label> labels;  ///< -1 for a row that is in no cluster.
  std::vector<Index> sizes;
  std::string device;
};

Partition fit_partition(Context& context, const PairData& data, const AnyMethod& method,
                        std::span<const double> weights = {});

struct StabilityOptions {
  Index runs = 20;         ///< Of each kind.
  std::uint64_t seed = 0;  ///< For the rows. Every fit keeps the method's own seed.
  std::span<const double> weights{};
};

struct StabilityResult : Partition {
  struct Trials {
    std::vector<double> jaccard;  ///< Each cluster's mean agreement with the most similar cluster of a refit.
    std::vector<Index> dissolved;  ///< In how many refits that was at most 0.5.
    double adjusted_rand = 0;      ///< The mean.
    Index identical = 0;           ///< Refits that parted their rows as the first fit did.
    Index failed = 0;              ///< Refits that the rows did not allow. They count in no mean.
  };
  Trials shuffled, resampled;
};

/// Cluster-wise stability (Hennig 2007), under new orders of the rows and under the bootstrap.
StabilityResult stability(Context& context, const PairData& data, const AnyMethod& method,
                          const StabilityOptions& options = {});

struct StudyOptions {
  std::vector<std::string> methods{};  ///< kmeans, pam, gmm, fuzzy, overlap, or a linkage. Empty for all.
  Index k = 10, cols = 5;
  Index most_rows = 1'000'000;
  double most_seconds = 2;  ///< A method stops before a fit that would take longer, going by those before it.
  std::uint64_t seed = 0;
};

struct StudyRun {
  std::string method;
  Index rows = 0;
  double seconds = 0;
  std::string device;
};

/// Times each method on uniform rows, of which there are 100, 300, 1,000, ...
std::vector<StudyRun> runtime_study(Context& context, const StudyOptions& options = {});

/// The columns are method, rows, seconds and device.
void write_study(const std::string& path, std::span<const StudyRun> runs);

}  // namespace botrys
