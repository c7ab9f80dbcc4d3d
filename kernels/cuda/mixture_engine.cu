// One launch takes every model of a batch. A block takes one model over one run of tiles, with the tile, its
// shares and, if they fit, its sums in shared memory. A second kernel adds the runs in order.
#include <algorithm>

#include "kernels/cuda/lanes.cuh"
#include "kernels/cuda/mixture_engine.cuh"
#include "kernels/cuda/mixture_tile.cuh"

namespace botrys::kernels::cuda {
namespace {

#define BOTRYS_LANE __device__ __forceinline__
#include "kernels/mixture_formulas-inl.h"
#undef BOTRYS_LANE

constexpr int kThreads = tuning::kMixtureThreads;

Index runs_of(const MixturePlan& plan, Index rows) {
  return plan.runs(ceil_div(rows, kMixturePanel), 2, tuning::kMixtureRuns);
}

struct Job {
  MixturePlan plan;
  Index runs, first_part, first_scratch;
  Index head;  // Parameters in shared memory.
  bool sums_fit;
};

template <class T>
struct Launch {
  MixtureRows<T> rows;
  const Job* jobs;
  const T* parameters;
  const Label* labels;
  double* parts;
  T* scratch;
  Index models;
  RowResults out;
};

// Unless the tile `Fits`, it lies in global memory.
template <class T, bool Fits, bool Labelled>
__global__ void __launch_bounds__(kThreads, Fits ? 3 : 2) share_rows(Launch<T> launch) {
  using Tile = MixtureTile<T>;
  extern __shared__ __align__(16) unsigned char memory[];
  __shared__ typename Tile::Band staged[Tile::kWarps][kWarp];
  __shared__ double of_warps[2][Tile::kWarps];
  const Job& job = launch.jobs[blockIdx.x % launch.models];
  const MixturePlan plan = job.plan;
  const Index run = blockIdx.x / launch.models, tiles = ceil_div(launch.rows.count, Tile::kRows);
  if (run >= job.runs) return;
  const T* parameters = launch.parameters + plan.first_parameter;
  T* const shared = reinterpret_cast<T*>(memory);
  const Tile tile{plan, Fits ? shared : parameters, parameters,
                  Fits ? shared + job.head : launch.scratch + job.first_scratch + run * Tile::room(plan),
                  staged[warp_id()]};
  // Found again at the end, which spares registers.
  const auto own_part = [&] {
    return launch.parts + job.first_part + blockIdx.x / launch.models * round_up(plan.sums(), 4);
  };
  double* sums =
      Fits && job.sums_fit ? reinterpret_cast<double*>(shared + job.head + Tile::room(plan)) : own_part();
  for (Index i = threadIdx.x; Fits && i < job.head; i += kThreads) shared[i] = parameters[i];
  for (Index i = threadIdx.x; !Labelled && i < plan.sums(); i += kThreads) sums[i] = 0;

  if (lane_id() < 2) of_warps[lane_id()][warp_id()] = 0;
  const auto end = static_cast<int>(tiles * (run + 1) / job.runs);
  for (auto t = static_cast<int>(tiles * run / job.runs); t < end; ++t) {
    const Index first = Index{t} * Tile::kRows, row = first + threadIdx.x;
    __syncthreads();
    tile.load(launch.rows.panel(first / kMixturePanel) + first % kMixturePanel);
    __syncthreads();
    if (plan.sharing != Sharing::given) tile.measure();
    __syncthreads();
    if (threadIdx.x < Tile::kRows) {
      const bool real = row < launch.rows.count;
      const T weight = Labelled ? 1 : tile.weights()[threadIdx.x];
      T* cells = tile.cells() + threadIdx.x;
      Shared<T> result;
      if (plan.sharing == Sharing::given) {
        result.given(cells, Tile::pitch(plan), plan.k,
                     real ? static_cast<T>(launch.labels[plan.first_label + row]) : 0, weight);
      } else {
        result.template by<Labelled>(plan, tile.head, cells, Tile::pitch(plan), weight);
      }
      __syncwarp();
      const T values = warp_sum(result.value * weight), sharpness = warp_sum(result.sharpness * weight);
      if (lane_id() < 2) of_warps[lane_id()][warp_id()] += lane_id() == 0 ? values : sharpness;
      if (Labelled && real) {
        launch.out.labels[row] = static_cast<Label>(result.label);
        if (launch.out.values != nullptr) launch.out.values[row] = result.value;
        if (launch.out.doubts != nullptr) launch.out.doubts[row] = result.doubt;
      }
    }
    __syncthreads();
    if (!Labelled) tile.add_moments(sums);
    const Index cells = Labelled && launch.out.shares != nullptr
                            ? lesser<Index>(Tile::kRows, launch.rows.count - first) * plan.k
                            : 0;
    for (Index i = threadIdx.x; i < cells; i += kThreads)
      launch.out.shares[first * plan.k + i] = tile.cells()[i % plan.k * Tile::pitch(plan) + i / plan.k];
  }
  if (Labelled) return;
  double* part = own_part();
  __syncthreads();
  for (Index i = threadIdx.x; i < (sums != part ? plan.sums() : 2); i += kThreads)
    part[i] = i < 2 ? add_in_order(of_warps[i], Tile::kWarps) : sums[i];
}

// A block takes 32 sums of one model. Each of its warps adds every few runs.
__global__ void add_runs(const Job* jobs, Index across, const double* parts, double* out) {
  __shared__ double of_warps[kThreads / kWarp][kWarp];
  const Job& job = jobs[blockIdx.x / across];
  const Index i = blockIdx.x % across * kWarp + lane_id(), count = job.plan.sums(),
              runs = i < count ? job.runs : 0;
  const double* part = parts + job.first_part + i;
  double sum = 0;
  for (Index run = warp_id(); run < runs; run += kThreads / kWarp) sum += part[run * round_up(count, 4)];
  of_warps[warp_id()][lane_id()] = sum;
  __syncthreads();
  if (warp_id() > 0 || i >= count) return;
  for (int w = 1; w < kThreads / kWarp; ++w) sum += of_warps[w][lane_id()];
  out[job.plan.first_sum + i] = sum;
}

template <class T>
Index head_of(const MixturePlan& plan) {
  return plan.shape(plan.spread == Spread::diagonal || plan.spread == Spread::shared ? plan.k : 0);
}

// Without the sums.
template <class T>
Index shared_bytes(const MixturePlan& plan) {
  return (head_of<T>(plan) + MixtureTile<T>::room(plan)) * Index{sizeof(T)};
}

constexpr Index kMostDynamicBytes = tuning::kMixtureSharedBytes - (9 << 10);

template <class T>
class Mixtures final : public MixtureEngine {
 public:
  Mixtures(const Queue& queue, const MixtureRows<T>& rows)
      : queue_(queue),
        rows_(rows),
        panels_(rows.on_device ? 0 : rows.panel_count() * (rows.cols + 1) * kMixturePanel) {
    queue.upload(panels_.data(), rows.panels, panels_.size());
    if (!rows.on_device) rows_.panels = panels_.data();
    queue.grant_shared(share_rows<T, true, false>, kMostDynamicBytes);
    queue.grant_shared(share_rows<T, true, true>, kMostDynamicBytes);
    queue.wait();
  }

