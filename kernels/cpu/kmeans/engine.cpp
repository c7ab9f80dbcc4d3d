// The CPU's KMeansEngine: an Assigner that suits the shape, and the sums that it keeps up to date.
#include <array>
#include <utility>

#include "kernels/cpu/assigner_choice.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/kmeans/minibatch_engine.h"
#include "kernels/cpu/seeder.h"
#include "kernels/nearest.h"

namespace botrys::kernels {
namespace {

// The reference distances of a block's rows, four rows at a time to hide the latency of the additions.
template <class T>
void block_distances(const T* rows, const Label* labels, Index count, const double* centers, Index cols,
                     double* out) {
  constexpr Index kAbreast = 4;
  Index r = 0;
  for (; r + kAbreast <= count; r += kAbreast) {
    std::array<double, kAbreast> sums{};
    for (Index c = 0; c < cols; ++c) {
      for (Index i = 0; i < kAbreast; ++i) {
        sums[i] += reference_term(rows[(r + i) * cols + c], centers[labels[r + i] * cols + c]);
      }
    }
    std::copy(sums.begin(), sums.end(), out + r);
  }
  for (; r < count; ++r) out[r] = reference_distance(rows + r * cols, centers + labels[r] * cols, cols);
}

// Compact rows are decoded block by block in each round.
class AllRows final : public SeedRows {
 public:
  AllRows(ThreadPool& pool, const KMeansProblem& problem, bool keep_strips)
      : SeedRows(0, problem.rows, keep_strips), pool_(pool), rows_(problem.values) {}

  void for_each_block(const Visit& visit) const override {
    if (!is_compact(rows_.type)) return visit(0, count, rows_.data);
    const Index column_count = rows_.column_count;
    const Index block_rows = round_up(pool_.size() * grain_for(column_count) * 4, kBlockRows);
    if (decoded_.size() == 0) decoded_ = Buffer<float>(std::min(block_rows, count) * column_count);
    for (Index first_row = 0; first_row < count; first_row += block_rows) {
      const Index row_count = std::min(block_rows, count - first_row);
      pool_.parallel_for(row_count, grain_for(column_count), [&](Index begin, Index end, int) {
        decode_rows(rows_, first_row + begin, end - begin, &decoded_[begin * column_count]);
      });
      visit(first_row, row_count, decoded_.data());
    }
  }
  void visit_rows(Index from, Index size, const Visit& visit) const override {
    kernels::visit_rows(rows_, from, size, [&](const void* values) { visit(from, size, values); });
  }
  void fetch(std::span<const Index> row_indices, void* out) const override {
    for (Index i = 0; i < std::ssize(row_indices); ++i) {
      kernels::visit_rows(rows_, row_indices[i], 1, [&]<class Real>(const Real* values) {
        std::copy_n(values, rows_.column_count, static_cast<Real*>(out) + i * rows_.column_count);
      });
    }
  }

 private:
  ThreadPool& pool_;
  RowMatrix rows_;
  mutable Buffer<float> decoded_;
};

// A float32 copy of compact rows would exceed their memory budget.
bool keeps_seeding_strips(const KMeansProblem& problem) { return !is_compact(problem.values.type); }

class CpuKMeansEngine final : public KMeansShard {
 public:
  CpuKMeansEngine(ThreadPool& pool, KMeansProblem problem)
      : pool_(pool), problem_(std::move(problem)), choice_(problem_) {}

  std::vector<std::vector<Index>> seed(std::span<const SeedRequest> requests,
                                       const std::function<void(Index)>& on_rounds) override {
    // A turned copy of the rows costs as much as turning them in some rounds.
    const bool few_rounds = requests.size() == 1 && requests[0].k <= 12 && problem_.rows > 1024;
    return seed_on_cpu(pool_, problem_,
                       AllRows(pool_, problem_, !few_rounds && keeps_seeding_strips(problem_)), requests,
                       on_rounds);
  }

