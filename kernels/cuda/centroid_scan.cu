// Nearest centroids on the GPU. Tensor cores or a scan in float filter them, and costs are measured in
// double.
#include <numeric>

#include "kernels/cuda/pair_engine.cuh"
#include "kernels/cuda/scanner.cuh"
#include "kernels/cuda/tensor_search.cuh"

namespace botrys::kernels::cuda {
namespace {

// What a measure needs of the cluster at one position, in one read. The place is -1 if there is none.
struct alignas(16) Seat {
  double inverse;
  Place place, name;
};

// See tensor_search.cuh. The costs have the bits of CentroidProbe::measure.
struct CentroidMeasure {
  using Value = float;
  using Exact = double;
  static constexpr int kKept = 8;
  static constexpr bool kScaled = true;

  struct Scratch {
    double terms[kCell][kCell + 1];
  };

  Centroids all;
  PairPoints<float> points;
  Seat* seats;

  __device__ double unit() const { return 1 / all.scale; }
  __device__ Place position(Place place) const { return all.position_of[place]; }
  __device__ static float narrowed(float tag) { return tag; }
  __device__ double squared(double cost) const { return cost; }

  __device__ void seat(Index position, Place place) const {
    seats[position] = place < 0 ? Seat{0, -1, 0} : Seat{all.inverses[place], place, all.names[place]};
  }

  /// Each lane brings two positions, or a negative `other`. The team reads the centroids with lanes across
  /// the columns, and each lane then adds its own terms in column order.
  __device__ Neighbour neighbour(const HalfWarp& team, Scratch& scratch, Place own, Place other,
                                 bool /*first*/ = true) const {
    const Seat a = seats[own], b = other < 0 || other == own ? Seat{0, -1, 0} : seats[other];
    const int cols = static_cast<int>(all.cols);
    const unsigned present = __ballot_sync(kAllLanes, b.place >= 0);
    double squares = 0;
    for (int left = 0; left < cols; left += kCell) {
      const double* column = all.values + lesser(left + team.lane, cols - 1);
      double x = 0;
      __syncwarp();
      Place held = -1;
      for (unsigned waiting = (present | present >> kCell) & 0xffff; waiting != 0; waiting &= waiting - 1) {
        const int r = __ffs(static_cast<int>(waiting)) - 1;
        const Place from = team.read(a.place, r), to = team.read(b.place, r);
        if (to >= 0 && from != held) x = column[(held = from) * all.cols];
        if (to >= 0) scratch.terms[r][team.lane] = reference_term(x, column[to * all.cols]);
      }
      __syncwarp();
      for (int c = 0; c < lesser(kCell, cols - left) && b.place >= 0; ++c)
        squares += scratch.terms[team.lane][c];
    }
    return {b.place >= 0 ? squares / (a.inverse + b.inverse) : NAN, b.place, b.name};
  }
};

// The block measures its leaders together.
struct TeamProbe : CentroidProbe {
  using Setting = CentroidMeasure;
  struct Scratch {
    CentroidMeasure::Scratch of_teams[tuning::kPairThreads / kCell];
  };

  __device__ void start(const Setting& setting, Place query, Neighbour* found, int wanted) {
    CentroidProbe::start(setting.all, query, found, wanted);
  }

  __device__ void prepare(const Setting& /*setting*/, Index /*first*/) const {}

  __device__ void consider(const Setting& setting, Index at, float distance, float tag) {
    CentroidProbe::consider(setting.all, at, distance, tag);
  }

  __device__ void finish(const Setting& setting, Scratch& scratch) const {
    const Neighbour found = setting.neighbour(HalfWarp(), scratch.of_teams[threadIdx.x / kCell], position,
                                              best != nullptr ? leader : -1);
    if (best != nullptr) offer(best, 1, found);
  }
};

__global__ void join_centroids(Index count, CentroidMeasure measure, const Join* joins) {
  if (item_id() >= count) return;
  const Join join = joins[item_id()];
  measure.all.join(join);
  measure.seat(measure.position(join.kept), join.kept);
  measure.seat(measure.position(join.gone), -1);
}

__global__ void settle_centroids(Index padded, CentroidMeasure measure, const Place* live) {
  if (item_id() >= padded) return;
  const Place place = item_id() < measure.all.count ? live[item_id()] : -1;
  measure.all.settle(item_id(), place);
  measure.seat(item_id(), place);
}

class CentroidScan final : public ClusterEngine {
 public:
  CentroidScan(const Queue& queue, const CentroidProblem& problem)
      : count_(problem.points.count()),
        padded_(round_up(count_, kPanel)),
        cols_(problem.points.cols),
        doubles_((count_ + 1) * (cols_ + 1)),
        places_(3 * padded_),
        floats_(padded_ * (cols_ + 2)),
        seats_(padded_),
        rules_(cols_),
        all_{doubles_.data(),
             doubles_.data() + count_ * cols_,
             doubles_.data() + count_ * (cols_ + 1),
             places_.data(),
             places_.data() + padded_,
             places_.data() + 2 * padded_,
             floats_.data() + 2 * padded_,
             floats_.data(),
             floats_.data() + padded_,
             cols_,
             0,
             problem.scale},
        source_{queue, {}, {all_.panels, all_.tags, rules_.data(), 0, cols_, {}}},
        scanner_(queue, scan_points<float, Form::squares, false, TeamProbe>) {
    queue.upload(all_.values, problem.points.values.data(), count_ * cols_);
    queue.upload(all_.inverses, problem.points.inverses.data(), count_);
    queue.upload(doubles_.data() + count_ * (cols_ + 1), problem.origin.data(), cols_);
    queue.upload(all_.names, problem.points.names.data(), count_);
    queue.fill_bytes(rules_.data(), 0, cols_);
    std::vector<Place> live(count_);
    std::iota(live.begin(), live.end(), 0);
    keep(live);
    queue.wait();
  }

  void nearest(std::span<const Place> queries, Neighbour* out) override {
    std::fill_n(out, queries.size(), Neighbour::none());
    // The copy is centred already, and scaled so that its coordinates reach 2^41.
    const auto frame = [] { return Frame{{}, 0x1p-12}; };
    filter_.search(source_.queue, measure(), frame, queries, 1, out,
                   [&](std::span<const Place> some, Neighbour* own) {
                     scanner_.scan(source_, measure(), some, all_.position_of, 1, own);
                   });
  }

  void join(std::span<const Join> joins) override {
    for_items(source_.queue, join_centroids, std::ssize(joins), measure(), joins_.send(source_.queue, joins));
    filter_.forget_codes();
  }

  void keep(std::span<const Place> live) override {
    source_.points.count = all_.count = std::ssize(live);
    for_items(source_.queue, settle_centroids, source_.points.padded(), measure(),
              live_.send(source_.queue, live));
    filter_.forget_codes();
  }

 private:
  CentroidMeasure measure() const { return {all_, source_.points, seats_.data()}; }

  Index count_, padded_, cols_;
  DeviceArray<double> doubles_;
  DeviceArray<Place> places_;
  DeviceArray<float> floats_;
  DeviceArray<Seat> seats_;
  DeviceArray<ColumnRule<float>> rules_;
  Centroids all_;
  PairSource<float> source_;
  Scanner<float, TeamProbe> scanner_;
  TensorSearch<CentroidMeasure> filter_;
  Staged<Join> joins_;
  Staged<Place> live_;
};

}  // namespace

std::unique_ptr<ClusterEngine> make_centroid_engine(const Queue& queue, const CentroidProblem& problem) {
  queue.activate();
  return std::make_unique<CentroidScan>(queue, problem);
}

}  // namespace botrys::kernels::cuda
