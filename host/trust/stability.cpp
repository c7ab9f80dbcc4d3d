#include <botrys/compare.h>
#include <botrys/stability.h>

#include <numeric>

#include "host/call.h"
#include "host/labels.h"
#include "host/matrices.h"
#include "host/shuffle.h"
#include "host/text.h"

namespace botrys {
namespace {

using kernels::RandomStream;

struct Fitter {
  Context& context;
  const PairData& data;
  std::span<const double> weights;

  template <class Result>
  static Partition of(Result result) {
    return {std::move(result.labels), std::move(result.sizes), std::move(result.device)};
  }

  KMeansOptions search(KMeansOptions options) const {
    if (data.metric.kind != Metric::Kind::euclidean && data.metric.kind != Metric::Kind::cosine)
      throw UsageError("a method with centres takes coordinates, and the metric euclidean or cosine");
    options.cosine = data.metric.kind == Metric::Kind::cosine;
    options.weights = weights;
    return options;
  }

  Partition operator()(const KMeansOptions& options) const {
    return of(kmeans(context, data.values, search(options)));
  }

  Partition operator()(PamOptions options) const {
    options.weights = weights;
    return of(pam(context, data, options));
  }

  Partition operator()(GmmOptions options) const {
    if (data.metric.kind != Metric::Kind::euclidean)
      throw UsageError("a mixture takes coordinates, and no metric");
    options.weights = weights;
    return of(gmm(context, data.values, options));
  }

  Partition operator()(FuzzyOptions options) const {
    options.search = search(options.search);
    return of(fuzzy(context, data.values, options));
  }

  Partition operator()(OverlapOptions options) const {
    options.search = search(options.search);
    Partition partition = of(overlap(context, data.values, options));
    std::ranges::fill(partition.sizes, 0);
    for (const Label label : partition.labels) partition.sizes[std::max(label, 0)] += label >= 0 ? 1 : 0;
    return partition;
  }

  Partition operator()(TreeCut options) const {
    options.tree.weights = weights;
    const HclustResult fit = hclust(context, data, options.tree);
    if (!options.cut.k && !options.cut.height && fit.modes > 0) options.cut.k = fit.modes;
    Cut cut = cut_tree(fit.tree, options.cut);
    return {std::move(cut.labels), std::move(cut.sizes), fit.device};
  }
};

// These rows, or the square matrix of their distances.
Matrix points_at(Runtime& runtime, const PairData& data, std::span<const Index> rows) {
  if (data.metric.kind != Metric::Kind::given) return rows_at(runtime, data.values, rows);
  const Matrix whole = packed(runtime, data.values);
  return std::visit(
      [&]<class T>(MatrixView<T> view) {
        const kernels::StoredMatrix<T> stored{view.data, data.points(), view.rows != view.cols};
        return build_rows<T>(runtime, std::ssize(rows), std::ssize(rows), [&](Index r, T* out) {
          for (const Index other : rows) *out++ = stored.at(rows[r], other);
        });
      },
      whole.view);
}

// Copies of rows would sway the choice of k, so a refit keeps that of the first fit.
AnyMethod with_k(AnyMethod method, Index k) {
  if (auto* mixture = std::get_if<GmmOptions>(&method)) mixture->first_k = mixture->last_k = k;
  if (auto* tree = std::get_if<TreeCut>(&method); tree != nullptr && !tree->cut.height) tree->cut.k = k;
  return method;
}

std::vector<Index> draw_rows(Index count, bool with_replacement, RandomStream random) {
  std::vector<Index> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = with_replacement ? random.below(count, i) : i;
  if (!with_replacement) shuffle(std::span(rows), random);
  return rows;
}

// Over the distinct rows that were drawn. Rows in no cluster form one more, which is no match for any.
Agreement agreement_of(const Partition& first, const Partition& refit, std::span<const Index> rows) {
  const auto number = [](const Partition& fit, Index i) {
    return fit.labels[i] < 0 ? static_cast<Label>(fit.sizes.size()) : fit.labels[i];
  };
  std::vector<Label> old_labels(rows.size(), -1), new_labels(rows.size(), -1);
  for (Index i = 0; i < std::ssize(rows); ++i)
    old_labels[rows[i]] = number(first, rows[i]), new_labels[rows[i]] = number(refit, i);
  return compare(old_labels, new_labels);
}

class AssignmentStats {
 public:
  explicit AssignmentStats(Index k) : trials_{std::vector<double>(k), std::vector<Index>(k)}, present_(k) {}

