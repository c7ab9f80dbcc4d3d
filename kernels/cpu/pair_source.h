// What the reducers of the CPU's pairs engine share: the points, and copies of some in an order of their own.
#pragma once

#include "kernels/clusters.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/pair_tile.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/medoids.h"

namespace botrys::kernels {

template <class T>
struct PairSource {
  ThreadPool& pool;
  PairMetric metric;
  PairPoints<T> points;
  PairTile<T> tile = pair_tile(T{});
  const T* table = nullptr;  ///< All distances, if they are kept.

  /// The kept distances from a point to those of one panel. The points follow each other.
  Index table_at(Index point, Index panel) const { return (panel * points.padded() + point) * kPanel; }

  void measure(const T* own, const T* other, int begin, int end, DistanceTile<T>& out) const {
    tile(metric, points, own, other, begin, end, out.at[0]);
  }
};

using AnyPairSource = std::variant<PairSource<float>, PairSource<double>>;

template <class T>
class Gathered {
 public:
  /// Does nothing if the places are those that it has, unless the source has `changed`.
  void gather(const PairSource<T>& source, std::span<const Place> places, bool changed = false) {
    if (!changed && std::ranges::equal(places, places_)) return;
    places_.assign(places.begin(), places.end());
    const Index cols = source.points.cols, count = std::ssize(places), padded = round_up(count, kPanel);
    if (panels_.size() < padded * cols) panels_ = Buffer<T>(padded * cols, 0);
    points_ = {panels_.data(), nullptr, source.points.rules, count, cols, source.points.stored};
    source.pool.parallel_for(count, kPanel * grain_for(4 * kPanel * cols), [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) {
        const T* from = source.points.panel(places[i] / kPanel) + places[i] % kPanel;
        T* to = &panels_[i / kPanel * cols * kPanel + i % kPanel];
        for (Index c = 0; c < cols; ++c) to[c * kPanel] = from[c * kPanel];
      }
    });
  }

  /// The rest of the last panel holds zeros or earlier points.
  const PairPoints<T>& points() const { return points_; }

 private:
  std::vector<Place> places_;
  Buffer<T> panels_;
  PairPoints<T> points_;
};

/// Up to so many points, a tabulated engine needs no threads, and so several can call it and its swap
/// engines.
inline constexpr Index kSerialTable = 512;

/// It computes all distances at once. `between` and the swap engine then look them up; the latter is quickest
/// if its candidates fill their panels.
std::unique_ptr<PairEngine> tabulated_pair_engine(ThreadPool& pool, const PairProblem& problem,
                                                  const OnShare& on_share);

std::unique_ptr<SwapEngine> make_swap_engine(const AnyPairSource& source, bool uses_table_order);
std::unique_ptr<NeighbourEngine> make_neighbour_engine(const AnyPairSource& source,
                                                       std::span<const Place> names);
std::unique_ptr<RowEngine> make_row_engine(const AnyPairSource& source, const RowProblem& problem);

}  // namespace botrys::kernels
