#include <botrys/silhouette.h>

#include <numeric>

#include "host/call.h"
#include "host/checks.h"
#include "host/labels.h"
#include "host/matrices.h"
#include "host/pairs/space.h"
#include "kernels/cpu/mean_gaps.h"
#include "kernels/random.h"

namespace botrys {
namespace {

using kernels::AnchoredMeans;
using kernels::ClusterMeans;
using kernels::kPanel;

class Silhouette {
 public:
  Silhouette(Runtime& runtime, const PairData& data, std::span<const Label> labels,
             const SilhouetteOptions& options)
      : runtime_(runtime),
        features_(widened_features(runtime, data, options.weights)),
        labels_(labels),
        weights_(options.weights),
        rows_(features_.points) {
    if (std::ssize(labels) != rows_)
      throw UsageError(fmt::format("{} labels for {} rows", labels.size(), rows_));
    const auto [least, most] = std::minmax_element(labels.begin(), labels.end());
    if (*least < 0 || *most >= rows_) throw UsageError("labels must be from 0, and below the number of rows");
    weight_unit_ = std::ldexp(1.0, std::ilogb(check_weights(weights_, rows_).largest));
    result_.sizes = cluster_sizes(labels, *most + 1);

    // The engine sees only the clusters that have weight.
    std::vector<double> totals(*most + 1);
    for (Index r = 0; r < rows_; ++r) totals[labels[r]] += weight(r);
    for (Label j = 0; j <= *most; ++j) {
      slot_of_.push_back(totals[j] > 0 ? static_cast<Label>(totals_.size()) : -1);
      if (totals[j] == 0) continue;
      clusters_.push_back(j);
      totals_.push_back(totals[j]);
    }
    if (clusters_.size() < 2) throw InputError("a silhouette needs at least 2 clusters");
    if (options.sample < 0 || options.sample == 1) throw UsageError("a sample needs at least 2 rows");
    if (options.sample > 0 && options.sample < rows_)
      draw_sample(options.sample, kernels::RandomStream(options.seed));
  }

  SilhouetteResult run() {
    result_.widths.assign(rows_, NAN);
    result_.neighbors.assign(rows_, -1);
    const kernels::PairMetric& metric = features_.metric;
    metric.form == kernels::Form::squares && !metric.root && !metric.counted ? from_moments() : from_pairs();
    average();
    return std::move(result_);
  }

 private:
  double weight(Index row) const { return weights_.empty() ? 1 : weights_[row] / weight_unit_; }
  Label slot(Index row) const { return slot_of_[labels_[row]]; }

  // Knuth's selection sampling.
  void draw_sample(Index count, kernels::RandomStream random) {
    for (Index r = 0; r < rows_; ++r) {
      if (random.below(rows_ - r, r) < count - std::ssize(sample_)) sample_.push_back(r);
    }
    result_.sampled = count;
  }

  void record(Index row, const ClusterMeans& means) {
    if (!std::isfinite(means.own_sum)) name_undefined_pair(features_, row);
    const double others = slot(row) < 0 ? 0 : totals_[slot(row)] - std::min(weight(row), 1 / weight_unit_);
    const double a = means.own_sum / others, b = means.nearest;
    result_.widths[row] = others > 0 && a != b ? (b - a) / std::max(a, b) : 0;
    result_.neighbors[row] = clusters_[means.neighbour];
  }

  void from_pairs() {
    const auto k = static_cast<Label>(clusters_.size());
    // Where clusters are few and large, each begins a panel, which lets the CPU use every distance twice.
    const Index symmetric_bytes = 8 * Index{k} * (rows_ + k * kPanel);
    const Team team = runtime_.team();
    const bool aligned = team.size() == 1 && sample_.empty() && k <= 64 && rows_ >= 4 * kPanel * k &&
                         symmetric_bytes < runtime_.memory_limit() / 4;
    std::vector<Index> starts{0};
    for (const Label j : clusters_)
      starts.push_back(kernels::round_up(starts.back() + result_.sizes[j], aligned ? kPanel : 1));
    std::vector<Index> order(starts.back(), 0), next(starts.begin(), starts.end() - 1);
    std::vector<double> weights(order.size());
    std::vector<Index> place_of(sample_.empty() ? rows_ : 0);
    for (Index r = 0; r < rows_; ++r) {
      const Index place = slot(r) < 0 ? std::ssize(order) : next[slot(r)]++;
      if (slot(r) < 0) order.emplace_back(), weights.emplace_back();
      order[place] = r;
      weights[place] = weight(r);
      if (sample_.empty()) place_of[r] = place;
    }
    const Index first = sample_.empty() ? 0 : kernels::round_up(std::ssize(order), kPanel);
    if (!sample_.empty()) {
      order.resize(first);
      order.insert(order.end(), sample_.begin(), sample_.end());
      weights.resize(order.size());
    }
    std::vector<Label> labels;
    for (const Index row : std::span(order).subspan(first)) labels.push_back(slot(row));

    const Index count = std::ssize(labels);
    const PairSpace space(runtime_, features_,
                          {fmt::format("the silhouette of {} rows", rows_),
                           static_cast<double>(count) * static_cast<double>(rows_),
                           72 * rows_ + (aligned ? symmetric_bytes : 0), order, weights});
    std::vector<ClusterMeans> means(count);
    const std::vector<Index> shares = team.shares(count, kPanel);
    if (const Index begin = shares[team.rank()], own = shares[team.rank() + 1] - begin; own > 0) {
      space.engine().cluster_means(
          {starts.data(), totals_.data(), k, first + begin, own, &labels[begin], aligned},
          std::span(means).subspan(begin, own),
          [&](double share) { runtime_.progress("silhouette", share, 1); });
    }
    team.fill(means.data(), shares, sizeof(ClusterMeans));
    for (Index i = 0; i < std::ssize(sample_); ++i) record(sample_[i], means[i]);
    for (Index r = 0; r < std::ssize(place_of); ++r) record(r, means[place_of[r]]);
    result_.device = space.device();
  }

