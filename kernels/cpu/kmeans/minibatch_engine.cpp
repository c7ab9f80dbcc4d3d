// Each worker gathers a chunk of the batch's rows, labels it, and adds it to the sums while it is in cache.
#include "kernels/cpu/kmeans/minibatch_engine.h"

#include <cstring>

#include "kernels/cpu/assigner_choice.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/kmeans/loop_executor.h"
#include "kernels/cpu/row_decoder.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/kmeans/minibatch_engine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {
namespace {

// The float32 or float64 rows that a worker has gathered are rows of this problem.
KMeansProblem make_chunk_problem(const KMeansProblem& problem, const MiniBatchConfig& config) {
  KMeansProblem chunk_problem = problem;
  chunk_problem.values = {.type = problem.values.is_float64() ? ElementType::float64 : ElementType::float32,
                          .column_count = problem.cols};
  chunk_problem.weights = nullptr;
  chunk_problem.max_k = config.cluster_count;
  chunk_problem.sums.digits.limbs = config.limb_count;
  return chunk_problem;
}

template <class Real>
class CpuMiniBatchEngine final : public MiniBatchEngine {
 public:
  CpuMiniBatchEngine(ThreadPool& pool, const KMeansProblem& problem, const MiniBatchConfig& config)
      : pool_(pool),
        problem_(problem),
        chunk_problem_(make_chunk_problem(problem, config)),
        cluster_count_(config.cluster_count),
        sweep_(make_sweep(pool, chunk_problem_, AssignerChoice(chunk_problem_).filter())),
        sums_(make_cluster_sums(pool, chunk_problem_, 2 * cluster_count_)),
        chunks_(pool.size() * sweep_->chunk_rows() * problem.cols),
        state_(MiniBatchArrays::get_state_size(cluster_count_, problem.cols), 0),
        normals_(cluster_count_ * problem.cols),
        offsets_(cluster_count_),
        split_gains_(cluster_count_),
        units_(problem.sums.get_units()),
        origin_(problem.frame.origin.begin(), problem.frame.origin.end()),
        arrays_{.normals = normals_.data(),
                .offsets = offsets_.data(),
                .split_gains = split_gains_.data(),
                .column_count = problem.cols,
                .normal_stride = problem.cols,
                .origin = problem.frame.origin.data(),
                .frame_scale = problem.frame.scale,
                .is_spherical = problem.spherical} {
    chunk_problem_.values.data = chunks_.data();
    arrays_.set_state(state_.data(), cluster_count_);
  }

  void initialize(const RowMatrix& centers) override {
    for_each_item(cluster_count_, [&](Index cluster) {
      reset_cluster(
          arrays_, cluster, 0, [&](Index c) { return centers.load_any(cluster, c); }, LoopExecutor());
    });
  }

  void set_state(std::span<const double> state) override {
    std::ranges::copy(state, state_.data());
    for_each_item(cluster_count_, [&](Index cluster) { refresh_cluster(arrays_, cluster, LoopExecutor()); });
  }

  void copy_state(std::span<double> state) override {
    std::copy_n(state_.data(), state.size(), state.begin());
  }

  void accumulate(const BatchSlice& slice) override {
    sweep_->set_centers({arrays_.centers, static_cast<std::size_t>(cluster_count_ * problem_.cols)});
    // Equal chunks, and a multiple of the workers, so that all finish together.
    const Index chunk_count = round_up(ceil_div(slice.count, sweep_->chunk_rows()), pool_.size());
    const Index grain =
        std::max(ceil_div(slice.count, chunk_count), std::min<Index>(sweep_->chunk_rows(), 32));
    pool_.parallel_for(slice.count, grain, [&](Index begin, Index end, int worker) {
      accumulate_chunk(slice, begin, end, worker);
    });
  }

  void add_sums(Index* cells) override {
    sums_->update(nullptr);
    sums_->add_to(cells);
  }

  void set_sums(const Index* cells) override {
    const Index limb_count = chunk_problem_.sums.digits.limbs;
    for_each_item(2 * cluster_count_, [&](Index half) {
      const HalfSums sums = get_half_sums(half);
      for (Index limb = 0; limb < limb_count; ++limb) {
        std::copy_n(cells + (half * limb_count + limb) * (problem_.cols + 1), problem_.cols + 1,
                    sums.cells + limb * sums.limb_stride);
      }
    });
  }

  void update(MovingAverage average) override {
    for_each_item(cluster_count_, [&](Index cluster) {
      for (Index half = 2 * cluster; half < 2 * cluster + 2; ++half)
        update_half(arrays_, half, get_half_sums(half), average, LoopExecutor());
      refresh_cluster(arrays_, cluster, LoopExecutor());
    });
  }

  std::vector<ClusterScore> score_clusters(std::span<const Label> order) override {
    const Index column_count = problem_.cols;
    if (ordered_centers_.size() == 0) ordered_centers_ = Buffer<double>(cluster_count_ * column_count);
    for_each_item(cluster_count_, [&](Index index) {
      std::copy_n(arrays_.centers + order[index] * column_count, column_count,
                  &ordered_centers_[index * column_count]);
    });
    const Index begins[2] = {0, cluster_count_ / 2};
    const Index counts[2] = {begins[1], cluster_count_ - begins[1]};
    std::vector<ClusterScore> scores(cluster_count_);
    std::vector<Label> neighbors(counts[1]);
    for (int side = 0; side < 2; ++side) {
      KMeansProblem queries = chunk_problem_;
      queries.values = {&ordered_centers_[begins[side] * column_count], ElementType::float64, column_count};
      queries.rows = counts[side];
      queries.max_k = counts[1 - side];
      label_rows(
          pool_, queries, AssignerChoice(queries).filter(),
          ordered_centers_.span().subspan(begins[1 - side] * column_count, counts[1 - side] * column_count),
          neighbors);
      for_each_item(counts[side], [&](Index index) {
        const Label cluster = order[begins[side] + index];
        scores[cluster] =
            score_cluster(arrays_, cluster, order[begins[1 - side] + neighbors[index]], LoopExecutor());
      });
    }
    return scores;
  }

