// Fuzzy c-means: memberships from the centres, and centres from their powers, in one pass a step.
#include <botrys/error.h>
#include <fmt/format.h>

#include "host/call.h"
#include "host/labels.h"
#include "host/mixtures/centres.h"
#include "kernels/nearest.h"

namespace botrys {
namespace {

constexpr Index kStartSteps = 5;

double least_gap(Runtime& runtime, std::span<const double> centres, Index cols) {
  std::vector<double> gaps(std::ssize(centres) / cols);
  runtime.pool().parallel_for(
      std::ssize(gaps), kernels::grain_for(std::ssize(centres)), [&](Index begin, Index end, int) {
        for (Index a = begin; a < end; ++a) {
          double least = HUGE_VAL;
          for (Index b = 0; b < a; ++b)
            least =
                std::min(least, kernels::reference_distance(&centres[a * cols], &centres[b * cols], cols));
          gaps[a] = least;
        }
      });
  return std::ranges::min(gaps);
}

// Moving the centres to their means lowers the objective by the sum of mass times squared move.
FuzzyFit fit(SoftProblem& problem, const FuzzyOptions& options, Index k, int restart) {
  MixtureData& data = problem.data();
  const Index cols = data.cols(), most = options.search.max_iterations;
  FuzzyFit fit;
  fit.k = k;
  fit.centers =
      problem.start(k, restart, options.search.start || most == 0 ? 0 : kStartSteps, options.search.weights);
  const std::string stage = fmt::format("fuzzy c-means, k = {}", k);
  for (std::vector<double> next = fit.centers;; fit.centers = next, ++fit.iterations) {
    data.runtime().progress(stage, static_cast<double>(fit.iterations), static_cast<double>(most));
    const ComponentMoments moments =
        data.sum(problem.data().around(kernels::Sharing::fuzzy, fit.centers, options.fuzziness));
    fit.objective = moments.value;
    fit.partition_coefficient = moments.sharpness / data.total_weight();
    if (fit.converged || fit.iterations == most) break;
    problem.move(next, moments);
    double fall = 0;
    for (Index i = 0; i < k * cols; ++i) {
      const double move = std::abs(next[i] - fit.centers[i]);
      if (move > 2 * data.resolution(i % cols, next[i])) fall += moments.masses[i / cols] * move * move;
    }
    fit.converged = fall <= options.search.tolerance * fit.objective;
  }
  return fit;
}

// On wide data a high fuzziness pulls centers together, until they differ only by the tolerance.
bool has_coincident_centers(const FuzzyFit& fit) {
  constexpr double kMinRelativeSquaredGap = 1e-3;  // Over the mean objective.
  return fit.iterations > 0 && fit.xie_beni > 1 / kMinRelativeSquaredGap;
}

FuzzyResult search(Context& context, const Rows& data, const FuzzyOptions& options) {
  if (!(options.fuzziness >= kLeastFuzziness && options.fuzziness <= kMostFuzziness))
    throw UsageError(fmt::format("the fuzziness must be from {} to {}", kLeastFuzziness, kMostFuzziness));
  if (options.last_k > 0 && options.search.k < 2)
    throw UsageError("a range of k for fuzzy clusters starts from 2");
  const Index most_k = std::max(options.search.k, options.last_k);
  // A share of 1 / k to this power must stay well within the range of float.
  SoftProblem problem(context, data, options.search, options.last_k,
                      {.what = "fuzzy c-means",
                       .plans = {},
                       .host_bytes = 8,
                       .shares = options.memberships ? most_k : 0,
                       .wide = options.fuzziness * std::log2(most_k) > 40},
                      hash_of(options.fuzziness));
  const Index rows = problem.data().rows(), cols = problem.data().cols();
  FuzzyResult result;
  for (Index k = options.search.k; k <= problem.last_k(); ++k) {
    FuzzyFit best = fit(problem, options, k, 0);
    for (int restart = 1; restart < problem.restarts(k); ++restart) {
      if (FuzzyFit other = fit(problem, options, k, restart); other.objective < best.objective)
        best = std::move(other);
    }
    const double mean = best.objective / problem.data().total_weight();
    best.xie_beni = k > 1 ? mean / least_gap(context.runtime(), best.centers, cols) : NAN;
    best.converged = best.converged && !has_coincident_centers(best);
    const bool wins = k == options.search.k || (best.xie_beni < result.xie_beni && k < rows);
    std::vector<Label> labels(rows);
    std::vector<double> memberships;
    if (wins && options.memberships) (memberships = std::move(result.memberships)).resize(rows * k);
    const auto assign = [&] {
      problem.data().assign(
          problem.data().around(kernels::Sharing::fuzzy, best.centers, options.fuzziness),
          {.labels = labels.data(), .shares = memberships.empty() ? nullptr : memberships.data()});
    };
    assign();
    if (!options.search.start)
      settle_numbers(labels, k,
                     [&](std::span<const Label> order) { reorder(best.centers, order, cols), assign(); });
    best.sizes = cluster_sizes(labels, k);
    if (options.last_k > 0) result.sweep.push_back(best);
    if (!wins) continue;
    static_cast<FuzzyFit&>(result) = std::move(best);
    result.labels = std::move(labels);
    result.memberships = std::move(memberships);
  }
  if (has_coincident_centers(result)) {
    context.runtime().notice(
        fmt::format("some centers have collapsed onto each other, so there are fewer than {} clusters; give "
                    "a --fuzziness "
                    "below {:g}, such as {:.2g}, or a smaller k",
                    result.k, options.fuzziness, 1 + (options.fuzziness - 1) / 5));
  }
  result.restarts = problem.restarts(result.k);
  result.fuzziness = options.fuzziness;
  result.frame = problem.data().frame();
  result.device = problem.data().device();
  problem.data().spread().keep_callers(result.labels);
  problem.data().spread().keep_callers(result.memberships, result.k);
  return result;
}

}  // namespace

FuzzyResult fuzzy(Context& context, const Rows& data, const FuzzyOptions& options) {
  return run_collective_call(context.runtime(), data, [&] { return search(context, data, options); });
}

}  // namespace botrys
