// Nearest points and nearest centroids by a scan of all. Those that are scanned lie across lanes, so that a
// few queries fill the vectors as well as many.
#include <numeric>

#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/pair_source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/scan_engines.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <class T, class Probe>
class Scanner {
 public:
  /// `positions` are the queries' own in the source, whose weights are the tags.
  void scan(const PairSource<T>& source, const typename Probe::Setting& setting,
            std::span<const Place> queries, std::span<const Place> positions, int count, Neighbour* heaps) {
    queries_.gather(source, positions, true);
    const Index total = std::ssize(queries), down = ceil_div(total, kPanel),
                panels = source.points.padded() / kPanel;
    // With few queries the threads share the points. Each share has heaps of its own.
    const Index work = panels * lesser<Index>(total + 3, kPanel) * (source.points.cols + 4);
    const Index wanted =
        source.pool.size() == 1 ? 1 : ceil_div((down == 1 ? 1 : 4) * source.pool.size(), down);
    const Index shares = std::clamp<Index>(lesser(work / 4096, wanted), 1, panels);
    spare_.clear();
    for (Index s = 1; s < shares; ++s) spare_.insert(spare_.end(), heaps, heaps + total * count);
    source.pool.parallel_for(down * shares, 1, [&](Index task, Index, int) {
      const Index share = task % shares, top = task / shares * kPanel,
                  rows = lesser<Index>(kPanel, total - top);
      Neighbour* found = share == 0 ? heaps : &spare_[(share - 1) * total * count];
      Probe probes[kPanel];
      for (Index j = 0; j < rows; ++j)
        probes[j].start(setting, queries[top + j], found + (top + j) * count, count);
      DistanceTile<T> tile;
      for (Index p = panels * share / shares; p < panels * (share + 1) / shares; ++p) {
        source.measure(source.points.panel(p), queries_.points().panel(top / kPanel), 0,
                       static_cast<int>(rows), tile);
        for (Index j = 0; j < rows; ++j)
          sift(setting, probes[j], tile.at[j], source.points.weights + p * kPanel, p);
      }
      for (Index j = 0; j < rows; ++j) probes[j].finish(setting);
    });
    offer_shares(spare_, total, count, heaps);
  }

 private:
  static HWY_INLINE auto passes(const Probe& probe, const T* distances, const T* tags) {
    const Tag<T> d;
    const auto distance = hn::Load(d, distances), tag = hn::LoadU(d, tags);
    const auto limit = hn::Set(d, probe.limit), own = hn::Set(d, probe.own);
    if constexpr (Probe::kScalesLimit) return hn::Le(distance, hn::Mul(limit, hn::Add(own, tag)));
    return hn::AndNot(hn::Eq(tag, own), hn::Le(distance, limit));
  }

  static HWY_INLINE void sift(const typename Probe::Setting& setting, Probe& probe, const T* distances,
                              const T* tags, Index panel) {
    const Tag<T> d;
    auto any = passes(probe, distances, tags);
    for (Index i = kLanes<T>; i < kPanel; i += kLanes<T>)
      any = hn::Or(any, passes(probe, distances + i, tags + i));
    if (HWY_LIKELY(hn::AllFalse(d, any))) return;
    for (Index i = 0; i < kPanel; i += kLanes<T>) {
      for (std::uint32_t left = ~0U; (left &= mask_bits(d, passes(probe, distances + i, tags + i))) != 0;
           left &= left - 1) {
        const Index lane = i + std::countr_zero(left);
        probe.consider(setting, panel * kPanel + lane, distances[lane], tags[lane]);
      }
    }
  }

  Gathered<T> queries_;
  std::vector<Neighbour> spare_;
};

template <class T>
class PointScan final : public NeighbourEngine {
 public:
  PointScan(const PairSource<T>& source, std::span<const Place> names)
      : source_(source), names_(names), tags_(source.points.padded()) {
    source_.points.weights = tags_.data();
    for (Place p = 0; p < std::ssize(names); ++p) tags_[p] = group_tag<T>(p);
  }

