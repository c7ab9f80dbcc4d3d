// The public call: checks, the search, and each row's results.
#include <botrys/gmm.h>

#include "host/call.h"
#include "host/kmeans/starts.h"
#include "host/labels.h"
#include "host/matrices.h"
#include "host/mixtures/search.h"
#include "host/moments.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr Index kMostComponents = 100'000, kMostColumns = 1'000'000;

GmmOptions completed(GmmOptions options, Index rows, Index cols) {
  if (rows < 2 || cols < 1)
    throw InputError(fmt::format("a mixture needs 2 rows and a column; there are {} and {}", rows, cols));
  if (cols > kMostColumns) throw InputError("a mixture takes at most 1,000,000 columns");
  if (!options.start.empty()) {
    if (std::ssize(options.start) != rows)
      throw UsageError(fmt::format("{} labels for {} rows", options.start.size(), rows));
    if (options.restarts > 1) throw UsageError("a given start cannot go with restarts");
    options.first_k = options.last_k = Index{1} + std::ranges::max(options.start);
  }
  if (options.first_k < 1 || options.last_k < options.first_k)
    throw UsageError("k must be at least 1, and a range must rise");
  if (options.first_k > rows)
    throw InputError(fmt::format("k is {}, but the data has only {}", options.first_k, counted(rows, "row")));
  options.last_k = std::min(options.last_k, rows);
  if (options.last_k > kMostComponents) throw UsageError("k is past the limit of 100,000");
  if (options.restarts < 0 || options.restarts > 1'000'000)
    throw UsageError("restarts must be from 1 to 1,000,000");
  if (options.max_iterations < 1) throw UsageError("EM needs at least 1 iteration");
  if (!(options.tolerance.value_or(0) >= 0)) throw UsageError("the tolerance must not be negative");
  if (!(options.prior >= 0 && options.prior <= 1e12))
    throw UsageError("the prior must be from 0 to 1e12 rows");
  if (!(options.ridge >= 0 && options.ridge < HUGE_VAL))
    throw UsageError("what is added to the variances must be a number from 0");

  std::vector<Family> families;
  for (Family family : options.families.empty() ? Family::all() : options.families) {
    if (std::ranges::find(Family::all(), family) == Family::all().end())
      throw UsageError("there is no such family of covariances");
    if (cols == 1) family = {family.volume, 'I', 'I'};
    if (std::ranges::find(families, family) == families.end()) families.push_back(family);
  }
  options.families = families;
  return options;
}

class Gmm {
 public:
  Gmm(Context& context, const Rows& data, GmmOptions options)
      : context_(context), rows_(context.runtime(), data), cols_(rows_.cols()) {
    options.weights = rows_.all_weights(options.weights, gathered_weights_);
    options.start = rows_.all_labels(options.start, gathered_start_);
    options_ = completed(options, rows_.rows(), cols_);
    const bool too_few_rows = options_.prior == 0 && options_.ridge == 0 && cols_ >= rows_.rows();
    if (wants_full() && too_few_rows && std::ranges::any_of(options_.families, &Family::is_diagonal)) {
      context.runtime().notice("there are no more rows than columns, so only the diagonal models are fitted");
      std::erase_if(options_.families, [](Family family) { return !family.is_diagonal(); });
    }
    if (wants_full() && too_few_rows)
      throw InputError(
          fmt::format("a full covariance of {} columns needs more than {}; give --prior 1 or a diagonal "
                      "model such as VVI",
                      cols_, counted(rows_.rows(), "row")));
    if (wants_full() && cols_ > kMaxCovarianceColumns)
      throw InputError(
          fmt::format("{} columns are past the limit of 4,096 for full covariances; give --models "
                      "EII,VII,EEI,VEI,EVI,VVI",
                      cols_));
    const GmmOptions& o = options_;
    journal_ = Journal::open(
        context.runtime(), o.checkpoint, [&] { return hash_of(rows_.fingerprint(), o.weights); },
        hash_of("mixtures", o.first_k, o.last_k, o.families, o.start, o.restarts, o.max_iterations,
                o.tolerance.value_or(-1), o.prior, o.ridge, o.by_icl, o.seed));
    load(false);
    if (data_->is_single() && first_dependent(1e-3)) load(true);
    for (Index c = 0; c < cols_; ++c) {
      if (em_->variance(c) > 0 && em_->variance(c) < 1e-280)
        throw CellError(-1, c, "its spread is below the limit of 1e-140");
      if (!(em_->variance(c) > 0))
        throw CellError(-1, c, "it is constant, so it has no density; leave it out with --exclude");
    }

    const double total = data_->total_weight();
    if (total < 2)
      throw InputError(fmt::format(
          "weights count as copies of rows, and add up to only {:g}; scale them to the number of rows",
          total));
    if (2 * total < static_cast<double>(data_->rows()))
      context.runtime().notice(
          fmt::format("weights count as copies of rows, so the BIC is that of {:g} rows", total));
  }

