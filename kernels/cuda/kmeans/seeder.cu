#include <array>

#include "kernels/cuda/kmeans/seeder.cuh"
#include "kernels/cuda/kmeans/strips.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kMostSlots = kMaxTrials + 1;
constexpr int kWarps = kBlockRows / kWarp;

struct Unchanged {
  template <class T>
  __device__ T operator()(T value, int /*column*/) const {
    return value;
  }
};

// Slot 0 is the last winner, and the candidates follow.
template <class T>
struct Round {
  RowMatrix values;
  const T* strips;
  const double* weights;
  Index rows, blocks, runs;
  int cols, slots;
  T *nearest, *block_sums;
  double* run_sums;
  T* points;  // By column, then by slot.
  Index* chosen;
  const Index* candidates;
  Index* next_candidates;
  RandomStream random;
  Index number;
  int trials;

  __device__ const T* own_strip(Index block) const {
    return strips + (block * kBlockRows + warp_id() * kWarp) * cols + lane_id();
  }
  __device__ T weight(Index row) const {
    return row >= rows ? 0 : weights != nullptr ? static_cast<T>(weights[row]) : 1;
  }

  __device__ T load_value(Index row, int column) const {
    return static_cast<T>(values.load_any(row, column));
  }

  __device__ void place(Index row, int slot) const {
    for (int c = threadIdx.x; c < cols; c += blockDim.x) points[c * slots + slot] = load_value(row, c);
  }
};

template <class T>
__global__ void open_seeding(Round<T> round, Index first_row) {
  for (int slot = 0; slot < round.slots; ++slot) round.place(first_row, slot);
  if (threadIdx.x == 0) round.next_candidates[0] = first_row;
}

// A thread for each row. It reads the row and its `nearest` once, and writes `nearest`.
template <class T, int Slots>
__global__ void __launch_bounds__(kBlockRows, sizeof(T) * Slots <= 32 ? 5 : 2)
    weigh_candidates(Round<T> round) {
  constexpr int kChunk = tuning::kSeedPointBytes / sizeof(T) / Slots;
  struct alignas(16) Column {
    T slots[Slots];
  };
  __shared__ Column columns[kChunk];
  __shared__ T masses[Slots - 1][kBlockRows];
  const Index row = Index{blockIdx.x} * kBlockRows + threadIdx.x;
  const T* strip = round.own_strip(blockIdx.x);
  T sums[Slots] = {};
  for (int first = 0; first < round.cols; first += kChunk) {
    const int width = lesser(kChunk, round.cols - first);
    __syncthreads();
    for (int i = threadIdx.x; i < width * Slots; i += kBlockRows)
      reinterpret_cast<T*>(columns)[i] = round.points[first * Slots + i];
    __syncthreads();
#pragma unroll 4
    for (int c = 0; c < width; ++c) {
      const T x = strip[(first + c) * kWarp];
      const Column column = columns[c];
#pragma unroll
      for (int s = 0; s < Slots; ++s) sums[s] = add_seeding_term(sums[s], x, column.slots[s]);
    }
  }
  const T nearest = round.number == 0 ? sums[0] : lesser(sums[0], round.nearest[row]),
          weight = round.weight(row);
  round.nearest[row] = nearest;
#pragma unroll
  for (int s = 1; s < Slots; ++s) masses[s - 1][threadIdx.x] = lesser(nearest, sums[s]) * weight;
  __syncthreads();
  for (int t = warp_id(); t < round.trials; t += kWarps) {
    const T sum = sum_block(masses[t]);
    if (lane_id() == 0) round.block_sums[t * round.blocks + blockIdx.x] = sum;
  }
}

// A block for each run of each trial.
template <class T>
__global__ void __launch_bounds__(kRunBlocks) sum_runs(Round<T> round) {
  __shared__ T sums[kRunBlocks];
  const Index trial = blockIdx.x / round.runs, run = blockIdx.x % round.runs,
              count = blocks_in_run(run, round.blocks);
  if (threadIdx.x < count)
    sums[threadIdx.x] = round.block_sums[trial * round.blocks + run * kRunBlocks + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) round.run_sums[blockIdx.x] = add_in_order(sums, count);
}

