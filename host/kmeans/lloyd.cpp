#include "host/kmeans/lloyd.h"

#include <botrys/error.h>

#include "host/kmeans/starts.h"
#include "host/labels.h"
#include "kernels/common/large_vector.h"

namespace botrys {

Lloyd::Lloyd(const PreparedProblem& data, kernels::KMeansEngine& engine, const KMeansOptions& options,
             std::function<void(double)> on_progress)
    : data_(data),
      engine_(engine),
      options_(options),
      on_progress_(std::move(on_progress)),
      rows_(data.problem().rows),
      cols_(data.problem().cols),
      max_iterations_(options.algorithm == KMeansAlgorithm::lloyd ? options.max_iterations : 0),
      settled_(static_cast<Index>(std::min(options.tolerance, 1.0) * static_cast<double>(rows_))) {}

// Returns the stats of the last assignment, after which every row is at its nearest center.
kernels::AssignmentStats Lloyd::iterate(KMeansResult& result) {
  kernels::AssignmentStats stats{rows_};
  result.converged = false;
  while (!result.converged && result.iterations < max_iterations_) {
    const kernels::IterationResult advance = engine_.advance(max_iterations_ - result.iterations, settled_);
    result.iterations += advance.steps;
    assignments_ += advance.steps;
    stats = advance.last;
    if (stats.empty > 0) repair_empty_clusters(result);
    result.converged = stats.empty == 0 && stats.moved <= settled_;

    // The rows that move fall about as a power of the iterations, which gives a guess at how many are left.
    const double by_limit = static_cast<double>(result.iterations) / static_cast<double>(max_iterations_);
    on_progress_(std::max(
        by_limit, std::sqrt(static_cast<double>(settled_ + 1) / static_cast<double>(stats.moved + 1))));
  }
  if (result.converged && stats.moved == 0) return stats;
  for (++assignments_; (stats = engine_.assign()).empty > 0; ++assignments_) repair_empty_clusters(result);
  return stats;
}

// Ranks every eligible row, from the distances that the engine copies to the host.
kernels::RepairCandidates Lloyd::find_all_repair_candidates(Index k, std::span<Label> labels,
                                                            std::vector<double>& distances) const {
  distances.resize(rows_);
  engine_.measure(labels, distances);
  std::vector<bool> is_occupied(k);
  kernels::RepairCandidates candidates;
  candidates.is_complete = true;
  for (Index r = 0; r < rows_; ++r) {
    if (data_.weight(r) == 0) continue;
    is_occupied[labels[r]] = true;
    if (distances[r] > 0) candidates.rows.push_back(r);
  }
  for (Label cluster = 0; cluster < k; ++cluster) {
    if (!is_occupied[cluster]) candidates.empty_clusters.push_back(cluster);
  }
  return candidates;
}

// Puts the centers of empty clusters on the distinct rows that are farthest from their centers.
void Lloyd::repair_empty_clusters(KMeansResult& result) {
  std::optional<kernels::RepairCandidates> candidates = engine_.find_repair_candidates();
  std::vector<Index> chosen_rows;
  const auto choose_rows = [&](const std::function<Index(Index)>& get_row) {
    DistinctRows distinct(data_.rows(), std::ssize(candidates->empty_clusters));
    distinct.take(std::ssize(candidates->rows), get_row);
    chosen_rows = distinct.rows();
  };
  if (candidates) choose_rows([&](Index rank) { return candidates->rows[rank]; });
  if (!candidates || (!candidates->is_complete && chosen_rows.size() < candidates->empty_clusters.size())) {
    std::vector<double> distances;
    candidates = find_all_repair_candidates(result.k, result.labels, distances);
    std::vector<Index>& heap = candidates->rows;
    const auto is_nearer = [&](Index a, Index b) {
      return distances[a] != distances[b] ? distances[a] < distances[b] : a > b;
    };
    std::make_heap(heap.begin(), heap.end(), is_nearer);
    choose_rows([&](Index rank) {
      std::pop_heap(heap.begin(), heap.end() - rank, is_nearer);
      return *(heap.end() - rank - 1);
    });
  }
  if (chosen_rows.empty())
    throw InputError("the rows differ by too little for their squared distances to be told from zero");
  engine_.replace_centers(std::span(candidates->empty_clusters).first(chosen_rows.size()),
                          fetch_centers(data_.rows(), chosen_rows));
}

void Lloyd::measure(KMeansResult& result) {
  result.wgss = engine_.measure(result.labels, {}) * data_.weight_unit();
  result.centers = engine_.get_centers();
  if (!std::isfinite(result.wgss))
    throw InputError("the weighted sum of squares overflows; scale the weights down");
}

KMeansResult Lloyd::fit(Index k) {
  KMeansResult result;
  result.k = k;
  result.labels = kernels::make_large_vector<Label>(rows_);
  kernels::AssignmentStats stats = iterate(result);
  measure(result);
  result.rechecked = static_cast<double>(engine_.rechecks()) / static_cast<double>(rows_ * assignments_);

  // A tied row goes to the lower number, so new numbers can move it. Then the fit goes on from there.
  constexpr int kMostRenumberings = 16;
  for (int round = 0; !options_.start; ++round) {
    const std::vector<Label> old_numbers = number_by_first_row(result.labels, result.k);
    if (std::is_sorted(old_numbers.begin(), old_numbers.end())) break;
    reorder(result.centers, old_numbers, cols_);
    if (stats.tied == 0 || round == kMostRenumberings) break;

    const std::vector<Label> renumbered = result.labels;
    engine_.start(result.centers);
    engine_.assign();
    engine_.measure(result.labels, {});
    if (result.labels == renumbered) break;
    engine_.start(result.centers);
    stats = iterate(result);
    measure(result);
  }
  result.sizes = cluster_sizes(result.labels, result.k);
  return result;
}

}  // namespace botrys
