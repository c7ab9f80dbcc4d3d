#include "host/mixtures/centres.h"

#include "host/checks.h"
#include "host/kmeans/checks.h"
#include "host/matrices.h"
#include "kernels/nearest.h"
#include "kernels/random.h"

namespace botrys {
namespace {

// Soft clusters start from mini-batches only on request.
KMeansInit get_start_init(const KMeansOptions& options) {
  return options.init == KMeansInit::automatic ? KMeansInit::kmeans_plus_plus : options.init;
}

}  // namespace

SoftProblem::SoftProblem(Context& context, const Rows& data, const KMeansOptions& options, Index last_k,
                         MixtureJob job, std::size_t own_options)
    : context_(context), options_(options), last_k_(last_k > 0 ? last_k : options.k), rows_(data) {
  Runtime& runtime = context.runtime();
  SpreadRows rows(runtime, data);
  check_kmeans(rows, options, last_k_);
  if (options.algorithm != KMeansAlgorithm::lloyd)
    throw UsageError("algorithm = minibatch applies only to k-means");
  if (last_k_ > 100'000) throw UsageError("k is past the limit of 100,000");
  const std::span<const double> weights = rows.all_weights(options.weights, gathered_weights_);
  journal_ = Journal::open(
      runtime, options.checkpoint, [&] { return hash_of(rows.fingerprint(), weights); },
      hash_of("soft", fingerprint_of(options, get_values(get_initial_centers(runtime, options))), last_k,
              own_options));
  if (options.cosine) {
    rows.magnitudes();
    rows.transform(rows.precision(),
                   [&runtime](const AnyMatrixView& block) { return unit_rows(runtime, block); });
  }
  const Index values = rows.rows() * rows.cols();
  job.what = fmt::format("{} on {} x {} values", job.what, rows.rows(), rows.cols());
  job.plans = {{.k = static_cast<int>(last_k_), .cols = static_cast<int>(rows.cols())}};
  job.passes =
      100.0 * static_cast<double>((last_k_ - options.k + 1) * kmeans_restarts(options, 10 * values, last_k_));
  // k-means has a copy of its own, unless it streams.
  job.host_bytes = job.host_bytes * rows.rows() + std::min(rows.bytes_if_held(), runtime.memory_limit() / 4);
  data_.emplace(std::move(rows), weights, job);
}

int SoftProblem::restarts(Index k) const {
  return kmeans_restarts(options_, data_->rows() * data_->cols() * 10, k);
}

std::vector<double> SoftProblem::start(Index k, int restart, Index steps,
                                       std::span<const double> weights) const {
  const KMeansOptions options{
      .k = k,
      .init = get_start_init(options_),
      .start = options_.start,
      .restarts = 1,
      .max_iterations = steps,
      .cosine = options_.cosine,
      .seed = restart == 0 ? options_.seed : kernels::RandomStream(options_.seed).bits(restart),
      .weights = weights,
      .epochs = options_.epochs};
  if (options.start && steps == 0) {
    const Matrix centers = get_initial_centers(context_.runtime(), options);
    return {get_values(centers).begin(), get_values(centers).end()};
  }
  return kmeans(context_, rows_, options).centers;
}

Index SoftProblem::suggested_k() const {
  KMeansOptions options = options_;
  options.init = get_start_init(options_);
  options.max_iterations = KMeansOptions().max_iterations;
  return kmeans_sweep(context_, rows_, options, last_k_).suggested.k;
}

void SoftProblem::move(std::vector<double>& centres, const ComponentMoments& moments) const {
  const Index cols = data_->cols();
  for (Index j = 0; j < std::ssize(moments.masses); ++j) {
    const double* mean = &moments.means[j * cols];
    const double length = options_.cosine ? kernels::length_of(mean, cols) : 1;
    for (Index c = 0; c < cols && moments.masses[j] > 0 && length > 0; ++c)
      centres[j * cols + c] = mean[c] / length;
  }
}

}  // namespace botrys