  // Σ w |x - y|² over a cluster is its weight times |x - mean|², plus its sum of squares: O(nkd) in all.
  void from_moments() {
    std::visit([&](auto values) { from_moments(values); }, features_.values.view);
    result_.device = "cpu";
  }

  template <class T>
  void from_moments(MatrixView<T> values) {
    const Index k = std::ssize(clusters_), cols = values.cols;
    AnchoredMeans means(k, cols);
    std::vector<bool> anchored(k);
    std::vector<double> squares(k);
    for (Index r = 0; r < rows_; ++r) {
      const Label j = slot(r);
      if (j < 0) continue;
      for (Index c = 0; c < cols && !anchored[j]; ++c) means.anchor(j, c) = values(r, c);
      anchored[j] = true;
      const double share = weight(r) / totals_[j];
      for (Index c = 0; c < cols; ++c) means.shift(j, c) += share * (values(r, c) - means.anchor(j, c));
    }
    for (Index r = 0; r < rows_; ++r) {
      const Label j = slot(r);
      if (j < 0) continue;
      double sum = 0;
      for (Index c = 0; c < cols; ++c)
        sum += std::pow(values(r, c) - means.anchor(j, c) - means.shift(j, c), 2);
      squares[j] += weight(r) * sum;
    }
    const Index count = sample_.empty() ? rows_ : std::ssize(sample_);
    constexpr Index kRows = AnchoredMeans::kRows;
    runtime_.pool().parallel_for(
        count, kRows * kernels::grain_for(k * cols), [&](Index begin, Index end, int worker) {
          if (worker == 0)
            runtime_.progress("silhouette", static_cast<double>(begin), static_cast<double>(count));
          const auto row_at = [&](Index i) { return sample_.empty() ? i : sample_[i]; };
          std::vector<double> turned(kRows * cols), gaps(kRows * means.width());
          for (Index first = begin; first < end; first += kRows) {
            const Index height = std::min(kRows, end - first);
            for (Index i = 0; i < height; ++i) {
              for (Index c = 0, r = row_at(first + i); c < cols; ++c) turned[c * kRows + i] = values(r, c);
            }
            means.measure(turned.data(), gaps.data());
            for (Index i = 0; i < height; ++i)
              record_gaps(row_at(first + i), &gaps[i * means.width()], squares);
          }
        });
  }

  void record_gaps(Index row, const double* gaps, std::span<const double> squares) {
    ClusterMeans means;
    for (Label j = 0; j < std::ssize(squares); ++j)
      means.add(j, slot(row), totals_[j] * gaps[j] + squares[j], totals_[j]);
    record(row, means);
  }

  void average() {
    std::vector<double> sums(result_.sizes.size()), weights(sums.size());
    for (Index r = 0; r < rows_; ++r) {
      if (result_.neighbors[r] < 0) continue;
      sums[labels_[r]] += weight(r) * result_.widths[r];
      weights[labels_[r]] += weight(r);
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    result_.average = std::accumulate(sums.begin(), sums.end(), 0.0) / total;
    for (std::size_t j = 0; j < sums.size(); ++j) result_.cluster_averages.push_back(sums[j] / weights[j]);

    // The standard error of a ratio, in a sample without replacement.
    double squares = 0;
    for (const Index r : sample_)
      squares += std::pow(weight(r) * (result_.widths[r] - result_.average) / total, 2);
    const auto m = static_cast<double>(sample_.size());
    if (m > 0)
      result_.standard_error = std::sqrt(squares * m / (m - 1) * (1 - m / static_cast<double>(rows_)));
  }

  Runtime& runtime_;
  Features features_;
  std::span<const Label> labels_;
  std::span<const double> weights_;
  Index rows_;
  double weight_unit_ = 1;
  std::vector<Label> clusters_, slot_of_;
  std::vector<double> totals_;
  std::vector<Index> sample_;
  SilhouetteResult result_;
};

}  // namespace

SilhouetteResult silhouette(Context& context, const PairData& data, std::span<const Label> labels,
                            const SilhouetteOptions& options) {
  return run_collective_call(context.runtime(), data.values, [&] {
    require_same_on_all_ranks(context.runtime(), data.values);
    return Silhouette(context.runtime(), data, labels, options).run();
  });
}

}  // namespace botrys
