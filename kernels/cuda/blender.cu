#include "kernels/cuda/blender.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kThreads = tuning::kPairThreads, kOthers = tuning::kPairOthers;

struct Bands {
  const Place *starts, *firsts;  // Of each group's members, and of each band's groups.
  const double* shares;
  Index across;
  Blend blend;
};

// Threads lie along the rows, and a block takes a band of groups. Sums are float64 for float32 distances too,
// so that their rounding stays below get_tie_tolerance.
template <class T, Form F, bool Counted>
__global__ void __launch_bounds__(kThreads, 2)
    blend_groups(PairMetric metric, PairPoints<T> targets, PairPoints<T> members, Bands bands,
                 RowTarget out) {
  __shared__ typename PairTile<T>::Shared shared;
  const Index left = blockIdx.x % bands.across * kThreads, col = left + threadIdx.x;
  __shared__ Place stops[tuning::kBlendMembers], rows[tuning::kBlendMembers];
  const Place top = bands.firsts[blockIdx.x / bands.across],
              groups = bands.firsts[blockIdx.x / bands.across + 1] - top;
  for (auto g = static_cast<Place>(threadIdx.x); g < groups; g += kThreads)
    stops[g] = bands.starts[top + g + 1], rows[g] = out.rows != nullptr ? out.rows[top + g] : top + g;
  __syncthreads();
  const Place begin = bands.starts[top], end = stops[groups - 1];
  const bool largest = bands.blend == Blend::maximum, squared = bands.blend == Blend::mean_square;
  Place group = 0, stop = stops[0];
  double sum = 0;
  T maximum = 0;
  const auto add = [&](Index first, const auto& distances, const auto& /*weights*/) {
    if (first >= begin && first + kOthers < stop && !squared) {
      if (largest) {
#pragma unroll
        for (int j = 0; j < kOthers; ++j) maximum = fmax(maximum, distances.of[j]);
      } else {
#pragma unroll
        for (int j = 0; j < kOthers; ++j) sum = fma(double{distances.of[j]}, bands.shares[first + j], sum);
      }
      return;
    }
#pragma unroll
    for (int j = 0; j < kOthers; ++j) {
      const auto member = static_cast<Place>(first) + j;
      if (member < begin || member >= end) continue;
      if (largest) {
        maximum = fmax(maximum, distances.of[j]);
      } else {
        const double distance = distances.of[j];
        sum = fma(squared ? distance * distance : distance, bands.shares[member], sum);
      }
      if (member + 1 < stop) continue;
      if (col < targets.count) out.values[rows[group] * out.stride + col] = largest ? maximum : sum;
      sum = maximum = 0;
      if (++group < groups) stop = stops[group];
    }
  };
  PairTile<T>(shared, metric, targets, left, members).template sweep<F, Counted>(begin, end, add);
}

template <class T>
struct BlendGroups {
  template <Form F, bool Counted>
  static auto kernel() {
    return blend_groups<T, F, Counted>;
  }
};

}  // namespace

template <class T>
void Blender<T>::run(const PointGroups& groups, Blend blend, const PairPoints<T>& targets, RowTarget out) {
  const Queue& queue = source_.queue;
  PairPoints<T> members = members_.gather(source_, groups.places);
  std::vector<double> shares = groups.shares;
  shares.resize(members.padded());
  members.weights = shares_.send(queue, shares);
  std::vector<Place> firsts{0};
  for (Place g = 1; g <= groups.count(); ++g) {
    if (g == groups.count() || groups.starts[g] - groups.starts[firsts.back()] >= tuning::kBlendMembers)
      firsts.push_back(g);
  }
  const Bands bands{starts_.send(queue, groups.starts), bands_.send(queue, firsts),
                    blend != Blend::maximum ? wide_shares_.send(queue, shares) : nullptr,
                    ceil_div(targets.count, kThreads), blend};
  queue.launch(kernel_for<BlendGroups<T>>(source_.metric), bands.across * (std::ssize(firsts) - 1), kThreads,
               0, source_.metric, targets, members, bands, out);
}

template class Blender<float>;
template class Blender<double>;

}  // namespace botrys::kernels::cuda
