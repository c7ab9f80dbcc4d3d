// Partitions to start EM from, which all families share.
#pragma once

#include <botrys/hclust.h>
#include <botrys/kmeans.h>

#include "host/mixtures/em.h"

namespace botrys {

class Starts {
 public:
  /// Starts 1 and 2, which do not apply to every family or to all data.
  static constexpr int kSpecial = 2;

  /// The start with a component for the outliers. It applies only if there are any.
  static constexpr int kTrimmed = -1;

  Starts(Context& context, const Em& em, std::span<const double> weights, std::uint64_t seed);

  /// The memory for its copies of all rows. Float rows may be `wide`.
  static Index bytes(const SpreadRows& rows, bool wide);

  /// Start `number` for k components; or nothing, if it does not apply or there are too few distinct rows.
  std::vector<Label> labels(Index k, int number);

  /// One start is made in the data's own units. The families that do not depend on those never get it.
  static bool suits(Family family, int number);

 private:
  Matrix half_whitened() const;
  std::vector<Label> make_trimmed_labels(Index k);
  void find_outliers();
  std::vector<Label> around_farthest(KMeansResult fit) const;

  Context& context_;
  const Em& em_;
  std::span<const double> weights_;
  std::uint64_t seed_;
  Matrix own_units_, standardized_;
  std::optional<Tree> trees_[2];
  std::vector<bool> is_outlier_;  // By row; empty until find_outliers has run.
  std::vector<double> inlier_scales_;
};

}  // namespace botrys
