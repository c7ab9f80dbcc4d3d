// Fuzzy and overlapping clusters around centres. docs/fuzzy.md defines the results.
#pragma once

#include <botrys/kmeans.h>
#include <botrys/matrix.h>

namespace botrys {

struct SoftFit {
  Index k = 0;
  std::vector<Index> sizes;
  std::vector<double> centers;  ///< k x columns, row-major.
  double objective = 0;
  Index iterations = 0;
  bool converged = false;
};

inline constexpr double kLeastFuzziness = 1.001, kMostFuzziness = 20;

struct FuzzyOptions {
  /// The tolerance bounds the fall of the objective that the last move of the centres gave, as a share of it.
  KMeansOptions search{.tolerance = 1e-9};
  Index last_k = 0;  ///< If not 0, every k up to it is fitted, and the least Xie-Beni index wins.
  double fuzziness = 2;
  bool memberships = false;
};

struct FuzzyFit : SoftFit {
  double partition_coefficient = 0;  ///< The mean of a row's sum of squared memberships.
  double xie_beni = 0;               ///< The mean objective over the least squared distance between centres.
};

struct FuzzyResult : FuzzyFit {
  std::vector<Label> labels;        ///< Each row's nearest centre, which the sizes count.
  std::vector<double> memberships;  ///< k for each row, if asked for.
  std::vector<FuzzyFit> sweep;
  double fuzziness = 0;
  RowFrame frame;
  int restarts = 0;
  std::string device;
};

/// Fuzzy c-means (Bezdek 1981).
FuzzyResult fuzzy(Context& context, const Rows& data, const FuzzyOptions& options);

struct OverlapOptions {
  KMeansOptions search{};  ///< The tolerance is the share of the memberships that may still change.
  Index last_k = 0;        ///< If not 0, every k up to it is fitted, and that which k-means suggests wins.
  double overlap = 0.1;    ///< There are (1 + overlap) memberships a row.
  double outliers = 0;     ///< At most this share of the rows have none.
  bool memberships = false;
};

struct OverlapResult : SoftFit {
  std::vector<Label> labels;                    ///< Each row's nearest cluster, or -1 if it is in none.
  std::vector<std::pair<Index, Label>> shared;  ///< The other memberships, by row. Sizes count them too.
  std::vector<double> memberships;              ///< 0 or 1, k for each row, if asked for.
  std::vector<SoftFit> sweep;
  int restarts = 0;
  std::string device;
};

/// NEO-k-means (Whang, Dhillon and Gleich 2015), from the result of k-means.
OverlapResult overlap(Context& context, const AnyMatrixView& data, const OverlapOptions& options);

}  // namespace botrys
