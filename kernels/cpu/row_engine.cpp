// Rows of cluster distances on the CPU. Joining two columns in every row would miss the cache once a row, so
// the joins go to a log, and a row catches up with it when it is next used.
#include "kernels/cpu/pair_source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_engine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <class T>
class Rows final : public RowEngine {
 public:
  Rows(const PairSource<T>& source, const RowProblem& problem)
      : source_(source),
        blend_(problem.blend),
        columns_(*problem.columns),
        stride_(problem.stride),
        values_(problem.rows * problem.stride),
        to_points_(problem.batch * source.points.padded()),
        seen_(problem.rows) {}

  void fill(const PointGroups& groups, std::span<const Place> rows) override {
    members_.gather(source_, groups.places);
    const Index panels = source_.points.padded() / kPanel;
    const bool alone = width() == source_.points.count && log_.empty();  // Each point is a column.
    const auto target = [&](Index g) { return alone ? row(rows[g]) : &to_points_[g * panels * kPanel]; };
    const Index grain = grain_for(std::ssize(groups.places) * (source_.points.cols + 16));
    source_.pool.parallel_for(panels, lesser(greater<Index>(grain, 8), ceil_div(panels, source_.pool.size())),
                              [&](Index begin, Index end, int) {
                                for (Index p = begin; p < end; ++p) blend_members(groups, p, target);
                              });
    for (const Place r : rows) seen_[r] = std::ssize(log_);
    if (alone) return;
    for_rows(groups.count(), [&](Index g) { blend_columns(target(g), row(rows[g])); });
  }

  void join(std::span<const RowJoin> joins) override {
    for_rows(std::ssize(joins), [&](Index j) {
      if (joins[j].kept_row < 0) return;
      double* HWY_RESTRICT kept = current(joins[j].kept_row);
      const double* HWY_RESTRICT gone = current(joins[j].gone_row);
      const double share = joins[j].share;
      const Blend blend = blend_;
      for (Index c = 0, end = width(); c < end; ++c) kept[c] = blended(blend, kept[c], gone[c], share);
    });
    for (const RowJoin& join : joins) log_.push_back({join.kept, join.gone, join.share});
  }

  void nearest(std::span<const RowQuery> queries, Neighbour* out) override {
    for (; known_ < std::ssize(log_) && !spreads_.empty(); ++known_) {
      copy_state(log_[known_].kept);
      copy_state(log_[known_].gone);
    }
    if (spreads_.empty()) {
      spreads_.assign(round_up(width(), kPanel), NAN);
      inverses_.assign(spreads_.size(), 1);
      for (Place c = 0; c < width(); ++c) copy_state(c);
      known_ = std::ssize(log_);
    }
    for_rows(std::ssize(queries),
             [&](Index q) { out[q] = least(current(queries[q].row), queries[q].column); });
  }

  void narrow(std::span<const Place> columns, std::span<const Place> rows) override {
    source_.pool.parallel_for(std::ssize(rows), grain_for(stride_), [&](Index begin, Index end, int) {
      for (Index r = begin; r < end; ++r) {
        double* values = current(rows[r]);
        for (std::size_t c = 0; c < columns.size(); ++c) values[c] = values[columns[c]];
      }
    });
    stride_ /= 2;
    seen_.assign(2 * seen_.size(), 0);
    log_.clear();
    spreads_.clear();
  }

 private:
  struct Logged {
    Place kept, gone;
    double share;
  };

  Index width() const { return std::ssize(columns_.states); }
  double* row(Place r) const { return &values_[r * stride_]; }

  void copy_state(Place c) {
    spreads_[c] = columns_.states[c].spread, inverses_[c] = columns_.states[c].inverse;
  }

