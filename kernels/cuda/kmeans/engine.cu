// Everything is uploaded and allocated once. Steps are queued in batches, with one wait for each batch.
#include <array>
#include <utility>

#include "kernels/common/large_vector.h"
#include "kernels/cuda/kmeans/assigner.cuh"
#include "kernels/cuda/kmeans/engine.cuh"
#include "kernels/cuda/kmeans/minibatch_engine.cuh"
#include "kernels/cuda/kmeans/repair_candidates.cuh"
#include "kernels/cuda/kmeans/seeder.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {
namespace {

Index sum_stride(const KMeansProblem& problem) { return round_up(problem.cols + 1, 4); }
Index copy_cells(const KMeansProblem& problem, Index k) {
  return k * problem.sums.digits.limbs * sum_stride(problem);
}
Index all_cells(const KMeansProblem& problem) {
  return greater(copy_cells(problem, problem.max_k), tuning::kSumCopyCells);
}
Index origin_at(const KMeansProblem& problem) { return round_up(problem.cols + 1, 8); }  // A whole sector.
bool is_direct(const KMeansProblem& problem) { return tuning::prefers_direct(problem.cols, problem.max_k); }

class GpuKMeansEngine final : public KMeansShard {
 public:
  GpuKMeansEngine(const Queue& queue, const KMeansProblem& problem)
      : queue_(queue),
        problem_(problem),
        values_(problem.on_device ? 0 : problem.rows * problem.values.get_row_bytes()),
        unit_scales_(problem.on_device || problem.values.unit_scales == nullptr ? 0 : problem.rows),
        weights_(problem.weights != nullptr ? problem.rows : 0),
        constants_(origin_at(problem) + round_up(problem.cols, kQuadColumns)),
        float_constants_(constants_.size()),
        centers_(problem.max_k * problem.cols * (problem.spherical ? 2 : 1)),
        block_sums_(ceil_div(problem.rows, kBlockRows)),
        labels_(problem.rows),
        records_(tuning::kMostSteps) {
    std::vector<double> constants = problem.sums.scales;
    constants.resize(origin_at(problem));
    constants.insert(constants.end(), problem.frame.origin.begin(), problem.frame.origin.end());
    constants.resize(constants_.size());
    std::vector<float> float_constants(constants.size());
    if (!problem.values.is_float64()) float_constants.assign(constants.begin(), constants.end());
    queue.upload(values_.data(), problem.values.get_row_address(0), values_.size());
    queue.upload(unit_scales_.data(), problem.values.unit_scales, unit_scales_.size());
    queue.upload(weights_.data(), problem.weights, weights_.size());
    queue.upload(constants_.data(), constants.data(), constants_.size());
    queue.upload(float_constants_.data(), float_constants.data(), float_constants_.size());
    queue.wait();

    step_.points = {.values = problem.values,
                    .weights = weights_.data(),
                    .rows = problem.rows,
                    .cols = static_cast<int>(problem.cols),
                    .frame = {constants_.data() + origin_at(problem),
                              float_constants_.data() + origin_at(problem), problem.frame.scale}};
    if (!problem.on_device) {
      step_.points.values.data = values_.data();
      step_.points.values.unit_scales = unit_scales_.data();
    }
    step_.centers = centers_.data();
    step_.labels = labels_.data();
  }

  std::vector<std::vector<Index>> seed(std::span<const SeedRequest> requests,
                                       const std::function<void(Index)>& on_rounds) override {
    return seed_on_gpu(queue_, step_.points, requests, on_rounds);
  }

  void start(std::span<const double> centers) override {
    reset_fit(std::ssize(centers));
    set_centers(centers);
  }

  std::vector<MiniBatchShard> make_minibatch_shards(const MiniBatchConfig& config) override {
    std::vector<MiniBatchShard> shards(1);
    shards[0].engine = std::make_unique<GpuMiniBatchEngine>(queue_, problem_, config, step_.points,
                                                            constants_.data(), get_search());
    shards[0].row_count = problem_.rows;
    return shards;
  }

