#include "host/mixtures/em.h"

#include <numeric>

#include "host/algebra.h"
#include "host/shuffle.h"
#include "kernels/cpu/select.h"

namespace botrys {
namespace {

using kernels::Seconds;

std::vector<double> sorted_column(const Matrix& matrix, Index col) {
  std::vector<double> values(matrix.rows());
  std::visit(
      [&](auto view) {
        for (Index r = 0; r < view.rows; ++r) values[r] = view(r, col);
      },
      matrix.view);
  kernels::sort_values(values);
  return values;
}

// Of sorted values.
double step_of(std::vector<double> values) {
  const std::size_t count = values.size();
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.size() < 4 || 2 * values.size() > count) return 0;
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  return *std::min_element(values.begin() + 1, values.end());
}

// The median distance of sorted values from their median, or 0 if they are equal.
double typical_spread(std::vector<double> values) {
  for (const double middle = values[values.size() / 2]; double& value : values)
    value = std::abs(value - middle);
  std::erase(values, 0.0);
  kernels::sort_values(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

}  // namespace

Em::Em(MixtureData& data, bool full, double prior, double ridge)
    : data_(data), full_(full), prior_(prior), ridge_(ridge) {
  const Matrix some = data.spread().fetch(evenly_spaced(data.rows(), 255));
  all_ = data.sum(data.labelled({}, 1, full ? Seconds::full : Seconds::diagonal));
  const Index d = data.cols();
  variances_.resize(d), steps_.resize(d), floors_.resize(d);
  data.runtime().pool().parallel_for(d, 32, [&](Index begin, Index end, int) {
    for (Index c = begin; c < end; ++c) {
      variances_[c] = all_.scatters[full ? c * d + c : c] / all_.masses[0] + ridge;
      const std::vector<double> sample = sorted_column(some, c);
      steps_[c] = step_of(sample);
      const double typical = std::pow(typical_spread(sample), 2);
      floors_[c] = (data.is_single() ? 1e-18 : 1e-26) *
                   (typical > 0 ? std::min(typical, variances_[c]) : variances_[c]);
    }
  });
  if (full) root_ = inverse_root(all_.scatters, d);
}

double Em::independence(Index col) const {
  const Index at = col * data_.cols() + col;
  return at < std::ssize(root_) ? 1 / (root_[at] * root_[at] * all_.scatters[at]) : 0;
}

// The cheap forms lose digits where the components are far narrower than the data.
bool Em::is_tight(const Mixture& mixture) const {
  const Index d = mixture.cols;
  const double least = data_.is_single() ? 1e-2 : 1e-6;
  const bool whole = !mixture.family.is_diagonal();
  const std::vector<double> root =
      whole ? inverse_root(std::span(mixture.covariances).first(d * d), d) : std::vector<double>();
  if (whole && std::ssize(root) < d * d) return true;
  for (Index j = 0; j < mixture.k; ++j) {
    for (Index c = 0; c < d; ++c) {
      const double own = mixture.covariance(j, c, c) /
                         (whole ? std::pow(root[c * d + c], 2) * mixture.covariances[c * d + c] : 1);
      if (!(own > least * variances_[c])) return true;
    }
  }
  return false;
}

// The total less the scatter of the means, as the first component's.
std::vector<double> Em::pooled_scatters(const Mixture& mixture, const ComponentMoments& moments) const {
  const Index d = mixture.cols;
  const bool diagonal = mixture.family.is_diagonal();
  std::vector<double> scatters(mixture.k * (diagonal ? d : d * d));
  for (Index a = 0; a < d; ++a) {
    for (Index b = diagonal ? a : 0; b <= a; ++b) {
      double rest = all_.scatters[full_ ? a * d + b : a];
      for (Index j = 0; j < mixture.k; ++j)
        rest -= moments.masses[j] * (moments.means[j * d + a] - all_.means[a]) *
                (moments.means[j * d + b] - all_.means[b]);
      scatters[diagonal ? a : a * d + b] = scatters[diagonal ? a : b * d + a] = rest;
    }
  }
  return scatters;
}

void Em::maximize(EmFit& fit, const ComponentMoments& moments, double tolerance) const {
  const Index k = fit.mixture.k, d = fit.mixture.cols;
  const Family family = fit.mixture.family;
  const double total = std::accumulate(moments.masses.begin(), moments.masses.end(), 0.0);
  if ((fit.singular =
           !std::ranges::all_of(moments.masses, [&](double mass) { return mass > 1e-14 * total; })))
    return;
  const bool pooled = moments.scatters.empty();
  std::vector<double> masses = moments.masses,
                      scatters = pooled ? pooled_scatters(fit.mixture, moments) : moments.scatters;
  if (family.is_diagonal() && std::ssize(scatters) > k * d) {  // A start that the other families share.
    for (Index i = 0; i < k * d; ++i) scatters[i] = scatters[i * d + i % d];
    scatters.resize(k * d);
  }
  if (prior_ > 0) {
    const double share = prior_ / std::pow(k, 2 / static_cast<double>(d));
    for (Index i = 0; i < k * d; ++i)
      scatters[family.is_diagonal() ? i : i * d + i % d] += share * variances_[i % d];
    for (double& mass : masses) mass += prior_;
  }
  for (Index i = 0; i < k * d && ridge_ > 0; ++i)
    scatters[family.is_diagonal() ? i : i * d + i % d] += ridge_ * masses[i / d];
  Mixture next{family, k, d, moments.masses, moments.means, {}};
  for (double& weight : next.weights) weight /= total;
  fit_covariances(next, masses, scatters, std::max(tolerance / 10, 1e-14), fit.inner);
  const bool cheap =
      (is_pooled(family) || (family.shape == 'E' && family.orientation == 'E')) && !is_tight(next);
  if (cheap || !pooled) {  // Otherwise the pass is made again, with its own scatters.
    fit.mixture = std::move(next);
    fit.before = fit.loglik;
    ++fit.iterations;
  }
  prepare(fit, cheap);
}

void Em::prepare(EmFit& fit, bool cheap) const {
  const Mixture& mixture = fit.mixture;
  // A variance that all share comes mostly from the heaviest, and holds for a lone outlier too.
  const bool borrowed = mixture.family.volume == 'E' && mixture.family.shape != 'V';
  const Index heaviest = std::ranges::max_element(mixture.weights) - mixture.weights.begin();
  const auto floor = [&](Index j, Index a) {
    const double grain = 2 * data_.resolution(a, mixture.means[(borrowed ? heaviest : j) * mixture.cols + a]);
    return std::max(
        {floors_[a], grain * grain, mixture.covariance(j, a, a) * (data_.is_single() ? 1e-6 : 1e-11)});
  };
  std::optional<Densities> densities = densities_of(data_, mixture, cheap, floor);
  fit.measured = false;
  fit.singular = fit.singular || !densities;
  if (densities) fit.densities = std::move(*densities);
  const double fewest = std::ranges::min(mixture.weights) * static_cast<double>(data_.rows());
  if (fit.singular && data_.is_single() &&
      fewest > static_cast<double>(mixture.family.is_diagonal() ? 4 : mixture.cols + 4))
    throw NeedsDouble();
}

void Em::adopt(EmFit& fit) const {
  fit.loglik = fit.before = NAN;
  fit.iterations = 0;
  if (!fit.singular) prepare(fit, !is_tight(fit.mixture));
}

void Em::run(std::span<EmFit* const> fits, double tolerance, Index most, std::string_view stage) {
  const double change = tolerance * data_.total_weight();
  const auto is_done = [&](const EmFit* fit) {
    return fit->singular || fit->has_converged(change) || fit->will_miss_target() ||
           (fit->measured && fit->iterations >= most);
  };
  std::vector<EmFit*> active(fits.begin(), fits.end());
  std::vector<const Components*> batch;
  for (Index pass = 0; std::erase_if(active, is_done), !active.empty(); ++pass) {
    const double done = 1 - static_cast<double>(active.size()) / static_cast<double>(fits.size());
    data_.runtime().progress(stage, std::max(done, static_cast<double>(pass) / static_cast<double>(most + 1)),
                             1);
    batch.clear();
    for (EmFit* fit : active) {
      if (fit->iterations >= most) fit->densities.plan.seconds = Seconds::none;
      batch.push_back(&fit->densities);
    }
    data_.sum(batch, [&](Index i, const ComponentMoments& moments) {
      EmFit& fit = *active[i];
      fit.loglik = moments.value + fit.densities.offset * data_.total_weight();
      fit.sharpness = moments.sharpness;
      fit.measured = true;
      fit.singular = !std::isfinite(fit.loglik);
      if (!is_done(&fit)) maximize(fit, moments, tolerance);
    });
  }
}

}  // namespace botrys
