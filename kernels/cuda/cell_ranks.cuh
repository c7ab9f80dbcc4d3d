// The filter of tensor_search.cuh. The points form cells of 16, and tensor cores find each query's best few
// cells by their least filtered cost.
#pragma once

#include "kernels/cuda/tile_product.cuh"
#include "kernels/neighbours.h"

namespace botrys::kernels::cuda {

inline constexpr int kCell = TileProduct::kPerSlot;
static_assert(kCell == HalfWarp::kLanes && kPanel == TileProduct::kCentres);

/// The codes of a panel lie in such an order that a lane's scores are those of one cell.
__device__ inline Index code_of(Index position) {
  const int within = static_cast<int>(position % kPanel);
  return position - within + TileProduct::centre_of(within / kCell, within % kCell);
}

/// Four lanes take a point, so that a warp reads whole sectors of a panel. `origin` may be null.
template <class T>
__global__ void code_points(Index items, PairPoints<T> points, const T* origin, T scale, CodedMargin margin,
                            Codes codes) {
  if (item_id() >= items) return;
  const Index position = item_id() / 4;
  const T* values = points.panel(position / kPanel) + position % kPanel;
  codes.write<4, 8>(
      code_of(position), position < points.count ? static_cast<int>(points.cols) : 0,
      [&](int c) {
        return DirectMargin::framed<T>(values[c * kPanel], origin != nullptr ? origin[c] : 0, scale);
      },
      [&](double length) { return margin.code_centre(length, 1); });
}

/// A cell and its least filtered cost. A ranking is filled up with cells of -1.
struct alignas(8) Rank {
  int cell = -1;
  float cost = 0x1p126F;

  __device__ bool operator<(const Rank& other) const { return cost < other.cost; }
};

struct SearchPlan {
  Codes codes;
  CodedMargin margin;
  double unit;  ///< Of the codes' lengths, in those of the panels.
  const Place* queries;
  Index total, across, share, shares;
  Rank* ranks;  ///< By share, query and rank.
  const double* cutoffs;
  int count;
  Neighbour* found;  ///< Nearest first. A cost of NaN leaves the query to a scan.
};

template <int Kept>
struct alignas(16) Ranking {
  Rank of[Kept];

  __device__ const Rank& last() const { return of[Kept - 1]; }

  __device__ void offer(Rank rank) {
    if (!(rank < last())) return;
#pragma unroll
    for (Rank& kept : of) {
      const Rank held = kept;
      kept = lesser(held, rank);
      rank = rank < held ? held : rank;
    }
  }
};

/// A lane's least cost in its cell for each of its slots, where equal tags exclude each other.
struct PlainCosts {
  float own_tags[TileProduct::kSlots], norms[TileProduct::kSlots], least[TileProduct::kSlots];

  __device__ PlainCosts(float tag, float norm, int /*self*/) {
    TileProduct::spread(tag, own_tags);
    TileProduct::spread(norm, norms);
  }

  __device__ void set_limit(float /*limit*/) const {}

  __device__ void take(int slot, int i, float score, float tag) {
    if (i == 0) least[slot] = kInfinity<float>;
    if (own_tags[slot] != tag) least[slot] = fminf(least[slot], score);
  }

  /// Whether `least` may hold any cost below its query's limit.
  __device__ bool finish(int /*first*/, const float (&/*tags*/)[kCell]) {
#pragma unroll
    for (int s = 0; s < TileProduct::kSlots; ++s) least[s] += norms[s];
    return true;
  }
};

/// The same, where a cost is a square over the sum of two tags. It divides only if a cost may be below the
/// limit.
struct ScaledCosts : PlainCosts {
  float scores[TileProduct::kSlots][kCell], limits[TileProduct::kSlots];
  int selves[TileProduct::kSlots];

  __device__ ScaledCosts(float tag, float norm, int self) : PlainCosts(tag, norm, self) {
    TileProduct::spread(self, selves);
  }

  __device__ void set_limit(float limit) { TileProduct::spread(limit, limits); }

  __device__ void take(int slot, int i, float score, float tag) {
    const float excess = fmaf(-limits[slot], tag, scores[slot][i] = score);
    least[slot] = i == 0 ? excess : fminf(least[slot], excess);
  }

  __device__ bool finish(int first, const float (&tags)[kCell]) {
    bool any = false;
#pragma unroll
    for (int s = 0; s < TileProduct::kSlots; ++s) {
      const bool passes = least[s] <= fmaf(limits[s], own_tags[s], -norms[s] * (1 - 0x1p-21F));
      least[s] = kInfinity<float>;
      if (!__any_sync(kAllLanes, passes)) continue;
      any = true;
      const int self = selves[s] - first;
#pragma unroll
      for (int i = 0; i < kCell; ++i) {
        const float cost = (scores[s][i] + norms[s]) * ptx::reciprocal(own_tags[s] + tags[i]);
        if (i != self) least[s] = fminf(least[s], cost);
      }
    }
    return any;
  }
};

template <class Measure>
__global__ void __launch_bounds__(TileProduct::kRows, 3) rank_cells(Measure measure, SearchPlan plan) {
  using Tile = TileProduct;
  extern __shared__ Tile::Stage ring[];
  const Index top = blockIdx.x % plan.across * Tile::kRows, share = blockIdx.x / plan.across;
  const auto begin = static_cast<int>(share * plan.share),
             size = static_cast<int>(lesser(plan.share, measure.points.padded() - begin));
  const Place position = measure.position(plan.queries[lesser(top + Tile::owned_row(), plan.total - 1)]);
  const CodedNorm coded = plan.codes.norms[code_of(position)];
  std::conditional_t<Measure::kScaled, ScaledCosts, PlainCosts> costs(
      Measure::narrowed(measure.points.weights[position]), coded.norm, position - begin);
  Ranking<Measure::kKept> ranking;
  costs.set_limit(ranking.last().cost);

  // A tile's tags are read before its product, and handed to the lanes that need them after it.
  struct alignas(2 * sizeof(typename Measure::Value)) TwoTags {
    typename Measure::Value of[2];
  };
  const auto* all_tags = reinterpret_cast<const TwoTags*>(measure.points.weights + begin);
  TwoTags two = all_tags[lane_id()];
  float tags[kCell];
  Tile::run(
      ring, plan.codes, code_of(position), coded.scale, plan.codes.from(begin), size,
      [&](int slot, int i, float score) {
        if (slot == 0)
          tags[i] = __shfl_sync(kAllLanes, Measure::narrowed(two.of[i % 2]), (lane_id() % 4 * kCell + i) / 2);
        costs.take(slot, i, score, tags[i]);
      },
      [&](int first) {
        if (costs.finish(first + lane_id() % 4 * kCell, tags)) {
          Tile::collect(costs.least);
#pragma unroll
          for (int t = 0; t < 4; ++t) ranking.offer({(begin + first) / kCell + t, costs.least[t]});
          __syncwarp();
          costs.set_limit(ranking.last().cost);
        }
        if (first + kPanel < size) two = all_tags[(first + kPanel) / 2 + lane_id()];
      });
  if (const Index query = top + Tile::owned_row(); query < plan.total)
    reinterpret_cast<decltype(ranking)*>(plan.ranks)[share * plan.total + query] = ranking;
}

}  // namespace botrys::kernels::cuda