  void load(const void* panels, Index count) override {
    rows_.panels = static_cast<const T*>(panels), rows_.count = count;
  }

  void sum(const MixtureBatch& batch, double* sums) override {
    run<false>(batch, {});
    Index most = 0;
    for (const MixturePlan& plan : batch.plans) most = greater(most, ceil_div(plan.sums(), kWarp));
    queue_.launch(add_runs, most * std::ssize(batch.plans), kThreads, 0, jobs_.data(), most, parts_.data(),
                  sums_.room_for(batch.sums));
    std::ranges::copy(sums_.fetch(queue_), sums);
  }

  void assign(const MixtureBatch& batch, const RowResults& out) override {
    const Index rows = rows_.count, shares = out.shares != nullptr ? rows * batch.plans[0].k : 0;
    double* values = results_.room_for(2 * rows + shares);
    const RowResults there{labels_out_.room_for(rows), out.values != nullptr ? values : nullptr,
                           out.doubts != nullptr ? values + rows : nullptr,
                           shares > 0 ? values + 2 * rows : nullptr};
    run<true>(batch, there);
    queue_.download(out.labels, there.labels, rows);
    queue_.download(out.values, there.values, out.values != nullptr ? rows : 0);
    queue_.download(out.doubts, there.doubts, out.doubts != nullptr ? rows : 0);
    queue_.download(out.shares, there.shares, shares);
    queue_.wait();
  }

