// Swap costs on the CPU. Candidates lie across lanes, and their sums stay in registers over a tile.
#include "kernels/cpu/pair_source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/swap_engine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <class T>
struct Term {
  T first, rise, weight;
};

template <class T>
void set_terms(const SwapState& state, std::vector<Term<T>>& terms) {
  terms.resize(state.places.size());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const auto first = static_cast<T>(state.first[i]);
    terms[i] = {first, static_cast<T>(state.second[i]) - first, static_cast<T>(state.weights[i])};
  }
}

// Leaves out the filling.
template <class T>
HWY_INLINE Place real_end(const std::vector<Term<T>>& terms, Place begin, Place end) {
  while (end > begin && terms[end - 1].weight == 0) --end;
  return end;
}

// The SwapParts of a panel of candidates.
struct alignas(64) PanelSums {
  double gains[kPanel], losses[kPanel];

  /// `row(j)` has point j's distances to the candidates.
  template <class T, class Row>
  HWY_INLINE void add_run(const Row& row, const Term<T>* terms, Index begin, Index end) {
    constexpr auto kVectors = lesser<Index>(kHas32Registers ? 8 : 4, kPanel / kLanes<T>);
    const Tag<T> d;
    HWY_ALIGN T sums[2][kPanel];
    for (Index i = 0; i < kPanel; i += kVectors * kLanes<T>) {
      Vec<T> gain[kVectors], loss[kVectors];
#pragma GCC unroll 8
      for (Index v = 0; v < kVectors; ++v) gain[v] = loss[v] = hn::Zero(d);
      for (Index j = begin; j < end; ++j) {
        const auto first = hn::Set(d, terms[j].first), rise = hn::Set(d, terms[j].rise);
        const auto weight = hn::Set(d, terms[j].weight);
        const T* distances = row(j) + i;
#pragma GCC unroll 8
        for (Index v = 0; v < kVectors; ++v) {
          const auto change = hn::Sub(hn::Load(d, distances + v * kLanes<T>), first);
          gain[v] = hn::NegMulAdd(hn::Min(change, hn::Zero(d)), weight, gain[v]);
          loss[v] = hn::MulAdd(hn::Min(hn::Max(change, hn::Zero(d)), rise), weight, loss[v]);
        }
      }
#pragma GCC unroll 8
      for (Index v = 0; v < kVectors; ++v) {
        hn::Store(gain[v], d, &sums[0][i + v * kLanes<T>]);
        hn::Store(loss[v], d, &sums[1][i + v * kLanes<T>]);
      }
    }
    add(sums[0], sums[1]);
  }

  template <class T>
  HWY_INLINE void add(const T* more_gains, const T* more_losses) {
    const Tag<double> d;
    for (Index i = 0; i < kPanel; i += kLanes<double>) {
      hn::Store(hn::Add(hn::Load(d, gains + i), load_doubles(more_gains + i)), d, gains + i);
      hn::Store(hn::Add(hn::Load(d, losses + i), load_doubles(more_losses + i)), d, losses + i);
    }
  }
};
static_assert(kPanel <= kSwapRun);

// best_swap for a panel of candidates. `add_segment(s, sums)` adds one segment's parts.
template <class AddSegment>
HWY_INLINE void best_swaps(std::span<const SwapSegment> segments, const AddSegment& add_segment, Index count,
                           SwapCost* out) {
  const Tag<double> d;
  PanelSums sums{};
  HWY_ALIGN double least[kPanel], medoids[kPanel] = {};
  std::fill_n(least, kPanel, kInfinity<double>);
  for (Index s = 0; s < std::ssize(segments); ++s) {
    add_segment(s, sums);
    if (s + 1 < std::ssize(segments) && segments[s + 1].medoid == segments[s].medoid) continue;
    const auto medoid = hn::Set(d, segments[s].medoid);
    for (Index i = 0; i < kPanel; i += kLanes<double>) {
      const auto loss = hn::Load(d, sums.losses + i), best = hn::Load(d, least + i);
      hn::Store(hn::IfThenElse(hn::Lt(loss, best), medoid, hn::Load(d, medoids + i)), d, medoids + i);
      hn::Store(hn::Min(loss, best), d, least + i);
      hn::Store(hn::Zero(d), d, sums.losses + i);
    }
  }
  for (Index i = 0; i < count; ++i) out[i] = {sums.gains[i], least[i], static_cast<Label>(medoids[i])};
}

template <class T>
class Swaps final : public SwapEngine {
 public:
  explicit Swaps(const PairSource<T>& source) : source_(source) {}

  void set_state(const SwapState& state) override {
    state_ = &state;
    points_.gather(source_, state.places);
    set_terms(state, terms_);
  }

  void costs(std::span<const Place> candidates, SwapCost* out) override {
    candidates_.gather(source_, candidates);
    const Index panels = candidates_.points().padded() / kPanel, segments = std::ssize(state_->segments);
    if (parts_.size() < segments * panels) parts_ = Buffer<PanelSums>(segments * panels);
    // Neighbouring tasks share a segment, which then stays in cache.
    const Index grain = grain_for(std::ssize(terms_) / segments * (source_.points.cols + 8));
    source_.pool.parallel_for(segments * panels, grain, [&](Index begin, Index end, int) {
      for (Index t = begin; t < end; ++t)
        sweep(candidates_.points().panel(t % panels), state_->segments[t / panels], parts_[t]);
    });
    source_.pool.parallel_for(panels, grain_for(segments * kPanel), [&](Index begin, Index end, int) {
      for (Index p = begin; p < end; ++p) {
        const auto add_segment = [&](Index s, PanelSums& sums) {
          sums.add(parts_[s * panels + p].gains, parts_[s * panels + p].losses);
        };
        best_swaps(state_->segments, add_segment, lesser<Index>(kPanel, std::ssize(candidates) - p * kPanel),
                   out + p * kPanel);
      }
    });
  }

