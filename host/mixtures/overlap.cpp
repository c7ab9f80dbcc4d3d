// NEO-k-means. The engine gives each row's two least distances and sums the rows by their nearest centres.
// Only a row whose second distance is among the least can be shared, so only those rows meet every centre
// again.
#include <botrys/error.h>
#include <fmt/format.h>

#include "host/call.h"
#include "host/labels.h"
#include "host/mixtures/centres.h"
#include "kernels/cpu/select.h"
#include "kernels/nearest.h"

namespace botrys {
namespace {

struct Pair {
  Index row;
  Label cluster;
  double distance;
};

// The least values that fill a budget of weight: all below the threshold, and in order some that equal it.
class Quota {
 public:
  template <class Weight>
  Quota(std::span<const double> values, bool weighted, const Weight& weight, double budget) {
    const Index count = std::ssize(values);
    if (budget <= 0 || count == 0) return;
    if (weighted) {
      std::vector<std::pair<double, double>> items;
      items.reserve(count);
      for (Index i = 0; i < count; ++i) items.emplace_back(values[i], weight(i));
      std::ranges::sort(items);
      auto item = items.begin();
      for (double left = budget; item != items.end() && (left -= item->second) > 0;) ++item;
      threshold_ = item != items.end() ? item->first : HUGE_VAL;
    } else {
      threshold_ = budget > static_cast<double>(count)
                       ? HUGE_VAL
                       : kernels::nth_and_next(values, static_cast<Index>(budget) - 1).first;
    }
    left_ = budget;
    for (Index i = 0; i < count; ++i) left_ -= values[i] < threshold_ ? weight(i) : 0;
  }

  double threshold() const { return threshold_; }

  bool takes(double value, double weight) {
    if (value != threshold_ || left_ <= 0) return value < threshold_;
    left_ -= weight;
    return true;
  }

 private:
  double threshold_ = -HUGE_VAL, left_ = 0;
};

class Neo {
 public:
  Neo(SoftProblem& problem, const OverlapOptions& options)
      : problem_(problem),
        data_(problem.data()),
        options_(options),
        values_(data_.spread().fetch_all()),
        rows_(data_.rows()),
        cols_(data_.cols()),
        weighted_(!options.search.weights.empty()),
        first_(rows_),
        second_(rows_) {}

  // k-means spends centres on far outliers. While a cluster is small enough to be left out, another start is
  // made without it.
  OverlapResult fit(Index k, int restart) {
    OverlapResult best = fit(k, restart, options_.search.weights);
    std::vector<double> weights;
    for (Index tries = 0; tries < 10 && !options_.search.start && k > 1; ++tries) {
      const double small = options_.outliers * static_cast<double>(rows_) * (1 + options_.overlap);
      if (static_cast<double>(std::ranges::min(best.sizes)) > small) break;
      for (Index r = std::ssize(weights); r < rows_; ++r) weights.push_back(data_.weight(r));
      for (Index r = 0; r < rows_; ++r)
        weights[r] *= best.labels[r] < 0 || static_cast<double>(best.sizes[best.labels[r]]) <= small ? 0 : 1;
      try {
        OverlapResult other = fit(k, restart, weights);
        if (!(other.objective < best.objective)) break;
        best = std::move(other);
      } catch (const InputError&) {
        break;  // No row is left, or too few that k-means can tell apart.
      }
    }
    return best;
  }

 private:
  OverlapResult fit(Index k, int restart, std::span<const double> start_weights) {
    OverlapResult fit;
    fit.k = k;
    const Index most = options_.search.max_iterations;
    fit.centers = problem_.start(k, restart, most == 0 ? 0 : KMeansOptions().max_iterations, start_weights);
    const std::string stage = fmt::format("overlapping clusters, k = {}", k);
    for (choose(fit); fit.iterations < most && !fit.converged; ++fit.iterations) {
      data_.runtime().progress(stage, static_cast<double>(fit.iterations), static_cast<double>(most));
      move_centres(fit);
      const double before = fit.objective;
      const Index changed = choose(fit);
      fit.converged = fit.objective >= before ||
                      static_cast<double>(changed) <= options_.search.tolerance * static_cast<double>(rows_);
    }
    if (!options_.search.start) {
      const std::vector<Label> order = number_by_first_row(fit.labels, k);
      std::vector<Label> numbers(k);
      for (Label j = 0; j < k; ++j) numbers[order[j]] = j;
      for (auto& [row, cluster] : fit.shared) cluster = numbers[cluster];
      std::ranges::sort(fit.shared);
      reorder(fit.centers, order, cols_);
    }
    fit.sizes = cluster_sizes(fit.labels, k);
    for (const auto& [row, cluster] : fit.shared) ++fit.sizes[cluster];
    return fit;
  }