  void start_from(MiniBatchEngine& minibatch, Index value_count) override {
    reset_fit(value_count);
    queue_.copy_directly(centers_.data(), static_cast<GpuMiniBatchEngine&>(minibatch).get_device_centers(),
                         value_count, cudaMemcpyDeviceToDevice);
  }

  double label(std::span<const double> centers, std::span<Label> labels, bool computes_inertia) override {
    if (is_direct(problem_)) {
      start(centers);
      assign();
    } else {
      step_.k = static_cast<int>(std::ssize(centers) / problem_.cols);
      set_centers(centers);
      enqueue_labels(queue_, get_search(), step_);
    }
    if (computes_inertia) return measure(labels, {});
    copy_labels(labels);
    return 0;
  }

  IterationResult advance(Index max_steps, Index settled) override {
    const double work = static_cast<double>(problem_.rows * problem_.cols) * (step_.k + 32);
    const Index steps = is_direct(problem_) ? tuning::steps_per_wait(work, tuning::kMostSteps)
                                            : tuning::steps_per_wait(work / 16, tuning::kMaxSearchSteps);
    return run(std::min(steps, max_steps), settled, problem_.spherical ? Update::unit_means : Update::means);
  }

  AssignmentStats assign() override { return run(1, 0, Update::none).last; }

  std::vector<double> get_centers() override {
    std::vector<double> centers = make_large_vector<double>(step_.k * problem_.cols);
    queue_.download(centers.data(), centers_.data(), std::ssize(centers));
    queue_.wait();
    return centers;
  }

  void set_centers(std::span<const double> centers) override {
    queue_.upload(centers_.data(), centers.data(), std::ssize(centers));
    queue_.wait();
  }

  void replace_centers(std::span<const Label> clusters, std::span<const double> centers) override {
    scatter_centers(queue_, step_, clusters, centers);
  }

  std::optional<RepairCandidates> find_repair_candidates() override {
    return cuda::find_repair_candidates(queue_, step_, block_sums_.data());
  }

  void load(const void* values, const double* weights, std::span<const Label> labels) override {
    step_.points.values.data = values;
    step_.points.rows = std::ssize(labels);
    if (search_) search_->set_rows(step_.points.values, step_.points.rows);
    queue_.upload(weights_.data(), weights, weights != nullptr ? step_.points.rows : 0);
    queue_.upload(labels_.data(), labels.data(), step_.points.rows);
    loaded_ = false;
  }

  void copy_labels(std::span<Label> labels) override {
    queue_.download(labels.data(), labels_.data(), std::ssize(labels));
    queue_.wait();
  }

  Index rechecks() const override { return rechecks_; }

  void add_sums(Index* totals) override {
    const Sums& sums = step_.sums;
    std::vector<Index> cells(sums.copies * sums.copy_cells);
    queue_.download(cells.data(), cells_.data(), std::ssize(cells));
    queue_.wait();
    const Index runs = sums.copy_cells / sums.stride, width = problem_.cols + 1;
    for (Index run = 0; run < sums.copies * runs; ++run) {
      for (Index c = 0; c < width; ++c) totals[run % runs * width + c] += cells[run * sums.stride + c];
    }
  }

  void measure_blocks(std::span<Label> labels, std::span<double> distances, double* block_sums) override {
    if (distances_.size() < std::ssize(distances)) distances_ = DeviceArray<double>(problem_.rows);
    enqueue_distances(queue_, step_, block_sums_.data(), distances.empty() ? nullptr : distances_.data());
    queue_.download(block_sums, block_sums_.data(), ceil_div(step_.points.rows, kBlockRows));
    queue_.download(distances.data(), distances_.data(), std::ssize(distances));
    copy_labels(labels);
  }

 private:
  nearest::NearestSearch& get_search() {
    if (!search_) {
      search_.emplace(queue_, step_.points.values, step_.points.frame, problem_.rows, problem_.max_k);
      search_->set_rows(step_.points.values, step_.points.rows);
    }
    return *search_;
  }

