// The launches of a Lloyd step.
#pragma once

#include "kernels/cuda/kmeans/step.cuh"
#include "kernels/cuda/nearest/nearest_search.cuh"

namespace botrys::kernels::cuda {

/// Gives each row its nearest center, and moves it between the sums.
class Assigner {
 public:
  virtual ~Assigner() = default;

  /// Takes in the rows, of which there are no more than it was made for.
  virtual void load(const Points& points) = 0;
  virtual void enqueue(const Step& step) = 0;
};

/// For up to 16 columns: direct differences in float.
std::unique_ptr<Assigner> make_direct_assigner(const Queue& queue, const Points& points);
Index direct_assigner_bytes(const KMeansProblem& problem);

/// For any shape: `search`, which has the rows, takes only those that distance bounds cannot exclude.
std::unique_ptr<Assigner> make_bounded_assigner(const Queue& queue, nearest::NearestSearch& search,
                                                Index max_row_count, Index column_count, Index max_k);
Index estimate_bounded_assigner_bytes(const KMeansProblem& problem);

/// Writes each row's nearest center to `step.labels`, and updates no sums.
void enqueue_labels(const Queue& queue, nearest::NearestSearch& search, const Step& step);

enum class Update { none, means, unit_means };

/// Counts the empty clusters and updates the other centers. `scratch` is as large as the centers.
void enqueue_means(const Queue& queue, const Step& step, Update update, double* scratch);

/// Each block's weighted sum of reference distances and, unless `distances` is null, each row's distance.
void enqueue_distances(const Queue& queue, const Step& step, double* block_sums, double* distances);

}  // namespace botrys::kernels::cuda
