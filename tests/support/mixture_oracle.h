// EM and fuzzy c-means as their definitions have them. They share no code with the library.
#pragma once

#include <botrys/gmm.h>

#include "tests/support/samples.h"

namespace botrys::test {

/// log(weight x density), k for each row.
std::vector<double> plain_scores(const Sample& data, const Mixture& mixture);

/// Turns scores into probabilities, and returns each row's log-density.
std::vector<double> normalize_scores(std::vector<double>& scores, Index k);

/// For the families with a closed form: EII, VII, EEI, VVI, EEE and VVV. `shares` include the rows' weights.
Mixture plain_m_step(const Sample& data, const std::vector<double>& shares, Family family);

/// k for each row.
std::vector<double> squared_distances(const Sample& data, const std::vector<double>& centres);
std::vector<double> fuzzy_memberships(const Sample& data, const std::vector<double>& centres,
                                      double fuzziness);

}  // namespace botrys::test
