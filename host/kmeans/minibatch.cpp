#include "host/kmeans/minibatch.h"

#include <numbers>
#include <numeric>

#include "host/kmeans/relocation.h"
#include "host/scale/journal.h"
#include "host/shuffle.h"

namespace botrys {
namespace {

using kernels::BatchSampler;

constexpr Index kUpdatesPerRelocation = 3;
constexpr double kFinalStepFraction = 0.25;

// The batch size and the initial step size follow the scaling laws of e-means.
class MiniBatchSchedule {
 public:
  MiniBatchSchedule(Index row_count, Index cluster_count, double epochs) {
    const auto n = static_cast<double>(row_count);
    const auto k = static_cast<double>(cluster_count);
    const double law_size =
        0.035134 * std::pow(k, 0.134749) * std::pow(n, 0.876473) * std::pow(epochs, 0.813344);
    batches_per_epoch_ =
        std::min<Index>(std::max<Index>(std::llround(std::min(n / law_size, n)), 2), row_count);
    update_count_ = std::max<Index>(std::llround(epochs * static_cast<double>(batches_per_epoch_)), 1);
    const double batch_size = n / static_cast<double>(batches_per_epoch_);
    initial_step_size_ = std::clamp(0.8244 * std::pow(k, -0.4617) * std::pow(batch_size, 0.9003) *
                                        std::pow(n, -0.4498) * std::pow(epochs, -0.1057),
                                    1e-4, 1.0);
    // Long runs make a streamed batch cheap to read. A stratum stays far smaller than a cluster of sorted
    // rows.
    run_length_ = std::clamp<Index>(row_count / (cluster_count * batches_per_epoch_ * 16), 1, 256);
  }

  Index get_update_count() const { return update_count_; }

  // A fractional epoch comes first, so that the last one is whole.
  BatchSampler get_sampler(Index update, kernels::RandomStream random) const {
    const Index batch = update + kernels::round_up(update_count_, batches_per_epoch_) - update_count_;
    return {.random = random.fork(batch / batches_per_epoch_),
            .batches_per_epoch = batches_per_epoch_,
            .batch_index = batch % batches_per_epoch_,
            .run_length = run_length_};
  }

  kernels::MovingAverage get_average(Index update) const {
    const double angle = std::numbers::pi * static_cast<double>(update) / static_cast<double>(update_count_);
    const double fraction = std::lerp(kFinalStepFraction, 1.0, (1 + std::cos(angle)) / 2);
    // Rounding to float32 hides the last-bit differences between math libraries.
    const double step_size = static_cast<float>(initial_step_size_ * fraction);
    const Index closing_count = std::min(batches_per_epoch_, kernels::ceil_div(update_count_, 3));
    return {1 - step_size, step_size, update >= update_count_ - closing_count};
  }