  void start(std::span<const double> centers) override {
    if (!assigner_) assigner_ = make_sweep_assigner(pool_, problem_, choice_.filter());
    assigner_->start(centers, {});
    age_ = 0;
    rechecks_ = 0;
    sums_.reset();
    sums_ = make_cluster_sums(pool_, problem_, std::ssize(centers) / problem_.cols);
    set_centers(centers);
  }

  std::vector<MiniBatchShard> make_minibatch_shards(const MiniBatchConfig& config) override {
    std::vector<MiniBatchShard> shards(1);
    shards[0].engine = make_cpu_minibatch_engine(pool_, problem_, config);
    shards[0].row_count = problem_.rows;
    return shards;
  }

  IterationResult advance(Index max_steps, Index /*settled*/) override {
    // A caller that is back after its last step takes them one at a time.
    const bool stepwise = std::exchange(steps_left_, max_steps) == 1 && age_ > 0;
    return {1, step(centers_.data(), stepwise ? INT64_MAX : max_steps)};
  }

  // It ends a fit, unless this engine is a shard, which takes no other step.
  AssignmentStats assign() override { return step(nullptr, steps_left_ > 0 || passes_ == 0 ? 1 : INT64_MAX); }

  std::vector<double> get_centers() override { return centers_; }

  void set_centers(std::span<const double> centers) override {
    centers_.assign(centers.begin(), centers.end());
    sums_->invalidate();
  }

  void load(const void* values, const double* weights, std::span<const Label> labels) override {
    problem_.values.data = values;
    problem_.weights = weights;
    problem_.rows = std::ssize(labels);
    assigner_->start(centers_, labels);
  }

  void copy_labels(std::span<Label> labels) override { assigner_->copy_labels(labels); }
  Index rechecks() const override { return rechecks_; }
  void add_sums(Index* cells) override { sums_->add_to(cells); }

  void measure_blocks(std::span<Label> labels, std::span<double> distances, double* block_sums) override {
    copy_labels(labels);
    measure_labels(labels, distances, block_sums);
  }

  double label(std::span<const double> centers, std::span<Label> labels, bool computes_inertia) override {
    label_rows(pool_, problem_, choice_.filter(), centers, labels);
    if (!computes_inertia) return 0;
    centers_.assign(centers.begin(), centers.end());
    std::vector<double> block_sums(ceil_div(problem_.rows, kBlockRows));
    measure_labels(labels, {}, block_sums.data());
    return add_blocks(block_sums.data(), std::ssize(block_sums));
  }

 private:
  void measure_labels(std::span<const Label> labels, std::span<double> distances, double* block_sums) const {
    pool_.parallel_for(ceil_div(problem_.rows, kBlockRows), grain_for(kBlockRows * problem_.cols),
                       [&](Index begin, Index end, int) {
                         for (Index block = begin; block < end; ++block)
                           block_sums[block] = measure_block(block, labels, distances);
                       });
  }

  // Sweeps need no set-up. They give way once the passes that are likely to follow would repay that of
  // another assigner: as many as there have been, or a typical fit's.
  void consider_keeping(Index most_passes) {
    constexpr Index kTypicalPasses = 16;
    if (!sweeping_ || problem_.passing ||
        !choice_.keeping_pays(lesser(most_passes, greater(kTypicalPasses, passes_)), age_))
      return;
    const Buffer<Label> labels(age_ > 0 ? problem_.rows : 0);
    if (age_ > 0) assigner_->copy_labels(labels.span());
    assigner_.reset();
    if (choice_.prefers_boxes() && is_compact(problem_.values.type)) widen_rows();
    assigner_ =
        choice_.prefers_boxes() ? make_box_assigner(pool_, problem_) : make_bound_assigner(pool_, problem_);
    assigner_->start(centers_, labels.span());
    sweeping_ = false;
  }