 private:
  template <bool Labelled>
  void run(const MixtureBatch& batch, const RowResults& out) {
    const bool fits = std::ranges::all_of(
        batch.plans, [](const MixturePlan& plan) { return shared_bytes<T>(plan) <= kMostDynamicBytes; });
    std::vector<Job> jobs;
    Index parts = 0, scratch = 0, runs = 0, bytes = 0;
    for (const MixturePlan& plan : batch.plans) {
      const Index with_sums = shared_bytes<T>(plan) + 8 * plan.sums();
      const Job& job = jobs.emplace_back(Job{plan, runs_of(plan, rows_.count), parts, scratch,
                                             head_of<T>(plan), !Labelled && with_sums <= kMostDynamicBytes});
      parts += Labelled ? 0 : job.runs * round_up(plan.sums(), 4);
      scratch += fits ? 0 : job.runs * MixtureTile<T>::room(plan);
      runs = greater(runs, job.runs);
      bytes = greater(bytes, !fits ? 0 : job.sums_fit ? with_sums : shared_bytes<T>(plan));
    }
    // A thread's square of moments may reach past the tile's last column.
    if (scratch > scratch_.size()) {
      scratch_.room_for(scratch);
      queue_.fill_bytes(scratch_.data(), 0, scratch_.size());
    }
    const Launch<T> launch{rows_,
                           jobs_.send(queue_, jobs),
                           parameters_.send(queue_, batch.parameters),
                           labels_.send(queue_, batch.labels),
                           parts_.room_for(parts),
                           scratch_.data(),
                           std::ssize(jobs),
                           out};
    queue_.launch(fits ? share_rows<T, true, Labelled> : share_rows<T, false, Labelled>,
                  runs * std::ssize(jobs), kThreads, static_cast<int>(bytes), launch);
  }

  const Queue& queue_;
  MixtureRows<T> rows_;
  DeviceArray<T> panels_, scratch_;
  DeviceArray<double> parts_, results_;
  Staged<double> sums_;
  DeviceArray<Label> labels_out_;
  Staged<Job> jobs_;
  Staged<T> parameters_;
  Staged<Label> labels_;
};

}  // namespace

// Arrays are allocated with a quarter to spare.
Index mixture_plan_bytes(const MixturePlan& plan, Index rows) {
  const Index scratch =
      shared_bytes<double>(plan) > kMostDynamicBytes / 2 ? MixtureTile<double>::room(plan) : 0;
  return 10 * (plan.parameters() + plan.sums() + runs_of(plan, rows) * (plan.sums() + scratch));
}

std::unique_ptr<MixtureEngine> make_mixture_engine(const Queue& queue, const MixtureProblem& problem) {
  queue.activate();
  if (problem.index() == 0) return std::make_unique<Mixtures<float>>(queue, std::get<0>(problem));
  return std::make_unique<Mixtures<double>>(queue, std::get<1>(problem));
}

}  // namespace botrys::kernels::cuda
