// The reducers of the GPU's pairs engine. Distances go from registers straight into them.
#include <optional>

#include "kernels/cuda/blender.cuh"
#include "kernels/cuda/pair_engine.cuh"
#include "kernels/cuda/pair_source.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kThreads = tuning::kPairThreads, kOthers = tuning::kPairOthers;

// Threads lie along a row of the matrix, so the writes are whole lines. Each block takes a band of rows.
template <class T, Form F, bool Counted>
__global__ void __launch_bounds__(kThreads, 2)
    write_distances(PairMetric metric, PairPoints<T> points, MatrixBlock block, Index across, T* out) {
  __shared__ typename PairTile<T>::Shared shared;
  const Index left = block.begin_col(block.first_row) / kPanel * kPanel + blockIdx.x % across * kThreads;
  const Index top = block.first_row / kPanel * kPanel + blockIdx.x / across * tuning::kPairBandRows;
  const Index begin = greater(top, block.first_row),
              end = lesser(top + tuning::kPairBandRows, block.first_row + block.rows);
  if (block.begin_col(begin) >= left + kThreads) return;
  const Index col = left + threadIdx.x;
  const auto write = [&](Index first, const auto& distances, const auto&) {
    T* cell = out + block.offset(first) + col - block.begin_col(first);
    Index step = block.upper ? block.end_col - first - 2 : block.end_col - block.first_col;
    const int from = static_cast<int>(greater<Index>(begin - first, 0));
    const Index last_row = col >= block.end_col || col < block.first_col ? 0
                           : block.upper                                 ? lesser(end, col)
                                                                         : end;
    const int to = static_cast<int>(lesser<Index>(greater<Index>(last_row - first, 0), kOthers));
#pragma unroll
    for (int j = 0; j < kOthers; ++j, cell += step, step -= block.upper ? 1 : 0) {
      if (j >= from && j < to) *cell = distances.of[j];
    }
  };
  PairTile<T>(shared, metric, points, left, points).template sweep<F, Counted>(begin, end, write);
}

// Sums stay in the points' precision for one panel, and then move to double.
template <class T, Form F, bool Counted>
__global__ void __launch_bounds__(kThreads, 2)
    sum_clusters(PairMetric metric, PairPoints<T> points, ClusterQuery query, Index offset,
                 ClusterMeans* out) {
  __shared__ typename PairTile<T>::Shared shared;
  const Index first_query = offset + Index{blockIdx.x} * kThreads, index = first_query + threadIdx.x;
  const Label own = query.labels[lesser(index, query.count - 1)];
  ClusterMeans means;
  Label cluster = 0;
  Index stop = query.starts[1];
  double sum = 0;
  T part = 0;
  const auto add = [&](Index first, const auto& distances, const auto& shared_weights) {
    const auto weights = shared_weights;
    if (first + kOthers < stop) {
#pragma unroll
      for (int j = 0; j < kOthers; ++j) part = fma(distances.of[j], weights.of[j], part);
      if (first % kPanel == 0) sum += part, part = 0;
      return;
    }
    for (int from = 0; cluster < query.k;) {  // A cluster ends in this group.
      const int to = static_cast<int>(lesser<Index>(stop - first, kOthers));
#pragma unroll
      for (int j = 0; j < kOthers; ++j)
        part = j >= from && j < to ? fma(distances.of[j], weights.of[j], part) : part;
      if (stop > first + kOthers) break;
      means.add(cluster, own, sum + part, query.totals[cluster]);
      sum = part = 0, from = to;
      if (++cluster < query.k) stop = query.starts[cluster + 1];
    }
  };
  PairTile<T>(shared, metric, points, query.first + first_query, points)
      .template sweep<F, Counted, true>(0, query.starts[query.k], add);
  if (index < query.count) out[index] = means;
}

