#include <cstring>
#include <deque>

#include "host/kmeans/engines.h"
#include "kernels/cpu/seeder.h"
#include "kernels/nearest.h"

namespace botrys {
namespace {

using kernels::AssignmentStats;
using kernels::kBlockRows;
using kernels::KMeansShard;

class Supply final : public kernels::SeedRows {
 public:
  Supply(const SpreadRows& rows, bool stay) : SeedRows(rows.first(), rows.count(), stay), rows_(rows) {}

  void for_each_block(const Visit& visit) const override {
    rows_.for_each_block(
        [&](Index from, const Matrix& block) { visit(from, block.rows(), values_of(block)); });
  }
  void visit_rows(Index from, Index size, const Visit& visit) const override {
    visit(from, size, values_of(rows_.read(from, size)));
  }
  void fetch(std::span<const Index> wanted, void* out) const override {
    std::memcpy(out, values_of(rows_.fetch(wanted)), std::ssize(wanted) * rows_.row_bytes());
  }
  void share_blocks(void* items, Index bytes) const override { rows_.share_blocks(items, bytes); }
  void add_up(std::span<Index> values) const override { rows_.team().add_up(values); }

 private:
  const SpreadRows& rows_;
};

class ShardedEngine final : public kernels::KMeansEngine {
 public:
  ShardedEngine(const PreparedProblem& data, kernels::Backend& backend, Index block_rows)
      : data_(data),
        backend_(backend),
        rows_(data.rows()),
        problem_(data.problem()),
        block_rows_(block_rows) {
    if (block_rows == 0) {
      for (const SpreadRows::Piece& piece : rows_.pieces())
        shards_.push_back(backend.make_kmeans_engine(parts_.emplace_back(data.part(piece))));
      return;
    }
    shards_.push_back(backend.make_kmeans_engine(parts_.emplace_back(data.passing(backend, block_rows))));
    if (parts_[0].on_device) conveyor_ = backend.conveyor(block_rows * rows_.row_bytes());
  }

  std::vector<std::vector<Index>> seed(std::span<const kernels::SeedRequest> requests,
                                       const std::function<void(Index)>& on_rounds) override {
    const bool keeps_strips =
        block_rows_ == 0 && (parts_.empty() || !kernels::is_compact(parts_[0].values.type));
    return kernels::seed_on_cpu(rows_.runtime().pool(), problem_, Supply(rows_, keeps_strips), requests,
                                on_rounds);
  }

  void start(std::span<const double> centers) override {
    centers_.assign(centers.begin(), centers.end());
    labels_.assign(block_rows_ > 0 ? rows_.count() : 0, -1);
    for (const auto& shard : shards_) shard->start(centers);
  }

  std::vector<kernels::MiniBatchShard> make_minibatch_shards(
      const kernels::MiniBatchConfig& config) override {
    if (shards_.empty() && !rowless_shard_)
      rowless_shard_ = backend_.make_kmeans_engine(parts_.emplace_back(data_.passing(backend_, 1)));
    std::vector<kernels::MiniBatchShard> minibatch_shards;
    for (std::size_t i = 0; i < std::max<std::size_t>(shards_.size(), 1); ++i) {
      KMeansShard& shard = shards_.empty() ? *rowless_shard_ : *shards_[i];
      const bool has_piece = block_rows_ == 0 && !shards_.empty();
      minibatch_shards.push_back({.engine = std::move(shard.make_minibatch_shards(config)[0].engine),
                                  .first_row = has_piece ? rows_.pieces()[i].first : rows_.first(),
                                  .row_count = has_piece ? rows_.pieces()[i].count : rows_.count(),
                                  .block_rows = block_rows_});
    }
    return minibatch_shards;
  }

  kernels::IterationResult advance(Index /*max_steps*/, Index /*settled*/) override {
    return {1, step(true)};
  }
  AssignmentStats assign() override { return step(false); }
  std::vector<double> get_centers() override { return centers_; }
  void set_centers(std::span<const double> centers) override {
    centers_.assign(centers.begin(), centers.end());
  }

  double measure(std::span<Label> labels, std::span<double> distances) override {
    std::vector<double> sums(kernels::ceil_div(rows_.rows(), kBlockRows));
    pass([&](KMeansShard& shard, Index first, Index count) {
      shard.measure_blocks(labels.subspan(first, count),
                           distances.empty() ? distances : distances.subspan(first, count),
                           &sums[first / kBlockRows]);
    });
    rows_.share(labels.data());
    if (!distances.empty()) rows_.share(distances.data());
    rows_.share_blocks(sums.data(), sizeof(double));
    return kernels::add_blocks(sums.data(), std::ssize(sums));
  }

