#include "kernels/cpu/seeder.h"

#include "kernels/cpu/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/seeder.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

// Works on strips of 32 rows that are column-major, so that rows lie across lanes. They are made once if the
// rows stay in memory, and otherwise anew in each round.
template <class T>
class Seeder {
 public:
  Seeder(ThreadPool& pool, const KMeansProblem& problem, const SeedRows& supply)
      : pool_(pool),
        supply_(supply),
        rows_(problem.rows),
        cols_(problem.cols),
        blocks_(ceil_div(rows_, kBlockRows)),
        runs_(ceil_div(blocks_, kRunBlocks)),
        strips_(supply.stay ? round_up(supply.count, kStrands) * cols_ : 0),
        nearest_(round_up(supply.count, kStrands)),
        weights_(problem.weights ? nearest_.size() : 0, 0),
        by_block_(kSlots * blocks_),
        block_sums_(kMaxTrials * blocks_),
        run_sums_(kMaxTrials * runs_),
        points_(kSlots * cols_),
        spare_strips_(pool.size()) {
    if (problem.weights != nullptr)
      std::copy_n(problem.weights + supply.first, supply.count, weights_.data());
    if (!supply.stay) return;
    supply.for_each_block([&](Index first, Index count, const void* values) {
      pool.parallel_for(count, kStrands * grain_for(kStrands * cols_), [&](Index begin, Index end, int) {
        fill_strips(static_cast<const T*>(values) + begin * cols_, end - begin,
                    &strips_[(first - supply.first + begin) * cols_]);
      });
    });
  }

  std::vector<Index> seed(const SeedRequest& request, const std::function<void()>& on_round) {
    std::vector<Index> chosen{request.first_row}, candidates = chosen;
    std::vector<T> values(kMaxTrials * cols_), last(cols_);
    for (Index round = 0; round < request.k && request.k > 1; ++round) {
      const auto trials = static_cast<int>(candidates.size());
      supply_.fetch(candidates, values.data());
      weigh(round == 0 ? values.data() : last.data(), values.data(), trials, round == 0);
      std::array<double, kMaxTrials> potentials{};
      for (int t = 0; t < trials; ++t) potentials[t] = total(t);
      const int winner = least_potential(potentials.data(), trials);
      std::copy_n(&values[winner * cols_], cols_, last.begin());
      if (round > 0) chosen.push_back(candidates[winner]);
      candidates.resize(round + 1 < request.k ? request.trials() : 0);
      pool_.parallel_for(std::ssize(candidates), supply_.stay && cols_ >= 64 ? 1 : kMaxTrials,
                         [&](Index begin, Index end, int) {
                           for (auto t = static_cast<int>(begin); t < end; ++t)
                             candidates[t] =
                                 draw(winner, last.data(),
                                      seeding_target(request.random, round, t, potentials[winner]));
                         });
      supply_.add_up(candidates);
      on_round();
    }
    return chosen;
  }

 private:
  static constexpr int kSlots = kMaxTrials + 1;
  // A pass holds a few vectors of rows against up to kBatch points in registers.
  static constexpr int kBatch = kHas32Registers ? 8 : 6;
  static constexpr int width_for(int points) { return points <= 2 && 4 * kLanes<T> <= kStrands ? 4 : 2; }

  void fill_strips(const T* values, Index rows, T* strips) const {
    for (Index first = 0; first < rows; first += kStrands)
      turn_rows<T, kStrands>(values + first * cols_, lesser<Index>(kStrands, rows - first), cols_,
                             strips + first * cols_);
  }