  // Boxes serve at most 8 columns, and need float32 rows.
  void widen_rows() {
    widened_rows_ = Buffer<float>(problem_.rows * problem_.cols);
    pool_.parallel_for(problem_.rows, grain_for(problem_.cols), [&](Index begin, Index end, int) {
      decode_rows(problem_.values, begin, end - begin, &widened_rows_[begin * problem_.cols]);
    });
    problem_.values = {widened_rows_.data(), ElementType::float32, problem_.cols};
  }

  AssignmentStats step(double* new_centers, Index most_passes) {
    consider_keeping(most_passes);
    const Counts counts = assigner_->assign(centers_, *sums_);
    ++passes_, rechecks_ += counts.rechecks, ++age_;
    return {counts.moved, counts.tied, sums_->update(new_centers)};
  }

  double measure_block(Index block, std::span<const Label> labels, std::span<double> distances) const {
    const Index first = block * kBlockRows, count = lesser<Index>(kBlockRows, problem_.rows - first);
    const Index cols = problem_.cols;
    std::array<double, kBlockRows> own{};
    const Index batch_rows = is_compact(problem_.values.type) ? 4 * ceil_div(1024, cols) : count;
    for (Index r = 0; r < count; r += batch_rows) {
      const Index row_count = std::min(batch_rows, count - r);
      visit_rows(problem_.values, first + r, row_count, [&](const auto* values) {
        block_distances(values, &labels[first + r], row_count, centers_.data(), cols, &own[r]);
      });
    }
    if (!distances.empty()) std::copy_n(own.begin(), count, &distances[first]);
    for (Index r = 0; problem_.weights != nullptr && r < count; ++r) own[r] *= problem_.weights[first + r];
    for (Index r = kStrands; r < kBlockRows; r += kStrands) {
      for (Index s = 0; s < kStrands; ++s) own[s] += own[r + s];
    }
    return fold_strands(own.data());
  }

  ThreadPool& pool_;
  KMeansProblem problem_;
  AssignerChoice choice_;
  Buffer<float> widened_rows_;
  std::unique_ptr<Assigner> assigner_;
  std::unique_ptr<ClusterSums> sums_;
  std::vector<double> centers_;
  Index rechecks_ = 0;
  Index passes_ = 0, age_ = 0;  // Assignments in all, and in this fit.
  Index steps_left_ = 0;        // At the last `advance`, if there was one.
  bool sweeping_ = true;
};

}  // namespace

Index CpuBackend::estimate_kmeans_bytes(const KMeansProblem& problem) const {
  const Index sum_bytes = cluster_sums_bytes(problem, problem.max_k, pool_.size());
  const Index minibatch_bytes =
      problem.needs_minibatch ? estimate_cpu_minibatch_bytes(problem, pool_.size()) : 0;
  if (problem.passing)
    return 8 * problem.rows + 4 * problem.max_k * (problem.cols + 32 * pool_.size()) + sum_bytes +
           minibatch_bytes;
  const Index seeding_columns = (keeps_seeding_strips(problem) ? problem.cols : 0) + 2;
  const Index seeding_bytes =
      problem.needs_seeding ? (problem.rows + 2 * kStrands) * seeding_columns * problem.get_real_bytes() : 0;
  const Index widened_bytes = is_compact(problem.values.type) ? 4 * problem.rows * problem.cols : 0;
  const Index assigner_bytes = AssignerChoice(problem).prefers_boxes()
                                   ? box_assigner_bytes(problem) + widened_bytes
                                   : bound_assigner_bytes(problem);
  return std::max(seeding_bytes, 4 * problem.rows + assigner_bytes + sum_bytes + minibatch_bytes);
}

std::unique_ptr<KMeansShard> CpuBackend::make_kmeans_engine(const KMeansProblem& problem) {
  return std::make_unique<CpuKMeansEngine>(pool_, problem);
}

}  // namespace botrys::kernels
