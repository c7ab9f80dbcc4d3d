#include "kernels/cpu/dense_linkage.h"

#include "kernels/cpu/pair_tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense_linkage.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/dense_points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

// Prim's algorithm. The points outside the tree come first, each with its least edge into it.
std::vector<PlacePair> span_points(const TreeProblem& problem) {
  const Tag<double> d;
  DensePoints points(problem, true);
  const Index count = problem.points.count(), padded = round_up(count, kBlock) + kBlock;
  const Buffer<double> storage(4 * padded, kInfinity<double>);
  double *costs = storage.data(), *ends = costs + padded, *places = ends + padded, *row = places + padded;
  std::iota(places, places + count, 0);
  const auto edge_at = [&](Index i) {
    return std::pair(static_cast<Place>(lesser(places[i], ends[i])),
                     static_cast<Place>(greater(places[i], ends[i])));
  };
  std::vector<PlacePair> edges;
  edges.reserve(count);
  for (Index outside = count - 1; outside > 0; --outside) {
    points.measure(outside, 0, outside, row);
    const auto newest = hn::Set(d, places[outside]), infinity = hn::Set(d, kInfinity<double>);
    hn::StoreU(infinity, d, row + outside);
    auto least = infinity;
    for (Index i = 0; i < outside; i += kLanes<double>) {
      const auto cost = hn::Load(d, row + i);
      const auto old = hn::Load(d, costs + i), end = hn::Load(d, ends + i), now = hn::Min(cost, old);
      const auto tied = hn::IfThenElse(hn::Eq(cost, old), hn::Min(newest, end), end);
      hn::Store(hn::IfThenElse(hn::Lt(cost, old), newest, tied), d, ends + i);
      hn::Store(now, d, costs + i);
      least = hn::Min(least, now);
    }
    least = hn::MinOfLanes(d, least);
    Index next = -1;
    for (Index i = 0; i < outside; i += kLanes<double>) {
      for (auto left = mask_bits(d, hn::Eq(hn::Load(d, costs + i), least)); left != 0; left &= left - 1) {
        if (const Index tie = i + std::countr_zero(left); next < 0 || edge_at(tie) < edge_at(next))
          next = tie;
      }
    }
    const auto [low, high] = edge_at(next);
    edges.push_back({points.is_squared() ? std::sqrt(costs[next]) : costs[next], low, high});
    points.swap(next, outside - 1);
    std::swap(places[next], places[outside - 1]);
    costs[next] = costs[outside - 1], ends[next] = ends[outside - 1];
    costs[outside - 1] = kInfinity<double>;
  }
  return edges;
}

// Each cluster has a lower bound on its costs to those after it, and only the least bound is made exact
// (Müllner 2011).
class Bounded : public DenseClusters {
 public:
  PlacePair closest() final {
    const Tag<double> d;
    for (;;) {
      const Least top =
          first_least(0, count_, rule_.tie_tolerance, [&](Index i) { return hn::Load(d, bounds_ + i); });
      if (!(top.value < kInfinity<double>)) return {top.value, 0, 0};
      if (!is_exact(top.at)) search(top.at, row(top.at));
      if (bounds_[top.at] > std::max(top.value, top.value * (1 + rule_.tie_tolerance))) continue;
      low_ = top.at, high_ = slots_[low_].nearest;
      return {bounds_[low_], slots_[low_].place, slots_[high_].place};
    }
  }

  void join(const Join& join) final {
    inverses_[low_] = join.inverse;
    gone_[high_] = bounds_[high_] = kInfinity<double>;
    slots_[low_].changed = slots_[high_].changed = ++joins_;
    search(low_, blend(join.kept == slots_[high_].place, join.share));
    tidy();
  }

 protected:
  struct Slot {
    Place place, nearest = 0;
    Place searched = -1, changed = 0;  // How many joins had been made by then.
  };

  explicit Bounded(const DenseRule& rule)
      : rule_(rule),
        count_(std::ssize(rule.inverses)),
        padded_(round_up(count_, kBlock)),
        slots_(count_),
        storage_(3 * padded_, kInfinity<double>) {
    for (Place p = 0; p < count_; ++p) slots_[p].place = p, gone_[p] = 0, inverses_[p] = rule.inverses[p];
  }

  /// The blended distances from a cluster to those after it.
  virtual const double* row(Index position) = 0;

  /// Makes one cluster at low_ of that and high_, and returns its row. If costs can fall, it lowers the
  /// bounds before it.
  virtual const double* blend(bool from_high, double share) = 0;

  virtual void tidy() {}

  bool can_fall() const { return rule_.blend == Blend::mean_square && !rule_.ward; }

