// A search for nearest points that measures every pair directly. A thread owns a query. With few queries the
// blocks share the points, and each share has heaps of its own.
#pragma once

#include "kernels/cuda/pair_source.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda {

struct ScanPlan {
  const Place* queries;
  const double* cutoffs;
  Neighbour* heaps;
  int count;
  Index across, share;

  /// Between the threads' heaps in shared memory; 0 if they are too long for it.
  BOTRYS_HD int pitch() const { return count <= tuning::kScanSharedHeap ? count | 1 : 0; }
};

/// The weights of `points` are the tags. `Probe` is like PointProbe, but all threads of the block call
/// `prepare` before each group of points, and `finish` with shared memory to spare.
template <class T, Form F, bool Counted, class Probe>
__global__ void __launch_bounds__(tuning::kPairThreads, 2)
    scan_points(PairMetric metric, PairPoints<T> owners, PairPoints<T> points,
                typename Probe::Setting setting, ScanPlan plan) {
  using Tile = PairTile<T>;
  using Group = typename Tile::Group;
  __shared__ union {
    typename Tile::Shared tile;
    typename Probe::Scratch scratch;
  } shared;
  extern __shared__ Neighbour heaps[];
  const Index top = blockIdx.x % plan.across * Tile::kThreads, query = top + threadIdx.x,
              share = blockIdx.x / plan.across;
  Neighbour* out = plan.heaps + (share * owners.count + top) * plan.count;
  Probe probe{};
  probe.limit = NAN;
  if (query < owners.count) {
    Neighbour* heap = plan.pitch() > 0 ? heaps + threadIdx.x * plan.pitch() : out + threadIdx.x * plan.count;
    const Neighbour none = Neighbour::none(plan.cutoffs[query]);
    for (int i = 0; i < plan.count; ++i) heap[i] = none;
    probe.start(setting, plan.queries[query], heap, plan.count);
  }
  const bool busy = query - lane_id() < owners.count;
  const auto sift = [&](Index first, const Group& distances, const Group& shared_tags) {
    probe.prepare(setting, first);
    if (!busy) return;
    const Group tags = shared_tags;
    const auto passes = [&](int j) {
      return Probe::kScalesLimit ? distances.of[j] <= probe.limit * (probe.own + tags.of[j])
                                 : (distances.of[j] <= probe.limit) & (tags.of[j] != probe.own);
    };
    bool any = false;
#pragma unroll
    for (int j = 0; j < Tile::kOthers; ++j) any |= passes(j);
    if (any) {
      unsigned waiting = 0;
#pragma unroll
      for (int j = 0; j < Tile::kOthers; ++j) waiting |= passes(j) ? 1U << j : 0;
      for (; waiting != 0; waiting &= waiting - 1) {
        const int at = __ffs(static_cast<int>(waiting)) - 1;
        probe.consider(setting, first + at, distances.pick(at), shared_tags.of[at]);
      }
    }
    __syncwarp();
  };
  Tile(shared.tile, metric, owners, top, points)
      .template sweep<F, Counted>(share * plan.share, lesser(points.count, (share + 1) * plan.share), sift,
                                  busy);
  __syncthreads();
  probe.finish(setting, shared.scratch);
  __syncthreads();
  const int found = static_cast<int>(lesser<Index>(Tile::kThreads, owners.count - top)) * plan.count;
  for (int i = threadIdx.x; plan.pitch() > 0 && i < found; i += Tile::kThreads)
    out[i] = heaps[i / plan.count * plan.pitch() + i % plan.count];
}

template <class T, class Probe>
class Scanner {
 public:
  using Kernel = decltype(&scan_points<T, Form::squares, false, Probe>);

  Scanner(const Queue& queue, Kernel kernel)
      : kernel_(kernel), resident_(queue.resident_blocks(kernel, kThreads, 0)) {
    queue.grant_shared(kernel, kThreads * (tuning::kScanSharedHeap | 1) * sizeof(Neighbour));
  }

  /// `positions` is as for gather_points.
  void scan(const PairSource<T>& source, const typename Probe::Setting& setting,
            std::span<const Place> queries, const Place* positions, int count, Neighbour* heaps) {
    const Queue& queue = source.queue;
    const Index total = std::ssize(queries), across = ceil_div(total, kThreads);
    if (total == 0) return;
    const Index wanted =
        std::clamp<Index>(lesser(2 * resident_ / across, (1 << 20) / (total * count)), 1, resident_);
    const Index share =
        round_up(greater<Index>(tuning::kScanLeastShare, ceil_div(source.points.count, wanted)), kThreads);
    const Index shares = ceil_div(source.points.count, share);
    const PairPoints<T>& owners = queries_.gather(source, queries, positions);

    const ScanPlan plan{queries_.places(),
                        cutoffs_.send(queue, cutoffs_of(heaps, total, count)),
                        heaps_.room_for(shares * total * count),
                        count,
                        across,
                        share};
    queue.launch(kernel_, across * shares, kThreads, kThreads * plan.pitch() * sizeof(Neighbour),
                 source.metric, owners, source.points, setting, plan);
    offer_shares(heaps_.fetch(queue), total, count, heaps);
  }

 private:
  static constexpr int kThreads = tuning::kPairThreads;

  Kernel kernel_;
  Index resident_;
  Gathered<T> queries_;
  Staged<double> cutoffs_;
  Staged<Neighbour> heaps_;
};

}  // namespace botrys::kernels::cuda
