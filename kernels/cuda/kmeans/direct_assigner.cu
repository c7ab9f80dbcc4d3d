// Assignment at low d. A thread keeps a few rows in registers and meets every center, broadcast from shared
// memory. A step reads 4 (d + 1) bytes a row, and the rows that move once more.
#include "kernels/cuda/kmeans/assigner.cuh"
#include "kernels/cuda/kmeans/strips.cuh"
#include "kernels/cuda/tuning.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kThreads = tuning::kDirectThreads;

struct ToFrame {
  const double* origin;
  double scale;

  template <class T>
  __device__ float operator()(T value, int column) const {
    return DirectMargin::framed(value, static_cast<T>(origin[column]), static_cast<T>(scale));
  }
};

// The warp settles each lane's doubtful row in turn, with lanes across the centers.
__device__ Label recheck(const Step& step, unsigned doubtful, Index row, Label label, bool& tied) {
  if (doubtful != 0 && lane_id() == 0) atomic_add(&step.record->float64_count, __popc(doubtful));
  for (; doubtful != 0; doubtful &= doubtful - 1) {
    const int source = __ffs(static_cast<int>(doubtful)) - 1;
    const Index r = __shfl_sync(kAllLanes, row, source);
    Nearest nearest;
    for (Label j = lane_id(); j < step.k; j += kWarp)
      nearest.offer(visit_real_row(step.points, r,
                                   [&](const auto* values) {
                                     return reference_distance(values,
                                                               step.centers + Index{j} * step.points.cols,
                                                               step.points.cols);
                                   }),
                    j);
    const double least = warp_least(nearest.distance);
    const bool leads = nearest.distance == least;
    const Label winner = __reduce_min_sync(kAllLanes, leads ? nearest.centre : INT32_MAX);
    tied |= leads && (nearest.tied || nearest.centre != winner);
    if (lane_id() == source) label = winner;
  }
  return label;
}

// The best two centers of `Rows` rows with up to `Cols` columns.
template <int Cols, int Rows>
struct Contest {
  static constexpr int kPitch = round_up(Cols, 4);
  float x[Rows][Cols], best[Rows], second[Rows];
  Label label[Rows];

  __device__ void load(const float* strips, Index first, const Points& points) {
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      const Index strip = first + i * kThreads + warp_id() * kWarp;
#pragma unroll
      for (int c = 0; c < Cols; ++c) {
        x[i][c] =
            c < points.cols && strip < points.rows ? strips[strip * points.cols + c * kWarp + lane_id()] : 0;
      }
      best[i] = second[i] = kInfinity<float>;
      label[i] = 0;
    }
  }

  __device__ void meet(const float4* center, Label j) {
    float y[kPitch];
#pragma unroll
    for (int q = 0; q < kPitch / 4; ++q) {
      const float4 four = center[q];
      y[4 * q] = four.x, y[4 * q + 1] = four.y, y[4 * q + 2] = four.z, y[4 * q + 3] = four.w;
    }
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      float sum = 0;
#pragma unroll
      for (int c = 0; c < Cols; ++c) sum = fmaf(x[i][c] - y[c], x[i][c] - y[c], sum);
      label[i] = sum < best[i] ? j : label[i];
      second[i] = fminf(second[i], fmaxf(best[i], sum));
      best[i] = fminf(best[i], sum);
    }
  }

  __device__ bool is_sure(int i, DirectMargin margin) const {
    float norm = 0;
#pragma unroll
    for (int c = 0; c < Cols; ++c) norm = fmaf(x[i][c], x[i][c], norm);
    return margin.separates(best[i], second[i], DirectMargin::rounding(norm));
  }
};

