// Swap costs on the GPU. A thread owns a candidate, and a block takes one segment of the points.
#include "kernels/cuda/pair_source.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kThreads = tuning::kPairThreads, kOthers = tuning::kPairOthers;
static_assert(kOthers == kSwapGroup && kPanel <= kSwapRun);

template <class T>
struct SwapTerms {
  const T *firsts, *rises;
  const SwapSegment* segments;
  const SwapTail* tails;
  bool skips;
};

template <class T, Form F, bool Counted>
__global__ void __launch_bounds__(kThreads, 2)
    sum_swaps(PairMetric metric, PairPoints<T> candidates, PairPoints<T> points, SwapTerms<T> terms,
              Index across, SwapPart* parts) {
  using Group = typename PairTile<T>::Group;
  __shared__ typename PairTile<T>::Shared shared;
  __shared__ Group firsts[kThreads / kOthers], rises[kThreads / kOthers];
  __shared__ Place stops[kThreads / kWarp];
  const SwapSegment segment = terms.segments[blockIdx.x / across];
  const PairTile<T> tile(shared, metric, candidates, blockIdx.x % across * kThreads, points);
  Place stop = segment.end;
  if (terms.skips) {
    T least = 0;
    const auto pick = [&](Index, const Group& distances, const Group&) {
      least = distances.pick(segment.medoid % kOthers);
    };
    tile.template sweep<F, Counted>(segment.medoid, segment.medoid + 1, pick);
    least = warp_fold(least, [](T a, T b) { return fmin(a, b); });
    if (lane_id() == 0) stops[warp_id()] = affected_end(segment, terms.tails, least);
    __syncthreads();
    stop = segment.begin;
    for (const Place other : stops) stop = greater(stop, other);
  }

  SwapPart sums{0, stop < segment.end ? terms.tails[stop / kSwapGroup].loss : 0};
  T gain = 0, loss = 0;
  const auto add = [&](Index first, const Group& distances, const Group& shared_weights) {
    const int at = static_cast<int>(first) - segment.begin;
    if (at % kThreads == 0) {
      const Index mine = lesser<Index>(first + threadIdx.x, stop - 1);
      __syncthreads();
      reinterpret_cast<T*>(firsts)[threadIdx.x] = terms.firsts[mine];
      reinterpret_cast<T*>(rises)[threadIdx.x] = terms.rises[mine];
      __syncthreads();
    }
    const Group near = firsts[at % kThreads / kOthers], rise = rises[at % kThreads / kOthers],
                weights = shared_weights;
#pragma unroll
    for (int j = 0; j < kOthers; ++j) {
      const T change = distances.of[j] - near.of[j];
      gain = fma(-fmin(change, T{0}), weights.of[j], gain);
      loss = fma(fmin(fmax(change, T{0}), rise.of[j]), weights.of[j], loss);
    }
    if ((at + kOthers) % kSwapRun == 0) sums.gain += gain, sums.loss += loss, gain = loss = 0;
  };
  tile.template sweep<F, Counted>(segment.begin, stop, add);
  parts[Index{blockIdx.x} * kThreads + threadIdx.x] = {sums.gain + gain, sums.loss + loss};
}

__global__ void choose_swaps(Index candidates, const SwapSegment* segments, Index count,
                             const SwapPart* parts, Index stride, SwapCost* out) {
  if (item_id() < candidates) out[item_id()] = best_swap(segments, count, parts + item_id(), stride);
}

template <class T>
struct SumSwaps {
  template <Form F, bool Counted>
  static auto kernel() {
    return sum_swaps<T, F, Counted>;
  }
};

template <class T>
class Swaps final : public SwapEngine {
 public:
  explicit Swaps(const PairSource<T>& source) : source_(source), queue_(source.queue) {}

  void set_state(const SwapState& state) override {
    points_ = gathered_.gather(source_, state.places);
    const Index padded = points_.padded();
    std::vector<T> values(3 * padded);
    for (Index i = 0; i < points_.count; ++i) {
      values[i] = static_cast<T>(state.weights[i]);
      values[padded + i] = static_cast<T>(state.first[i]);
      values[2 * padded + i] = static_cast<T>(state.second[i]) - values[padded + i];
    }
    points_.weights = values_.send(queue_, values);
    terms_ = {values_.data() + padded, values_.data() + 2 * padded, segments_.send(queue_, state.segments),
              tails_.send(queue_, state.tails), state.tails.back().reach < kInfinity<double>};
  }

  void costs(std::span<const Place> places, SwapCost* out) override {
    const Index count = std::ssize(places), across = ceil_div(count, kThreads),
                segments = std::ssize(segments_.on_host());
    queue_.launch(kernel_for<SumSwaps<T>>(source_.metric), across * segments, kThreads, 0, source_.metric,
                  candidates_.gather(source_, places), points_, terms_, across,
                  parts_.room_for(across * segments * kThreads));
    for_items(queue_, choose_swaps, count, terms_.segments, segments, parts_.data(), across * kThreads,
              costs_.room_for(count));
    std::ranges::copy(costs_.fetch(queue_), out);
  }

 private:
  PairSource<T> source_;
  const Queue& queue_;
  Gathered<T> gathered_, candidates_;
  PairPoints<T> points_;
  SwapTerms<T> terms_{};
  Staged<T> values_;
  Staged<SwapSegment> segments_;
  Staged<SwapTail> tails_;
  DeviceArray<SwapPart> parts_;
  Staged<SwapCost> costs_;
};

}  // namespace

std::unique_ptr<SwapEngine> make_swap_engine(const AnyPairSource& source) {
  if (source.index() == 0) return std::make_unique<Swaps<float>>(std::get<0>(source));
  return std::make_unique<Swaps<double>>(std::get<1>(source));
}

}  // namespace botrys::kernels::cuda
