// Every row meets every centre, straight from the caller's memory.
#include <atomic>
#include <bit>
#include <optional>

#include "kernels/cpu/assigner.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sweep_assigner.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/coded_centres-inl.h"
#include "kernels/cpu/direct_filter-inl.h"
#include "kernels/cpu/lists-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {
namespace {

constexpr Index kStep = kLanes<float>;

class DirectSweep final : public Sweep {
 public:
  DirectSweep(ThreadPool& pool, const KMeansProblem& problem)
      : problem_(problem), filter_(problem), workers_(pool.size()) {
    for (Index r = 0; r < kRows && problem.get_real_bytes() == 8; ++r)
      origins_.insert(origins_.end(), problem.frame.origin.begin(), problem.frame.origin.end());
  }

  void set_centers(std::span<const double> centres) override {
    filter_.set_centers(centres), exact_ = centres.data();
  }

  Index chunk_rows() const override {
    return round_up(lesser<Index>(1024, 16384 / problem_.cols + 1), kRows);
  }

  const Label* label(Index first, Index count, int worker, Counts& counts) override {
    Worker& own = workers_[worker];
    if (own.labels.size() == 0) own = {Buffer<Label>(chunk_rows()), Buffer<float>(2 * kRows * problem_.cols)};
    visit_column_count(problem_.cols, [&](auto columns) HWY_ATTR {
      for (Index r = 0; r < count; r += kRows) {
        turn<columns()>(first + r, lesser(kRows, count - r), own.tile.data());
        label_tile<columns()>(first + r, lesser(kRows, count - r), own.tile.data(), &own.labels[r], counts);
      }
    });
    return own.labels.data();
  }

 private:
  static constexpr int kWidth = DirectFilter::kWidth;
  static constexpr Index kRows = kWidth * kStep;

  struct Worker {
    Buffer<Label> labels;
    Buffer<float> tile;  // By column, and then room for the same rows by row.
  };

  template <int Columns>
  HWY_INLINE void turn(Index first, Index count, float* tile) const {
    const Index cols = Columns > 0 ? Columns : problem_.cols;
    const auto* rows = reinterpret_cast<const float*>(problem_.values.get_row_address(first));
    if (is_compact(problem_.values.type)) rows = decode_to_thread_buffer(problem_.values, first, count);
    if (!origins_.empty()) {
      const auto* doubles = reinterpret_cast<const double*>(rows);
      const double *origins = origins_.data(), scale = problem_.frame.scale;
      float* HWY_RESTRICT rounded = tile + kRows * cols;
      for (Index i = 0; i < count * cols; i += 8)
        __builtin_prefetch(doubles + i + greater<Index>(512, kRows * cols));
      for (Index i = 0; i < count * cols; ++i)
        rounded[i] = DirectMargin::framed(doubles[i], origins[i], scale);
      rows = rounded;
    }
    turn_rows<float, kRows>(rows, count, cols, tile);
  }

  // Float rows are exact, but the centres near them are rounded.
  template <int Columns>
  HWY_INLINE Vec<float> rounding(const float* rows) const {
    const Tag<float> d;
    auto norm = hn::Zero(d);
    for (Index c = 0; c < (Columns > 0 ? Columns : problem_.cols); ++c)
      norm = hn::MulAdd(hn::Load(d, rows + c * kRows), hn::Load(d, rows + c * kRows), norm);
    return hn::IfThenElse(hn::Lt(norm, hn::Set(d, DirectMargin::kLongest)),
                          hn::Mul(norm, hn::Set(d, DirectMargin::kRounding)), hn::Set(d, kInfinity<float>));
  }

  template <int Columns>
  HWY_INLINE void label_tile(Index first, Index count, const float* tile, Label* labels,
                             Counts& counts) const {
    const auto leaders = filter_.search<kWidth, Columns>(tile, kRows, filter_.all());
    std::uint64_t unsure = 0;
#pragma GCC unroll 4
    for (int w = 0; w < kWidth; ++w) {
      hn::Store(leaders.winner[w], Tag<Label>(), labels + w * kStep);
      const auto sure =
          filter_.separated(leaders.best[w], leaders.second[w], rounding<Columns>(tile + w * kStep));
      unsure |= std::uint64_t{mask_bits(Tag<float>(), hn::Not(sure))} << (w * kStep);
    }
    for (unsure &= ~std::uint64_t{0} >> (64 - count); unsure != 0; unsure &= unsure - 1) {
      const int r = std::countr_zero(unsure);
      Referee referee(problem_, exact_, first + r);
      for (const Label id : filter_.all()) referee.offer(id);
      labels[r] = referee.winner();
      counts.note_recheck(referee.tied());
    }
  }

