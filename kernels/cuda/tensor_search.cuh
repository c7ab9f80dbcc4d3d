// A search for nearest Euclidean points in which tensor cores filter. One kernel ranks each query's best few
// cells of points. A second measures those cells exactly, in that order, until the margin shows that all
// other points lose. A query that runs out of ranked cells is left to a scan.
//
// A `Measure` says what is searched:
//   Value, points    the panels, whose weights are the tags
//   narrowed(tag)    a tag as a float
//   position(place)  where a query is in the panels
//   kKept            how many cells are ranked
//   kScaled          whether a cost is a square over the sum of two tags; if not, equal tags exclude each
//   other neighbour(...)   the exact measure; its cost is NaN if the other position is negative or excluded
//   Exact, unit()    its precision, and what it makes of a length of 1 in the panels
//   squared(cost)    its cost before any root
#pragma once

#include <optional>
#include <utility>

#include "kernels/cuda/cell_ranks.cuh"
#include "kernels/cuda/pair_source.cuh"
#include "kernels/interface/kmeans.h"

namespace botrys::kernels::cuda {

/// Lane i of the team gets the i-th best of the shares' ranks, by bitonic merges.
template <int Kept>
__device__ Rank merged_rank(const HalfWarp& team, const SearchPlan& plan, Index query) {
  const auto of_share = [&](Index share, int i) {
    return i < Kept ? plan.ranks[(share * plan.total + query) * Kept + i] : Rank{};
  };
  Rank rank = of_share(0, team.lane);
  for (Index share = 1; share < plan.shares; ++share) {
    rank = lesser(rank, of_share(share, kCell - 1 - team.lane));
    for (int half = kCell / 2; half > 0; half /= 2) {
      const Rank other = team.read(rank, team.lane ^ half);
      rank = (team.lane & half) == 0 ? lesser(rank, other) : greater(rank, other);
    }
  }
  return rank;
}

/// Half a warp takes a query, with a lane for each point of a cell. Lane i keeps the i-th nearest.
template <class Measure>
__global__ void __launch_bounds__(tuning::kPairThreads, 4) measure_cells(Measure measure, SearchPlan plan) {
  using T = typename Measure::Exact;
  __shared__ typename Measure::Scratch scratch[tuning::kPairThreads / kCell];
  const HalfWarp team;
  const Index wanted = (Index{blockIdx.x} * tuning::kPairThreads + threadIdx.x) / kCell,
              query = lesser(wanted, plan.total - 1);
  const Rank own_rank = merged_rank<Measure::kKept>(team, plan, query);
  const Place position = measure.position(plan.queries[query]);

  // The least square that the exact measure can give for the lane's cell, or any later one. It allows for
  // the rounding of the filtered cost, and for the measure's own rounding and underflow.
  CodedNorm coded = plan.codes.norms[code_of(position)];
  if (const float own = Measure::narrowed(measure.points.weights[position]); Measure::kScaled)
    coded = {coded.scale / sqrtf(own), coded.norm / own};
  const double length =
      greater(plan.margin.lower(own_rank.cost * (1 - 0x1p-20F), coded), 0.0F) * plan.unit * measure.unit();
  const double floor = length * length *
                       (1 - static_cast<double>(2 * measure.points.cols + 32) *
                                kRoundoff<T>)-(sizeof(T) == 4 ? 0x1p-100 : 0x1p-900);

  Neighbour near = Neighbour::none(plan.cutoffs[query]), farthest = near;
  bool sure = false;
  for (int i = 0;; ++i) {
    const int cell = team.read(own_rank.cell, i);
    sure |= team.read(floor, i) > measure.squared(farthest.cost);
    const bool goes_on = !sure && cell >= 0 && i + 1 < Measure::kKept;
    if (!__any_sync(kAllLanes, goes_on)) break;
    Neighbour found = measure.neighbour(team, scratch[threadIdx.x / kCell], position,
                                        goes_on ? cell * kCell + team.lane : -1, i == 0);
    for (unsigned votes = 0; (votes = __ballot_sync(kAllLanes, found < farthest)) != 0;) {
      const int source = __ffs(static_cast<int>(team.own(votes))) - 1;
      const Neighbour next = team.read(found, greater(source, 0)),
                      before = team.read(near, greater(team.lane - 1, 0));
      if (source >= 0 && next < near) near = team.lane > 0 && next < before ? before : next;
      if (team.lane == source) found.cost = NAN;
      __syncwarp();
      farthest = team.read(near, plan.count - 1);
    }
  }
  if (wanted == query && team.lane < plan.count)
    plan.found[query * plan.count + team.lane] = sure ? near : Neighbour::none(NAN);
}

template <class Measure>
class TensorSearch {
 public:
  using T = typename Measure::Value;

