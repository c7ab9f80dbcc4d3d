// A Gaussian mixture in the form that the engine evaluates.
#pragma once

#include <botrys/gmm.h>

#include "host/mixtures/data.h"

namespace botrys {

struct Densities : Components {
  double offset = 0;  ///< Of a row's log-density, which the components leave out.
};

/// Whether all components have one covariance.
inline bool is_pooled(Family family) {
  return family.volume == 'E' && family.shape != 'V' && family.orientation != 'V';
}

/// The cheap forms whiten once for a shared shape, and get a pooled scatter from the total.
MixturePlan plan_for(Family family, Index k, Index cols, bool cheap);

/// None if the variance that a component leaves to a column, after those before it, is not above
/// `floor(component, column)`.
std::optional<Densities> densities_of(const MixtureData& data, const Mixture& mixture, bool cheap,
                                      const std::function<double(Index, Index)>& floor);

struct RowDetails {
  bool memberships = false, scores = false;
};

/// Throws InputError if a covariance is not positive definite.
void assign_rows(MixtureData& data, const Mixture& mixture, RowDetails wanted, Assignment& out);

}  // namespace botrys