  void relocate(std::span<const Relocation> relocations) override {
    for_each_item(std::ssize(relocations),
                  [&](Index index) { relocate_center(arrays_, relocations[index], LoopExecutor()); });
  }

  void finish() override {
    for_each_item(cluster_count_, [&](Index cluster) { finish_cluster(arrays_, cluster, LoopExecutor()); });
  }

 private:
  template <class Function>
  void for_each_item(Index count, const Function& function) const {
    pool_.parallel_for(count, grain_for(4 * problem_.cols),
                       [&](Index begin, Index end, int) { run_range(begin, end, function); });
  }

  template <class Function>
  HWY_NOINLINE HWY_FLATTEN static void run_range(Index begin, Index end, const Function& function) {
    for (Index index = begin; index < end; ++index) function(index);
  }

  HalfSums get_half_sums(Index half) const {
    const std::span<Index> cells = sums_->merge_cluster(half);
    return {.cells = cells.data(),
            .limb_stride = std::ssize(cells) / chunk_problem_.sums.digits.limbs,
            .format = chunk_problem_.sums.digits,
            .units = units_.data()};
  }

  void accumulate_chunk(const BatchSlice& slice, Index begin, Index end, int worker) {
    const Index column_count = problem_.cols;
    const Index first_chunk_row = worker * sweep_->chunk_rows();
    RowMatrix source = problem_.values;
    const double* weights = problem_.weights;
    if (slice.gathered_rows != nullptr) {
      source.data = slice.gathered_rows;
      weights = slice.gathered_weights;
    }
    std::vector<Index> rows(end - begin);
    for (Index i = 0; i < end - begin; ++i) rows[i] = slice.get_local_row(begin + i);
    std::vector<Move> moves(end - begin);
    for (Index i = 0; i < end - begin; ++i) {
      prefetch_row(source, rows[std::min(i + 4, end - begin - 1)]);
      Real* row = &chunks_[(first_chunk_row + i) * column_count];
      visit_rows(source, rows[i], 1,
                 [&](const auto* values) { std::memcpy(row, values, column_count * sizeof(Real)); });
      moves[i] = {.values = row, .weight = weights != nullptr ? weights[rows[i]] : 1, .from = -1, .to = 0};
    }
    Counts counts;
    const Label* labels = sweep_->label(first_chunk_row, end - begin, worker, counts);
    for (Index i = 0; i < end - begin; ++i) {
      const float projection = project_row(static_cast<const Real*>(moves[i].values), labels[i]);
      moves[i].to = 2 * labels[i] + slice.sampler.choose_half(projection, offsets_[labels[i]],
                                                              slice.first_position + begin + i);
    }
    sums_->apply(moves, worker, false);
  }

  HWY_FLATTEN float project_row(const Real* row, Label cluster) const {
    const float* normal = &normals_[cluster * problem_.cols];
    const Real* origin = origin_.data();
    const auto scale = static_cast<Real>(problem_.frame.scale);
    return LoopExecutor().sum(
        problem_.cols, [=](Index c) { return DirectMargin::framed(row[c], origin[c], scale) * normal[c]; });
  }

  ThreadPool& pool_;
  const KMeansProblem& problem_;
  KMeansProblem chunk_problem_;
  Index cluster_count_;
  std::unique_ptr<Sweep> sweep_;
  std::unique_ptr<ClusterSums> sums_;
  Buffer<Real> chunks_;  // By worker, row and column.
  Buffer<double> state_;
  Buffer<float> normals_;
  Buffer<float> offsets_;
  Buffer<double> split_gains_;
  Buffer<double> ordered_centers_;
  std::vector<double> units_;
  std::vector<Real> origin_;
  MiniBatchArrays arrays_;
};

}  // namespace

std::unique_ptr<MiniBatchEngine> make_minibatch_engine(ThreadPool& pool, const KMeansProblem& problem,
                                                       const MiniBatchConfig& config) {
  if (problem.values.is_float64()) return std::make_unique<CpuMiniBatchEngine<double>>(pool, problem, config);
  return std::make_unique<CpuMiniBatchEngine<float>>(pool, problem, config);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_minibatch_engine);

std::unique_ptr<MiniBatchEngine> make_cpu_minibatch_engine(ThreadPool& pool, const KMeansProblem& problem,
                                                           const MiniBatchConfig& config) {
  return HWY_DYNAMIC_DISPATCH(make_minibatch_engine)(pool, problem, config);
}

Index estimate_cpu_minibatch_bytes(const KMeansProblem& problem, int thread_count) {
  const Index chunk_rows = std::min(problem.rows + 64, std::max<Index>(64, 196608 / problem.cols));
  return problem.max_k * (50 * problem.cols + 128) +
         cluster_sums_bytes(problem, 2 * problem.max_k, thread_count) +
         thread_count * std::min<Index>(chunk_rows, 1024) * problem.cols * (problem.get_real_bytes() + 2);
}

}  // namespace botrys::kernels
#endif
