// The operations behind center-based methods. An engine keeps the data, the labels and the centers on its
// device between calls, and every engine gives the same bits.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kernels/fixed_point.h"
#include "kernels/interface/minibatch.h"
#include "kernels/seeding.h"

namespace botrys::kernels {

/// Filters work on (x - origin) * scale, where typical values are near 1. Labels never depend on it.
struct Frame {
  std::vector<double> origin;  ///< Values from the data, so exact in its precision.
  double scale = 1;            ///< A power of two.
};

/// Float data must keep within these, so that squared distances neither overflow nor vanish.
inline constexpr double kLargestFloatValue = 0x1p36, kSmallestFloatSpread = 0x1p-24;
inline constexpr Index kMaxKMeansColumns = 1'000'000;

struct KMeansProblem {
  RowMatrix values;                 ///< Finite.
  const double* weights = nullptr;  ///< In [0, 1]; null if all are 1.
  Index rows = 0;
  Index cols = 0;
  Index max_k = 0;
  bool spherical = false;  ///< Centres are scaled to unit length.
  Frame frame;
  SumFormat sums;                ///< For weight * value in each column, and then for the weight.
  bool on_device = false;        ///< The values are in the memory of the engine's GPU.
  bool passing = false;          ///< They come by KMeansShard::load, at most `rows` at a time.
  bool needs_seeding = true;     ///< If false, `seed` is not called, and needs no memory.
  bool needs_minibatch = false;  ///< Likewise for `make_minibatch_shards`.

  /// The size of the type in which the values are computed on.
  Index get_real_bytes() const { return values.is_float64() ? 8 : 4; }
};

/// What one assignment did.
struct AssignmentStats {
  Index moved = 0;  ///< Rows whose label changed.
  Index tied = 0;   ///< Not zero if any row has two nearest centers.
  Index empty = 0;  ///< Clusters left with no weight. They keep their centers.

  BOTRYS_HD bool ends_run(Index settled) const { return moved <= settled || empty > 0; }
};

struct IterationResult {
  Index steps = 0;
  AssignmentStats last;
};

struct RepairCandidates {
  std::vector<Label> empty_clusters;  ///< Ascending.

  /// Rows with a positive weight and a positive distance to their center: the farthest first, and in a tie
  /// the lowest. Only a prefix of them, unless `is_complete`.
  std::vector<Index> rows;
  bool is_complete = false;
};

class KMeansEngine {
 public:
  virtual ~KMeansEngine() = default;

  /// The rows that greedy k-means++ picks for each request. `on_rounds` hears how many rounds are done in
  /// all. Call it before `start`: the two keep different copies of the data.
  virtual std::vector<std::vector<Index>> seed(std::span<const SeedRequest> requests,
                                               const std::function<void(Index)>& on_rounds) = 0;

  /// Begins a fit from these centers (k x cols), with no row assigned.
  virtual void start(std::span<const double> centers) = 0;

  /// One shard for each contiguous part of this process's rows, and at least one.
  virtual std::vector<MiniBatchShard> make_minibatch_shards(const MiniBatchConfig& config) = 0;

  /// As `start`, from the `value_count` center values of an engine that make_minibatch_shards gave.
  virtual void start_from(MiniBatchEngine& minibatch, Index value_count) {
    std::vector<double> centers(value_count);
    minibatch.copy_state(centers);
    start(centers);
  }

  /// Assigns the rows and moves the centers to the means, between 1 and `max_steps` times. It never goes on
  /// after a step whose stats ends the run.
  virtual IterationResult advance(Index max_steps, Index settled) = 0;

  /// Assigns the rows and leaves the centers.
  virtual AssignmentStats assign() = 0;

  virtual std::vector<double> get_centers() = 0;

  /// Replaces the centers and keeps the labels.
  virtual void set_centers(std::span<const double> centers) = 0;

  /// Replaces the centers of `clusters` by the rows of `centers`, and keeps the labels.
  virtual void replace_centers(std::span<const Label> clusters, std::span<const double> centers) {
    std::vector<double> all_centers = get_centers();
    const std::size_t column_count = centers.size() / clusters.size();
    for (std::size_t i = 0; i < clusters.size(); ++i)
      std::copy_n(&centers[i * column_count], column_count, &all_centers[clusters[i] * column_count]);
    set_centers(all_centers);
  }

  /// Empty if the engine has no faster way to find them than `measure`.
  virtual std::optional<RepairCandidates> find_repair_candidates() { return std::nullopt; }

  /// Gives each row's label, and returns the weighted sum of the reference distances from the rows to their
  /// centers, in the order of block_sums.h. `distances` is empty or receives each row's.
  virtual double measure(std::span<Label> labels, std::span<double> distances) = 0;

  /// How often since `start` the filter has left a row to double precision.
  virtual Index rechecks() const = 0;
};

/// A device's engine. It can also be one part of a larger engine, whose other rows are elsewhere.
class KMeansShard : public KMeansEngine {
 public:
  /// For a passing problem: puts these rows in place of the last. The sums go on, and have each row already
  /// under its label, unless that is -1.
  virtual void load(const void* values, const double* weights, std::span<const Label> labels) = 0;

  virtual void copy_labels(std::span<Label> labels) = 0;

  /// Adds the exact sums to cells that are by cluster, then limb, and then column, with the weight last.
  virtual void add_sums(Index* cells) = 0;

  /// As `measure`, with a sum for each block.
  virtual void measure_blocks(std::span<Label> labels, std::span<double> distances, double* block_sums) = 0;

  double measure(std::span<Label> labels, std::span<double> distances) final {
    std::vector<double> block_sums(ceil_div(std::ssize(labels), kBlockRows));
    measure_blocks(labels, distances, block_sums.data());
    return add_blocks(block_sums.data(), std::ssize(block_sums));
  }

  /// Gives each row's nearest of these centers, for an engine that fits nothing. With `computes_inertia` it
  /// returns what `measure` would, and otherwise 0.
  virtual double label(std::span<const double> centers, std::span<Label> labels, bool computes_inertia) = 0;
};

}  // namespace botrys::kernels