  Index rechecks() const override {
    Index sum = 0;
    for (const auto& shard : shards_) sum += shard->rechecks();
    rows_.team().add_up(std::span(&sum, 1));
    return sum;
  }

 private:
  std::span<Label> own_labels(Index first, Index count) {
    return std::span(labels_).subspan(first - rows_.first(), count);
  }

  // Calls `use` for every row of this rank, on a shard that has the rows and the centers.
  void pass(const std::function<void(KMeansShard&, Index, Index)>& use) {
    for (const auto& shard : shards_) shard->set_centers(centers_);
    if (block_rows_ == 0) {
      for (std::size_t i = 0; i < shards_.size(); ++i)
        use(*shards_[i], rows_.pieces()[i].first, rows_.pieces()[i].count);
      return;
    }
    const auto load = [&](Index first, Index count, const void* values) {
      shards_[0]->load(values, problem_.weights != nullptr ? problem_.weights + first : nullptr,
                       own_labels(first, count));
      use(*shards_[0], first, count);
    };
    if (!conveyor_)
      return rows_.for_each_block(
          [&](Index first, const Matrix& block) { load(first, block.rows(), values_of(block)); },
          block_rows_);
    const auto stage = [&](Index, const Matrix& block, void* out) {
      const Index bytes = block.rows() * rows_.row_bytes();
      rows_.runtime().pool().parallel_for(bytes, 1 << 20, [&](Index begin, Index end, int) {
        std::memcpy(static_cast<char*>(out) + begin, static_cast<const char*>(values_of(block)) + begin,
                    end - begin);
      });
      return bytes;
    };
    rows_.convey(*conveyor_, block_rows_, stage, load);
  }

  AssignmentStats step(bool move) {
    const Index cols = problem_.cols, k = std::ssize(centers_) / cols,
                size = problem_.sums.digits.limbs * (cols + 1);
    cells_.assign(k * size + 2, 0);
    Index &moved = cells_[k * size], &tied = cells_[k * size + 1];
    pass([&](KMeansShard& shard, Index first, Index count) {
      const AssignmentStats own = shard.assign();
      moved += own.moved, tied += own.tied;
      if (block_rows_ > 0) shard.copy_labels(own_labels(first, count));
    });
    for (const auto& shard : shards_) shard->add_sums(cells_.data());
    rows_.team().add_up(cells_);

    std::vector<char> empty(k);
    rows_.runtime().pool().parallel_for(k, kernels::grain_for(8 * size), [&](Index begin, Index end, int) {
      std::vector<double> mean(cols);
      for (Index j = begin; j < end; ++j)
        empty[j] = move_center(&cells_[j * size], move ? &centers_[j * cols] : nullptr, mean) ? 0 : 1;
    });
    return {moved, tied, std::ranges::count(empty, 1)};
  }

  // Returns whether the cluster has weight.
  bool move_center(const Index* cells, double* center, std::span<double> mean) const {
    const Index cols = problem_.cols;
    const auto total = [&](Index c) {
      return kernels::read_sum(problem_.sums.digits, problem_.sums.scales[c],
                               [&](int limb) { return cells[limb * (cols + 1) + c]; });
    };
    const kernels::WideSum weight = total(cols);
    if (!weight.positive() || center == nullptr) return weight.positive();
    for (Index c = 0; c < cols; ++c) mean[c] = total(c).over(weight);
    kernels::normalize_center(mean.data(), cols, problem_.spherical, center);
    return true;
  }

  const PreparedProblem& data_;
  kernels::Backend& backend_;
  const SpreadRows& rows_;
  const kernels::KMeansProblem& problem_;
  Index block_rows_;
  std::deque<kernels::KMeansProblem> parts_;
  std::unique_ptr<kernels::Conveyor> conveyor_;
  std::vector<std::unique_ptr<KMeansShard>> shards_;
  std::unique_ptr<KMeansShard> rowless_shard_;  // Lets a rank without rows follow a mini-batch fit.
  std::vector<double> centers_;
  std::vector<Label> labels_;  // Of rows that pass through.
  std::vector<Index> cells_;
};

}  // namespace

std::unique_ptr<kernels::KMeansEngine> sharded_engine(const PreparedProblem& data, kernels::Backend& backend,
                                                      Index block_rows) {
  return std::make_unique<ShardedEngine>(data, backend, block_rows);
}

}  // namespace botrys