  double budget(double share) const {
    return weighted_ ? share * data_.total_weight() : std::round(share * static_cast<double>(rows_));
  }

  // Sets the memberships and the objective, and returns how many memberships changed.
  Index choose(OverlapResult& fit) {
    nearest_.resize(rows_);
    data_.assign(problem_.data().around(kernels::Sharing::nearest, fit.centers),
                 {nearest_.data(), first_.data(), second_.data()});
    const auto weight = [&](Index row) { return data_.weight(row); };
    std::vector<Label> labels = nearest_;
    double extra = budget(options_.overlap);
    if (const double outliers = budget(options_.outliers); outliers > 0) {
      Quota placed(first_, weighted_, weight, data_.total_weight() - outliers);
      for (Index r = 0; r < rows_; ++r) {
        if (!placed.takes(first_[r], weight(r))) labels[r] = -1, second_[r] = first_[r], extra += weight(r);
      }
    }
    if (options_.overlap == 0) extra = 0;  // Otherwise each outlier would add a membership to another row.

    fit.objective = 0;
    std::vector<std::pair<Index, Label>> shared;
    for (const Pair& pair : least_pairs(fit, labels, extra)) {
      if (labels[pair.row] < 0 && pair.cluster == nearest_[pair.row]) {
        labels[pair.row] = pair.cluster;
      } else {
        shared.emplace_back(pair.row, pair.cluster);
        fit.objective += weight(pair.row) * pair.distance;
      }
    }
    std::vector<std::pair<Index, Label>> fresh;
    std::ranges::set_difference(shared, fit.shared, std::back_inserter(fresh));
    Index changed = std::ssize(fresh);
    fit.labels.resize(rows_);
    for (Index r = 0; r < rows_; ++r) {
      changed += labels[r] != fit.labels[r] ? 1 : 0;
      fit.objective += labels[r] >= 0 ? weight(r) * first_[r] : 0;
    }
    fit.labels = std::move(labels);
    fit.shared = std::move(shared);
    return changed;
  }

  // The least of the pairs that are not in use, by row and cluster. The list is trimmed as it grows.
  std::vector<Pair> least_pairs(const OverlapResult& fit, std::span<const Label> labels, double extra) const {
    double limit = Quota(
                       second_, weighted_, [&](Index row) { return data_.weight(row); }, extra)
                       .threshold() *
                   (1 + 1e-4);
    std::vector<Pair> pairs;
    const auto trim = [&] {
      std::vector<double> distances(pairs.size());
      std::ranges::transform(pairs, distances.begin(), &Pair::distance);
      Quota quota(
          distances, weighted_, [&](Index i) { return data_.weight(pairs[i].row); }, extra);
      std::erase_if(pairs,
                    [&](const Pair& pair) { return !quota.takes(pair.distance, data_.weight(pair.row)); });
      limit = std::min(limit, quota.threshold());
    };
    const Index grain = std::max<Index>(16, 65536 / fit.k), pieces = 16 * data_.runtime().pool().size();
    std::vector<std::vector<Pair>> found(pieces);
    for (Index first = 0, kept = 0; first < rows_ && extra > 0; first += grain * pieces) {
      data_.runtime().pool().parallel_for(
          std::min(grain * pieces, rows_ - first), grain, [&](Index begin, Index end, int) {
            list_pairs(fit, labels, first + begin, first + end, limit, found[begin / grain]);
          });
      for (auto& piece : found) pairs.insert(pairs.end(), piece.begin(), piece.end()), piece.clear();
      if (std::ssize(pairs) > 2 * kept + rows_ / 2) trim(), kept = std::ssize(pairs);
    }
    trim();
    return pairs;
  }

