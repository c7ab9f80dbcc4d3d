#include "kernels/cpu/cluster_sums.h"

#include <atomic>
#include <thread>
#include <utility>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/row_decoder.h"
#include "kernels/nearest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cluster_sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

#ifndef BOTRYS_CLUSTER_SUMS_LAYOUT_
#define BOTRYS_CLUSTER_SUMS_LAYOUT_
namespace botrys::kernels {

// Cells are ordered by copy, cluster, limb and column; the weight is column `cols`. Each worker has its own
// copy of the table while the copies stay small. Past that, workers share copies and lock a cluster at a
// time.
struct SumsLayout {
  Index stride, cluster_cells, copies;

  SumsLayout(const KMeansProblem& problem, Index k, int threads)
      : stride(round_up(problem.cols + 1, 8)),
        cluster_cells(stride * problem.sums.digits.limbs),
        copies(std::clamp<Index>((Index{2} << 20) / (k * cluster_cells), 1, threads)) {}
};

}  // namespace botrys::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <class T>
class Sums final : public ClusterSums {
 public:
  Sums(ThreadPool& pool, const KMeansProblem& problem, Index k)
      : pool_(pool),
        problem_(problem),
        k_(k),
        layout_(problem, k, pool.size()),
        flag_stride_(round_up(k, 64)),
        cells_(layout_.copies * k * layout_.cluster_cells, 0),
        touched_(layout_.copies * flag_stride_, 0),
        locks_(layout_.copies < pool.size() ? touched_.size() : 0),
        scales_(layout_.stride, 0),
        units_(layout_.cluster_cells, 0),
        states_(k) {
    std::copy(problem.sums.scales.begin(), problem.sums.scales.end(), scales_.data());
    for (Index c = 0; c <= problem.cols; ++c) units_[c] = 1 / scales_[c];
    for (Index i = layout_.stride; i < units_.size(); ++i) {
      units_[i] = units_[i - layout_.stride] / problem.sums.digits.radix;
    }
  }

  void apply(std::span<const Move> moves, int worker, bool cold) override {
    const Index copy = worker % layout_.copies;
    switch (problem_.sums.digits.limbs) {
      case 1: return apply_to<1>(moves, copy, cold);
      case 2: return apply_to<2>(moves, copy, cold);
      default: return apply_to<0>(moves, copy, cold);
    }
  }

  Index update(double* centres) override {
    pool_.parallel_for(k_, grain_for(4 * layout_.cluster_cells * layout_.copies),
                       [&](Index begin, Index end, int) {
                         std::vector<double> scratch(3 * problem_.cols);
                         for (Index j = begin; j < end; ++j) update_cluster(j, centres, scratch.data());
                       });
    return std::count_if(states_.begin(), states_.end(), [](State state) { return state.empty; });
  }

  void add_to(Index* totals) const override {
    for (Index run = 0, width = problem_.cols + 1; run < k_ * problem_.sums.digits.limbs; ++run) {
      for (Index c = 0; c < width; ++c) totals[run * width + c] += cells_[run * layout_.stride + c];
    }
  }

  std::span<Index> merge_cluster(Index cluster) override {
    std::int64_t* total = cells(0, cluster);
    const Index count = layout_.cluster_cells;
    for (Index copy = 0; copy < layout_.copies; ++copy) {
      if (std::exchange(touched_[copy * flag_stride_ + cluster], 0) == 0) continue;
      states_[cluster].stale = true;
      std::int64_t* part = cells(copy, cluster);
      // Unsigned, because rows that change during a call can overflow the cells.
      for (Index i = 0; copy > 0 && i < count; ++i)
        total[i] =
            static_cast<std::int64_t>(static_cast<std::uint64_t>(total[i]) + std::exchange(part[i], 0));
    }
    return {total, static_cast<std::size_t>(count)};
  }

  void invalidate() override {
    for (State& state : states_) state.stale = true;
  }

 private:
  struct State {
    bool empty = true;
    bool stale = false;  // The centre is not the mean.
  };

  std::int64_t* cells(Index copy, Index cluster) const {
    return &cells_[(copy * k_ + cluster) * layout_.cluster_cells];
  }

  HWY_INLINE const T* get_values(const Move& move) const {
    if constexpr (std::is_same_v<T, float>) {
      if (const RowMatrix& rows = problem_.values; is_compact(rows.type)) {
        const Index offset = static_cast<const char*>(move.values) - rows.get_row_address(0);
        return decode_to_thread_buffer(rows, offset / rows.get_row_bytes(), 1);
      }
    }
    return static_cast<const T*>(move.values);
  }

  // take_digit on one vector of columns. Adding 1.5 * 2^52 rounds to an integer and leaves it in the low
  // bits.
  template <int Limbs>
  static HWY_INLINE void transfer(Vec<double> rest, DigitFormat format, Index stride, std::int64_t* from,
                                  std::int64_t* to) {
    const Tag<std::int64_t> di;
    const auto magic = hn::Set(Tag<double>(), 0x1.8p52);
    for (Index l = 0; l < (Limbs > 0 ? Limbs : format.limbs); ++l) {
      const auto shifted = hn::Add(rest, magic);
      const auto digit = hn::Sub(hn::BitCast(di, shifted), hn::BitCast(di, magic));
      hn::Store(hn::Add(hn::Load(di, to + l * stride), digit), di, to + l * stride);
      if (from != nullptr) hn::Store(hn::Sub(hn::Load(di, from + l * stride), digit), di, from + l * stride);
      rest = hn::Mul(hn::Sub(rest, hn::Sub(shifted, magic)), hn::Set(Tag<double>(), format.radix));
    }
  }

