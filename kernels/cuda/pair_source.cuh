// What the reducers of the GPU's pairs engine share: the points, and copies of some in an order of their own.
#pragma once

#include <algorithm>

#include "kernels/clusters.h"
#include "kernels/cuda/pair_tile.cuh"
#include "kernels/cuda/runtime.cuh"
#include "kernels/medoids.h"

namespace botrys::kernels::cuda {

template <class T>
struct PairSource {
  const Queue& queue;
  PairMetric metric;
  PairPoints<T> points;  ///< On the device.
};

using AnyPairSource = std::variant<PairSource<float>, PairSource<double>>;

/// `positions` is null, or says where each place is in the source.
template <class T>
__global__ void gather_points(Index padded, PairPoints<T> source, const Place* places, Index count,
                              const Place* positions, T* panels) {
  const Index i = item_id();
  if (i >= padded) return;
  const Place place = places[lesser(i, count - 1)], at = positions != nullptr ? positions[place] : place;
  const T* from = source.panel(at / kPanel) + at % kPanel;
  T* to = panels + i / kPanel * source.cols * kPanel + i % kPanel;
  for (Index c = 0; c < source.cols; ++c) to[c * kPanel] = from[c * kPanel];
}

template <class T>
class Gathered {
 public:
  /// Does nothing if the places are those that it has and there are no `positions`. The weights are unset.
  const PairPoints<T>& gather(const PairSource<T>& source, std::span<const Place> places,
                              const Place* positions = nullptr) {
    if (positions == nullptr && std::ranges::equal(places, places_.on_host())) return points_;
    points_ = source.points;
    points_.count = std::ssize(places);
    T* panels = panels_.room_for(points_.padded() * points_.cols);
    for_items(source.queue, gather_points<T>, points_.padded(), source.points,
              places_.send(source.queue, places), points_.count, positions, panels);
    points_.panels = panels;
    points_.weights = nullptr;
    return points_;
  }

  const Place* places() const { return places_.data(); }

 private:
  Staged<Place> places_;
  DeviceArray<T> panels_;
  PairPoints<T> points_;
};

template <class Family>
struct KernelChoice {
  template <Form F, bool Counted>
  void run() {
    kernel = Family::template kernel<F, Counted>();
  }

  decltype(Family::template kernel<Form::squares, false>()) kernel = nullptr;
};

/// `Family::kernel<F, Counted>` for the metric's form.
template <class Family>
auto kernel_for(const PairMetric& metric) {
  KernelChoice<Family> choice;
  with_form(metric, choice);
  return choice.kernel;
}

/// The cost up to which each of a search's heaps takes neighbours.
inline std::vector<double> cutoffs_of(const Neighbour* heaps, Index queries, int count) {
  std::vector<double> cutoffs(queries);
  for (Index q = 0; q < queries; ++q) cutoffs[q] = heaps[q * count].cost;
  return cutoffs;
}

std::unique_ptr<SwapEngine> make_swap_engine(const AnyPairSource& source);
std::unique_ptr<NeighbourEngine> make_neighbour_engine(const AnyPairSource& source,
                                                       std::span<const Place> names);
std::unique_ptr<RowEngine> make_row_engine(const AnyPairSource& source, const RowProblem& problem);

}  // namespace botrys::kernels::cuda
