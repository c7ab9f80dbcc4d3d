#include "host/mixtures/search.h"

#include <fmt/format.h>

#include "host/mixtures/sample.h"
#include "host/mixtures/starts.h"

namespace botrys {
namespace {

constexpr double kRoughTolerance = 3e-4;
constexpr Index kRoughIterations = 40, kLeastSample = 20'000, kSampleValues = 2'000'000;

double least_rows(Family family, Index cols) {
  if (family.orientation == 'V' || (family.orientation == 'E' && family.shape == 'V'))
    return static_cast<double>(cols + 2);
  return family.shape == 'V' ? 5 : family.volume == 'V' ? 3 : 0;
}

double row_count(const MixtureData& data) {
  return std::max(data.total_weight(), static_cast<double>(data.rows()));
}

// On wide data, EVE and VVE make one sweep over their common axes in each M-step, and need hundreds of those.
bool converges_slowly(const Mixture& mixture) {
  return mixture.family.orientation == 'E' && mixture.family.shape == 'V' && mixture.k > 1 &&
         mixture.cols >= 40;
}

// Of two fits for one cell: a sound fit beats a thin one, and otherwise the higher by more than `margin`
// wins.
bool is_better_fit(const EmFit& fit, const EmFit& incumbent, double margin) {
  return !fit.singular &&
         (incumbent.singular ||
          (fit.thin == incumbent.thin ? fit.loglik > incumbent.loglik + margin : incumbent.thin));
}

// 0 if the rows are too few to gain from a sample.
Index sample_size(const SpreadRows& rows, Index last_k, bool full) {
  const Index count = std::max(std::min(kLeastSample, kSampleValues / rows.cols()),
                               last_k * std::max<Index>(200, full ? 10 * rows.cols() : 0));
  return rows.rows() > 2 * count ? count : 0;
}

class Search {
 public:
  Search(Context& context, Em& em, const GmmOptions& options, std::span<const double> weights, bool full)
      : em_(em), options_(options), full_(full), starts_(context, em, weights, options.seed) {}

