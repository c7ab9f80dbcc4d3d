// Nearest points on the GPU: tensor cores filter them if the metric is a plain sum of squares.
#include <numeric>

#include "kernels/cuda/scanner.cuh"
#include "kernels/cuda/tensor_search.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kThreads = tuning::kPairThreads;

// The block reads the names of 128 points at a time, so that an offer touches only shared memory.
template <class T>
struct StagedProbe : PointProbe<T> {
  using Setting = typename PointProbe<T>::Setting;
  struct Scratch {};

  __device__ static Place* names() {
    __shared__ Place staged[kThreads];
    return staged;
  }

  __device__ void prepare(const Setting& setting, Index first) const {
    if (first % kThreads != 0) return;
    __syncthreads();
    names()[threadIdx.x] = setting.names[lesser<Index>(first + threadIdx.x, setting.count - 1)];
    __syncthreads();
  }

  __device__ void consider(const Setting& setting, Index position, T distance, T /*tag*/) {
    if (position >= setting.count || distance > this->limit) return;
    offer(this->heap, this->count, {distance, static_cast<Place>(position), names()[position % kThreads]});
    this->limit = static_cast<T>(this->heap->cost);
  }

  __device__ void finish(const Setting& /*setting*/, Scratch& /*scratch*/) const {}
};

template <class T>
struct ScanPoints {
  template <Form F, bool Counted>
  static auto kernel() {
    return scan_points<T, F, Counted, StagedProbe<T>>;
  }
};

// See tensor_search.cuh. The distances have the bits of a scan's.
template <class T>
struct PointMeasure {
  using Value = T;
  using Exact = T;
  static constexpr int kKept = 16, kChunk = 256;
  static constexpr bool kScaled = false;

  // The query's columns, with a spare one that keeps the two halves of a warp in different banks.
  struct Scratch {
    T own[kChunk + 1];
  };

  PairMetric metric;
  PairPoints<T> points;
  const Place* names;

  __device__ static double unit() { return 1; }
  __device__ Place position(Place place) const { return place; }
  __device__ double squared(double cost) const { return metric.root ? cost * cost : cost / metric.power; }

  __device__ static float narrowed(T tag) {
    return sizeof(T) == sizeof(float) ? static_cast<float>(tag) : group_tag<float>(static_cast<Place>(tag));
  }

  __device__ Neighbour neighbour(const HalfWarp& team, Scratch& scratch, Place own, Place other,
                                 bool first) const {
    const int cols = static_cast<int>(points.cols);
    const auto column = [&](Place place, int c) {
      return points.panel(place / kPanel) + c * kPanel + place % kPanel;
    };
    const auto power = static_cast<T>(metric.power);
    PairSum<T, Form::squares, false> sum;
    sum.clear();
    for (int left = 0; left < cols; left += kChunk) {
      const int width = lesser(kChunk, cols - left);
      if (first || cols > kChunk) {
        __syncwarp();
        for (int c = team.lane; c < width; c += kCell) scratch.own[c] = *column(own, left + c);
        __syncwarp();
      }
      const T* y = column(greater(other, 0), left);
#pragma unroll 8
      for (int c = 0; c < (other < 0 ? 0 : width); ++c) sum.add(scratch.own[c], y[c * kPanel], {}, power);
    }
    if (other < 0 || other >= points.count || points.weights[other] == points.weights[own])
      return Neighbour::none(NAN);
    return {sum.finish(metric, static_cast<T>(metric.total), power), other, names[other]};
  }
};

// From the medians of the first panel, which is a sample because the points are shuffled.
template <class T>
Frame frame_of(const PairSource<T>& source) {
  const auto median = [](std::span<T> values) {
    std::ranges::nth_element(values, values.begin() + kPanel / 2);
    return values[kPanel / 2];
  };
  std::vector<T> panel(source.points.cols * kPanel), reaches(kPanel, kSmallestNormal<T>);
  source.queue.download(panel.data(), source.points.panels, std::ssize(panel));
  source.queue.wait();
  Frame frame;
  for (auto column = panel.begin(); column < panel.end(); column += kPanel) {
    std::vector<T> values(column, column + kPanel);
    const auto origin = static_cast<T>(frame.origin.emplace_back(median(values)));
    for (int i = 0; i < kPanel; ++i) reaches[i] = greater(reaches[i], std::abs(column[i] - origin));
  }
  frame.scale = std::ldexp(1.0, -std::ilogb(lesser(median(reaches), 1 / kSmallestNormal<T>)));
  return frame;
}

template <class T>
class PointScan final : public NeighbourEngine {
 public:
  PointScan(const PairSource<T>& source, std::span<const Place> names)
      : source_(source), scanner_(source.queue, kernel_for<ScanPoints<T>>(source.metric)) {
    names_.send(source.queue, names);
    std::vector<Place> groups(names.size());
    std::iota(groups.begin(), groups.end(), 0);
    set_groups(groups);
  }

  void set_groups(std::span<const Place> groups) override {
    std::vector<T> tags(source_.points.padded());
    std::ranges::transform(groups, tags.begin(), [](Place group) { return group_tag<T>(group); });
    source_.points.weights = tags_.send(source_.queue, tags);
  }

  void search(std::span<const Place> queries, int count, Neighbour* heaps) override {
    const auto scan = [&](std::span<const Place> some, Neighbour* own) {
      scanner_.scan(source_, {tags_.data(), names_.data(), source_.points.count}, some, nullptr, count, own);
    };
    if (source_.metric.form != Form::squares || source_.metric.counted) return scan(queries, heaps);
    filter_.search(
        source_.queue, {source_.metric, source_.points, names_.data()}, [&] { return frame_of(source_); },
        queries, count, heaps, scan);
  }

 private:
  PairSource<T> source_;
  Scanner<T, StagedProbe<T>> scanner_;
  TensorSearch<PointMeasure<T>> filter_;
  Staged<Place> names_;
  Staged<T> tags_;
};

}  // namespace

std::unique_ptr<NeighbourEngine> make_neighbour_engine(const AnyPairSource& source,
                                                       std::span<const Place> names) {
  if (source.index() == 0) return std::make_unique<PointScan<float>>(std::get<0>(source), names);
  return std::make_unique<PointScan<double>>(std::get<1>(source), names);
}

}  // namespace botrys::kernels::cuda
