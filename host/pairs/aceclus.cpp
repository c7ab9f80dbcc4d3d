// Everything is done on rows whitened by the total covariance S. There S is the identity, and the change in
// the estimate A is a plain Frobenius norm.
#include <botrys/aceclus.h>
#include <botrys/error.h>

#include <boost/math/distributions/fisher_f.hpp>
#include <numeric>

#include "host/algebra.h"
#include "host/call.h"
#include "host/checks.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/pairs/space.h"

namespace botrys {
namespace {

using kernels::kPanel;
using Square = std::vector<double>;

constexpr double kSingular = 1e-4;

double threshold_for(const AceclusOptions& options, double rows, double cols) {
  if (options.threshold) return *options.threshold;
  const double q = boost::math::quantile(boost::math::fisher_f(cols, rows - cols), options.proportion);
  return std::sqrt(std::pow(q, (rows - cols) / (rows - 1)));
}

// The eigenvectors of A, each over the root of its eigenvalue, so that W' A W = I. `inverses` are 1 /
// eigenvalue.
struct Basis {
  Square w, unwhiten;
  std::vector<double> inverses;

  Basis(const Square& a, Index size) {
    Eigensystem system = eigensystem(a, size);
    // SAS's floor keeps a direction in which no close pair differs from taking over.
    const double floor = kSingular * std::accumulate(system.values.begin(), system.values.end(), 0.0);
    for (const double value : system.values) inverses.push_back(1 / std::max(value, floor));
    w = unwhiten = system.vectors;
    for (Index i = 0; i < size * size; ++i) {
      w[i] *= std::sqrt(inverses[i % size]);
      unwhiten[i] /= std::sqrt(inverses[i % size]);
    }
    unwhiten = transpose(unwhiten, size);
  }
};

struct Estimate {
  Square within;
  double pairs = 0;
  std::string device;
};

// Σ δδ' over the close pairs is Σ x g', where g is the sum of a row's differences from its neighbours.
Estimate close_pairs(Runtime& runtime, const Matrix& rows, std::span<const double> weights, double cutoff) {
  const Index n = rows.rows(), d = rows.cols();
  const Features features{{}, rows, n, std::vector(d, kPlainColumn), {}};
  std::vector<double> sums(kernels::round_up(n, kPanel) * (d + 1));
  const PairSpace space(runtime, features,
                        {fmt::format("ACECLUS on {} rows", n),
                         10 * std::pow(static_cast<double>(n), 2),
                         8 * std::ssize(sums),
                         {},
                         weights});
  space.engine().neighbour_sums(cutoff * cutoff, sums,
                                [&](double share) { runtime.progress("ACECLUS", share, 1); });

  Square scatter(d * d);
  std::vector<double> g(d);
  Estimate estimate{Square(d * d), 0, space.device()};
  for (Index r = 0; r < n; ++r) {
    const double* own = &sums[r / kPanel * (d + 1) * kPanel + r % kPanel];
    const double weight = weights.empty() ? 1 : weights[r];
    estimate.pairs += weight * (own[d * kPanel] - std::min(weight, 1.0)) / 2;
    for (Index c = 0; c < d; ++c) g[c] = weight * own[c * kPanel];
    for (Index a = 0; a < d; ++a) {
      const double x = rows.at(r, a);
      for (Index b = 0; b < d; ++b) scatter[a * d + b] += x * g[b];
    }
  }
  double trace = 0;
  for (Index a = 0; a < d; ++a) trace += scatter[a * d + a];
  if (!(trace > 0))
    throw InputError("no two distinct rows are within the cutoff; raise the proportion or the threshold");
  for (Index i = 0; i < d * d; ++i)
    estimate.within[i] = (scatter[i] + scatter[i % d * d + i / d]) / (4 * estimate.pairs);
  return estimate;
}

Square initial_estimate(AceclusOptions::Initial initial, const Square& total, Index size) {
  Square a = total;
  for (Index i = 0; i < size * size && initial != AceclusOptions::Initial::full; ++i) {
    a[i] = i / size != i % size ? 0 : initial == AceclusOptions::Initial::identity ? 1 : a[i];
  }
  return a;
}

void mention_singularity(const Runtime& runtime, const Square& a, const Square& coefficients,
                         const Square& total, Index size) {
  const std::vector<double> values = eigensystem(a, size).values;
  if (values[0] >= kSingular * std::accumulate(values.begin(), values.end(), 0.0)) return;
  const auto share = [&](Index c) {
    return std::abs(coefficients[c * size]) * std::sqrt(total[c * size + c]);
  };
  Index leading = 0;
  for (Index c = 1; c < size; ++c) leading = share(c) > share(leading) ? c : leading;
  runtime.notice(
      fmt::format("close rows hardly differ in variable {} (from 0), so it dominates the scores; leave it "
                  "out if it is a code",
                  leading));
}

}  // namespace

AceclusResult aceclus(Context& context, const AnyMatrixView& data, const AceclusOptions& options) {
  return run_call(context.runtime(), data, [&] {
    Runtime& runtime = context.runtime();
    const Index d = cols_of(data);
    if (options.threshold ? !(*options.threshold > 0) : !(options.proportion > 0 && options.proportion < 1)) {
      throw UsageError("the proportion must be between 0 and 1, and the threshold positive");
    }
    if (options.max_iterations < 1) throw UsageError("ACECLUS needs at least one iteration");
    if (d < 1 || rows_of(data) <= d)
      throw InputError(
          fmt::format("ACECLUS needs more rows than columns, and has {} x {}", rows_of(data), d));
    check_values(data);
    check_weights(options.weights, rows_of(data));
    const Moments moments = moments_of(runtime, data, options.weights);
    if (moments.count <= static_cast<double>(d))
      throw InputError("the weights must add up to more than the number of columns");
    const Square z = whitening(moments.covariance, d);

    AceclusResult result;
    result.means = moments.means;
    result.threshold = threshold_for(options, moments.count, static_cast<double>(d));
    Square a = congruent(initial_estimate(options.initial, moments.covariance, d), z, d);
    while (!result.converged && std::ssize(result.history) < options.max_iterations) {
      const Basis basis(a, d);
      const double rms = std::sqrt(2 * std::accumulate(basis.inverses.begin(), basis.inverses.end(), 0.0));
      const Matrix rows =
          project_rows(runtime, data, moments.means, product(z, basis.w, d), Precision::float64);
      const Estimate estimate = close_pairs(runtime, rows, options.weights, result.threshold * rms);
      const Square next = congruent(estimate.within, basis.unwhiten, d);
      double change = 0;
      for (Index i = 0; i < d * d; ++i) change += std::pow(next[i] - a[i], 2);
      result.history.push_back(
          {rms, result.threshold * rms, estimate.pairs, std::sqrt(change) / static_cast<double>(d)});
      result.converged = result.history.back().change < options.tolerance;
      result.device = estimate.device;
      a = next;
    }

    const Basis basis(a, d);
    for (const double inverse : basis.inverses) result.eigenvalues.push_back(inverse - 1);
    result.coefficients = product(z, basis.w, d);
    fix_signs(result.coefficients, d);
    result.within_covariance =
        congruent(a, product(transpose(z, d), moments.covariance, d), d);  // Z' S is the inverse of Z.
    mention_singularity(runtime, a, result.coefficients, moments.covariance, d);
    result.scores = project_rows(runtime, data, moments.means, result.coefficients, precision_of(data));
    return result;
  });
}

}  // namespace botrys