  template <int Limbs>
  void apply_to(std::span<const Move> moves, Index copy, bool cold) {
    const Tag<double> d;
    const DigitFormat format = problem_.sums.digits;
    const Index stride = layout_.stride, cluster_cells = layout_.cluster_cells;
    const Index tail = problem_.cols % kLanes<double>, whole = problem_.cols - tail;
    const auto one_for_weight = hn::IfThenZeroElse(hn::FirstN(d, tail), hn::Set(d, 1));
    const double* scales = scales_.data();
    std::int64_t* table = cells(copy, 0);
    std::uint8_t* touched = &touched_[copy * flag_stride_];
    const bool shared = !locks_.empty();
    const Index fetched = std::clamp<Index>(problem_.values.get_row_bytes() / Index{sizeof(T)}, 1,
                                            1024 / sizeof(T)),
                ahead = 2 + 2048 / (fetched * sizeof(T) + 64);
    const auto fetch = [&](Index i) {
      const T* row = static_cast<const T*>(moves[i].values);
      for (Index c = 0; c < fetched; c += 64 / sizeof(T)) __builtin_prefetch(row + c);
      __builtin_prefetch(row + fetched - 1);
    };
    for (Index i = 0; cold && i < lesser(ahead, std::ssize(moves)); ++i) fetch(i);
    for (Index i = 0; i < std::ssize(moves); ++i) {
      if (cold && i + ahead < std::ssize(moves)) fetch(i + ahead);
      const Move move = moves[i];
      if (shared) lock(copy, move);
      const T* row = get_values(move);
      const auto weight = hn::Set(d, move.weight);
      std::int64_t* to = table + move.to * cluster_cells;
      std::int64_t* from = move.from < 0 ? nullptr : table + move.from * cluster_cells;
      for (Index c = 0; c < whole; c += kLanes<double>) {
        const auto scaled = hn::Mul(hn::Mul(load_doubles(row + c), weight), hn::Load(d, scales + c));
        transfer<Limbs>(scaled, format, stride, from ? from + c : nullptr, to + c);
      }
      const auto last = hn::Mul(hn::Add(load_doubles(row + whole, tail), one_for_weight), weight);
      transfer<Limbs>(hn::Mul(last, hn::Load(d, scales + whole)), format, stride,
                      from ? from + whole : nullptr, to + whole);
      touched[move.to] = 1;
      if (from != nullptr) touched[move.from] = 1;
      if (shared) unlock(copy, move);
    }
  }

  // The lower cluster first, so that two workers cannot wait for each other.
  void lock(Index copy, const Move& move) {
    for (const Label j : {lesser(move.from, move.to), greater(move.from, move.to)}) {
      while (j >= 0 && locks_[copy * flag_stride_ + j].test_and_set(std::memory_order_acquire)) {
        std::this_thread::yield();
      }
    }
  }

  void unlock(Index copy, const Move& move) {
    for (const Label j : {move.from, move.to}) {
      if (j >= 0) locks_[copy * flag_stride_ + j].clear(std::memory_order_release);
    }
  }

  void update_cluster(Index j, double* centres, double* scratch) {
    State& state = states_[j];
    const std::int64_t* total = merge_cluster(j).data();
    const Index count = layout_.cluster_cells, cols = problem_.cols;
    if (!state.stale) return;
    WideSum weight;
    for (Index i = cols; i < count; i += layout_.stride) weight.add_limb(total[i], units_[i]);
    state.empty = !weight.positive();
    if (state.empty || centres == nullptr) return;
    state.stale = false;

    double* mean = scratch + 2 * cols;
    divide(total, weight, scratch, scratch + cols, mean);
    normalize_center(mean, cols, problem_.spherical, centres + j * cols);
  }

  // read_sum for all columns at once, in loops that the compiler vectorizes.
  void divide(const std::int64_t* total, WideSum weight, double* HWY_RESTRICT high, double* HWY_RESTRICT low,
              double* HWY_RESTRICT mean) const {
    const Index cols = problem_.cols;
    const double* units = units_.data();
    std::fill_n(high, cols, 0.0);
    std::fill_n(low, cols, 0.0);
    for (Index at = 0; at < layout_.cluster_cells; at += layout_.stride) {
      for (Index c = 0; c < cols; ++c) {
        WideSum sum{high[c], low[c]};
        sum.add_limb(total[at + c], units[at + c]);
        high[c] = sum.high;
        low[c] = sum.low;
      }
    }
    for (Index c = 0; c < cols; ++c) mean[c] = WideSum{high[c], low[c]}.over(weight);
  }

  ThreadPool& pool_;
  const KMeansProblem& problem_;
  Index k_;
  SumsLayout layout_;
  Index flag_stride_;
  Buffer<std::int64_t> cells_;
  Buffer<std::uint8_t> touched_;
  std::vector<std::atomic_flag> locks_;
  Buffer<double> scales_, units_;
  std::vector<State> states_;
};

std::unique_ptr<ClusterSums> make_sums(ThreadPool& pool, const KMeansProblem& problem, Index k) {
  if (problem.get_real_bytes() == 4) return std::make_unique<Sums<float>>(pool, problem, k);
  return std::make_unique<Sums<double>>(pool, problem, k);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_sums);

Index cluster_sums_bytes(const KMeansProblem& problem, Index k, int threads) {
  const SumsLayout layout(problem, k, threads);
  return layout.copies * k * layout.cluster_cells * 8;
}

std::unique_ptr<ClusterSums> make_cluster_sums(ThreadPool& pool, const KMeansProblem& problem, Index k) {
  return HWY_DYNAMIC_DISPATCH(make_sums)(pool, problem, k);
}

}  // namespace botrys::kernels
#endif
