// Incremental mini-batch k-means, on batches that the caller supplies.
#include <botrys/error.h>
#include <botrys/kmeans.h>
#include <fmt/format.h>

#include "host/kmeans/checks.h"
#include "host/kmeans/engines.h"
#include "host/kmeans/minibatch.h"
#include "host/labels.h"

namespace botrys {
namespace {

// A finished fit decays as the average of this many batches would.
constexpr Index kUpdateCountAfterFit = 100;

void check_state(const MiniBatchState& state, Index column_count) {
  if (state.cols != column_count)
    throw InputError(fmt::format("the batch has {} columns, but the state has {}", column_count, state.cols));
  const bool is_valid =
      state.k >= 1 && state.k < 1 << 30 && state.update_count >= 0 &&
      std::ssize(state.values) == kernels::MiniBatchArrays::get_state_size(state.k, state.cols);
  if (!is_valid || !std::ranges::all_of(state.values, [](double value) { return std::isfinite(value); }))
    throw UsageError(
        "the MiniBatchState is invalid; it must come from make_minibatch_state or kmeans_partial_fit");
}

// The initial centers, with no mass.
MiniBatchState make_initial_state(Context& context, const Rows& batch, KMeansOptions options) {
  MiniBatchState state;
  if (options.start) {
    check_start_shape(options, cols_of(batch.view));
    state = make_minibatch_state(get_values(get_initial_centers(context.runtime(), options)),
                                 std::vector<double>(options.k));
  } else {
    options.algorithm = KMeansAlgorithm::lloyd;
    options.max_iterations = 0;
    const KMeansResult start = kmeans(context, batch, options);
    state = make_minibatch_state(start.centers, std::vector<double>(start.k));
  }
  state.update_count = 0;
  return state;
}

}  // namespace

MiniBatchState make_minibatch_state(std::span<const double> centers, std::span<const double> masses) {
  const Index k = std::ssize(masses);
  if (k < 1 || centers.empty() || std::ssize(centers) % k != 0)
    throw UsageError(
        fmt::format("centers must have one row for each of the {} masses, got {} values", k, centers.size()));
  const Index column_count = std::ssize(centers) / k;
  MiniBatchState state{.k = k, .cols = column_count, .update_count = kUpdateCountAfterFit};
  state.values.resize(kernels::MiniBatchArrays::get_state_size(k, column_count));
  kernels::MiniBatchArrays arrays{.column_count = column_count};
  arrays.set_state(state.values.data(), k);
  std::ranges::copy(centers, arrays.centers);
  for (Index half = 0; half < 2 * k; ++half) {
    if (!(masses[half / 2] >= 0))
      throw UsageError(fmt::format("masses must be >= 0, got {}", masses[half / 2]));
    std::copy_n(&centers[half / 2 * column_count], column_count, arrays.half_means + half * column_count);
    arrays.half_masses[half] = masses[half / 2] / 2;
  }
  return state;
}

KMeansResult kmeans_partial_fit(Context& context, const Rows& batch, const KMeansOptions& options,
                                MiniBatchState& state) {
  const Runtime::CallScope scope(context.runtime());
  Runtime& runtime = context.runtime();
  const Runtime::Alone local_scope(runtime);
  if (!options.checkpoint.empty())
    throw UsageError("kmeans_partial_fit takes no checkpoint; save the MiniBatchState");
  if (rows_of(batch.view) < 1) throw InputError("the batch must have at least 1 row, got 0");
  const MiniBatchState initial_state =
      state.values.empty() ? make_initial_state(context, batch, options) : MiniBatchState();
  const MiniBatchState& current = state.values.empty() ? initial_state : state;
  check_state(current, cols_of(batch.view));
  if (options.k != current.k)
    throw UsageError(fmt::format("k is {}, but the state has k = {}", options.k, current.k));

  const Index center_value_count = current.k * current.cols;
  PreparedProblem data({runtime, batch},
                       {.weights = options.weights,
                        .max_k = current.k,
                        .cosine = options.cosine,
                        .largest_start = check_centers(
                            runtime, std::span(current.values).first(center_value_count), current.cols),
                        .needs_seeding = false,
                        .needs_minibatch = true});
  const kernels::KMeansProblem& problem = data.problem();
  KMeansResult result;
  result.k = current.k;
  result.labels.resize(problem.rows);
  result.restarts = 1;
  kernels::KMeansProblem device_problem;
  const KMeansJob job{
      estimate_kmeans_cost(data.rows(),
                           {.fit_count = 1, .center_count = static_cast<double>(current.k), .passes = 2}),
      2, 4 * problem.rows + 16 * std::ssize(current.values)};
  const auto engine = create_kmeans_engine(data, job, device_problem, result.device);

  MiniBatchTrainer trainer(data, *engine, current.k);
  trainer.set_state(current.values);
  trainer.update_incrementally(current.update_count, kernels::RandomStream(options.seed));
  trainer.start_engine();
  engine->assign();
  result.wgss = engine->measure(result.labels, {}) * data.weight_unit();
  result.sizes = cluster_sizes(result.labels, result.k);
  result.iterations = current.update_count + 1;
  state = {
      .k = current.k, .cols = current.cols, .update_count = result.iterations, .values = trainer.get_state()};
  result.centers.assign(state.values.begin(), state.values.begin() + center_value_count);
  return result;
}

}  // namespace botrys