 private:
  Index batches_per_epoch_;
  Index update_count_;
  Index run_length_;
  double initial_step_size_;
};

bool is_relocation_due(Index update) { return (update + 1) % kUpdatesPerRelocation == 0; }

}  // namespace

MiniBatchTrainer::MiniBatchTrainer(const PreparedProblem& data, kernels::KMeansEngine& engine,
                                   Index cluster_count)
    : data_(data),
      engine_(engine),
      config_{cluster_count, data.get_minibatch_limb_count()},
      shards_(engine.make_minibatch_shards(config_)) {}

void MiniBatchTrainer::initialize(const AnyMatrixView& centers) {
  const TypedMatrixView view = make_typed_view(centers);
  for (const auto& shard : shards_) shard.engine->initialize({view.data, view.type, view.cols});
}

void MiniBatchTrainer::set_state(std::span<const double> state) {
  for (const auto& shard : shards_) shard.engine->set_state(state);
}

std::vector<double> MiniBatchTrainer::get_state() const {
  std::vector<double> state(
      kernels::MiniBatchArrays::get_state_size(config_.cluster_count, data_.problem().cols));
  shards_[0].engine->copy_state(state);
  return state;
}

Index MiniBatchTrainer::train(double epochs, kernels::RandomStream random, std::size_t checkpoint_key,
                              const std::function<void(double)>& on_progress) {
  const MiniBatchSchedule schedule(data_.problem().rows, config_.cluster_count, epochs);
  const Index update_count = schedule.get_update_count();
  const std::size_t state_size =
      kernels::MiniBatchArrays::get_state_size(config_.cluster_count, data_.problem().cols);
  auto* checkpoint = data_.rows().runtime().journal;

  Index completed_count = checkpoint != nullptr ? update_count : 0;
  for (; completed_count > 0; --completed_count) {
    const std::string record = checkpoint->recall(hash_of(checkpoint_key, completed_count));
    if (record.size() != state_size * sizeof(double)) continue;
    std::vector<double> state(state_size);
    std::memcpy(state.data(), record.data(), record.size());
    set_state(state);
    break;
  }

  Stopwatch stopwatch;
  double unsaved_seconds = 0;
  for (Index index = completed_count; index < update_count; ++index) {
    const kernels::MovingAverage average = schedule.get_average(index);
    update(schedule.get_sampler(index, random.fork(0)), average);
    if (is_relocation_due(index) && !average.is_last_epoch) relocate_centers(random.fork(1).fork(index));
    unsaved_seconds += stopwatch.lap();
    if (checkpoint != nullptr &&
        checkpoint->is_worth_recording(state_size * sizeof(double), unsaved_seconds)) {
      checkpoint->record(hash_of(checkpoint_key, index + 1), bytes_in(get_state()));
      stopwatch.lap();
      unsaved_seconds = 0;
    }
    on_progress(static_cast<double>(index + 1) / static_cast<double>(update_count));
  }
  for (const auto& shard : shards_) shard.engine->finish();
  return update_count;
}

// Batch t has a weight proportional to t + 1, so the first, worst-assigned batches fade.
void MiniBatchTrainer::update_incrementally(Index update_index, kernels::RandomStream random) {
  const double decay = static_cast<double>(update_index) / static_cast<double>(update_index + 1);
  update({.random = random.fork(0).fork(update_index)}, {decay, data_.weight_unit()});
  if (is_relocation_due(update_index)) relocate_centers(random.fork(1).fork(update_index));
}

void MiniBatchTrainer::start_engine() const {
  engine_.start_from(*shards_[0].engine, config_.cluster_count * data_.problem().cols);
}

void MiniBatchTrainer::accumulate(const kernels::MiniBatchShard& shard, const BatchSampler& sampler) const {
  const Index end = sampler.count_rows_below(shard.first_row + shard.row_count);
  kernels::BatchSlice slice{.sampler = sampler,
                            .first_position = sampler.count_rows_below(shard.first_row),
                            .first_row = shard.first_row};
  for (; slice.first_position < end; slice.first_position += slice.count) {
    slice.count = end - slice.first_position;
    Matrix rows;
    std::vector<double> weights;
    if (shard.block_rows > 0) {
      slice.count = std::min(slice.count, shard.block_rows);
      std::vector<Index> row_indices(slice.count);
      for (Index i = 0; i < slice.count; ++i) row_indices[i] = sampler.get_row(slice.first_position + i);
      rows = data_.rows().read_sorted(row_indices);
      weights = items_at(data_.get_weights(), row_indices);
      slice.gathered_rows = values_of(rows);
      slice.gathered_weights = weights.empty() ? nullptr : weights.data();
    }
    shard.engine->accumulate(slice);
  }
}

void MiniBatchTrainer::update(const BatchSampler& sampler, kernels::MovingAverage average) {
  for (const auto& shard : shards_) accumulate(shard, sampler);
  if (const auto& ranks = data_.rows().team(); ranks.size() > 1) {
    cells_.assign(2 * config_.cluster_count * config_.limb_count * (data_.problem().cols + 1), 0);
    for (const auto& shard : shards_) shard.engine->add_sums(cells_.data());
    ranks.add_up(cells_);
    for (const auto& shard : shards_) shard.engine->set_sums(cells_.data());
  }
  for (const auto& shard : shards_) shard.engine->update(average);
}

void MiniBatchTrainer::relocate_centers(kernels::RandomStream random) {
  if (config_.cluster_count < 3) return;
  std::vector<Label> order(config_.cluster_count);
  std::iota(order.begin(), order.end(), 0);
  shuffle(std::span(order), random);
  const std::vector<kernels::Relocation> relocations =
      choose_relocations(shards_[0].engine->score_clusters(order));
  for (const auto& shard : shards_) shard.engine->relocate(relocations);
}

}  // namespace botrys