  bool is_exact(Index position) const {
    const Slot& slot = slots_[position];
    return slot.searched >= (can_fall() ? joins_ : slots_[slot.nearest].changed);
  }

  void search(Index position, const double* values) {
    const Tag<double> d;
    const auto own = hn::Set(d, inverses_[position]);
    const Least least = first_least(position + 1, count_, rule_.tie_tolerance, [&](Index i) {
      const auto value = hn::Load(d, values + i);
      return hn::Add(rule_.ward ? hn::Div(value, hn::Add(own, hn::Load(d, inverses_ + i))) : value,
                     hn::Load(d, gone_ + i));
    });
    bounds_[position] = least.value;
    slots_[position].nearest = static_cast<Place>(least.at), slots_[position].searched = joins_;
  }

  DenseRule rule_;
  Index count_, padded_, low_ = 0, high_ = 0;
  Place joins_ = 0;
  std::vector<Slot> slots_;
  Buffer<double> storage_;
  double *bounds_ = storage_.data(), *inverses_ = bounds_ + padded_;
  double* gone_ = inverses_ + padded_;  // Infinite, or 0 for a live cluster.
};

class DenseCentroids final : public Bounded {
 public:
  DenseCentroids(const TreeProblem& problem, const DenseRule& rule)
      : Bounded(rule), points_(problem, true), row_(padded_), live_(count_) {
    for (Index p = 0; p < count_; ++p) search(p, row(p));
  }

 private:
  const double* row(Index position) override {
    points_.measure(position, position + 1, count_, row_.data());
    return row_.data();
  }

  const double* blend(bool from_high, double share) override {
    points_.mix(from_high ? high_ : low_, from_high ? low_ : high_, share, low_);
    if (!can_fall()) return row(low_);
    const Tag<double> d;
    points_.measure(low_, 0, count_, row_.data());
    for (Index i = 0; i < low_; i += kLanes<double>) {
      const auto old = hn::Load(d, bounds_ + i),
                 cost = hn::Add(hn::Load(d, &row_[i]), hn::Load(d, gone_ + i));
      hn::Store(hn::IfThenElse(hn::FirstN(d, lesser(low_ - i, kLanes<double>)), hn::Min(cost, old), old), d,
                bounds_ + i);
    }
    return row_.data();
  }

  // Closes the gaps once they are a third of the positions.
  void tidy() override {
    if (3 * --live_ > 2 * count_ || count_ <= 2 * kBlock) return;
    Index to = 0;
    for (Index from = 0; from < count_; ++from) {
      if (gone_[from] != 0) continue;
      points_.swap(from, to);
      bounds_[to] = bounds_[from], inverses_[to] = inverses_[from], gone_[to] = 0;
      slots_[to++] = {slots_[from].place};
    }
    for (count_ = to; to < round_up(count_, kBlock); ++to) bounds_[to] = gone_[to] = kInfinity<double>;
  }

  DensePoints points_;
  Buffer<double> row_;
  Index live_;
};

// A row begins with the block that holds the next cluster.
class DenseTable final : public Bounded {
 public:
  explicit DenseTable(const DenseRule& rule) : Bounded(rule), offsets_(count_), live_(count_) {
    Index size = 0;
    for (Place p = 0; p < count_; ++p) {
      offsets_[p] = size - first_of(p), live_[p] = p;
      size += padded_ - first_of(p);
    }
    values_ = Buffer<double>(size);
  }

  void fill(ThreadPool& pool, const TreeProblem& problem, const OnShare& on_share) {
    const DensePoints points(problem, rule_.blend == Blend::mean_square);
    const Index stretch = round_up(4096 / problem.points.cols + 1, kBlock);  // It stays in L1.
    in_bands(pool, kBlock, problem.points.cols, !points.is_squared(), on_share, [&](Index begin, Index end) {
      for (Index left = begin; left < count_; left += stretch) {
        for (Index p = begin; p < end; ++p)
          points.measure(p, greater(left, p + 1), lesser(left + stretch, count_), cells(p));
      }
    });
  }

  template <class T>
  void fill(ThreadPool& pool, const PairMetric& metric, const PairPoints<T>& points,
            const OnShare& on_share) {
    const PairTile<T> measure = pair_tile(T{});
    in_bands(pool, kPanel, points.cols, true, on_share, [&](Index begin, Index end) {
      DistanceTile<T> tile;
      for (Index left = begin; left < count_; left += kPanel) {
        measure(metric, points, points.panel(left / kPanel), points.panel(begin / kPanel), 0,
                static_cast<int>(end - begin), tile.at[0]);
        for (Index p = begin; p < end; ++p) {
          double* to = cells(p);
          for (Index c = greater(left, first_of(p)), stop = lesser(left + kPanel, padded_); c < stop; ++c)
            to[c] = tile.at[p - begin][c - left];
        }
      }
    });
  }

