// Turns a caller's matrix into what the center kernels take.
#pragma once

#include <botrys/matrix.h>

#include <span>

#include "host/scale/spread_rows.h"

namespace botrys {

struct KMeansInput {
  std::span<const double> weights;  ///< Of all rows.
  Index max_k = 0;
  bool cosine = false;
  double largest_start = 0;  ///< The greatest magnitude in any given center.
  bool needs_seeding = true;
  bool needs_minibatch = false;
};

/// Checks every value, and copies the data only if it is not row-major, is float32 or float64 in host memory
/// and clustered by cosine, or is float data whose squares would leave the range of float.
class PreparedProblem {
 public:
  PreparedProblem(SpreadRows rows, const KMeansInput& input);
  PreparedProblem(const PreparedProblem&) = delete;
  PreparedProblem& operator=(const PreparedProblem&) = delete;

  /// Of all rows, and without their values.
  const kernels::KMeansProblem& problem() const { return problem_; }
  const SpreadRows& rows() const { return rows_; }
  SpreadRows& rows() { return rows_; }

  /// For a piece: as it is held, or else as it is stored.
  kernels::KMeansProblem part(const SpreadRows::Piece& piece) const;
  kernels::KMeansProblem passing(const kernels::Backend& backend, Index block_rows) const;

  double weight(Index row) const { return weights_.empty() ? 1 : weights_[row]; }

  std::span<const double> get_weights() const { return weights_; }

  /// The leading limbs of the sums that resolve the rows' typical spread to 16 bits, at the least weight.
  int get_minibatch_limb_count() const { return minibatch_limb_count_; }

  /// The caller's weights are the problem's times this.
  double weight_unit() const { return weight_unit_; }

 private:
  kernels::BitRange take_weights(std::span<const double> weights, Index rows);

  SpreadRows rows_;
  std::vector<double> weights_;
  double weight_unit_ = 1;
  int minibatch_limb_count_ = 1;
  kernels::KMeansProblem problem_;
};

}  // namespace botrys
