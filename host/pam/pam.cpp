#include <botrys/pam.h>

#include <numeric>

#include "host/call.h"
#include "host/checks.h"
#include "host/labels.h"
#include "host/matrices.h"
#include "host/pam/search.h"
#include "host/scale/journal.h"
#include "host/scale/spread_rows.h"
#include "host/text.h"
#include "kernels/cpu/pair_source.h"

namespace botrys {
namespace {

using kernels::RandomStream;

// Up to this many points, the first of several starts is that of `classic`.
constexpr Index kSmall = 1000;
constexpr Index kRestartPairs = 25'000'000;  // By default, the starts together cover about this many pairs.
constexpr Index kMostAbreast = 64;
constexpr int kMaxRefits = 8;

// Marks each row that has fewer cells than the most complete quarter of its cluster, or at most half of the
// cells of the cluster's most complete row. The test is per cluster because a whole group may lack a column.
std::vector<char> find_sparse_rows(const Features& features, std::span<const Label> labels, Index k) {
  std::vector<Index> cell_counts(labels.size());
  std::vector<std::vector<Index>> cluster_counts(k);
  for (Index r = 0; r < std::ssize(labels); ++r) {
    for (Index c = 0; c < features.values.cols(); ++c)
      cell_counts[r] += features.rules[c].weight > 0 && !std::isnan(features.values.at(r, c)) ? 1 : 0;
    cluster_counts[labels[r]].push_back(cell_counts[r]);
  }
  std::vector<Index> min_counts;
  for (std::vector<Index>& counts : cluster_counts) {
    std::ranges::sort(counts, std::greater());
    min_counts.push_back(std::max(counts[(counts.size() - 1) / 4], counts.front() / 2 + 1));
  }
  std::vector<char> is_sparse(labels.size());
  for (Index r = 0; r < std::ssize(labels); ++r)
    is_sparse[r] = cell_counts[r] < min_counts[labels[r]] ? 1 : 0;
  return is_sparse;
}

// Whether keeping all distances is faster than computing them in each pass, as measured.
bool suits_table(const Features& features, Index points) {
  const Index value_bytes = precision_of(features.values.view) == Precision::float32 ? 4 : 8;
  const Index cols = features.metric.form == kernels::Form::stored ? 64 : features.values.cols();
  return points <= 8192 && points * points * value_bytes <= std::min<Index>(cols * value_bytes / 4 + 2, 256)
                                                                << 20;
}

struct Solution {
  std::vector<Index> rows;
  Index swaps = 0;
  double cost = HUGE_VAL;
};

class Pam {
 public:
  Pam(Runtime& runtime, const PairData& data, const PamOptions& options, Index last_k)
      : runtime_(runtime), options_(options), features_(summable_features(runtime, data, options.weights)) {
    const std::string what = fmt::format("PAM on {} rows", features_.points);
    const Index bytes =
        200 * features_.points +
        (features_.metric.form == kernels::Form::stored ? 0 : bytes_of(features_.values.view));
    runtime.require_memory(bytes_of(features_.values.view) + bytes, what);
    const auto fingerprint = [&] {
      return hash_of(std::string_view(static_cast<const char*>(values_of(features_.values)),
                                      bytes_of(features_.values.view)),
                     features_.points, options.weights);
    };
    journal_ =
        Journal::open(runtime, options.checkpoint, fingerprint,
                      hash_of("PAM", data.metric.name(), data.kinds, data.column_weights, options.k, last_k,
                              options.algorithm, options.restarts, options.sample, options.seed));
    distinct_ = distinct_points(runtime, features_);
    choose_candidates();
    if (last_k > std::ssize(candidates_)) too_few(last_k, std::ssize(candidates_));
    const auto points = static_cast<double>(distinct_.count());
    const auto sample = static_cast<double>(sample_size(last_k));
    const double pairs = options.algorithm == PamAlgorithm::clara
                             ? 5 * (points * static_cast<double>(last_k) + 4 * sample * sample)
                             : 4 * points * (sample > 0 ? sample : points);
    space_.emplace(runtime, features_,
                   PairJob{what,
                           pairs,
                           bytes + Screen::bytes(runtime, distinct_.count(), last_k),
                           distinct_.firsts,
                           {},
                           0,
                           static_cast<double>(100 * last_k)});
    const bool tabular = options.algorithm < PamAlgorithm::clara && suits_table(features_, distinct_.count());
    starts_abreast_ = tabular && space_->tabulate(runtime) && distinct_.count() <= kernels::kSerialTable &&
                      !journal_ && runtime.team().size() == 1;
    screen_.emplace(runtime, space_->engine(), features_, tabular);
  }

