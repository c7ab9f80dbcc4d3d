// The covariances of greatest likelihood in each family (Celeux and Govaert 1995).
#pragma once

#include <botrys/gmm.h>

namespace botrys {

/// Five families need an inner iteration, which goes on from where the last M-step left it.
struct InnerState {
  std::vector<double> volumes, axes;
};

/// `scatters` has the layout of the mixture's covariances. The inner iteration ends once the log-likelihood
/// of a row gains at most `tolerance`. A singular scatter can give zeros or NaN.
void fit_covariances(Mixture& mixture, std::span<const double> masses, std::span<const double> scatters,
                     double tolerance, InnerState& state);

}  // namespace botrys
