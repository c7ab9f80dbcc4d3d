// What fuzzy and overlapping clusters share: their rows, their starts from k-means, and their centres.
#pragma once

#include <botrys/soft.h>

#include "host/mixtures/data.h"

namespace botrys {

class SoftProblem {
 public:
  /// `job` needs no plans; its `what` is the method's name, and its `host_bytes` are for each row. `last_k`
  /// is 0 for one k. `own_options` is a hash of the method's, for a checkpoint.
  SoftProblem(Context& context, const Rows& data, const KMeansOptions& options, Index last_k, MixtureJob job,
              std::size_t own_options = 0);

  MixtureData& data() { return *data_; }
  Index last_k() const { return last_k_; }
  int restarts(Index k) const;

  /// The centres after at most so many steps of k-means. With none, a given start stays exactly as it is.
  std::vector<double> start(Index k, int restart, Index steps, std::span<const double> weights) const;

  /// The k of the range that k-means suggests.
  Index suggested_k() const;

  /// The means, at unit length for cosine. A cluster with no weight keeps its centre.
  void move(std::vector<double>& centres, const ComponentMoments& moments) const;

 private:
  Context& context_;
  const KMeansOptions& options_;
  Index last_k_;
  Rows rows_;
  std::vector<double> gathered_weights_;
  std::unique_ptr<Journal> journal_;
  std::optional<MixtureData> data_;
};

}  // namespace botrys