  // A row with few cells is near to every row that shares them, so as a medoid it represents nothing. A fit
  // with such a medoid is repeated without the candidates that are sparse for their cluster.
  PamResult fit(Index k) {
    PamResult result = fit_candidates(k);
    if (!features_.scales.has_missing || options_.algorithm == PamAlgorithm::classic) return result;
    const std::vector<Place> all_candidates = candidates_;
    for (int refit = 0; refit < kMaxRefits; ++refit) {
      const std::vector<char> is_sparse = find_sparse_rows(features_, result.labels, k);
      if (std::ranges::none_of(result.medoids, [&](Index row) { return is_sparse[row] != 0; })) break;
      std::erase_if(candidates_, [&](Place p) { return is_sparse[rows_.first[p]] != 0; });
      if (std::ssize(candidates_) < k) break;
      is_candidate_.assign(distinct_.count(), 0);
      for (const Place p : candidates_) is_candidate_[p] = 1;
      result = fit_candidates(k);
    }
    candidates_ = all_candidates;
    is_candidate_.clear();
    return result;
  }

 private:
  PamResult fit_candidates(Index k) {
    const Index sample = sample_size(k);
    const bool clara = sample > 0 && options_.algorithm == PamAlgorithm::clara,
               classic = options_.algorithm == PamAlgorithm::classic;
    const Index by_size = std::clamp<Index>(kRestartPairs / (distinct_.count() * distinct_.count()), 1, 10);
    const int restarts = classic                 ? 1
                         : options_.restarts > 0 ? options_.restarts
                         : clara                 ? 5
                                                 : static_cast<int>(by_size);
    Solution best;
    const auto keep = [&](Solution& found) {
      if (found.cost < best.cost * (1 - kTie)) best = std::move(found);
    };
    for (int start = 0; start < restarts && sample > 0; ++start) {
      Solution found = from_sample(k, sample, best, RandomStream(options_.seed).fork(start));
      keep(found);
    }
    const bool build_first = classic || (restarts > 1 && distinct_.count() <= kSmall);
    for (Index first = 0; first < restarts && sample == 0; first += kMostAbreast) {
      for (Solution& found : exact_starts(k, first, std::min(kMostAbreast, restarts - first), build_first))
        keep(found);
    }

    std::ranges::sort(best.rows);
    const MedoidSet set = over_all(places_of(best.rows));
    PamResult result{{k, {}, {}, set.cost() * weight_unit_, best.swaps, restarts, sample},
                     {},
                     features_.scales,
                     space_->device()};
    std::vector<Label> labels(distinct_.count());
    for (Index p = 0; p < distinct_.count(); ++p) labels[p] = set.label(p);
    for (Label m = 0; m < k; ++m) labels[set.medoids()[m]] = m;
    for (const Place p : distinct_.point_of) result.labels.push_back(labels[p]);
    for (const Label old : number_by_first_row(result.labels, k)) result.medoids.push_back(best.rows[old]);
    result.sizes = cluster_sizes(result.labels, k);
    return result;
  }

  void choose_candidates() {
    const std::span<const double> weights = options_.weights;
    weight_unit_ = std::ldexp(1.0, std::ilogb(check_weights(weights, features_.points).largest));
    all_.weights = distinct_.masses(weights);
    for (double& weight : all_.weights) weight /= weight_unit_;
    rows_.first.assign(distinct_.count(), -1);
    rows_.last = rows_.first;
    for (Index r = 0; r < features_.points; ++r) {
      if (!weights.empty() && weights[r] == 0) continue;
      const Place p = distinct_.point_of[r];
      rows_.last[p] = r;
      if (rows_.first[p] < 0) rows_.first[p] = r, candidates_.push_back(p);
    }
  }