  GmmResult run() {
    try {
      return search();
    } catch (const NeedsDouble&) {
      load(true);
      return search();
    }
  }

 private:
  GmmResult search() {
    std::vector<EmFit> cells;
    for (Index k = options_.first_k; k <= options_.last_k; ++k) {
      for (const Family family : options_.families) cells.push_back({{family, k, cols_, {}, {}, {}}});
    }
    options_.start.empty() ? fit_from_own_starts(context_, *em_, options_, wants_full(), cells)
                           : fit_from_labels(cells);

    // A closer fit can change the lead, or turn singular.
    const double total = data_->total_weight(), close = options_.tolerance.value_or(kCloseTolerance);
    std::vector<EmFit*> polished;
    for (auto best = leaders(cells); !best.empty() && std::ranges::find(polished, best[0]) == polished.end();
         best = leaders(cells)) {
      for (EmFit* fit : best) fit->target_loglik = -HUGE_VAL;
      em_->run(best, close, options_.max_iterations, "best fits");
      mark_thin(cells, *em_, options_);
      polished.insert(polished.end(), best.begin(), best.end());
    }

    GmmResult result;
    std::size_t best = 0;
    const bool any_sound =
        std::ranges::any_of(cells, [](const EmFit& cell) { return !cell.singular && !cell.thin; });
    for (EmFit& cell : cells) {
      cell.singular = cell.singular || (cell.thin && any_sound);
      const GmmFit& fit =
          result.fits.emplace_back(summary_of(cell, total, options_.tolerance.value_or(kLooseTolerance)));
      // With one component several families are the same, and the first of them wins.
      if (score_of(fit, options_.by_icl) >
          score_of(result.fits[best], options_.by_icl) + 100 * data_->roundoff() * total)
        best = result.fits.size() - 1;
    }
    // Groups that lie far apart on a line look collinear too, so a column is blamed only if the fits bear it
    // out.
    const auto sound_and_full = [](const EmFit& cell) {
      return !cell.singular && !cell.mixture.family.is_diagonal();
    };
    if (wants_full() && std::ranges::none_of(cells, sound_and_full))
      dependent_column_ = first_dependent(1e-10);
    if (cells[best].singular) explain_failure();
    static_cast<GmmFit&>(result) = result.fits[best];
    if (result.thin)
      context_.runtime().notice(
          "a component has too few rows or values for its covariance to be trusted; try a smaller k or a "
          "simpler model");
    if (options_.first_k < options_.last_k && result.k == options_.last_k)
      context_.runtime().notice(
          fmt::format("the best k, {}, is the last of the range; a larger one may fit better", result.k));
    if (options_.first_k > 1 && options_.first_k < options_.last_k && result.k == options_.first_k)
      context_.runtime().notice(
          fmt::format("the best k, {}, is the first of the range; a smaller one may fit better", result.k));
    describe_rows(cells[best], result);
    return result;
  }

  bool wants_full() const { return !std::ranges::all_of(options_.families, &Family::is_diagonal); }

  std::optional<Index> first_dependent(double floor) const {
    for (Index c = 0; c < cols_ && wants_full(); ++c) {
      if (!(em_->independence(c) > floor)) return c;
    }
    return std::nullopt;
  }

