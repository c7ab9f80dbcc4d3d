// The public k-means calls: checks, starts, restarts and the sweep over k.
#include <botrys/error.h>
#include <botrys/kmeans.h>

#include "host/call.h"
#include "host/kmeans/checks.h"
#include "host/kmeans/elbow.h"
#include "host/kmeans/engines.h"
#include "host/kmeans/lloyd.h"
#include "host/kmeans/minibatch.h"
#include "host/kmeans/starts.h"
#include "host/kmeans/warm_starts.h"
#include "host/matrices.h"

namespace botrys {
namespace {

// Whether any k of the range resolves to `init`.
bool uses_init(const KMeansOptions& options, const SpreadRows& rows, Index first_k, Index last_k,
               KMeansInit init) {
  for (Index k = first_k; k <= last_k && !options.start; ++k) {
    if (resolve_init(options, rows.rows(), rows.cols(), k) == init) return true;
  }
  return false;
}

// The fits for a range of k, on one upload of the data.
class Search {
 public:
  Search(SpreadRows rows, const KMeansOptions& options, Index first_k, Index last_k)
      : runtime_(rows.runtime()),
        options_(options),
        first_k_(first_k),
        last_k_(last_k),
        given_(get_initial_centers(runtime_, options)),
        weights_(rows.all_weights(options.weights, gathered_weights_)),
        input_{.weights = weights_,
               .max_k = last_k,
               .cosine = options.cosine,
               .largest_start = check_centers(runtime_, get_values(given_), rows.cols()),
               .needs_seeding = uses_init(options, rows, first_k, last_k, KMeansInit::kmeans_plus_plus),
               .needs_minibatch = options.algorithm == KMeansAlgorithm::minibatch ||
                                  uses_init(options, rows, first_k, last_k, KMeansInit::minibatch)},
        data_(std::move(rows), input_),
        sampler_(data_) {
    // Fails early if there are fewer than k distinct rows. Random starts make the same check.
    if (options.start || input_.needs_seeding || first_k < last_k)
      sampler_.draw_distinct(kernels::RandomStream(), last_k);
    for (Index k = first_k; k <= last_k; ++k) work_ += static_cast<double>(k * restarts(k));
    journal_ = Journal::open(
        runtime_, options.checkpoint, [&] { return hash_of(data_.rows().fingerprint(), weights_); },
        hash_of("k-means", fingerprint_of(options, get_values(given_)), first_k, last_k));
    const Index result_bytes = data_.problem().rows * (fits() > 1 ? 8 : 4) +
                               24 * last_k * data_.problem().cols + 16 * std::ssize(weights_);
    engine_ = create_kmeans_engine(data_, {estimate_cost(), fits() * passes(), result_bytes}, part_, device_);
    if (runtime_.journal != nullptr) {
      checkpoint_id_ = runtime_.journal->enrol();
      engine_ = journaled_engine(runtime_, std::move(engine_));
    }
    if (!options.start) choose_starts();
  }

  /// From the labels of all rows to those of the caller's.
  KMeansResult for_caller(KMeansResult result) const {
    data_.rows().keep_callers(result.labels);
    return result;
  }

  KMeansResult best_fit(Index k) {
    KMeansResult best;
    for (int restart = 0; restart < restarts(k); ++restart) {
      KMeansResult result = fit(k, restart);
      if (restart > 0 && result.wgss >= best.wgss) continue;
      best = std::move(result);
      winner_ = restart;
    }
    return best;
  }

  /// The restart that the last best_fit returned.
  int winner() const { return winner_; }

  KMeansResult fit(Index k, int restart) {
    const Index update_count = start_engine(k, restart);
    const bool runs_lloyd = options_.algorithm == KMeansAlgorithm::lloyd;
    Lloyd lloyd(data_, *engine_, options_, [&](double fraction) { report_progress("k-means", k, fraction); });
    KMeansResult result = lloyd.fit(k);
    if (!runs_lloyd) result.iterations = update_count;
    if (!options_.start) result.init = get_init(k);
    done_ += static_cast<double>(k);
    result.restarts = restarts(k);
    result.device = device_;
    return result;
  }

  const PreparedProblem& get_data() const { return data_; }

  /// Lloyd's algorithm from `centers`, for at most `max_iterations`.
  KMeansResult fit_from_centers(std::span<const double> centers, Index max_iterations) {
    const Index k = std::ssize(centers) / data_.problem().cols;
    KMeansOptions options = options_;
    options.max_iterations = max_iterations;
    engine_->start(centers);
    KMeansResult result =
        Lloyd(data_, *engine_, options, [&](double) { report_progress("k-means", k, 0); }).fit(k);
    result.init = get_init(k);
    result.restarts = restarts(k);
    result.device = device_;
    return result;
  }

