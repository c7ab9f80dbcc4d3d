// The filtering algorithm of Kanungo et al. (2002), with SIMD at both ends. Going down the tree, centres lie
// across lanes and are dropped when another is nearer to the whole box. In a leaf, rows lie across lanes and
// meet the few centres that are left.
#include <bit>
#include <utility>

#include "kernels/cpu/assigner.h"
#include "kernels/cpu/box_tree.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/box_assigner.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/direct_filter-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

constexpr Index kStep = kLanes<float>;

class BoxAssigner final : public Assigner {
 public:
  template <class T>
  BoxAssigner(ThreadPool& pool, const KMeansProblem& problem, const T* values)
      : pool_(pool),
        problem_(problem),
        rows_(problem.rows),
        cols_(problem.cols),
        doubles_(std::is_same_v<T, double> ? static_cast<const double*>(problem.values.data) : nullptr),
        filter_(problem),
        tree_(build_box_tree(pool, row_major(values, rows_, cols_), leaf_rows(problem.max_k))),
        sorted_(rows_ * cols_ + kStep),
        labels_(rows_ + kStep),
        boxes_(std::ssize(tree_.nodes) * (2 * cols_ + 1)),
        owners_(std::ssize(tree_.nodes)),
        workers_(pool.size()) {
    std::fill_n(&sorted_[rows_ * cols_], kStep, 0.0F);
    for_each_root(cols_, [&](Index root, int) { fill(root, values); });
  }