  template <class Body>
  void for_rows(Index count, const Body& body) const {
    source_.pool.parallel_for(count, grain_for(8 * width()), [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) body(i);
    });
  }

  double* current(Place r) {
    double* values = row(r);
    const Blend blend = blend_;
    for (const Logged& join : std::span(log_).subspan(seen_[r]))
      values[join.kept] = blended(blend, values[join.kept], values[join.gone], join.share);
    seen_[r] = std::ssize(log_);
    return values;
  }

  // From each group to one panel of points.
  template <class Target>
  void blend_members(const PointGroups& groups, Index panel, const Target& target) const {
    DistanceTile<T> tile;
    Index loaded = -1;
    for (Index g = 0; g < groups.count(); ++g) {
      double* out = target(g) + panel * kPanel;
      for (Index j = groups.starts[g]; j < groups.starts[g + 1]; j = (loaded + 1) * kPanel) {
        const Index base = j / kPanel * kPanel;
        if (std::exchange(loaded, j / kPanel) != j / kPanel) {
          source_.measure(source_.points.panel(panel), members_.points().panel(loaded), 0,
                          static_cast<int>(lesser<Index>(kPanel, members_.points().count - base)), tile);
        }
        add_members(tile, &groups.shares[base], j - base, lesser<Index>(kPanel, groups.starts[g + 1] - base),
                    j == groups.starts[g], out);
      }
    }
  }

  HWY_INLINE void add_members(const DistanceTile<T>& tile, const double* shares, Index begin, Index end,
                              bool first, double* HWY_RESTRICT out) const {
    if (first) std::fill_n(out, kPanel, 0.0);
    const Tag<double> d;
    constexpr auto kVectors = std::min<Index>(8, kPanel / kLanes<double>);
    const auto accumulate = [&](const auto& combine) HWY_ATTR {
      for (Index i = 0; i < kPanel; i += kVectors * kLanes<double>) {
        Vec<double> sums[kVectors];
#pragma GCC unroll 8
        for (Index v = 0; v < kVectors; ++v) sums[v] = hn::LoadU(d, out + i + v * kLanes<double>);
        for (Index j = begin; j < end; ++j) {
          const auto weight = hn::Set(d, shares[j]);
#pragma GCC unroll 8
          for (Index v = 0; v < kVectors; ++v)
            sums[v] = combine(load_doubles(&tile.at[j][i + v * kLanes<double>]), weight, sums[v]);
        }
#pragma GCC unroll 8
        for (Index v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, out + i + v * kLanes<double>);
      }
    };
    // Sums are float64 for float32 distances too, so that their rounding stays below get_tie_tolerance.
    if (blend_ == Blend::maximum) {
      accumulate([](auto distance, auto /*weight*/, auto sum) HWY_ATTR { return hn::Max(distance, sum); });
    } else if (blend_ == Blend::mean) {
      accumulate([](auto distance, auto weight, auto sum)
                     HWY_ATTR { return hn::MulAdd(distance, weight, sum); });
    } else {
      accumulate([](auto distance, auto weight, auto sum)
                     HWY_ATTR { return hn::MulAdd(hn::Mul(distance, weight), distance, sum); });
    }
  }

  void blend_columns(const double* HWY_RESTRICT from, double* HWY_RESTRICT to) const {
    const Place* column_of = columns_.column_of.data();
    const Index points = source_.points.count, columns = width();
    std::fill_n(to, columns, 0.0);
    if (blend_ == Blend::maximum) {
      for (Index p = 0; p < points; ++p) to[column_of[p]] = greater(to[column_of[p]], from[p]);
      return;
    }
    const double *weights = columns_.weights.data(), *scales = columns_.scales.data();
    for (Index p = 0; p < points; ++p) to[column_of[p]] += weights[p] * from[p];
    for (Index c = 0; c < columns; ++c) to[c] *= scales[c];
  }

  Neighbour least(const double* values, Place own) const {
    const Tag<double> d;
    const ColumnState state = columns_.states[own];
    const auto spread = hn::Set(d, state.spread), inverse = hn::Set(d, state.inverse);
    const double *spreads = spreads_.data(), *inverses = inverses_.data();
    Neighbour best = Neighbour::none();
    auto limit = hn::Set(d, best.cost);
    for (Index c = 0, end = width(); c < end; c += kLanes<double>) {
      const auto value = hn::Sub(hn::LoadU(d, values + c), hn::Add(spread, hn::LoadU(d, spreads + c)));
      const auto near = hn::Le(value, hn::Mul(limit, hn::Add(inverse, hn::LoadU(d, inverses + c))));
      if (HWY_LIKELY(hn::AllFalse(d, near))) continue;
      for (std::uint32_t left = mask_bits(d, near); left != 0; left &= left - 1) {
        const auto column = static_cast<Place>(c + std::countr_zero(left));
        const Neighbour found{column_cost(values[column], state, columns_.states[column]), column,
                              columns_.names[column]};
        if (column != own) best = select_nearer(best, found, get_tie_tolerance(blend_));
      }
      limit = hn::Set(d, just_above(best.cost));
    }
    return best;
  }

  PairSource<T> source_;
  Blend blend_;
  const RowColumns& columns_;
  Index stride_;
  Buffer<double> values_, to_points_;
  Gathered<T> members_;
  std::vector<Logged> log_;
  std::vector<Index> seen_;  // How much of the log each row has had.
  std::vector<double> spreads_, inverses_;
  Index known_ = 0;  // How much of it these two have had.
};

std::unique_ptr<RowEngine> make_rows(const AnyPairSource& source, const RowProblem& problem) {
  if (source.index() == 0) return std::make_unique<Rows<float>>(std::get<0>(source), problem);
  return std::make_unique<Rows<double>>(std::get<1>(source), problem);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_rows);

std::unique_ptr<RowEngine> make_row_engine(const AnyPairSource& source, const RowProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(make_rows)(source, problem);
}

}  // namespace botrys::kernels
#endif