  void load(bool wide) {
    const Index rows = rows_.rows(), starts = options_.start.empty() ? 4 : 1;
    MixtureJob job{fmt::format("mixtures of {} x {} values", rows, cols_),
                   {},
                   options_.start.empty() ? 20.0 : 50.0,
                   (options_.scores ? 24 : 12) * rows,
                   options_.memberships ? options_.last_k : 0,
                   wide};
    if (options_.start.empty())
      job.host_bytes += bytes_for_starts(rows_, options_.last_k, wants_full(), wide);
    for (Index k = options_.first_k; k <= options_.last_k; ++k) {
      for (const Family family : options_.families) {
        job.plans.push_back(plan_for(family, k, cols_, false));
        job.host_bytes += starts * 8 * (3 * job.plans.back().parameters() + 3 * job.plans.back().sums());
      }
      context_.runtime().require_memory(job.host_bytes, job.what);
    }
    em_.reset();
    data_.reset();
    em_.emplace(data_.emplace(rows_, options_.weights, job), wants_full(), options_.prior, options_.ridge);
  }

  void fit_from_labels(std::vector<EmFit>& cells) {
    const ComponentMoments moments =
        data_->sum(data_->labelled(options_.start, options_.first_k,
                                   wants_full() ? kernels::Seconds::full : kernels::Seconds::diagonal));
    if (const auto empty = std::ranges::find(moments.masses, 0.0); empty != moments.masses.end())
      throw InputError(
          fmt::format("the start gives component {} no row with weight", empty - moments.masses.begin()));
    std::vector<EmFit*> all;
    for (EmFit& cell : cells)
      em_->maximize(cell, moments, options_.tolerance.value_or(kCloseTolerance)), all.push_back(&cell);
    em_->run(all, options_.tolerance.value_or(kCloseTolerance), options_.max_iterations, "EM");
  }

  std::vector<EmFit*> leaders(std::span<EmFit> cells) const {
    return contenders(cells, data_->total_weight(), options_.by_icl, 4, 5 + 1e-3 * data_->total_weight());
  }

  [[noreturn]] void explain_failure() const {
    const PreparedProblem rows(rows_, {options_.weights, options_.first_k});
    RowSampler(rows).draw_distinct(kernels::RandomStream(), options_.first_k);  // Throws if they are too few.
    if (dependent_column_ && wants_full()) {
      throw CellError(
          -1, *dependent_column_,
          "it follows from the columns before it, so a full covariance is singular; leave it out, "
          "or give --prior 1 or a diagonal model such as VVI");
    }
    throw InputError(
        "every fit is singular: a component collapses onto too few rows, or onto equal values; "
        "give a smaller -k, a simpler model such as EEE, or --prior 1");
  }

  void describe_rows(const EmFit& fit, GmmResult& result) {
    const Index k = fit.mixture.k;
    Mixture& mixture = result.mixture = fit.mixture;
    assign_rows(*data_, mixture, {options_.memberships, options_.scores}, result);
    if (options_.start.empty()) {
      settle_numbers(result.labels, k, [&](std::span<const Label> order) {
        for (auto* values : {&mixture.weights, &mixture.means, &mixture.covariances})
          reorder(*values, order, std::ssize(*values) / k);
        assign_rows(*data_, mixture, {options_.memberships, options_.scores}, result);
      });
    }
    result.frame = data_->frame();
    result.sizes = cluster_sizes(result.labels, k);
    rows_.keep_callers(result.labels), rows_.keep_callers(result.memberships, k);
    rows_.keep_callers(result.uncertainties), rows_.keep_callers(result.log_densities);
    result.dependent_column = dependent_column_;
    result.device = data_->device();
  }

  Context& context_;
  SpreadRows rows_;
  Index cols_;
  std::vector<double> gathered_weights_;
  std::vector<Label> gathered_start_;
  std::unique_ptr<Journal> journal_;
  GmmOptions options_;
  std::optional<Index> dependent_column_;
  std::optional<MixtureData> data_;
  std::optional<Em> em_;
};

}  // namespace

GmmResult gmm(Context& context, const Rows& data, const GmmOptions& options) {
  return run_collective_call(context.runtime(), data, [&] { return Gmm(context, data, options).run(); });
}

}  // namespace botrys
