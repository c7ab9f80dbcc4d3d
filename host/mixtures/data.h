// Rows laid out for the mixture engine, on the device that suits the job.
#pragma once

#include <botrys/error.h>
#include <botrys/matrix.h>

#include "host/scale/journal.h"
#include "host/scale/spread_rows.h"
#include "kernels/cpu/buffer.h"

namespace botrys {

using kernels::MixturePlan;

struct MixtureJob {
  std::string what;
  std::vector<MixturePlan> plans;   ///< Those of the largest batch.
  double passes = 0;                ///< Of that batch, roughly.
  Index host_bytes = 0;             ///< Beside the data and the engine.
  Index shares = 0;                 ///< For each row, that `assign` gives.
  bool wide = false;                ///< Float data is widened.
  const RowFrame* frame = nullptr;  ///< That of an earlier fit, if it is to be kept.
  bool holds_rows = false;          ///< The rows must be in host memory, beside the panels.
};

/// A plan and its parameters.
struct Components {
  Components() = default;
  explicit Components(const MixturePlan& chosen) : plan(chosen), parameters(chosen.parameters()) {}

  MixturePlan plan;
  std::vector<double> parameters;
  std::span<const Label> labels{};  ///< If they are given.
};

/// Each component's weight, mean, and scatter about that mean.
struct ComponentMoments {
  std::vector<double> masses, means, scatters;
  double value = 0, sharpness = 0;  ///< The totals of kernels::Shared.
};

class MixtureData {
 public:
  /// Checks every value and weight. Float data is widened if it is small, or if squares could leave its
  /// range. The weights are those of all rows, and so are labels and results. Ranks make every call together.
  MixtureData(SpreadRows rows, std::span<const double> weights, const MixtureJob& job);

  Runtime& runtime() const { return spread_.runtime(); }
  const SpreadRows& spread() const { return spread_; }
  Index rows() const { return spread_.rows(); }
  Index cols() const { return spread_.cols(); }
  double weight(Index row) const { return weights_.empty() ? 1 : weights_[row]; }
  double total_weight() const { return total_weight_; }
  bool is_single() const { return single_; }
  double roundoff() const { return single_ ? kernels::kRoundoff<float> : kernels::kRoundoff<double>; }
  const std::string& device() const { return device_; }

  /// Whether the memory limit leaves so much beside the job, on every rank.
  bool has_room(Index bytes) const;

  RowFrame frame() const { return {single_ ? Precision::float32 : Precision::float64, origin_}; }

  /// The spacing of the engine's numbers around this value of a column.
  double resolution(Index col, double value) const;

  /// Sets the anchors to the engine's nearest numbers to these means.
  void anchor(Components& components, std::span<const double> means) const;

  /// Components that measure plain distances from these centres.
  Components around(kernels::Sharing sharing, std::span<const double> centres, double power = 2) const;

  /// Components that take their rows by label. `labels` must outlive them; none puts all rows in the first.
  Components labelled(std::span<const Label> labels, Index k, kernels::Seconds seconds) const;

  /// One pass for all. `take(i, moments)` is called in parallel. Full scatters are square.
  void sum(std::span<const Components* const> batch,
           const std::function<void(Index, ComponentMoments&)>& take);
  ComponentMoments sum(const Components& components);

  void assign(const Components& components, const kernels::RowResults& out);

 private:
  JobCost cost_of(const MixtureJob& job, Index block_rows) const;
  Index choose_block_rows(const kernels::Backend& backend, const MixtureJob& job) const;
  void make_engine(const MixtureJob& job);
  Index panel_bytes(Index rows) const;
  void lay_out(Index first, const Matrix& block, void* panels) const;

  /// Calls `use(first, count)` for every row of this rank, while the engine has those rows.
  void pass(const std::function<void(Index, Index)>& use);
  void pack(std::span<const Components* const> batch, Index first, Index count);
  void add_up(std::span<const Components* const> batch);
  ComponentMoments moments(const Components& components, const double* sums) const;

  SpreadRows spread_;
  std::span<const double> weights_;
  double total_weight_ = 0, weight_unit_ = 1;
  bool single_ = false;
  std::vector<double> origin_, sums_;
  kernels::Buffer<char> panels_;
  std::string device_;
  Index block_rows_ = 0;  // 0 if the rows stay with the engine.
  Index spare_bytes_ = 0;
  std::unique_ptr<kernels::Conveyor> conveyor_;
  Index number_ = 0;  // In the journal.
  std::unique_ptr<kernels::MixtureEngine> engine_;
  kernels::MixtureBatch batch_;
};

}  // namespace botrys
