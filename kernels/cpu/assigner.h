// Keeps each row's label equal to its nearest centre as the centres move. All assigners give the same labels.
#pragma once

#include <utility>

#include "kernels/cpu/cluster_sums.h"
#include "kernels/cpu/row_decoder.h"

namespace botrys::kernels {

/// What an assignment did, or one worker's part of it.
struct alignas(64) Counts {
  Index moved = 0, tied = 0, rechecks = 0;

  void note_recheck(bool is_tied) { ++rechecks, tied += is_tied ? 1 : 0; }

  /// Adds up the workers' `counts`, and clears them.
  template <class Workers>
  static Counts take(Workers& workers) {
    Counts sum;
    for (auto& worker : workers) {
      const Counts own = std::exchange(worker.counts, {});
      sum.moved += own.moved, sum.tied += own.tied, sum.rechecks += own.rechecks;
    }
    return sum;
  }
};

class Assigner {
 public:
  virtual ~Assigner() = default;

  /// The next `assign` has these centres. `labels` are those that the sums have the rows under, and must last
  /// until then; if empty, the sums have no row.
  virtual void start(std::span<const double> centres, std::span<const Label> labels) = 0;

  /// Relabels the rows and tells `sums` of each that moved.
  virtual Counts assign(std::span<const double> centres, ClusterSums& sums) = 0;

  virtual void copy_labels(std::span<Label> labels) const = 0;
};

inline void prefetch_row(const RowMatrix& rows, Index row) {
  const Index byte_count = std::min<Index>(rows.get_row_bytes(), 1024);
  const char* values = rows.get_row_address(row);
  for (Index offset = 0; offset < byte_count; offset += 64) __builtin_prefetch(values + offset);
  __builtin_prefetch(values + byte_count - 1);
}

enum class Filter { direct, codes };

/// Labels a chunk of the problem's rows at a time, by comparing each row with every center.
class Sweep {
 public:
  virtual ~Sweep() = default;
  virtual void set_centers(std::span<const double> centers) = 0;
  virtual Index chunk_rows() const = 0;

  /// The labels last until the worker's next call, and can be read in whole vectors.
  virtual const Label* label(Index first, Index count, int worker, Counts& counts) = 0;
};

std::unique_ptr<Sweep> make_sweep(ThreadPool& pool, const KMeansProblem& problem, Filter filter);

/// For few iterations, few centres or passing rows: reads the rows in place, and lets each meet every centre.
std::unique_ptr<Assigner> make_sweep_assigner(ThreadPool& pool, const KMeansProblem& problem, Filter filter);

/// One such sweep, with no sums. If `max_abs` is given, the values need not be valid: it returns false, with
/// unspecified labels, if one is NaN or larger in magnitude.
bool label_rows(ThreadPool& pool, const KMeansProblem& problem, Filter filter,
                std::span<const double> centers, std::span<Label> labels,
                std::optional<double> max_abs = std::nullopt);

/// For float32 or float64 rows, few columns and under 2^32 rows: prunes centres for whole boxes of rows.
std::unique_ptr<Assigner> make_box_assigner(ThreadPool& pool, const KMeansProblem& problem);
Index box_assigner_bytes(const KMeansProblem& problem);

/// For any shape: keeps distance bounds for each row, and filters in 16-bit integers.
std::unique_ptr<Assigner> make_bound_assigner(ThreadPool& pool, const KMeansProblem& problem);
Index bound_assigner_bytes(const KMeansProblem& problem);

}  // namespace botrys::kernels