// Every block finds this round's winner, and draws one candidate for the next.
template <class T>
__global__ void __launch_bounds__(kBlockRows) draw_candidates(Round<T> round) {
  __shared__ double potentials[kMaxTrials], target;
  __shared__ T masses[kBlockRows];
  __shared__ Index block, drawn;
  const int thread = static_cast<int>(threadIdx.x), trial = static_cast<int>(blockIdx.x);
  if (thread < round.trials)
    potentials[thread] = add_in_order(round.run_sums + thread * round.runs, round.runs);
  __syncthreads();
  const int winner = least_potential(potentials, round.trials);
  const Index winner_row = round.candidates[winner];
  if (thread == 0) {
    double left = seeding_target(round.random, round.number, trial, potentials[winner]);
    const Index run = walk_to(round.run_sums + winner * round.runs, round.runs, left);
    block = run * kRunBlocks + walk_to(round.block_sums + winner * round.blocks + run * kRunBlocks,
                                       blocks_in_run(run, round.blocks), left);
    target = left;
  }
  __syncthreads();

  const Index row = block * kBlockRows + thread;
  const T* strip = round.own_strip(block);
  T sum = 0;
  for (int first = 0; first < round.cols; first += kWarp) {
    const T own = round.load_value(winner_row, min(first + lane_id(), round.cols - 1));
#pragma unroll 8
    for (int c = 0; c < lesser(kWarp, round.cols - first); ++c)
      sum = add_seeding_term(sum, strip[(first + c) * kWarp], __shfl_sync(kAllLanes, own, c));
  }
  masses[thread] = lesser(sum, round.nearest[row]) * round.weight(row);
  __syncthreads();
  if (thread == 0) {
    double left = target;
    round.next_candidates[trial] = drawn =
        row + walk_to(masses, lesser<Index>(kBlockRows, round.rows - row), left);
    if (trial == 0) round.chosen[round.number] = winner_row;
  }
  __syncthreads();
  round.place(drawn, trial + 1);
  if (trial == 0) round.place(winner_row, 0);
}

template <class T>
class Seeder {
 public:
  Seeder(const Queue& queue, const Points& points, Index max_k)
      : queue_(queue),
        points_(points),
        blocks_(ceil_div(points.rows, kBlockRows)),
        runs_(ceil_div(blocks_, kRunBlocks)),
        strips_(blocks_ * kBlockRows * points.cols),
        nearest_(blocks_ * kBlockRows),
        block_sums_(kMaxTrials * blocks_),
        slots_(Index{kMostSlots} * points.cols),
        run_sums_(kMaxTrials * runs_),
        chosen_(max_k),
        candidates_(2 * kMaxTrials) {
    enqueue_strips(queue, points.values, points.rows, Unchanged{}, strips_.data());
  }

  std::vector<Index> seed(const SeedRequest& request, const std::function<void(Index)>& on_rounds) const {
    constexpr std::array kWeigh{weigh_candidates<T, 4>, weigh_candidates<T, 8>, weigh_candidates<T, 12>,
                                weigh_candidates<T, 16>};
    const int trials = request.trials(), slots = static_cast<int>(round_up(trials + 1, 4));
    const auto candidates = [&](Index number) { return candidates_.data() + number % 2 * kMaxTrials; };
    const auto round = [&](Index number) {
      return Round<T>{points_.values,
                      strips_.data(),
                      points_.weights,
                      points_.rows,
                      blocks_,
                      runs_,
                      points_.cols,
                      slots,
                      nearest_.data(),
                      block_sums_.data(),
                      run_sums_.data(),
                      slots_.data(),
                      chosen_.data(),
                      candidates(number + 1),
                      candidates(number + 2),
                      request.random,
                      number,
                      number == 0 ? 1 : trials};
    };
    const Index per_wait = tuning::steps_per_wait(32 * static_cast<double>(strips_.size()), 1024);
    queue_.launch(open_seeding<T>, 1, kBlockRows, 0, round(-1), request.first_row);
    for (Index number = 0; number < request.k; ++number) {
      queue_.launch(kWeigh[slots / 4 - 1], blocks_, kBlockRows, 0, round(number));
      queue_.launch(sum_runs<T>, round(number).trials * runs_, kRunBlocks, 0, round(number));
      queue_.launch(draw_candidates<T>, trials, kBlockRows, 0, round(number));
      if ((number + 1) % per_wait != 0) continue;
      queue_.wait();
      on_rounds(number + 1);
    }
    std::vector<Index> rows(request.k);
    queue_.download(rows.data(), chosen_.data(), request.k);
    queue_.wait();
    on_rounds(request.k);
    return rows;
  }

 private:
  const Queue& queue_;
  const Points& points_;
  Index blocks_, runs_;
  DeviceArray<T> strips_, nearest_, block_sums_, slots_;
  DeviceArray<double> run_sums_;
  DeviceArray<Index> chosen_, candidates_;
};

template <class T>
std::vector<std::vector<Index>> seed_all(const Queue& queue, const Points& points,
                                         std::span<const SeedRequest> requests,
                                         const std::function<void(Index)>& on_rounds) {
  Index max_k = 0, done = 0;
  for (const SeedRequest& request : requests) max_k = greater(max_k, request.k);
  const Seeder<T> seeder(queue, points, max_k);
  std::vector<std::vector<Index>> rows;
  for (const SeedRequest& request : requests) {
    rows.push_back(seeder.seed(request, [&](Index rounds) { on_rounds(done + rounds); }));
    done += request.k;
  }
  return rows;
}

}  // namespace

std::vector<std::vector<Index>> seed_on_gpu(const Queue& queue, const Points& points,
                                            std::span<const SeedRequest> requests,
                                            const std::function<void(Index)>& on_rounds) {
  return points.values.is_float64() ? seed_all<double>(queue, points, requests, on_rounds)
                                    : seed_all<float>(queue, points, requests, on_rounds);
}

}  // namespace botrys::kernels::cuda
