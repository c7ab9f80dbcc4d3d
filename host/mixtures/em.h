// EM for many mixtures at once, which share each pass over the rows.
#pragma once

#include "host/mixtures/covariances.h"
#include "host/mixtures/densities.h"

namespace botrys {

struct EmFit {
  Mixture mixture;
  InnerState inner{};
  Densities densities{};
  double loglik = NAN, before = NAN, sharpness = 0;
  Index iterations = 0;
  bool singular = false, thin = false;
  bool measured = false;  ///< The log-likelihood is that of this mixture.

  /// EM stops early once it is clear that it will not reach this log-likelihood.
  double target_loglik = -HUGE_VAL;

  /// Whether 50 more iterations that each gain as much as the last would still miss the target.
  bool will_miss_target() const {
    return measured && iterations > 2 && loglik + 50 * std::abs(loglik - before) < target_loglik;
  }
  bool has_converged(double change) const { return measured && std::abs(loglik - before) <= change; }
};

/// Thrown if a mixture with no tiny component is singular in float, though it may be sound.
struct NeedsDouble {};

class Em {
 public:
  /// `full` says whether any family needs whole scatter matrices.
  Em(MixtureData& data, bool full, double prior, double ridge);

  MixtureData& data() const { return data_; }

  /// The variance of a column that is left after those before it, as a share of its own. Only if `full`.
  double independence(Index col) const;
  double variance(Index col) const { return variances_[col]; }
  const std::vector<double>& means() const { return all_.means; }

  /// The step between the values of a column that has several, all often repeated; else 0.
  double step(Index col) const { return steps_[col]; }

  /// An M-step. The first is from the moments of labelled rows.
  void maximize(EmFit& fit, const ComponentMoments& moments, double tolerance) const;

  /// For a mixture that was fitted to other rows.
  void adopt(EmFit& fit) const;

  /// Until each is singular, has `most` iterations, or changes a row's log-likelihood by at most `tolerance`.
  void run(std::span<EmFit* const> fits, double tolerance, Index most, std::string_view stage);

 private:
  std::vector<double> pooled_scatters(const Mixture& mixture, const ComponentMoments& moments) const;
  bool is_tight(const Mixture& mixture) const;
  void prepare(EmFit& fit, bool cheap) const;

  MixtureData& data_;
  bool full_;
  double prior_, ridge_;
  ComponentMoments all_;
  std::vector<double> variances_, floors_, steps_, root_;
};

}  // namespace botrys