 private:
  int restarts(Index k) const {
    return kmeans_restarts(options_, data_.problem().rows * data_.problem().cols, k);
  }

  KMeansInit get_init(Index k) const {
    return resolve_init(options_, data_.problem().rows, data_.problem().cols, k);
  }

  void report_progress(std::string_view stage, Index k, double fraction) const {
    runtime_.progress(stage, done_ + fraction * static_cast<double>(k), work_);
  }

  // Starts the engine from the initial centers, or from the result of mini-batches. Returns their update
  // count.
  Index start_engine(Index k, int restart) {
    const std::span<const Index> rows =
        options_.start ? std::span<const Index>() : starts_[k - first_k_][restart];
    const bool has_minibatch_init = !options_.start && get_init(k) == KMeansInit::minibatch;
    if (options_.algorithm == KMeansAlgorithm::lloyd && !has_minibatch_init) {
      const std::vector<double> centers =
          options_.start ? std::vector<double>() : fetch_centers(data_.rows(), rows);
      engine_->start(options_.start ? get_values(given_) : centers);
      return 0;
    }
    MiniBatchTrainer trainer(data_, *engine_, k);
    trainer.initialize((options_.start ? given_ : data_.rows().fetch(rows)).view);
    const Index update_count =
        trainer.train(options_.epochs, kernels::RandomStream(options_.seed).fork(restart).fork(1),
                      hash_of("minibatch", checkpoint_id_, k, restart),
                      [&](double fraction) { report_progress("mini-batch k-means", k, fraction); });
    trainer.start_engine();
    return update_count;
  }

  Effort estimate_cost() const {
    return estimate_kmeans_cost(data_.rows(), {.fit_count = fits(),
                                               .center_count = work_,
                                               .passes = passes(),
                                               .needs_seeding = input_.needs_seeding});
  }
  double fits() const { return 2 * work_ / static_cast<double>(first_k_ + last_k_); }
  double passes() const {
    const bool runs_lloyd = options_.algorithm == KMeansAlgorithm::lloyd;
    const double lloyd_passes =
        runs_lloyd ? std::min(static_cast<double>(options_.max_iterations) + 4, 100.0) : 2;
    return lloyd_passes + (input_.needs_minibatch ? options_.epochs : 0);
  }

  // All starts are chosen first, because seeding and fitting keep different copies of the data.
  void choose_starts() {
    std::vector<kernels::SeedRequest> requests;
    for (Index k = first_k_; k <= last_k_; ++k) {
      auto& starts = starts_.emplace_back();
      for (int restart = 0; restart < restarts(k); ++restart) {
        const kernels::RandomStream random = kernels::RandomStream(options_.seed).fork(restart);
        if (get_init(k) != KMeansInit::kmeans_plus_plus || k == 1) {
          starts.push_back(sampler_.draw_distinct(random, k));
        } else {
          requests.push_back({k, sampler_.draw(random, 0), random.fork(0)});
        }
      }
    }
    if (requests.empty()) return;
    const auto report = [&](Index rounds) {
      runtime_.progress("k-means++", static_cast<double>(rounds), work_);
    };
    for (std::vector<Index>& rows : engine_->seed(requests, report)) {
      starts_[rows.size() - first_k_].push_back(std::move(rows));
    }
  }

  Runtime& runtime_;
  const KMeansOptions& options_;
  Index first_k_, last_k_;
  Matrix given_;
  std::vector<double> gathered_weights_;
  std::span<const double> weights_;
  KMeansInput input_;
  PreparedProblem data_;
  RowSampler sampler_;
  std::string device_;
  std::unique_ptr<Journal> journal_;
  kernels::KMeansProblem part_;
  std::unique_ptr<kernels::KMeansEngine> engine_;
  std::vector<std::vector<std::vector<Index>>> starts_;  // The rows of each restart of each k.
  double work_ = 0, done_ = 0;                           // In centers fitted.
  int winner_ = 0;
  Index checkpoint_id_ = 0;
};

SpreadRows checked_rows(Context& context, const Rows& data, const KMeansOptions& options, Index last_k) {
  SpreadRows rows(context.runtime(), data);
  check_kmeans(rows, options, last_k);
  return rows;
}

// Keeps the best fit of each k without its labels, and how to repeat it.
class Sweep {
 public:
  Sweep(SpreadRows rows, const KMeansOptions& options, Index last_k, const ScoreFit& score)
      : options_(options),
        score_(score),
        // The fit before the range shows whether its first k follows a big drop.
        first_k_(last_k > options.k && !score ? std::max<Index>(options.k - 1, 1) : options.k),
        last_k_(last_k),
        search_(std::move(rows), options, first_k_, last_k),
        entries_(last_k - first_k_ + 1) {}