  const KMeansProblem& problem_;
  DirectFilter filter_;
  const double* exact_ = nullptr;
  std::vector<double> origins_;  // For each value of a tile of doubles.
  std::vector<Worker> workers_;
};

class CodedSweep final : public Sweep {
 public:
  CodedSweep(ThreadPool& pool, const KMeansProblem& problem)
      : pool_(pool),
        problem_(problem),
        chunk_rows_(CodedCentres::chunk_rows(problem, pool.size())),
        workers_(pool.size()) {}

  void set_centers(std::span<const double> centres) override {
    std::vector<Label> order(centres.size() / problem_.cols);
    std::iota(order.begin(), order.end(), 0);
    if (!centres_ || centres_->count() != std::ssize(order)) centres_.emplace(problem_, std::move(order));
    centres_->set(pool_, centres.data(), [](Label) { return true; });
  }

  Index chunk_rows() const override { return chunk_rows_; }

  const Label* label(Index first, Index count, int worker, Counts& counts) override {
    if (!workers_[worker])
      workers_[worker].emplace(round_up(chunk_rows_, CodedCentres::kPanel), problem_.cols);
    Worker& scratch = *workers_[worker];
    Field& field = scratch.field;
    const CodedRows rows{scratch.codes.data(), scratch.scales.data(), scratch.norms.data()};
    code_rows(problem_, first, count, rows);
    if (problem_.cols <= CodedCentres::kMaxTransposedColumns) {
      centres_->search_transposed(rows, count, scratch.labels.data(), field);
    } else {
      field.count = count;
      std::iota(field.rows.data(), field.rows.data() + count, 0);
      std::copy_n(rows.scales, count, field.scales.data());
      std::copy_n(rows.norms, count, field.norms.data());
    }
    if (field.count == 0) return scratch.labels.data();
    std::fill_n(field.scores.data(), field.count, kInfinity<float>);
    std::fill_n(field.leaders.data(), field.count, -1);
    centres_->search(rows.codes, field, 0, centres_->count(), false, scratch.doubts);
    for (Index i = 0; i < field.count; ++i) {
      scratch.scores[field.rows[i]] = field.scores[i];
      scratch.labels[field.rows[i]] = field.leaders[i];
    }
    centres_->settle(scratch.doubts, first, rows, scratch.scores.data(), scratch.labels.data(), counts,
                     [](Index) {});
    return scratch.labels.data();
  }

 private:
  // The buffers are indexed by the row's offset in the chunk.
  struct Worker {
    Worker(Index row_count, Index column_count)
        : codes(row_count * ceil_div(column_count, 2)),
          scales(row_count, 0),
          norms(row_count, 0),
          scores(row_count),
          labels(row_count),
          field(row_count) {}

    Buffer<std::int32_t> codes;
    Buffer<float> scales;
    Buffer<float> norms;
    Buffer<float> scores;
    Buffer<Label> labels;
    Field field;
    std::vector<Doubt> doubts;
  };

  ThreadPool& pool_;
  const KMeansProblem& problem_;
  Index chunk_rows_;
  std::optional<CodedCentres> centres_;
  std::vector<std::optional<Worker>> workers_;
};

std::unique_ptr<Sweep> make_filter_sweep(ThreadPool& pool, const KMeansProblem& problem, Filter filter) {
  if (filter == Filter::direct) return std::make_unique<DirectSweep>(pool, problem);
  return std::make_unique<CodedSweep>(pool, problem);
}

// False for NaN.
template <class T>
bool are_within(const T* values, Index count, double max_abs) {
  const Tag<T> d;
  const auto limit = hn::Set(d, static_cast<T>(max_abs));
  auto is_within =
      hn::Le(hn::Abs(load_first(d, values + count - count % kLanes<T>, count % kLanes<T>)), limit);
  for (Index i = 0; i + kLanes<T> <= count; i += kLanes<T>) {
    __builtin_prefetch(reinterpret_cast<const char*>(values + i) + 4096);
    is_within = hn::And(is_within, hn::Le(hn::Abs(hn::LoadU(d, values + i)), limit));
  }
  return hn::AllTrue(d, is_within);
}

// Calls `visit(first, count, worker)` for each chunk.
template <class Visit>
void sweep_rows(ThreadPool& pool, const KMeansProblem& problem, Sweep& sweep, std::span<const double> centres,
                const Visit& visit) {
  sweep.set_centers(centres);
  const Index chunk = sweep.chunk_rows(), row_cost = std::ssize(centres) / 16 + problem.cols + 4;
  const Index grain =
      std::clamp(problem.rows / (Index{16} * pool.size()), grain_for(2 * row_cost), 8 * grain_for(row_cost));
  pool.parallel_for(problem.rows, round_up(grain, chunk), [&](Index begin, Index end, int w) {
    for (Index first = begin; first < end; first += chunk) visit(first, std::min(chunk, end - first), w);
  });
}

struct SweepWorker {
  Counts counts;
  MoveList moves;
};

class SweepAssigner final : public Assigner {
 public:
  SweepAssigner(ThreadPool& pool, const KMeansProblem& problem, Filter filter)
      : pool_(pool),
        problem_(problem),
        sweep_(make_filter_sweep(pool, problem, filter)),
        labels_(problem.rows),
        workers_(pool.size()) {}