// A pass gathers up to `kPairSumColumns` columns in registers; the weight is the column after the last.
__global__ void __launch_bounds__(kThreads, 2)
    sum_neighbours(PairMetric metric, PairPoints<double> points, double cutoff, int first_col, Index offset,
                   double* out) {
  using Tile = PairTile<double>;
  constexpr int kColumns = tuning::kPairSumColumns;
  __shared__ Tile::Shared shared;
  const Index first_point = offset + Index{blockIdx.x} * kThreads,
              place = lesser<Index>(first_point + threadIdx.x, points.padded() - 1);
  const int cols = static_cast<int>(points.cols);
  const double* own = points.panel(place / kPanel) + place % kPanel;
  double sums[kColumns] = {};
  const auto add = [&](Index first, const Tile::Group& distances, const Tile::Group& weights) {
    Tile::Group near;
    double total = 0;
#pragma unroll
    for (int j = 0; j < kOthers; ++j) total += near.of[j] = distances.of[j] <= cutoff ? weights.of[j] : 0;
    if (!__any_sync(kAllLanes, total > 0)) return;
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      const int c = first_col + i, group = static_cast<int>(first % kPanel) / kOthers;
      if (c == cols) sums[i] += total;
      if (c >= cols) continue;
      const bool resident = cols <= Tile::kChunk;
      const double x = resident ? shared.own[c][threadIdx.x] : own[c * kPanel];
      const Tile::Group y =
          resident ? shared.others[c][group]
                   : reinterpret_cast<const Tile::Group*>(points.panel(first / kPanel) + c * kPanel)[group];
#pragma unroll
      for (int j = 0; j < kOthers; ++j) sums[i] = fma(x - y.of[j], near.of[j], sums[i]);
    }
  };
  Tile(shared, metric, points, first_point, points).sweep<Form::squares, false>(0, points.count, add);
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    if (first_col + i <= cols && place == first_point + threadIdx.x)
      out[(place / kPanel * (cols + 1) + first_col + i) * kPanel + place % kPanel] = sums[i];
  }
}

template <class T>
struct WriteDistances {
  template <Form F, bool Counted>
  static auto kernel() {
    return write_distances<T, F, Counted>;
  }
};

template <class T>
struct SumClusters {
  template <Form F, bool Counted>
  static auto kernel() {
    return sum_clusters<T, F, Counted>;
  }
};

template <class T>
class Pairs final : public PairEngine {
 public:
  Pairs(const Queue& queue, const PairMetric& metric, const PairPoints<T>& points)
      : queue_(queue),
        metric_(metric),
        points_(points),
        panels_(uploaded(points.panels, points.padded() * points.cols)),
        weights_(uploaded(points.weights, points.padded())),
        stored_(uploaded(points.stored.values, points.stored.count())),
        rules_(uploaded(points.rules, points.cols)) {
    points_.panels = panels_.data();
    points_.weights = weights_.data();
    points_.stored.values = stored_.data();
    points_.rules = rules_.data();
    queue.wait();
  }

  void distances(const MatrixBlock& block, void* out) override {
    if (block.size() == 0) return;
    if (block_.size() < block.size()) block_ = DeviceArray<T>(block.size());
    const Index across =
        ceil_div(block.end_col - block.begin_col(block.first_row) / kPanel * kPanel, kThreads);
    const Index down = ceil_div(block.first_row % kPanel + block.rows, tuning::kPairBandRows);
    queue_.launch(kernel_for<WriteDistances<T>>(metric_), across * down, kThreads, 0, metric_, points_, block,
                  across, block_.data());
    queue_.download(static_cast<T*>(out), block_.data(), block.size());
    queue_.wait();
  }