  // Every cell gets a few starts, and the best cells get more. If the number of restarts is given, this runs
  // only `restart` of them; the first includes the special starts.
  void run(std::span<EmFit> cells, int restart) {
    std::vector<EmFit*> all;
    const bool has_fallback = cells[0].mixture.k == 1;
    for (EmFit& cell : cells) {
      const Mixture& mixture = cell.mixture;
      cell.singular = true;
      cell.target_loglik = -HUGE_VAL;
      cell.thin = has_fallback && mixture.k > 1 && options_.prior == 0 &&
                  static_cast<double>(mixture.k) * (least_rows(mixture.family, mixture.cols) - 0.5) >
                      row_count(em_.data());
      if (!cell.thin) all.push_back(&cell);
    }
    if (options_.restarts > 0) {
      race_slow_cells_last(cells, all, restart == 0 ? Starts::kTrimmed : restart + Starts::kSpecial,
                           restart + Starts::kSpecial + 1);
      return;
    }
    const Index rows = em_.data().rows(), values = rows * em_.data().cols();
    const int few = values <= 5000 ? 5 : 3,
              many = static_cast<int>(std::clamp<Index>(200'000 / values, 5, 24));
    race_slow_cells_last(cells, all, Starts::kTrimmed, few);
    std::vector<EmFit*> best =
        contenders(cells, em_.data().total_weight(), options_.by_icl, values <= 5000 ? 10 : 4, HUGE_VAL);
    const bool none = best.empty();  // On large data a singular fit is more likely bad luck.
    std::ranges::copy_if(all, std::back_inserter(best),
                         [&](const EmFit* cell) { return cell->singular && (none || values > 50'000); });
    std::ranges::sort(best);
    race(best, few, many);

    // EM can crawl over a plateau and then climb again, so the leading fits go on for longer.
    if (options_.tolerance) return;
    const double total = em_.data().total_weight();
    em_.run(contenders(cells, total, options_.by_icl, 16, total / 10), kLooseTolerance / 10,
            options_.max_iterations, "leading fits");
    mark_thin(cells, em_, options_);
  }

 private:
  // The best score of the other cells tells the slow ones when to stop.
  void race_slow_cells_last(std::span<EmFit> cells, std::vector<EmFit*> entrants, int first, int last) {
    const auto first_slow = std::stable_partition(
        entrants.begin(), entrants.end(), [](const EmFit* cell) { return !converges_slowly(cell->mixture); });
    const std::span<EmFit*> slow(first_slow, entrants.end());
    race({entrants.begin(), first_slow}, first, last);
    const double total = em_.data().total_weight();
    for (const EmFit* best : contenders(cells, total, options_.by_icl, 1, 0)) {
      const double best_score = score_of(summary_of(*best, total, 0), options_.by_icl);
      for (EmFit* cell : slow) {
        const auto parameter_count =
            static_cast<double>(cell->mixture.family.parameters(cell->mixture.k, cell->mixture.cols));
        cell->target_loglik = best->thin ? -HUGE_VAL : (best_score + parameter_count * std::log(total)) / 2;
      }
    }
    race(slow, first, last);
  }

  // A few rough steps from each start pick the one that goes on. If that turns singular or thin, the next
  // does.
  void race(std::span<EmFit* const> cells, int first, int last) {
    std::vector<std::vector<EmFit>> entries = enter(cells, first, last);
    std::vector<EmFit*> running;
    for (auto& own : entries) {
      for (EmFit& fit : own) running.push_back(&fit);
    }
    em_.run(running, std::max(kRoughTolerance, tolerance()),
            std::min(kRoughIterations, options_.max_iterations), "starts");
    for (auto& own : entries) {
      mark_thin(own, em_, options_);
      std::erase_if(own, [](const EmFit& fit) { return fit.singular; });
      std::ranges::reverse(own);
      std::ranges::stable_sort(own, {}, [](const EmFit& fit) { return std::pair(!fit.thin, fit.loglik); });
    }
    while (true) {
      running.clear();
      for (auto& own : entries) {
        if (!own.empty()) running.push_back(&own.back());
      }
      if (running.empty()) return;
      em_.run(running, tolerance(), options_.max_iterations, "EM");
      for (std::size_t i = 0; i < cells.size(); ++i) settle(*cells[i], entries[i]);
    }
  }

  double tolerance() const { return options_.tolerance.value_or(kLooseTolerance); }

  void settle(EmFit& cell, std::vector<EmFit>& own) const {
    if (own.empty()) return;
    mark_thin({&own.back(), 1}, em_, options_);
    EmFit fit = std::move(own.back());
    own.pop_back();
    if (fit.singular) return;
    const bool thin = fit.thin;
    if (is_better_fit(fit, cell, tolerance() * em_.data().total_weight())) cell = std::move(fit);
    if (!thin || own.empty() || own.back().thin) own.clear();
  }

  // Each partition's moments are summed once, for all the families that it suits.
  std::vector<std::vector<EmFit>> enter(std::span<EmFit* const> cells, int first, int last) {
    std::vector<std::vector<EmFit>> entries(cells.size());
    for (std::size_t begin = 0, end = 0; begin < cells.size(); begin = end) {
      const Index k = cells[begin]->mixture.k;
      while (end < cells.size() && cells[end]->mixture.k == k) ++end;
      std::vector<std::vector<Label>> seen;
      for (int number = first; number < (k == 1 ? 1 : last); ++number) {
        const auto suits = [&](const EmFit* cell) { return Starts::suits(cell->mixture.family, number); };
        if (std::none_of(&cells[begin], &cells[begin] + (end - begin), suits)) continue;
        std::vector<Label> labels = starts_.labels(k, number);
        if (labels.empty() || std::ranges::find(seen, labels) != seen.end()) continue;
        const ComponentMoments moments = em_.data().sum(
            em_.data().labelled(labels, k, full_ ? kernels::Seconds::full : kernels::Seconds::diagonal));
        em_.data().runtime().pool().parallel_for(
            static_cast<Index>(end - begin), 1, [&](Index i, Index, int) {
              const Mixture& cell = cells[begin + i]->mixture;
              if (!suits(cells[begin + i])) return;
              EmFit& entry = entries[begin + i].emplace_back(EmFit{{cell.family, k, cell.cols, {}, {}, {}}});
              entry.target_loglik = cells[begin + i]->target_loglik;
              em_.maximize(entry, moments, kRoughTolerance);
            });
        if (Starts::suits({}, number)) seen.push_back(std::move(labels));
      }
    }
    return entries;
  }

  Em& em_;
  const GmmOptions& options_;
  bool full_;
  Starts starts_;
};

}  // namespace

GmmFit summary_of(const EmFit& fit, double total_weight, double tolerance) {
  const Mixture& mixture = fit.mixture;
  const Index df = mixture.family.parameters(mixture.k, mixture.cols);
  const double loglik = fit.singular ? NAN : fit.loglik,
               bic = 2 * loglik - static_cast<double>(df) * std::log(total_weight);
  return {mixture.family,
          mixture.k,
          df,
          fit.singular,
          fit.thin,
          loglik,
          bic,
          bic + 2 * fit.sharpness,
          fit.iterations,
          !fit.singular && fit.has_converged(tolerance * total_weight)};
}

double score_of(const GmmFit& fit, bool by_icl) {
  return fit.singular ? -HUGE_VAL : by_icl ? fit.icl : fit.bic;
}

std::vector<EmFit*> contenders(std::span<EmFit> fits, double total_weight, bool by_icl, std::size_t most,
                               double margin) {
  const auto score = [&](const EmFit* fit) { return score_of(summary_of(*fit, total_weight, 0), by_icl); };
  std::vector<EmFit*> best;
  for (EmFit& fit : fits) {
    if (!fit.singular) best.push_back(&fit);
  }
  if (!std::ranges::all_of(best, &EmFit::thin))
    std::erase_if(best, [](const EmFit* fit) { return fit->thin; });
  std::ranges::stable_sort(best, std::greater(), score);
  while (best.size() > most || (!best.empty() && score(best.back()) < score(best[0]) - margin))
    best.pop_back();
  return best;
}

// The likelihood has spikes wherever a few rows happen to line up, and many starts would find them.
void mark_thin(std::span<EmFit> fits, const Em& em, const GmmOptions& options) {
  if (!options.start.empty()) return;
  const double rows = row_count(em.data());
  for (EmFit& fit : fits) {
    const Mixture& mixture = fit.mixture;
    if (fit.singular || mixture.k == 1) continue;
    const double least = options.prior > 0 ? 1 : least_rows(mixture.family, mixture.cols);
    fit.thin =
        std::ranges::min(mixture.weights) * rows < least - 0.5 || rows < 3 * static_cast<double>(mixture.k);
    // Rounding to the steps alone gives a variance of step² / 12.
    for (Index i = 0; i < mixture.k * mixture.cols && options.prior == 0; ++i) {
      const Index c = i % mixture.cols;
      fit.thin = fit.thin || 12 * mixture.covariance(i / mixture.cols, c, c) < std::pow(em.step(c), 2);
    }
  }
}

Index bytes_for_starts(const SpreadRows& rows, Index last_k, bool full, bool wide) {
  return sample_size(rows, last_k, full) > 0 ? 0 : Starts::bytes(rows, wide);
}

namespace {

void run_restart(Context& context, Em& em, const GmmOptions& options, bool full, std::span<EmFit> cells,
                 int restart) {
  MixtureData& data = em.data();
  if (const Index count = sample_size(data.spread(), cells.back().mixture.k, full); count > 0) {
    const RowSample drawn = sample_rows(em, count, options.seed);
    MixtureJob job{.what = "a sample for the starts", .plans = {}, .passes = 100, .wide = !data.is_single()};
    for (const EmFit& cell : cells)
      job.plans.insert(job.plans.end(), 2, plan_for(cell.mixture.family, cell.mixture.k, data.cols(), false));

    GmmOptions loose = options;
    if (options.tolerance) loose.tolerance = std::max(kLooseTolerance, *options.tolerance);
    const auto search = [&] {
      Rows common(drawn.rows.view);
      common.common = true;
      SpreadRows rows(data.runtime(), common);
      job.host_bytes = Starts::bytes(rows, job.wide);
      MixtureData sample(std::move(rows), drawn.weights, job);
      Em on_sample(sample, full, options.prior, options.ridge);
      Search(context, on_sample, loose, drawn.weights, full).run(cells, restart);
    };
    try {
      search();
    } catch (const NeedsDouble&) {  // All rows follow only if a fit that survives needs it.
      job.wide = true;
      search();
    }
    std::vector<EmFit*> all;
    for (EmFit& cell : cells) em.adopt(cell), all.push_back(&cell);
    em.run(all, options.tolerance.value_or(kLooseTolerance), options.max_iterations, "EM on all rows");
    mark_thin(cells, em, options);
    // A sample can miss what sets a rare column apart.
    if (restart > 0 || !std::ranges::all_of(cells, &EmFit::singular)) return;
    if (const Index bytes = Starts::bytes(data.spread(), !data.is_single()); !data.has_room(bytes)) {
      return data.runtime().notice(
          fmt::format("every fit from a sample is singular, and the memory limit does not leave {} for "
                      "starts on all rows",
                      format_bytes(bytes)));
    }
  }
  Search(context, em, options, options.weights, full).run(cells, restart);
}

}  // namespace

// Each restart runs to the final tolerance on all rows, so one more can only raise a cell's likelihood.
void fit_from_own_starts(Context& context, Em& em, const GmmOptions& options, bool full,
                         std::span<EmFit> cells) {
  if (options.restarts <= 1) return run_restart(context, em, options, full, cells, 0);
  const std::vector<EmFit> empty_cells(cells.begin(), cells.end());
  for (int restart = 0; restart < options.restarts; ++restart) {
    std::vector<EmFit> fits = empty_cells;
    run_restart(context, em, options, full, fits, restart);
    std::vector<EmFit*> running;
    running.reserve(fits.size());
    for (EmFit& fit : fits) running.push_back(&fit);
    em.run(running, options.tolerance.value_or(kCloseTolerance), options.max_iterations, "restarts");
    mark_thin(fits, em, options);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (restart == 0 || is_better_fit(fits[i], cells[i], 0)) cells[i] = std::move(fits[i]);
    }
  }
}

}  // namespace botrys