  // No pair of a row counts as nearer than that which the engine found nearest.
  void list_pairs(const OverlapResult& fit, std::span<const Label> labels, Index begin, Index end,
                  double limit, std::vector<Pair>& out) const {
    std::visit(
        [&](auto view) {
          for (Index r = begin; r < end; ++r) {
            for (Label j = 0; j < fit.k && second_[r] <= limit; ++j) {
              double squares = kernels::reference_distance(&view(r, 0), &fit.centers[j * cols_], cols_);
              squares = j == nearest_[r]
                            ? first_[r]
                            : std::max(squares, j < nearest_[r] ? first_[r] * (1 + 0x1p-51) : first_[r]);
              if (j != labels[r] && squares <= limit) out.push_back({r, j, squares});
            }
          }
        },
        values_.view);
  }

  void move_centres(OverlapResult& fit) {
    Components placed = problem_.data().around(kernels::Sharing::given, fit.centers);
    placed.labels = fit.labels;
    ComponentMoments moments = data_.sum(placed);
    std::vector<double> pulls(moments.means.size());
    std::visit(
        [&](auto view) {
          for (const auto& [row, j] : fit.shared) {
            moments.masses[j] += data_.weight(row);
            for (Index c = 0; c < cols_; ++c)
              pulls[j * cols_ + c] += data_.weight(row) * (view(row, c) - moments.means[j * cols_ + c]);
          }
        },
        values_.view);
    for (std::size_t i = 0; i < pulls.size(); ++i) moments.means[i] += pulls[i] / moments.masses[i / cols_];
    problem_.move(fit.centers, moments);
  }

  SoftProblem& problem_;
  MixtureData& data_;
  const OverlapOptions& options_;
  Matrix values_;
  Index rows_, cols_;
  bool weighted_;
  std::vector<Label> nearest_;
  std::vector<double> first_,
      second_;  // A row that is in no cluster has its first distance as its second too.
};

OverlapResult best_fit(SoftProblem& problem, Neo& neo, Index k) {
  OverlapResult best = neo.fit(k, 0);
  for (int restart = 1; restart < problem.restarts(k); ++restart) {
    if (OverlapResult other = neo.fit(k, restart); other.objective < best.objective) best = std::move(other);
  }
  best.restarts = problem.restarts(k);
  return best;
}

}  // namespace

OverlapResult overlap(Context& context, const AnyMatrixView& data, const OverlapOptions& options) {
  return run_call(context.runtime(), data, [&] {
    const Index rows = rows_of(data), first_k = options.search.k, most_k = std::max(first_k, options.last_k);
    if (!(options.overlap >= 0) || (first_k > 0 && options.overlap > static_cast<double>(most_k - 1)))
      throw UsageError(fmt::format("the overlap must be from 0 to k - 1, which is {}", most_k - 1));
    if (!(options.outliers >= 0 && options.outliers < 1))
      throw UsageError("the share of outliers must be from 0, and below 1");
    const auto extra = static_cast<Index>((options.overlap + options.outliers) * static_cast<double>(rows));
    if (!options.search.checkpoint.empty()) throw UsageError("overlapping clusters take no checkpoint");
    const Runtime::Alone alone(context.runtime());
    SoftProblem problem(context, data, options.search, options.last_k,
                        {.what = "overlapping clusters",
                         .plans = {},
                         .host_bytes = 48 + 128 * extra / std::max<Index>(rows, 1),
                         .shares = options.memberships ? most_k : 0,
                         .holds_rows = true});
    Neo neo(problem, options);
    OverlapResult result;
    std::vector<SoftFit> sweep;
    const Index chosen = most_k > first_k ? problem.suggested_k() : first_k;
    for (Index k = first_k; k <= most_k; ++k) {
      OverlapResult fit = best_fit(problem, neo, k);
      if (options.last_k > 0) sweep.push_back(static_cast<const SoftFit&>(fit));
      if (k == chosen) result = std::move(fit);
    }
    result.sweep = std::move(sweep);
    result.device = problem.data().device();
    if (!options.memberships) return result;
    result.memberships.resize(rows * result.k);
    for (Index r = 0; r < rows; ++r) {
      if (result.labels[r] >= 0) result.memberships[r * result.k + result.labels[r]] = 1;
    }
    for (const auto& [row, cluster] : result.shared) result.memberships[row * result.k + cluster] = 1;
    return result;
  });
}

}  // namespace botrys