  void set_groups(std::span<const Place> groups) override {
    std::ranges::transform(groups, tags_.begin(), [](Place group) { return group_tag<T>(group); });
  }

  void search(std::span<const Place> queries, int count, Neighbour* heaps) override {
    scanner_.scan(source_, {tags_.data(), names_.data(), source_.points.count}, queries, queries, count,
                  heaps);
  }

 private:
  PairSource<T> source_;
  std::span<const Place> names_;
  std::vector<T> tags_;
  Scanner<T, PointProbe<T>> scanner_;
};

class CentroidScan final : public ClusterEngine {
 public:
  CentroidScan(ThreadPool& pool, CentroidProblem problem)
      : problem_(std::move(problem)),
        padded_(round_up(problem_.points.count(), kPanel)),
        inverses_(problem_.points.inverses.begin(), problem_.points.inverses.end()),
        names_(problem_.points.names.begin(), problem_.points.names.end()),
        places_(2 * padded_),
        floats_(padded_ * (problem_.points.cols + 2)),
        rules_(problem_.points.cols),
        all_{problem_.points.values.data(),
             inverses_.data(),
             problem_.origin.data(),
             names_.data(),
             places_.data(),
             &places_[padded_],
             &floats_[2 * padded_],
             floats_.data(),
             &floats_[padded_],
             problem_.points.cols,
             0,
             problem_.scale},
        source_{pool, {}, {all_.panels, all_.tags, rules_.data(), 0, all_.cols, {}}} {
    std::vector<Place> live(names_.size());
    std::iota(live.begin(), live.end(), 0);
    keep(live);
  }

  void nearest(std::span<const Place> queries, Neighbour* out) override {
    positions_.clear();
    for (const Place query : queries) positions_.push_back(all_.position_of[query]);
    std::fill_n(out, queries.size(), Neighbour::none());
    scanner_.scan(source_, all_, queries, positions_, 1, out);
  }

  void join(std::span<const Join> joins) override {
    source_.pool.parallel_for(std::ssize(joins), grain_for(8 * all_.cols), [&](Index begin, Index end, int) {
      for (Index j = begin; j < end; ++j) all_.join(joins[j]);
    });
  }

  void keep(std::span<const Place> live) override {
    source_.points.count = all_.count = std::ssize(live);
    source_.pool.parallel_for(source_.points.padded(), kPanel * grain_for(kPanel * all_.cols),
                              [&](Index begin, Index end, int) {
                                for (Index p = begin; p < end; ++p)
                                  all_.settle(p, p < all_.count ? live[p] : -1);
                              });
  }

 private:
  CentroidProblem problem_;
  Index padded_;
  std::vector<double> inverses_;
  std::vector<Place> names_, positions_;
  Buffer<Place> places_;
  Buffer<float> floats_;
  std::vector<ColumnRule<float>> rules_;
  Centroids all_;
  PairSource<float> source_;
  Scanner<float, CentroidProbe> scanner_;
};

std::unique_ptr<NeighbourEngine> make_point_scan(const AnyPairSource& source, std::span<const Place> names) {
  if (source.index() == 0) return std::make_unique<PointScan<float>>(std::get<0>(source), names);
  return std::make_unique<PointScan<double>>(std::get<1>(source), names);
}

std::unique_ptr<ClusterEngine> make_centroid_scan(ThreadPool& pool, CentroidProblem& problem) {
  return std::make_unique<CentroidScan>(pool, std::move(problem));
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_point_scan);
HWY_EXPORT(make_centroid_scan);

std::unique_ptr<NeighbourEngine> make_neighbour_engine(const AnyPairSource& source,
                                                       std::span<const Place> names) {
  return HWY_DYNAMIC_DISPATCH(make_point_scan)(source, names);
}

std::unique_ptr<ClusterEngine> CpuBackend::centroid_engine(CentroidProblem problem) {
  return HWY_DYNAMIC_DISPATCH(make_centroid_scan)(pool_, problem);
}

}  // namespace botrys::kernels
#endif