  void start(std::span<const double> /*centres*/, std::span<const Label> labels) override {
    current_ = labels.data();
  }

  Counts assign(std::span<const double> centres, ClusterSums& sums) override {
    sweep_rows(pool_, problem_, *sweep_, centres, [&](Index first, Index count, int w) {
      note_moves(first, count, sweep_->label(first, count, w, workers_[w].counts), workers_[w]);
      workers_[w].counts.moved += workers_[w].moves.apply(sums, w, false);
    });
    current_ = labels_.data();
    return Counts::take(workers_);
  }

  void copy_labels(std::span<Label> labels) const override {
    pool_.parallel_for(problem_.rows, grain_for(1), [&](Index begin, Index end, int) {
      std::copy(current_ + begin, current_ + end, &labels[begin]);
    });
  }

 private:
  void note_moves(Index first, Index count, const Label* found, SweepWorker& worker) const {
    Label* labels = &labels_[first];
    if (current_ == nullptr) std::fill_n(labels, count, -1);
    if (current_ != nullptr && current_ != labels_.data()) std::copy_n(current_ + first, count, labels);
    worker.moves.collect(problem_, first, count, labels, found, [](Label label) { return label; });
  }

  ThreadPool& pool_;
  const KMeansProblem& problem_;
  std::unique_ptr<Sweep> sweep_;
  Buffer<Label> labels_;
  const Label* current_ = nullptr;  // Null if no row has a label.
  std::vector<SweepWorker> workers_;
};

}  // namespace

std::unique_ptr<Assigner> make_sweeps(ThreadPool& pool, const KMeansProblem& problem, Filter filter) {
  return std::make_unique<SweepAssigner>(pool, problem, filter);
}

bool sweep_once(ThreadPool& pool, const KMeansProblem& problem, Filter filter,
                std::span<const double> centers, std::span<Label> labels, std::optional<double> max_abs) {
  const std::unique_ptr<Sweep> sweep = make_filter_sweep(pool, problem, filter);
  std::atomic<bool> is_valid = true;
  sweep_rows(pool, problem, *sweep, centers, [&](Index first, Index count, int worker) {
    const auto check_values = [&](const auto* values) {
      return are_within(values, count * problem.cols, *max_abs);
    };
    if (max_abs && !(is_valid && visit_rows(problem.values, first, count, check_values))) {
      is_valid = false;
      return;
    }
    Counts counts;
    std::copy_n(sweep->label(first, count, worker, counts), count, &labels[first]);
  });
  return is_valid;
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_filter_sweep);
HWY_EXPORT(make_sweeps);
HWY_EXPORT(sweep_once);

std::unique_ptr<Sweep> make_sweep(ThreadPool& pool, const KMeansProblem& problem, Filter filter) {
  return HWY_DYNAMIC_DISPATCH(make_filter_sweep)(pool, problem, filter);
}

std::unique_ptr<Assigner> make_sweep_assigner(ThreadPool& pool, const KMeansProblem& problem, Filter filter) {
  return HWY_DYNAMIC_DISPATCH(make_sweeps)(pool, problem, filter);
}

bool label_rows(ThreadPool& pool, const KMeansProblem& problem, Filter filter,
                std::span<const double> centers, std::span<Label> labels, std::optional<double> max_abs) {
  return HWY_DYNAMIC_DISPATCH(sweep_once)(pool, problem, filter, centers, labels, max_abs);
}

}  // namespace botrys::kernels
#endif