  // Unassigns every row, for a fit whose centers have `value_count` values.
  void reset_fit(Index value_count) {
    if (!assigner_) {
      cells_ = DeviceArray<Index>(all_cells(problem_));
      assigner_ = is_direct(problem_) ? make_direct_assigner(queue_, step_.points)
                                      : make_bounded_assigner(queue_, get_search(), problem_.rows,
                                                              problem_.cols, problem_.max_k);
    }
    rechecks_ = 0;
    step_.k = static_cast<int>(value_count / problem_.cols);
    const Index cells = copy_cells(problem_, step_.k);
    const Index copies = std::clamp<Index>(tuning::kSumCopyCells / cells, 1, tuning::kMostSumCopies);
    step_.sums = {.cells = cells_.data(),
                  .copies = static_cast<int>(copies),
                  .stride = static_cast<int>(sum_stride(problem_)),
                  .copy_cells = cells,
                  .format = problem_.sums.digits,
                  .scales = constants_.data(),
                  .float_scales = float_constants_.data(),
                  .float_radix = static_cast<float>(problem_.sums.digits.radix)};
    queue_.fill_bytes(cells_.data(), 0, copies * cells);
    queue_.fill_bytes(labels_.data(), 0xff, problem_.rows);
  }

  IterationResult run(Index steps, Index settled, Update update) {
    if (!std::exchange(loaded_, true)) assigner_->load(step_.points);
    queue_.fill_bytes(records_.data(), 0, steps);
    Step step = step_;
    step.settled = settled;
    for (Index i = 0; i < steps; ++i) {
      step.previous = step.record;
      step.record = records_.data() + i;
      assigner_->enqueue(step);
      enqueue_means(queue_, step, update, centers_.data() + problem_.max_k * problem_.cols);
    }
    std::array<StepRecord, tuning::kMostSteps> records;
    queue_.download(records.data(), records_.data(), steps);
    queue_.wait();
    Index done = 1;
    while (done < steps && !records[done - 1].stats.ends_run(settled)) ++done;
    for (Index i = 0; i < done; ++i) rechecks_ += records[i].float64_count;
    return {done, records[done - 1].stats};
  }

  const Queue& queue_;
  const KMeansProblem& problem_;
  DeviceArray<char> values_;
  DeviceArray<UnitScale> unit_scales_;
  DeviceArray<double> weights_;
  DeviceArray<double> constants_;  // The scales of the sums, then the frame's origin.
  DeviceArray<float> float_constants_;
  DeviceArray<double> centers_, block_sums_, distances_;
  DeviceArray<Label> labels_;
  DeviceArray<Index> cells_;
  DeviceArray<StepRecord> records_;
  std::optional<nearest::NearestSearch> search_;
  std::unique_ptr<Assigner> assigner_;
  Step step_{};
  Index rechecks_ = 0;
  bool loaded_ = false;  // The assigner has the rows.
};

}  // namespace

std::unique_ptr<KMeansShard> make_gpu_kmeans_engine(const Queue& queue, const KMeansProblem& problem) {
  queue.activate();
  return std::make_unique<GpuKMeansEngine>(queue, problem);
}

Index estimate_gpu_kmeans_bytes(const KMeansProblem& problem) {
  // Streamed rows take two upload slots, each with a quarter of unused capacity.
  const Index row_copies = problem.passing ? 3 : problem.on_device ? 0 : 1;
  const Index row_bytes = problem.values.get_row_bytes() + (problem.values.unit_scales != nullptr ? 16 : 0);
  const Index seeding_bytes = problem.needs_seeding ? round_up(problem.rows, kBlockRows) *
                                                          (problem.cols + 2) * problem.get_real_bytes()
                                                    : 0;
  Index fit_bytes =
      is_direct(problem) ? direct_assigner_bytes(problem) : estimate_bounded_assigner_bytes(problem);
  if (!is_direct(problem) || problem.needs_minibatch)
    fit_bytes += nearest::NearestSearch::estimate_bytes(problem.values, problem.rows, problem.max_k);
  if (problem.needs_minibatch) fit_bytes += GpuMiniBatchEngine::estimate_bytes(problem);
  return problem.rows * (row_copies * row_bytes + 21) + 16 * problem.max_k * problem.cols +
         8 * all_cells(problem) + std::max(seeding_bytes, fit_bytes);
}

}  // namespace botrys::kernels::cuda
