#include "host/mixtures/densities.h"

#include <numbers>
#include <numeric>

#include "host/algebra.h"

namespace botrys {
namespace {

using kernels::Seconds;
using kernels::Spread;

// Sets a component's constant, factor and shape, and says whether its covariance is sound. `root` has that of
// the component before.
bool describe(const Mixture& mixture, Index j, const std::function<double(Index, Index)>& floor,
              std::vector<double>& root, Components& components) {
  const MixturePlan& plan = components.plan;
  double* parameters = components.parameters.data();
  const Index d = mixture.cols;
  const bool diagonal = mixture.family.is_diagonal(), shared = plan.spread == Spread::shared;
  if (!diagonal && (j == 0 || !(shared || is_pooled(mixture.family))))
    root = inverse_root(std::span(mixture.covariances).subspan(j * d * d, d * d), d);
  if (!diagonal && std::ssize(root) < d * d) return false;
  const double volume = plan.spread == Spread::spherical ? mixture.covariance(j, 0, 0)
                        : shared ? mixture.covariance(j, 0, 0) / mixture.covariances[0]
                                 : 1;
  double logs = 0;
  for (Index a = 0; a < d; ++a) {
    const double own = mixture.covariance(j, a, a),
                 left = diagonal ? own : volume / (root[a * d + a] * root[a * d + a]);
    if (!(left > floor(j, a) && left < HUGE_VAL)) return false;
    logs += std::log(left);
    if (plan.spread == Spread::diagonal) parameters[plan.shape(j) + a] = 1 / std::sqrt(own);
    for (Index b = 0; b <= a && !diagonal; ++b) {
      parameters[(shared ? plan.shared_triangle() : plan.shape(j)) + kernels::triangle_at(a, b)] =
          root[a * d + b];
      if (shared)
        parameters[plan.shape(j) + a] +=
            root[a * d + b] * (parameters[plan.anchor(j) + b] - parameters[plan.anchor(0) + b]);
    }
  }
  parameters[j] = std::log(mixture.weights[j]) - logs / 2;
  parameters[plan.factor(j)] = 0.5 / volume;
  return true;
}

}  // namespace

MixturePlan plan_for(Family family, Index k, Index cols, bool cheap) {
  const bool shared = cheap && family.shape == 'E' && family.orientation == 'E' && cols > 6;
  return {kernels::Sharing::gaussian,
          family.shape == 'I'    ? Spread::spherical
          : family.is_diagonal() ? Spread::diagonal
          : shared               ? Spread::shared
                                 : Spread::full,
          cheap && is_pooled(family) ? Seconds::none
          : family.is_diagonal()     ? Seconds::diagonal
                                     : Seconds::full,
          static_cast<int>(k), static_cast<int>(cols)};
}

std::optional<Densities> densities_of(const MixtureData& data, const Mixture& mixture, bool cheap,
                                      const std::function<double(Index, Index)>& floor) {
  Densities densities{Components(plan_for(mixture.family, mixture.k, mixture.cols, cheap))};
  data.anchor(densities, mixture.means);
  std::vector<double> root;
  for (Index j = 0; j < mixture.k; ++j) {
    if (!describe(mixture, j, floor, root, densities)) return std::nullopt;
  }
  // A typical row's log-density is taken out, so that the engine adds small numbers in any units.
  const auto constants = std::span(densities.parameters).first(mixture.k);
  const double typical =
      std::inner_product(constants.begin(), constants.end(), mixture.weights.begin(), 0.0) -
      static_cast<double>(mixture.cols) / 2;
  for (double& constant : constants) constant -= typical;
  densities.offset = typical - static_cast<double>(mixture.cols) / 2 * std::log(2 * std::numbers::pi);
  return densities;
}

void assign_rows(MixtureData& data, const Mixture& mixture, RowDetails wanted, Assignment& out) {
  const std::optional<Densities> densities =
      densities_of(data, mixture, false, [](Index, Index) { return 0.0; });
  if (!densities) throw InputError("a covariance of the mixture is not positive definite");
  out.labels.resize(data.rows());
  out.log_densities.resize(wanted.scores ? data.rows() : 0);
  out.uncertainties.resize(out.log_densities.size());
  out.memberships.resize(wanted.memberships ? data.rows() * mixture.k : 0);
  const auto place = [](std::vector<double>& values) { return values.empty() ? nullptr : values.data(); };
  data.assign(*densities, {out.labels.data(), place(out.log_densities), place(out.uncertainties),
                           place(out.memberships)});
  for (double& value : out.log_densities) value += densities->offset;
}

}  // namespace botrys