 private:
  static Index first_of(Index position) { return (position + 1) & -kBlock; }

  double* cells(Index position) const { return &values_[offsets_[position]]; }
  const double* row(Index position) override { return cells(position); }

  template <class Fill>
  void in_bands(ThreadPool& pool, Index height, Index cols, bool unsquared, const OnShare& on_share,
                const Fill& fill) {
    const Index bands = ceil_div(count_, height);
    const bool worth_threads = count_ * count_ * (cols + 16) > 4'000'000;
    pool.parallel_for(bands, worth_threads ? 1 : bands, [&](Index first, Index last, int worker) {
      if (worker == 0) on_share(1 - std::pow(1 - static_cast<double>(first) / static_cast<double>(bands), 2));
      for (Index begin = first * height; begin < lesser(last * height, count_); begin += height) {
        const Index end = lesser(begin + height, count_);
        fill(begin, end);
        for (Index p = begin; p < end; ++p) {
          double* values = cells(p);
          for (Index c = first_of(p); c < padded_ && unsquared && rule_.blend == Blend::mean_square; ++c)
            values[c] *= values[c];
          search(p, values);
        }
      }
    });
  }

  // The formulas of Lance and Williams.
  const double* blend(bool from_high, double share) override {
    const Tag<double> d;
    const Index low = low_, high = high_;
    double *own = cells(low), *other = cells(high);
    const bool largest = rule_.blend == Blend::maximum, falls = can_fall();
    const double cut = rule_.blend == Blend::mean_square ? share * (1 - share) * own[high] : 0;
    const auto mix = [=](double x, double y) {
      return largest ? greater(x, y) : (from_high ? toward(y, x, share) : toward(x, y, share)) - cut;
    };
    Place* live = live_.data();
    for (; *live < low; ++live) {
      double* values = cells(*live);
      values[low] = mix(values[low], values[high]);
      if (falls) bounds_[*live] = lesser(bounds_[*live], values[low]);
    }
    for (++live; *live < high; ++live) own[*live] = mix(own[*live], cells(*live)[high]);
    live_.erase(live_.begin() + (live - live_.data()));

    const Index first = (high + 1) & -kLanes<double>;
    auto done = hn::FirstN(d, high + 1 - first);
    for (Index i = first; i < count_; i += kLanes<double>, done = hn::FirstN(d, 0)) {
      const auto x = hn::Load(d, own + i), y = hn::Load(d, other + i);
      const auto kept = from_high ? y : x, gone = from_high ? x : y;
      const auto mixed = largest ? hn::Max(x, y) : kept + hn::Set(d, share) * (gone - kept) - hn::Set(d, cut);
      hn::Store(hn::IfThenElse(done, x, mixed), d, own + i);
    }
    return own;
  }

  std::vector<Index> offsets_;
  std::vector<Place> live_;
  Buffer<double> values_;
};

std::unique_ptr<DenseClusters> make_dense_centroids(const TreeProblem& problem, const DenseRule& rule) {
  return std::make_unique<DenseCentroids>(problem, rule);
}

std::unique_ptr<DenseClusters> make_dense_table(ThreadPool& pool,
                                                std::variant<const TreeProblem*, const PairProblem*> problem,
                                                const DenseRule& rule, const OnShare& on_share) {
  auto table = std::make_unique<DenseTable>(rule);
  if (problem.index() == 0) {
    table->fill(pool, *std::get<0>(problem), on_share);
  } else {
    const PairProblem& pairs = *std::get<1>(problem);
    std::visit([&](const auto& points) { table->fill(pool, pairs.metric, points, on_share); }, pairs.points);
  }
  return table;
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(span_points);
HWY_EXPORT(make_dense_centroids);
HWY_EXPORT(make_dense_table);

std::vector<PlacePair> dense_spanning_tree(const TreeProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(span_points)(problem);
}

std::unique_ptr<DenseClusters> dense_centroids(const TreeProblem& problem, const DenseRule& rule) {
  return HWY_DYNAMIC_DISPATCH(make_dense_centroids)(problem, rule);
}

std::unique_ptr<DenseClusters> dense_table(ThreadPool& pool,
                                           std::variant<const TreeProblem*, const PairProblem*> problem,
                                           const DenseRule& rule, const OnShare& on_share) {
  return HWY_DYNAMIC_DISPATCH(make_dense_table)(pool, problem, rule, on_share);
}

}  // namespace botrys::kernels
#endif