  // Squared distances from some vectors of a strip to `Count` points, point p into out[p * kStrands].
  // It prefetches as many values from `later`.
  template <int Count>
  HWY_INLINE void distances(const T* strip, const T* later, const T* points, Index point_stride,
                            T* out) const {
    const Tag<T> d;
    constexpr int kWidth = width_for(Count);
    Vec<T> sums[Count][kWidth];
#pragma GCC unroll 16
    for (int i = 0; i < Count * kWidth; ++i) sums[i / kWidth][i % kWidth] = hn::Zero(d);
    for (Index c = 0; c < cols_; ++c) {
      for (Index i = 0; i < kWidth * kLanes<T>; i += 64 / sizeof(T))
        __builtin_prefetch(later + c * kWidth * kLanes<T> + i, 0, 2);
      Vec<T> x[kWidth];
      for (int w = 0; w < kWidth; ++w) x[w] = in_register(hn::Load(d, strip + c * kStrands + w * kLanes<T>));
#pragma GCC unroll 8
      for (int p = 0; p < Count; ++p) {
        const auto y = hn::Set(d, points[c * point_stride + p]);
        for (int w = 0; w < kWidth; ++w)
          sums[p][w] = exact_fma<T>(hn::Sub(x[w], y), hn::Sub(x[w], y), sums[p][w]);
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < Count; ++p) {
      for (int w = 0; w < kWidth; ++w) hn::Store(sums[p][w], d, out + p * kStrands + w * kLanes<T>);
    }
  }

  template <int Count = kBatch>
  HWY_INLINE void strip_distances(const T* strip, const T* later, const T* points, Index point_stride,
                                  int count, T* out) const {
    if constexpr (Count > 1) {
      if (count < Count) return strip_distances<Count - 1>(strip, later, points, point_stride, count, out);
    }
    for (Index r = 0; r < kStrands; r += width_for(Count) * kLanes<T>)
      distances<Count>(strip + r, later + r * cols_, points, point_stride, out + r);
  }

  HWY_INLINE Vec<T> weighted(Vec<T> distance, Index row) const {
    return weights_.size() > 0 ? hn::Mul(distance, hn::Load(Tag<T>(), &weights_[row])) : distance;
  }

  // Rows count from this process's first. Unless they stay, `values` has the block's.
  void weigh_block(Index first, const T* values, T* spare, int trials, bool first_round) {
    const Tag<T> d;
    HWY_ALIGN T found[kSlots * kStrands];
    HWY_ALIGN T strands[kMaxTrials * kStrands];
    std::fill_n(strands, trials * kStrands, T{0});
    const Index rows = supply_.count;
    const auto batch = static_cast<int>(ceil_div(trials + 1, ceil_div(trials + 1, kBatch)));
    for (Index row = first; row < lesser(rows, first + kBlockRows); row += kStrands) {
      if (!supply_.stay)
        fill_strips(values + (row - first) * cols_, lesser<Index>(kStrands, rows - row), spare);
      const T* strip = supply_.stay ? &strips_[row * cols_] : spare;
      const T* later =
          (supply_.stay ? strip : values + (row - first + kStrands) * cols_) + kStrands * cols_ + 1024;
      for (int p = 0; p <= trials; p += batch)
        strip_distances(strip, later, &points_[p], kSlots, lesser(batch, trials + 1 - p),
                        found + p * kStrands);
      for (Index r = rows - row; r < kStrands; ++r) found[r] = 0;  // Padding rows have no mass.
      for (Index r = 0; r < kStrands; r += kLanes<T>) {
        auto nearest = hn::Load(d, found + r);
        if (!first_round) nearest = hn::Min(nearest, hn::Load(d, &nearest_[row + r]));
        hn::Store(nearest, d, &nearest_[row + r]);
        for (int t = 0; t < trials; ++t) {
          T* strand = strands + t * kStrands + r;
          const auto left = hn::Min(nearest, hn::Load(d, found + (t + 1) * kStrands + r));
          hn::Store(hn::Add(hn::Load(d, strand), weighted(left, row + r)), d, strand);
        }
      }
    }
    for (int t = 0; t < trials; ++t)
      by_block_[(supply_.first + first) / kBlockRows * kSlots + t] = fold_strands(strands + t * kStrands);
  }

  void weigh(const T* winner, const T* candidates, int trials, bool first_round) {
    for (Index c = 0; c < cols_; ++c) {
      points_[c * kSlots] = winner[c];
      for (int t = 0; t < trials; ++t) points_[c * kSlots + t + 1] = candidates[t * cols_ + c];
    }
    const auto weigh_rows = [&](Index first, Index count, const void* values) {
      const Index grain = kBlockRows * grain_for(kBlockRows * cols_ / (count > 16384 ? 2 : 1));
      pool_.parallel_for(count, grain, [&](Index begin, Index end, int worker) {
        Buffer<T>& spare = spare_strips_[worker];
        if (!supply_.stay && spare.size() == 0) spare = Buffer<T>(kStrands * cols_);
        for (Index r = begin; r < end; r += kBlockRows) {
          weigh_block(first - supply_.first + r,
                      supply_.stay ? nullptr : static_cast<const T*>(values) + r * cols_, spare.data(),
                      trials, first_round);
        }
      });
    };
    supply_.stay ? weigh_rows(supply_.first, supply_.count, nullptr) : supply_.for_each_block(weigh_rows);
    supply_.share_blocks(by_block_.data(), kSlots * sizeof(T));
  }

  double total(int trial) {
    for (Index block = 0; block < blocks_; ++block)
      block_sums_[trial * blocks_ + block] = by_block_[block * kSlots + trial];
    for (Index run = 0; run < runs_; ++run) {
      run_sums_[trial * runs_ + run] =
          add_in_order(&block_sums_[trial * blocks_ + run * kRunBlocks], blocks_in_run(run, blocks_));
    }
    return add_in_order(&run_sums_[trial * runs_], runs_);
  }

  // The row at `target` along the masses that are left once `winner` is a centre; 0 if another process has
  // it.
  Index draw(int trial, const T* winner, double target) const {
    const Tag<T> d;
    const Index run = walk_to(&run_sums_[trial * runs_], runs_, target);
    const T* sums = &block_sums_[trial * blocks_ + run * kRunBlocks];
    const Index first = (run * kRunBlocks + walk_to(sums, blocks_in_run(run, blocks_), target)) * kBlockRows;
    const Index count = lesser(Index{kBlockRows}, rows_ - first), own = first - supply_.first;
    if (own < 0 || own >= supply_.count) return 0;
    Buffer<T> made;
    if (!supply_.stay) {
      made = Buffer<T>(kBlockRows * cols_);
      supply_.visit_rows(first, count, [&](Index, Index, const void* values) {
        fill_strips(static_cast<const T*>(values), count, made.data());
      });
    }
    const T* strips = supply_.stay ? &strips_[own * cols_] : made.data();
    HWY_ALIGN T masses[kBlockRows];
    for (Index r = 0; r < count; r += kStrands)
      strip_distances<1>(strips + r * cols_, strips, winner, 1, 1, masses + r);
    for (Index r = 0; r < count; r += kLanes<T>) {
      const auto left = hn::Min(hn::Load(d, masses + r), hn::Load(d, &nearest_[own + r]));
      hn::Store(weighted(left, own + r), d, masses + r);
    }
    return first + walk_to(masses, count, target);
  }

  ThreadPool& pool_;
  const SeedRows& supply_;
  Index rows_, cols_, blocks_, runs_;
  Buffer<T> strips_, nearest_, weights_, by_block_, block_sums_;
  Buffer<double> run_sums_;
  Buffer<T> points_;                     // By column: the last winner, then the candidates.
  std::vector<Buffer<T>> spare_strips_;  // One for each worker.
};

template <class T>
std::vector<std::vector<Index>> seed_all(Seeder<T> seeder, std::span<const SeedRequest> requests,
                                         const std::function<void(Index)>& on_rounds) {
  std::vector<std::vector<Index>> rows;
  Index rounds = 0;
  for (const SeedRequest& request : requests)
    rows.push_back(seeder.seed(request, [&] { on_rounds(++rounds); }));
  return rows;
}

std::vector<std::vector<Index>> seed_rows(ThreadPool& pool, const KMeansProblem& problem,
                                          const SeedRows& rows, std::span<const SeedRequest> requests,
                                          const std::function<void(Index)>& on_rounds) {
  return problem.get_real_bytes() == 4 ? seed_all(Seeder<float>(pool, problem, rows), requests, on_rounds)
                                       : seed_all(Seeder<double>(pool, problem, rows), requests, on_rounds);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(seed_rows);

std::vector<std::vector<Index>> seed_on_cpu(ThreadPool& pool, const KMeansProblem& problem,
                                            const SeedRows& rows, std::span<const SeedRequest> requests,
                                            const std::function<void(Index)>& on_rounds) {
  return HWY_DYNAMIC_DISPATCH(seed_rows)(pool, problem, rows, requests, on_rounds);
}

}  // namespace botrys::kernels
#endif