  [[noreturn]] void too_few(Index k, Index count) const {
    throw TooFewRowsError(
        fmt::format("k is {}, but there {} only {}{}", k, count == 1 ? "is" : "are",
                    counted(count, "distinct row"), options_.weights.empty() ? "" : " with weight"),
        count);
  }

  void require(const MedoidSet& set, Index k) const {
    if (std::ssize(set.medoids()) < k) too_few(k, std::ssize(set.medoids()));
  }

  // 0 if the fit is exact, as it is when a sample would have every point.
  Index sample_size(Index k) const {
    if (options_.algorithm < PamAlgorithm::clara) return 0;
    const Index size = options_.sample > 0 ? options_.sample
                       : options_.algorithm == PamAlgorithm::clara
                           ? 80 + 4 * k
                           : std::max<Index>(4 * k, std::llround(100 * std::log(k * features_.points)));
    return size < std::ssize(candidates_) ? size : 0;
  }

  std::vector<Place> places_of(std::span<const Index> rows) const {
    std::vector<Place> places;
    for (const Index row : rows) places.push_back(distinct_.point_of[row]);
    return places;
  }

  MedoidSet over_all(std::span<const Place> medoids) const {
    MedoidSet set(space_->engine(), all_);
    set.add(medoids);
    return set;
  }

  Solution solution(const MedoidSet& set, Index swaps) const {
    Solution found{{}, swaps, set.cost()};
    for (const Place p : set.medoids()) found.rows.push_back(rows_.first[p]);
    return found;
  }

  // Where the engine leaves the threads idle, each takes whole starts.
  std::vector<Solution> exact_starts(Index k, Index first, Index count, bool build_first) {
    std::vector<Solution> found(count);
    runtime_.pool().parallel_for(count, starts_abreast_ ? 1 : count, [&](Index begin, Index end, int worker) {
      std::optional<Screen> own;
      if (worker != 0) own.emplace(runtime_, space_->engine(), features_, true).silence();
      Screen& screen = own ? *own : *screen_;
      for (Index start = first + begin; start < first + end; ++start) {
        found[start - first] = start == 0 && build_first
                                   ? by_build(screen, k)
                                   : by_draws(screen, k, RandomStream(options_.seed).fork(start));
      }
    });
    return found;
  }

  Solution by_draws(Screen& screen, Index k, RandomStream random) const {
    MedoidSet set = over_all({});
    draw_medoids(set, k, is_candidate_, random.fork(0));
    require(set, k);
    return solution(set, swap_eagerly(screen, set, candidates_, random.fork(1)));
  }

  Solution by_build(Screen& screen, Index k) const {
    MedoidSet set = over_all({});
    build_medoids(screen, set, k, candidates_, rows_);
    require(set, k);
    Solution found;
    for (const Place p : set.medoids()) found.rows.push_back(rows_.last[p]);
    found.swaps = swap_best_first(screen, set, candidates_, rows_, found.rows);
    found.cost = set.cost();
    return found;
  }

  // Points are drawn by weight without replacement (Efraimidis and Spirakis 2006). Each stands for its weight
  // over its chance to be drawn. Those in `kept` are added.
  Counted draw_sample(Index size, std::span<const Place> kept, RandomStream random) const {
    std::vector<std::pair<double, Place>> keys;
    keys.reserve(candidates_.size());
    for (const Place p : candidates_) keys.emplace_back(-std::log1p(-random.uniform(p)) / all_.weights[p], p);
    std::ranges::nth_element(keys, keys.begin() + size);
    Counted sample{{kept.begin(), kept.end()}, {}};
    for (const auto& key : std::span(keys).first(size)) sample.places.push_back(key.second);
    std::ranges::sort(sample.places);
    sample.places.erase(std::unique(sample.places.begin(), sample.places.end()), sample.places.end());
    for (const Place p : sample.places)
      sample.weights.push_back(all_.weights[p] / -std::expm1(-all_.weights[p] * keys[size].first));
    return sample;
  }