  void fail() { ++trials_.failed; }

  void add(const Agreement& agreement, Index refit_k) {
    const Index k = std::ssize(present_);
    std::vector<double> best(k);
    for (const auto& [old, now, shared] : agreement.cells) {
      if (old == k || now == refit_k) continue;
      const Index either = agreement.first_sizes[old] + agreement.second_sizes[now] - shared;
      best[old] = std::max(best[old], static_cast<double>(shared) / static_cast<double>(either));
    }
    for (Index j = 0; j < std::min(k, std::ssize(agreement.first_sizes)); ++j) {
      if (agreement.first_sizes[j] == 0) continue;
      ++present_[j];
      trials_.jaccard[j] += best[j];
      trials_.dissolved[j] += best[j] <= 0.5 ? 1 : 0;
    }
    trials_.adjusted_rand += agreement.adjusted_rand;
    trials_.identical += agreement.adjusted_rand == 1 ? 1 : 0;
  }

  StabilityResult::Trials means(Index runs) {
    std::ranges::transform(trials_.jaccard, present_, trials_.jaccard.begin(), std::divides());
    trials_.adjusted_rand /= static_cast<double>(runs - trials_.failed);
    return trials_;
  }

 private:
  StabilityResult::Trials trials_;
  std::vector<double> present_;  // The refits that drew a row of each cluster.
};

}  // namespace

Partition fit_partition(Context& context, const PairData& data, const AnyMethod& method,
                        std::span<const double> weights) {
  const Runtime::Alone alone(context.runtime());
  return std::visit(Fitter{context, data, weights}, method);
}

StabilityResult stability(Context& context, const PairData& data, const AnyMethod& method,
                          const StabilityOptions& options) {
  return run_call(context.runtime(), data.values, [&] {
    if (options.runs < 1) throw UsageError("there must be at least one run");
    if (const auto* mixture = std::get_if<GmmOptions>(&method); mixture != nullptr && !mixture->start.empty())
      throw UsageError("labels to start from cannot follow the rows into a refit");
    Runtime& runtime = context.runtime();
    StabilityResult result{fit_partition(context, data, method, options.weights), {}, {}};
    Index done = 0;
    std::string first_failure;
    const auto trials = [&](bool resampled) {
      const Runtime::Stage stage(
          runtime, "refitting",
          [&] { return static_cast<double>(done) / static_cast<double>(2 * options.runs); }, true);
      AssignmentStats tally(std::ssize(result.sizes));
      for (Index run = 0; run < options.runs; ++run, ++done) {
        const std::vector<Index> rows = draw_rows(
            data.points(), resampled, RandomStream(options.seed).fork(2 * run + (resampled ? 1 : 0)));
        const Matrix values = points_at(runtime, data, rows);
        try {
          const Partition refit =
              fit_partition(context, {values.view, data.metric, data.kinds, data.column_weights},
                            with_k(method, std::ssize(result.sizes)), items_at(options.weights, rows));
          tally.add(agreement_of(result, refit, rows), std::ssize(refit.sizes));
        } catch (const InputError& error) {
          tally.fail();
          if (first_failure.empty()) first_failure = error.what();
        }
      }
      return tally.means(options.runs);
    };
    result.shuffled = trials(false);
    result.resampled = trials(true);
    if (const Index failed = result.shuffled.failed + result.resampled.failed; failed > 0)
      runtime.notice(fmt::format("{} of {} refits failed and count in no mean; the first because {}", failed,
                                 done, first_failure));
    return result;
  });
}

}  // namespace botrys