  void start(std::span<const double> /*centres*/, std::span<const Label> labels) override {
    pool_.parallel_for(rows_, grain_for(1), [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) labels_[i] = labels.empty() ? -1 : labels[tree_.order[i]];
    });
    std::fill_n(owners_.data(), owners_.size(), -1);
  }

  Counts assign(std::span<const double> centres, ClusterSums& sums) override {
    centres_ = centres.data();
    sums_ = &sums;
    const Index k = std::ssize(centres) / cols_;
    filter_.set_centers(centres);
    reserve(all_, k);
    all_.count = k;
    std::ranges::copy(filter_.all(), all_.ids.begin());
    gather(all_);

    for_each_root(cols_ * lesser<Index>(k, 16) / 8, [&](Index root, int w) {
      Worker& worker = workers_[w];
      worker.index = w;
      worker.moved_rows.resize(kMoveBatch * cols_);
      visit(root, all_, 0, worker);
      flush(worker);
    });
    return Counts::take(workers_);
  }

  void copy_labels(std::span<Label> labels) const override {
    // One thread: the writes are scattered, and threads would fight over the cache lines.
    for (Index i = 0; i < rows_; ++i) labels[tree_.order[i]] = labels_[i];
  }

 private:
  static constexpr Index kMoveBatch = 128, kLargestLeaf = 384;
  static constexpr int kWidth = DirectFilter::kWidth;

  // The centres that a box still has to consider, in rising order, with their coordinates by column.
  struct Candidates {
    Index count = 0, stride = 0;
    std::vector<Label> ids;
    std::vector<float> columns;

    std::span<const Label> listed() const { return std::span(ids).first(count); }
  };

  struct Worker {
    Counts counts;
    int index = 0;
    Index queued = 0;
    std::array<Candidates, 64> levels;  // No path is longer: each level uses a key bit or halves the rows.
    std::array<Move, kMoveBatch> moves{};
    std::vector<float> moved_rows;
  };

  // Smaller boxes leave fewer candidates, which pays only if there are many centres.
  static Index leaf_rows(Index k) { return k <= 24 ? kLargestLeaf : k <= 96 ? 192 : 128; }

  template <class Body>
  void for_each_root(Index row_cost, const Body& body) {
    pool_.parallel_for(tree_.roots, rows_ * row_cost < 32768 ? tree_.roots : 1,
                       [&](Index begin, Index end, int w) {
                         for (Index root = begin; root < end; ++root) body(root, w);
                       });
  }

  // A box is its low corner, its high corner, and the rounding term of its margin.
  float* box(Index node) const { return &boxes_[node * (2 * cols_ + 1)]; }

  // A leaf's values are column-major, with its row count as the stride.
  float* leaf_values(const BoxNode& leaf) const { return &sorted_[leaf.begin * cols_]; }

  template <class T>
  HWY_INLINE const T* fetch_row(const T* values, Index position) const {
    const T* row = values + tree_.order[position] * cols_;
    __builtin_prefetch(row);
    __builtin_prefetch(row + cols_ - 1);
    return row;
  }

  template <class T>
  void fill_leaf(const BoxNode& leaf, const T* values, float* low, float* high) {
    const Tag<float> d;
    const Index count = leaf.count, cols = cols_;
    const std::uint32_t* order = &tree_.order[leaf.begin];
    float* out = leaf_values(leaf);
    for (Index r = leaf.begin + count; r < lesser(leaf.begin + 2 * count, rows_); ++r) fetch_row(values, r);
    std::array<T, kLargestLeaf> raw;
    for (Index c = 0; c < cols; ++c) {
      const auto origin = static_cast<T>(filter_.frame.origin[c]),
                 scale = static_cast<T>(filter_.frame.scale);
      for (Index r = 0; r < count; ++r) raw[r] = values[order[r] * cols + c];
      for (Index r = 0; r < count; ++r) out[c * count + r] = DirectMargin::framed(raw[r], origin, scale);
    }
    for (Index c = 0; c < cols; ++c) {
      const float* column = out + c * count;
      auto least = hn::Set(d, column[0]), most = least;
      for (Index r = 0; r < count; r += kStep) {
        const Index left = lesser(count - r, kStep);
        const auto v = hn::IfThenElse(hn::FirstN(d, left), load_first(d, column + r, left), least);
        least = hn::Min(least, v);
        most = hn::Max(most, v);
      }
      low[c] = least_lane<float>(least);
      high[c] = -least_lane<float>(hn::Neg(most));
    }
  }

  template <class T>
  void fill(Index index, const T* values) {
    const BoxNode& node = tree_.nodes[index];
    float *low = box(index), *high = low + cols_;
    if (node.children == 0) fill_leaf(node, values, low, high);
    for (Index i = 0; i < node.children; ++i) {
      fill(node.first_child + i, values);
      const float* child = box(node.first_child + i);
      for (Index c = 0; c < cols_; ++c) {
        low[c] = i == 0 ? child[c] : lesser(low[c], child[c]);
        high[c] = i == 0 ? child[cols_ + c] : greater(high[c], child[cols_ + c]);
      }
    }
    float norm = 0;
    for (Index c = 0; c < cols_; ++c) norm += greater(low[c] * low[c], high[c] * high[c]);
    high[cols_] = DirectMargin::rounding(norm);
  }

  static void reserve(Candidates& candidates, Index count) {
    if (std::ssize(candidates.ids) < count + 2 * kStep) candidates.ids.resize(count + 2 * kStep);
  }

  // Spare lanes repeat the first candidate, which never wins against itself.
  void gather(Candidates& candidates) const {
    const Index stride = candidates.stride = round_up(candidates.count, kStep), cols = cols_;
    if (std::ssize(candidates.columns) < stride * cols) candidates.columns.resize(stride * cols);
    for (Index i = 0; i < stride; ++i) {
      const float* centre = filter_.centre(candidates.ids[i < candidates.count ? i : 0]);
      for (Index c = 0; c < cols; ++c) candidates.columns[c * stride + i] = centre[c];
    }
  }

  // The candidate nearest to the middle of the box.
  HWY_INLINE const float* leader(const float* low, const float* high, const Candidates& from) const {
    const Tag<float> d;
    const Tag<Label> di;
    auto best = hn::Set(d, kInfinity<float>);
    auto at = hn::Zero(di);
    for (Index i = 0; i < from.count; i += kStep) {
      auto sum = hn::Zero(d);
      for (Index c = 0; c < cols_; ++c) {
        const auto t =
            hn::Sub(hn::LoadU(d, &from.columns[c * from.stride + i]), hn::Set(d, (low[c] + high[c]) / 2));
        sum = hn::MulAdd(t, t, sum);
      }
      at = hn::IfThenElse(hn::RebindMask(di, hn::Lt(sum, best)), hn::Set(di, static_cast<Label>(i)), at);
      best = hn::Min(best, sum);
    }
    // The last lane stands in if all are NaN.
    const int lane =
        std::countr_zero(mask_bits(d, hn::Eq(best, hn::MinOfLanes(d, best))) | 1U << (kStep - 1));
    HWY_ALIGN Label starts[kStep];
    hn::Store(at, di, starts);
    const Index position = starts[lane] + lane;
    return filter_.centre(from.ids[position < from.count ? position : 0]);
  }

  // Drops each candidate that loses to the leader even at the corner of the box that favours it most.
  HWY_INLINE void prune(const float* low, const Candidates& from, Candidates& kept) const {
    const Tag<float> d;
    const Tag<Label> di;
    const float* high = low + cols_;
    const float* lead = leader(low, high, from);
    reserve(kept, from.count);
    Index count = 0;
    for (Index i = 0; i < from.count; i += kStep) {
      auto own = hn::Zero(d), leads = own, reach = own;
      for (Index c = 0; c < cols_; ++c) {
        const auto z = hn::LoadU(d, &from.columns[c * from.stride + i]);
        const auto l = hn::Set(d, lead[c]), lo = hn::Set(d, low[c]), hi = hn::Set(d, high[c]);
        const auto corner = hn::IfThenElse(hn::Gt(z, l), hi, lo);
        const auto a = hn::Sub(corner, z), b = hn::Sub(corner, l),
                   r = hn::Max(hn::Sub(hi, l), hn::Sub(l, lo));
        own = hn::MulAdd(a, a, own);
        leads = hn::MulAdd(b, b, leads);
        reach = hn::MulAdd(r, r, reach);
      }
      const auto lost = filter_.separated(reach, hn::Add(reach, hn::Max(hn::Sub(own, leads), hn::Zero(d))),
                                          hn::Set(d, high[cols_]));
      const auto keep = hn::AndNot(lost, hn::FirstN(d, lesser(from.count - i, kStep)));
      hn::StoreU(compress(hn::LoadU(di, &from.ids[i]), keep), di, &kept.ids[count]);
      count += static_cast<Index>(hn::CountTrue(d, keep));
    }
    kept.count = count;
  }

  void visit(Index index, const Candidates& inherited, int level, Worker& worker) {
    Candidates& candidates = worker.levels[level];
    prune(box(index), inherited, candidates);
    if (candidates.count == 1) return give(index, candidates.ids[0], worker);
    owners_[index] = -1;
    const BoxNode& node = tree_.nodes[index];
    if (node.children == 0) return search_leaf(node, candidates, box(index)[2 * cols_], worker);
    gather(candidates);
    for (Index i = 0; i < node.children; ++i) visit(node.first_child + i, candidates, level + 1, worker);
  }

  // Gives every row of a node to one centre. That is free if the centre owns the node already.
  void give(Index index, Label centre, Worker& worker) {
    if (owners_[index] == centre) return;
    owners_[index] = centre;
    const BoxNode& node = tree_.nodes[index];
    for (Index i = 0; i < node.children; ++i) give(node.first_child + i, centre, worker);
    for (Index r = 0; node.children == 0 && r < node.count; ++r) {
      if (labels_[node.begin + r] != centre) relabel(node, r, centre, worker);
    }
  }

  void search_leaf(const BoxNode& leaf, const Candidates& candidates, float rounding, Worker& worker) {
    Index r = 0;
    for (; r + (kWidth - 1) * kStep < leaf.count; r += kWidth * kStep) {
      search<kWidth>(leaf, r, candidates, rounding, worker);
    }
    for (; r + kStep < leaf.count; r += 2 * kStep) search<2>(leaf, r, candidates, rounding, worker);
    if (r < leaf.count) search<1>(leaf, r, candidates, rounding, worker);
  }

  // Finds the best two candidates for `Width` vectors of rows, of which only the last may be partial.
  template <int Width>
  HWY_INLINE void search(const BoxNode& leaf, Index first, const Candidates& candidates, float rounding,
                         Worker& worker) {
    const Tag<float> d;
    const Tag<Label> di;
    const Index stride = leaf.count, cols = cols_;
    const float* values = leaf_values(leaf) + first;
    const Index tail = lesser(stride - first - (Width - 1) * kStep, kStep);
    // The hardware does not foresee this order of reading, so fetch as much of what follows the leaf.
    const Index ahead = lesser(leaf.begin + stride + first, greater<Index>(rows_ - Width * kStep, 0));
    for (Index i = 0; i < Width * kStep * cols; i += 16)
      __builtin_prefetch(sorted_.data() + ahead * cols + i);
    for (Index i = 0; i < Width * kStep; i += 16) __builtin_prefetch(labels_.data() + ahead + i);

    const auto [best, second, winner] = filter_.search<Width, 0>(values, stride, candidates.listed());
    HWY_ALIGN Label found[Width * kStep];
    std::uint64_t changed = 0, unsure = 0;
    for (int w = 0; w < Width; ++w) {
      const Label* labels = &labels_[leaf.begin + first + w * kStep];
      const auto old = w + 1 < Width ? hn::LoadU(di, labels) : load_first(di, labels, tail);
      hn::Store(winner[w], di, found + w * kStep);
      changed |= std::uint64_t{mask_bits(di, hn::Ne(winner[w], old))} << (w * kStep);
      unsure |=
          std::uint64_t{mask_bits(d, hn::Not(filter_.separated(best[w], second[w], hn::Set(d, rounding))))}
          << (w * kStep);
    }
    const std::uint64_t present = ~std::uint64_t{0} >> (64 - (Width - 1) * kStep - tail);
    for (std::uint64_t todo = (changed | unsure) & present; todo != 0; todo &= todo - 1) {
      const int lane = std::countr_zero(todo);
      Label label = found[lane];
      if (HWY_UNLIKELY(unsure >> lane & 1)) {
        label = recheck(leaf.begin + first + lane, candidates, worker);
        if (label == labels_[leaf.begin + first + lane]) continue;
      }
      relabel(leaf, first + lane, label, worker);
    }
  }

  HWY_NOINLINE Label recheck(Index position, const Candidates& candidates, Worker& worker) const {
    Referee referee(problem_, centres_, tree_.order[position]);
    for (const Label id : candidates.listed()) referee.offer(id);
    worker.counts.note_recheck(referee.tied());
    return referee.winner();
  }

  // Moves wait in a queue until their rows have arrived.
  HWY_INLINE void relabel(const BoxNode& leaf, Index r, Label label, Worker& worker) {
    const Index position = leaf.begin + r;
    float* staged = &worker.moved_rows[worker.queued * cols_];
    const float* values = leaf_values(leaf) + r;
    for (Index c = 0, cols = doubles_ != nullptr ? 0 : cols_; c < cols; ++c)
      staged[c] = values[c * leaf.count];
    const void* row = doubles_ != nullptr ? static_cast<const void*>(fetch_row(doubles_, position)) : staged;
    const double weight = problem_.weights != nullptr ? problem_.weights[tree_.order[position]] : 1;
    worker.moves[worker.queued] = {row, weight, std::exchange(labels_[position], label), label};
    if (++worker.queued == kMoveBatch) flush(worker);
  }

  void flush(Worker& worker) {
    sums_->apply({worker.moves.data(), static_cast<std::size_t>(worker.queued)}, worker.index, false);
    worker.counts.moved += std::exchange(worker.queued, 0);
  }

  ThreadPool& pool_;
  const KMeansProblem& problem_;
  Index rows_, cols_;
  const double* doubles_;  // Null for float data, whose copy also serves the sums.
  DirectFilter filter_;
  BoxTree tree_;
  Buffer<float> sorted_;
  Buffer<Label> labels_;
  Buffer<float> boxes_;
  Buffer<Label> owners_;  // The label of all of a node's rows, or -1 if that is not known.
  std::vector<Worker> workers_;

  // Set for the length of one assignment.
  const double* centres_ = nullptr;
  ClusterSums* sums_ = nullptr;
  Candidates all_;
};

std::unique_ptr<Assigner> make_boxes(ThreadPool& pool, const KMeansProblem& problem) {
  return visit_rows(problem.values, 0, problem.rows,
                    [&](const auto* values) { return std::make_unique<BoxAssigner>(pool, problem, values); });
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_boxes);

std::unique_ptr<Assigner> make_box_assigner(ThreadPool& pool, const KMeansProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(make_boxes)(pool, problem);
}

Index box_assigner_bytes(const KMeansProblem& problem) { return problem.rows * (17 * problem.cols / 4 + 12); }

}  // namespace botrys::kernels
#endif