  // A sample of CLARA also has the best medoids so far. In OneBatchPAM (de Mathelin et al. 2025) a sampled
  // point stands for all that are nearest to it.
  Solution from_sample(Index k, Index size, const Solution& best, RandomStream random) {
    const bool clara = options_.algorithm == PamAlgorithm::clara;
    Counted sample = draw_sample(size, clara ? places_of(best.rows) : std::vector<Place>(), random.fork(2));
    if (!clara) {
      const MedoidSet nearest = over_all(sample.places);
      std::ranges::fill(sample.weights, 0);
      for (Index p = 0; p < nearest.count(); ++p) sample.weights[nearest.label(p)] += all_.weights[p];
    }
    MedoidSet set(space_->engine(), sample);
    draw_medoids(set, k, is_candidate_, random.fork(0));
    const Index swaps = swap_eagerly(*screen_, set, clara ? sample.places : candidates_, random.fork(1));
    MedoidSet whole = over_all(set.medoids());
    draw_medoids(whole, k, is_candidate_, random.fork(3));  // If the sample had too few points that differ.
    require(whole, k);
    return solution(whole, swaps);
  }

  Runtime& runtime_;
  const PamOptions& options_;
  Features features_;
  std::unique_ptr<Journal> journal_;
  DistinctPoints distinct_;
  Counted all_;
  double weight_unit_ = 1;
  std::vector<Place> candidates_;
  std::vector<char> is_candidate_;  // By point; empty if every point with weight is one.
  CandidateRows rows_;
  std::optional<PairSpace> space_;
  std::optional<Screen> screen_;
  bool starts_abreast_ = false;
};

void check(const PamOptions& options, Index last_k) {
  if (options.k < 1 || last_k < options.k) throw UsageError("k must be at least 1, and a range must rise");
  if (options.restarts < 0) throw UsageError("the number of restarts cannot be negative");
  if (options.restarts > 1 && options.algorithm == PamAlgorithm::classic)
    throw UsageError("the classic algorithm has only one start");
  if (options.sample != 0 && options.algorithm < PamAlgorithm::clara)
    throw UsageError("only clara and onebatch take a sample");
  if (options.sample != 0 && options.sample < last_k) throw UsageError("a sample needs at least k rows");
}

PamSweep sweep_over(Context& context, const PairData& data, const PamOptions& options, Index last_k,
                    Index silhouette_sample) {
  check(options, last_k);
  if (options.k < 2) throw UsageError("a silhouette needs k from 2");
  Pam problem(context.runtime(), data, options, last_k);
  PamSweep sweep;
  double widest = -HUGE_VAL;
  for (Index k = options.k; k <= last_k; ++k) {
    PamResult result = problem.fit(k);
    SilhouetteResult& widths = sweep.silhouettes.emplace_back(
        silhouette(context, data, result.labels, {options.weights, silhouette_sample, options.seed}));
    widths.widths = std::vector<double>();
    widths.neighbors = std::vector<Label>();
    sweep.fits.push_back(static_cast<const PamFit&>(result));
    if (k == options.k || widths.average > widest)
      widest = widths.average, sweep.suggested = std::move(result);
  }
  return sweep;
}

}  // namespace

PamAlgorithm parse_pam_algorithm(std::string_view text) {
  constexpr std::array<std::string_view, 4> kNames{"fasterpam", "classic", "clara", "onebatch"};
  return static_cast<PamAlgorithm>(parse_choice(text, kNames, "algorithm").index);
}

PamResult pam(Context& context, const PairData& data, const PamOptions& options) {
  check(options, options.k);
  return run_collective_call(context.runtime(), data.values, [&] {
    require_same_on_all_ranks(context.runtime(), data.values);
    return Pam(context.runtime(), data, options, options.k).fit(options.k);
  });
}

PamSweep pam_sweep(Context& context, const PairData& data, const PamOptions& options, Index last_k,
                   Index silhouette_sample) {
  return run_collective_call(context.runtime(), data.values, [&] {
    require_same_on_all_ranks(context.runtime(), data.values);
    return sweep_over(context, data, options, last_k, silhouette_sample);
  });
}

}  // namespace botrys