  void cluster_means(const ClusterQuery& query, std::span<ClusterMeans> out,
                     const OnShare& on_share) override {
    const auto starts = uploaded(query.starts, query.k + 1);
    const auto totals = uploaded(query.totals, query.k);
    const auto labels = uploaded(query.labels, query.count);
    const ClusterQuery on_device{starts.data(), totals.data(), query.k,
                                 query.first,   query.count,   labels.data()};
    const DeviceArray<ClusterMeans> means(query.count);
    const auto kernel = kernel_for<SumClusters<T>>(metric_);
    in_batches(kernel, query.count, on_share, [&](Index offset, Index blocks) {
      queue_.launch(kernel, blocks, kThreads, 0, metric_, points_, on_device, offset, means.data());
    });
    queue_.download(out.data(), means.data(), query.count);
    queue_.wait();
  }

  void neighbour_sums(double cutoff, std::span<double> out, const OnShare& on_share) override {
    if constexpr (std::is_same_v<T, double>) {
      const DeviceArray<double> sums(std::ssize(out));
      in_batches(sum_neighbours, points_.padded(), on_share, [&](Index offset, Index blocks) {
        for (int c = 0; c <= points_.cols; c += tuning::kPairSumColumns) {
          queue_.launch(sum_neighbours, blocks, kThreads, 0, metric_, points_, cutoff, c, offset,
                        sums.data());
        }
      });
      queue_.download(out.data(), sums.data(), sums.size());
      queue_.wait();
    }
  }

  void between(std::span<const Place> rows, std::span<const Place> cols, double* out) override {
    if (!blender_) blender_.emplace(source());
    const PairPoints<T>& targets = cols.empty() ? points_ : cols_.gather(source(), cols);
    const Index count = std::ssize(rows) * targets.count;
    blender_->run(each_alone(rows), Blend::maximum, targets,
                  {between_.room_for(count), targets.count, nullptr});
    queue_.download(out, between_.data(), count);
    queue_.wait();
  }

  std::unique_ptr<SwapEngine> swap_engine(bool /*uses_table_order*/) override {
    return make_swap_engine(source());
  }
  std::unique_ptr<NeighbourEngine> neighbour_engine(std::span<const Place> names) override {
    return make_neighbour_engine(source(), names);
  }
  std::unique_ptr<RowEngine> row_engine(const RowProblem& problem) override {
    return make_row_engine(source(), problem);
  }

 private:
  PairSource<T> source() const { return {queue_, metric_, points_}; }

  static PointGroups each_alone(std::span<const Place> places) {
    PointGroups groups{{places.begin(), places.end()}, std::vector<double>(places.size(), 1)};
    for (Place p = 1; p <= std::ssize(places); ++p) groups.starts.push_back(p);
    return groups;
  }

  template <class U>
  DeviceArray<U> uploaded(const U* values, Index count) const {
    DeviceArray<U> array(count);
    queue_.upload(array.data(), values, count);
    return array;
  }

  // Batches fill the GPU a few times over, so that a long call can report and be cancelled.
  template <class Kernel, class Launch>
  void in_batches(Kernel kernel, Index count, const OnShare& on_share, Launch launch) const {
    const Index batch = 2 * kThreads * queue_.resident_blocks(kernel, kThreads, 0);
    for (Index offset = 0; offset < count; offset += batch) {
      if (offset > 0) queue_.wait();
      on_share(static_cast<double>(offset) / static_cast<double>(count));
      launch(offset, ceil_div(lesser(batch, count - offset), kThreads));
    }
  }

  const Queue& queue_;
  PairMetric metric_;
  PairPoints<T> points_;
  DeviceArray<T> panels_, weights_, stored_, block_;
  DeviceArray<ColumnRule<T>> rules_;
  std::optional<Blender<T>> blender_;
  Gathered<T> cols_;
  DeviceArray<double> between_;
};

}  // namespace

std::unique_ptr<PairEngine> make_pair_engine(const Queue& queue, const PairProblem& problem) {
  queue.activate();
  if (const auto* points = std::get_if<PairPoints<float>>(&problem.points))
    return std::make_unique<Pairs<float>>(queue, problem.metric, *points);
  return std::make_unique<Pairs<double>>(queue, problem.metric, std::get<PairPoints<double>>(problem.points));
}

}  // namespace botrys::kernels::cuda