template <int Cols>
__global__ void __launch_bounds__(kThreads) assign_direct(Step step, const float* __restrict__ strips) {
  constexpr int kRows = tuning::direct_rows_per_thread(Cols);
  constexpr int kPitch = Contest<Cols, kRows>::kPitch, kTile = tuning::kDirectCentreFloats / kPitch;
  __shared__ float4 centers[tuning::kDirectCentreFloats / 4];
  __shared__ unsigned low[tuning::kDirectSharedCells], high[tuning::kDirectSharedCells];
  if (step.is_after_convergence()) return;

  const Points& points = step.points;
  const SharedCells shared{low, high};
  const int shared_cells =
      step.sums.copy_cells <= tuning::kDirectSharedCells ? static_cast<int>(step.sums.copy_cells) : 0;
  for (int i = threadIdx.x; i < shared_cells; i += kThreads) low[i] = high[i] = 0;

  const auto stage = [&](Label first) {
    __syncthreads();
    for (int i = threadIdx.x; i < lesser(kTile, step.k - first) * kPitch; i += kThreads) {
      const int c = i % kPitch;
      const Index at = Index{first + i / kPitch} * points.cols + c;
      reinterpret_cast<float*>(centers)[i] =
          c < points.cols ? ToFrame{points.frame.origin, points.frame.scale}(step.centers[at], c) : 0;
    }
    __syncthreads();
  };
  if (step.k <= kTile) stage(0);

  int moved = 0;
  bool tied = false;
  for (Index first = Index{blockIdx.x} * kThreads * kRows; first < points.rows;
       first += Index{gridDim.x} * kThreads * kRows) {
    Contest<Cols, kRows> contest;
    contest.load(strips, first, points);
    for (Label tile = 0; tile < step.k; tile += kTile) {
      if (step.k > kTile) stage(tile);
#pragma unroll 2
      for (int j = 0; j < lesser(kTile, step.k - tile); ++j)
        contest.meet(centers + j * (kPitch / 4), tile + j);
    }
    unsigned sure = 0;
#pragma unroll
    for (int i = 0; i < kRows; ++i) sure |= (contest.is_sure(i, DirectMargin(points.cols)) ? 1U : 0U) << i;
#pragma unroll 1
    for (int i = 0; i < kRows; ++i) {
      Label label = contest.label[0];
#pragma unroll
      for (int other = 1; other < kRows; ++other) label = i == other ? contest.label[other] : label;
      const Index row =
          first + i * kThreads + threadIdx.x < points.rows ? first + i * kThreads + threadIdx.x : -1;
      label = recheck(step, __ballot_sync(kAllLanes, row >= 0 && (sure >> i & 1) == 0), row, label, tied);
      moved += shared_cells > 0 ? relabel(step, shared, row, label)
                                : relabel(step, GlobalCells{step.sums.own_copy()}, row, label);
    }
  }
  report(step, moved, tied);
  __syncthreads();
  for (int i = threadIdx.x; i < shared_cells; i += kThreads) {
    if (shared.read(i) != 0) atomic_add(step.sums.own_copy() + i, shared.read(i));
  }
}

bool needs_decoding(const RowMatrix& rows) { return is_compact(rows.type) || rows.unit_scales != nullptr; }

__global__ void decode_rows_kernel(Index value_count, RowMatrix rows, void* decoded) {
  if (item_id() >= value_count) return;
  const double value = rows.load_any(item_id() / rows.column_count, item_id() % rows.column_count);
  if (rows.is_float64()) {
    static_cast<double*>(decoded)[item_id()] = value;
  } else {
    static_cast<float*>(decoded)[item_id()] = static_cast<float>(value);
  }
}

// Rows that need decoding are copied once, which keeps the branches on their type out of the kernel.
template <int Cols>
class DirectAssigner final : public Assigner {
 public:
  DirectAssigner(const Queue& queue, const Points& points)
      : queue_(queue),
        blocks_(lesser(queue.resident_blocks(assign_direct<Cols>, kThreads, 0),
                       ceil_div(points.rows, kThreads * tuning::direct_rows_per_thread(Cols)))),
        strips_(round_up(points.rows, kBlockRows) * points.cols) {}

  void load(const Points& points) override {
    rows_ = points.values;
    if (needs_decoding(rows_)) {
      const ElementType type = rows_.is_float64() ? ElementType::float64 : ElementType::float32;
      decoded_rows_ = DeviceArray<char>(points.rows * points.cols * get_element_bytes(type));
      for_items(queue_, decode_rows_kernel, points.rows * points.cols, rows_, decoded_rows_.data());
      rows_ = {decoded_rows_.data(), type, points.cols};
    }
    const ToFrame to_frame{points.frame.origin, points.frame.scale};
    enqueue_strips(queue_, rows_, points.rows, to_frame, strips_.data());
  }

  void enqueue(const Step& step) override {
    Step decoded_step = step;
    decoded_step.points.values = rows_;
    queue_.launch(assign_direct<Cols>, blocks_, kThreads, 0, decoded_step, strips_.data());
  }

 private:
  const Queue& queue_;
  Index blocks_;
  DeviceArray<float> strips_;
  DeviceArray<char> decoded_rows_;
  RowMatrix rows_;
};

template <int Cols, int... Wider>
std::unique_ptr<Assigner> make_narrowest(const Queue& queue, const Points& points) {
  if constexpr (sizeof...(Wider) > 0) {
    if (points.cols > Cols) return make_narrowest<Wider...>(queue, points);
  }
  return std::make_unique<DirectAssigner<Cols>>(queue, points);
}

}  // namespace

std::unique_ptr<Assigner> make_direct_assigner(const Queue& queue, const Points& points) {
  return make_narrowest<2, 3, 4, 5, 6, 8, 12, 16>(queue, points);
}

Index direct_assigner_bytes(const KMeansProblem& problem) {
  return round_up(problem.rows, kBlockRows) * problem.cols *
         (4 + (needs_decoding(problem.values) ? problem.get_real_bytes() : 0));
}

}  // namespace botrys::kernels::cuda