  KMeansSweep run() {
    const bool uses_warm_starts =
        options_.restarts == 0 && options_.algorithm == KMeansAlgorithm::lloyd && options_.max_iterations > 0;
    for (Index k = first_k_; k <= last_k_; ++k) {
      latest_fit_ = {};
      KMeansResult fit = search_.best_fit(k);
      get_entry(k).restart = search_.winner();
      store_fit(std::move(fit));
      if (uses_warm_starts && k > first_k_)
        try_start(k, add_best_center(search_.get_data(), get_entry(k - 1).centers));
    }
    for (Index k = last_k_ - 1; uses_warm_starts && k >= std::max<Index>(first_k_, 2); --k)
      try_start(k, merge_closest_centers(get_entry(k + 1).centers, get_entry(k + 1).fit.sizes));

    KMeansSweep sweep;
    std::vector<double> wgss;
    for (const Entry& entry : entries_) {
      wgss.push_back(entry.fit.wgss);
      if (entry.fit.k >= options_.k) sweep.fits.push_back(entry.fit);
    }
    Elbow elbow{last_k_, false};
    if (score_) {
      elbow.k = std::ranges::max_element(sweep.fits, {}, &KMeansSweep::Fit::score)->k;
    } else if (first_k_ < last_k_) {
      elbow = last_big_drop(wgss, first_k_);
    }
    sweep.clear_drop = elbow.clear;
    sweep.suggested = latest_fit_.k == elbow.k ? std::move(latest_fit_) : repeat_fit(elbow.k);
    return sweep;
  }

 private:
  struct Entry {
    KMeansSweep::Fit fit;
    std::vector<double> centers;
    std::vector<double> warm_start;  // Empty if the fit is from `restart`.
    int restart = 0;
  };

  Entry& get_entry(Index k) { return entries_[k - first_k_]; }

  void store_fit(KMeansResult fit) {
    latest_fit_ = search_.for_caller(std::move(fit));
    const KMeansResult& f = latest_fit_;
    get_entry(f.k).fit = {.k = f.k,
                          .sizes = f.sizes,
                          .wgss = f.wgss,
                          .iterations = f.iterations,
                          .converged = f.converged,
                          .score = score_ ? score_(f) : 0};
    get_entry(f.k).centers = f.centers;
  }

  // The start must beat the best fit clearly after two iterations, so that it costs little where it does not
  // help.
  void try_start(Index k, std::vector<double> start) {
    constexpr double kMaxWgssRatio = 0.995;
    latest_fit_ = {};
    if (!(search_.fit_from_centers(start, std::min<Index>(2, options_.max_iterations)).wgss <
          kMaxWgssRatio * get_entry(k).fit.wgss))
      return;
    store_fit(search_.fit_from_centers(start, options_.max_iterations));
    get_entry(k).warm_start = std::move(start);
  }

  // Fitting again takes less than keeping the labels of every k.
  KMeansResult repeat_fit(Index k) {
    latest_fit_ = {};
    const Entry& entry = get_entry(k);
    return search_.for_caller(entry.warm_start.empty()
                                  ? search_.fit(k, entry.restart)
                                  : search_.fit_from_centers(entry.warm_start, options_.max_iterations));
  }

  const KMeansOptions& options_;
  const ScoreFit& score_;
  Index first_k_;
  Index last_k_;
  Search search_;
  std::vector<Entry> entries_;
  KMeansResult latest_fit_;
};

}  // namespace

KMeansResult kmeans(Context& context, const Rows& data, const KMeansOptions& options) {
  return run_collective_call(context.runtime(), data, [&] {
    Search search(checked_rows(context, data, options, options.k), options, options.k, options.k);
    return search.for_caller(search.best_fit(options.k));
  });
}

KMeansSweep kmeans_sweep(Context& context, const Rows& data, const KMeansOptions& options, Index last_k,
                         const ScoreFit& score) {
  return run_collective_call(context.runtime(), data, [&] {
    return Sweep(checked_rows(context, data, options, last_k), options, last_k, score).run();
  });
}

}  // namespace botrys
