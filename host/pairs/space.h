// Features laid out for the pairs engine, on the device that suits the job.
#pragma once

#include "host/pairs/features.h"
#include "kernels/cpu/buffer.h"

namespace botrys {

struct PairJob {
  std::string what;
  double pairs = 0;
  Index extra_bytes = 0;              ///< For the reducer, on the host and on the device.
  std::span<const Index> order{};     ///< The row at each place; empty for all rows in order.
  std::span<const double> weights{};  ///< Of each place; empty if all are 1.
  double pairs_returned = 0;          ///< Distances that come back to the host.
  double calls = 1;                   ///< Of the engine, roughly.
};

class PairSpace {
 public:
  /// The features must outlive it.
  PairSpace(Runtime& runtime, const Features& features, const PairJob& job);

  kernels::PairEngine& engine() const { return *engine_; }
  const kernels::PairProblem& problem() const { return problem_; }
  const std::string& device() const { return device_; }

  /// On the CPU, replaces the engine by one that has computed all distances, if there is room for them.
  /// Returns whether it did.
  bool tabulate(Runtime& runtime);

  /// On the device, beyond what the job asked for.
  Index spare_bytes() const { return spare_bytes_; }

 private:
  template <class T>
  void lay_out(Runtime& runtime, const Features& features, MatrixView<T> values, const PairJob& job);

  kernels::Buffer<char> storage_;
  kernels::PairProblem problem_;
  std::string device_;
  Index spare_bytes_ = 0;
  std::unique_ptr<kernels::PairEngine> engine_;
};

/// Whether a job that takes `used` bytes may take more, to keep its distances or go over them in bulk.
bool may_tabulate(const Runtime& runtime, Index used, Index more);

/// For tests, whose small inputs would otherwise never reach the engines for large ones.
void forbid_tables(bool forbidden);

/// Throws PairError for the first row that has no distance to this one.
void name_undefined_pair(const Features& features, Index row);

}  // namespace botrys