  /// The points' codes must be written again before the next search.
  void forget_codes() { coded_ = false; }

  /// As NeighbourEngine::search. `frame()` gives the Frame of the panels, and `scan(queries, heaps)` takes
  /// the queries that the filter does not suit or cannot decide.
  template <class GetFrame, class Scan>
  void search(const Queue& queue, const Measure& measure, GetFrame frame, std::span<const Place> queries,
              int count, Neighbour* heaps, Scan scan) {
    const Index total = std::ssize(queries);
    if (credit_ < 0 || !tuning::filters_search(measure.points.cols, measure.points.count, total) ||
        2 * count > Measure::kKept || (!codes_ && !open(queue, measure.points, frame()))) {
      return scan(queries, heaps);
    }
    const std::span<const Neighbour> found = filter(queue, measure, queries, count, heaps);
    std::vector<Place> unsure;
    std::vector<Neighbour> scanned;
    for (Index q = 0; q < total; ++q) {
      if (!std::isnan(found[q * count].cost)) continue;
      unsure.push_back(queries[q]);
      scanned.insert(scanned.end(), heaps + q * count, heaps + (q + 1) * count);
    }
    credit_ += (total - 2 * std::ssize(unsure)) * measure.points.count;
    scan(unsure, scanned.data());
    for (Index q = 0, next = 0; q < total; ++q) {
      if (std::isnan(found[q * count].cost)) {
        std::copy_n(&scanned[next++ * count], count, heaps + q * count);
      } else {
        std::ranges::reverse_copy(found.subspan(q * count, count), heaps + q * count);
      }
    }
  }

 private:
  // The job was admitted without the codes, so they take only memory that is plainly to spare.
  bool open(const Queue& queue, const PairPoints<T>& points, const Frame& frame) {
    if (queue.free_bytes() < 4 * CodeArrays::bytes(points.padded(), points.cols) + (128 << 20)) {
      credit_ = -1;
      return false;
    }
    codes_.emplace(points.padded(), points.cols);
    origin_.send(queue, frame.origin);
    scale_ = frame.scale;
    resident_ = queue.resident_blocks(rank_cells<Measure>, TileProduct::kRows, TileProduct::kSharedBytes);
    return true;
  }

  std::span<const Neighbour> filter(const Queue& queue, const Measure& measure,
                                    std::span<const Place> queries, int count, const Neighbour* heaps) {
    const PairPoints<T>& points = measure.points;
    const CodedMargin margin = half_margin(points.cols);
    if (!std::exchange(coded_, true)) {
      for_items(queue, code_points<T>, 4 * points.padded(), points, origin_.data(), static_cast<T>(scale_),
                margin, codes_->view());
    }
    const Index total = std::ssize(queries), across = ceil_div(total, TileProduct::kRows);
    const Index wanted = std::clamp<Index>(2 * resident_ / across, 1, tuning::kFilterMostShares);
    const Index share =
        round_up(greater<Index>(tuning::kFilterLeastShare, ceil_div(points.count, wanted)), kPanel);
    const Index shares = ceil_div(points.count, share);
    const SearchPlan plan{codes_->view(),
                          margin,
                          1 / scale_,
                          queries_.send(queue, queries),
                          total,
                          across,
                          share,
                          shares,
                          ranks_.room_for(shares * total * Measure::kKept),
                          cutoffs_.send(queue, cutoffs_of(heaps, total, count)),
                          count,
                          found_.room_for(total * count)};
    queue.launch(rank_cells<Measure>, across * shares, TileProduct::kRows, TileProduct::kSharedBytes, measure,
                 plan);
    queue.launch(measure_cells<Measure>, ceil_div(total * kCell, tuning::kPairThreads), tuning::kPairThreads,
                 0, measure, plan);
    return found_.fetch(queue);
  }

  std::optional<CodeArrays> codes_;
  Staged<T> origin_;
  double scale_ = 1;
  Index resident_ = 0;
  bool coded_ = false;
  Index credit_ = 0;  // Pairs that it decided, less those that it did not. Below 0 the filter is given up.
  Staged<Place> queries_;
  Staged<double> cutoffs_;
  DeviceArray<Rank> ranks_;
  Staged<Neighbour> found_;
};

}  // namespace botrys::kernels::cuda