 private:
  void sweep(const T* own, const SwapSegment& segment, PanelSums& out) const {
    const Tag<T> d;
    DistanceTile<T> tile;
    const PairPoints<T>& points = points_.points();
    Place stop = segment.end;
    if (state_->tails[segment.end / kSwapGroup - 1].reach < kInfinity<double>) {
      const int at = segment.medoid % kPanel;
      source_.measure(own, points.panel(segment.medoid / kPanel), at, at + 1, tile);
      auto least = hn::Load(d, tile.at[at]);
      for (Index i = kLanes<T>; i < kPanel; i += kLanes<T>)
        least = hn::Min(least, hn::Load(d, &tile.at[at][i]));
      stop = affected_end(segment, state_->tails.data(), least_lane<T>(least));
    }
    const double rest = stop < segment.end ? state_->tails[stop / kSwapGroup].loss : 0;
    for (Index i = 0; i < kPanel; ++i) out.gains[i] = 0, out.losses[i] = rest;
    stop = real_end(terms_, segment.begin, stop);
    for (Index j = segment.begin; j < stop; j = (j / kPanel + 1) * kPanel) {
      const Index base = j / kPanel * kPanel;
      const auto begin = static_cast<int>(j - base),
                 end = static_cast<int>(lesser<Index>(kPanel, stop - base));
      source_.measure(own, points.panel(j / kPanel), begin, end, tile);
      out.add_run([&](Index row) { return tile.at[row]; }, &terms_[base], begin, end);
    }
  }

  PairSource<T> source_;
  const SwapState* state_ = nullptr;
  Gathered<T> points_, candidates_;
  std::vector<Term<T>> terms_;
  Buffer<PanelSums> parts_;
};

// A candidate's costs come with those of its whole panel, and last until the state changes. Without a table,
// the distances to the panel are computed again each time.
template <class T>
class TableSwaps final : public SwapEngine {
 public:
  explicit TableSwaps(const PairSource<T>& source) : source_(source), costs_(source.points.padded()) {}

  void set_state(const SwapState& state) override {
    state_ = &state;
    set_terms(state, terms_);
    known_.assign(costs_.size() / kPanel, 0);
  }

  void costs(std::span<const Place> candidates, SwapCost* out) override {
    wanted_.clear();
    for (const Place candidate : candidates) {
      if (std::exchange(known_[candidate / kPanel], 1) == 0) wanted_.push_back(candidate / kPanel);
    }
    const Index count = source_.points.count, grain = count <= kSerialTable ? count : grain_for(16 * count);
    source_.pool.parallel_for(std::ssize(wanted_), grain, [&](Index begin, Index end, int) {
      for (Index p = begin; p < end; ++p) sweep(wanted_[p]);
    });
    for (const Place candidate : candidates) *out++ = costs_[candidate];
  }

 private:
  void sweep(Index panel) {
    const PairPoints<T>& points = source_.points;
    const Buffer<T> computed_strip(source_.table == nullptr ? points.padded() * kPanel : 0);
    for (Index first = 0; source_.table == nullptr && first < points.count; first += kPanel) {
      source_.tile(source_.metric, points, points.panel(panel), points.panel(first / kPanel), 0,
                   static_cast<int>(std::min<Index>(kPanel, points.count - first)),
                   &computed_strip[first * kPanel]);
    }
    const T* strip =
        source_.table == nullptr ? computed_strip.data() : source_.table + source_.table_at(0, panel);
    const Place* places = state_->places.data();
    const auto row = [&](Index j) { return strip + Index{places[j]} * kPanel; };
    const auto add_segment = [&](Index s, PanelSums& sums) {
      const SwapSegment& segment = state_->segments[s];
      for (Index j = segment.begin, end = real_end(terms_, segment.begin, segment.end); j < end;
           j += kSwapRun)
        sums.add_run(row, terms_.data(), j, lesser(j + kSwapRun, end));
    };
    best_swaps(state_->segments, add_segment, kPanel, &costs_[panel * kPanel]);
  }

  PairSource<T> source_;
  const SwapState* state_ = nullptr;
  std::vector<Term<T>> terms_;
  Buffer<SwapCost> costs_;
  std::vector<char> known_;
  std::vector<Place> wanted_;
};

template <class T>
std::unique_ptr<SwapEngine> create_swaps(const PairSource<T>& source, bool uses_table_order) {
  if (uses_table_order) return std::make_unique<TableSwaps<T>>(source);
  return std::make_unique<Swaps<T>>(source);
}

std::unique_ptr<SwapEngine> make_swaps(const AnyPairSource& source, bool uses_table_order) {
  return source.index() == 0 ? create_swaps(std::get<0>(source), uses_table_order)
                             : create_swaps(std::get<1>(source), uses_table_order);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_swaps);

std::unique_ptr<SwapEngine> make_swap_engine(const AnyPairSource& source, bool uses_table_order) {
  return HWY_DYNAMIC_DISPATCH(make_swaps)(source, uses_table_order);
}

}  // namespace botrys::kernels
#endif
