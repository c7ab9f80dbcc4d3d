// Classical scaling (Torgerson 1952). Some rows, or all, are landmarks; each row is then placed by its
// distances to them (de Silva and Tenenbaum 2004).
#include <numeric>

#include "host/algebra.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/pairs/space.h"
#include "host/prepare/missing.h"
#include "host/project/axes.h"
#include "host/project/leading.h"
#include "host/shuffle.h"

namespace botrys {
namespace {

using kernels::Place;

constexpr Index kMostExact = 2000, kMostLandmarks = 20'000;

// The landmarks give this many axes at least, among which all rows then choose.
constexpr Index kLeastAxes = 8;

class Scaler {
 public:
  Scaler(Runtime& runtime, const PairData& data, const ProjectOptions& options, Index count)
      : runtime_(runtime),
        features_(summable_features(runtime, data, {})),
        count_(count),
        space_(runtime, features_,
               {fmt::format("MDS of {} rows", features_.points),
                static_cast<double>(count) * static_cast<double>(features_.points),
                8 * count * count + 16 * features_.points * std::max(options.dims, kLeastAxes)}) {
    const RowGroups rows{options.weights};
    if (count < features_.points) {
      draw_landmarks(rows, count, kernels::RandomStream(options.seed));
      return;
    }
    for (Place r = 0; r < count; ++r) landmarks_.push_back(r), weights_.push_back(rows.weight(r));
  }

  Index count() const { return count_; }
  const std::string& device() const { return space_.device(); }

  // Of -J D² J / 2, with the roots of the weights on both sides.
  LeadingAxes solve(Index dims) {
    std::vector<double> matrix(count_ * count_);
    squares_to_landmarks(landmarks_, matrix.data());
    means_ = group_means(runtime_, row_major<double>(matrix.data(), count_, count_), {weights_}).means;
    const double grand =
        group_means(runtime_, row_major<double>(means_.data(), count_, 1), {weights_}).means[0];
    for (Index a = 0; a < count_; ++a) {
      for (Index b = 0; b < count_; ++b) {
        double& cell = matrix[a * count_ + b];
        cell = (means_[a] + means_[b] - grand - cell) / 2 * std::sqrt(weights_[a] * weights_[b]);
      }
    }
    LeadingAxes axes = leading_axes(runtime_, count_, dims, matrix);
    // Distances in float leave eigenvalues of about this share where there should be none.
    const double noise = features_.scales.precision == Precision::float32 ? 1e-6 : 1e-13;
    const Index found = std::ssize(axes.values);
    std::erase_if(axes.values, [&, floor = found > 0 ? noise * axes.values[0] : 0](double value) {
      return value < floor;
    });
    if (axes.values.empty()) throw InputError("all rows are at distance 0, so they have no axes");
    for (Index a = 0; a < count_; ++a) {
      for (Index j = 0; j < std::ssize(axes.values); ++j)
        factors_.push_back(-axes.vectors[a * found + j] * std::sqrt(weights_[a] / axes.values[j]) / 2);
    }
    return axes;
  }

  std::vector<double> place_rows() {
    const Index height = std::max<Index>(256, (1 << 19) / count_);
    const kernels::Buffer<double> block(height * count_);
    std::vector<double> coordinates;
    coordinates.reserve(features_.points * std::ssize(factors_) / count_);
    std::vector<Place> rows;
    for (Index first = 0; first < features_.points; first += height) {
      runtime_.progress("MDS", static_cast<double>(first), static_cast<double>(features_.points));
      rows.resize(std::min(height, features_.points - first));
      std::iota(rows.begin(), rows.end(), first);
      squares_to_landmarks(rows, block.data());
      const Matrix placed = project_rows(runtime_, row_major<double>(block.data(), std::ssize(rows), count_),
                                         means_, factors_, Precision::float64);
      const double* values = std::get<MatrixView<double>>(placed.view).data;
      coordinates.insert(coordinates.end(), values, values + placed.rows() * placed.cols());
    }
    return coordinates;
  }

 private:
  // Half by weight, and half by the weighted squared distance to a few others, so that a small far group is
  // not missed. Each stands for its weight over its chance to be drawn.
  void draw_landmarks(const RowGroups& rows, Index draws, kernels::RandomStream random) {
    constexpr Index kScouts = 4;
    const Index points = features_.points;
    std::vector<double> chances(points, HUGE_VAL), distances(points);
    for (const Index scout : spread_sample(points, kScouts, random.fork(0))) {
      space_.engine().between(std::array{static_cast<Place>(scout)}, {}, distances.data());
      for (Index r = 0; r < points; ++r) chances[r] = std::min(chances[r], distances[r] * distances[r]);
    }
    double mass = 0, squares = 0, total = 0;
    for (Index r = 0; r < points; ++r) mass += rows.weight(r), squares += rows.weight(r) * chances[r];
    for (Index r = 0; r < points; ++r)
      distances[r] = total += chances[r] =
          rows.weight(r) * (1 / mass + (squares > 0 ? chances[r] / squares : 0));
    for (Index i = 0; i < draws; ++i) {
      const double goal =
          (static_cast<double>(i) + random.uniform(i)) / static_cast<double>(draws) * total * (1 - 0x1p-50);
      const auto row = static_cast<Place>(std::ranges::upper_bound(distances, goal) - distances.begin());
      if (landmarks_.empty() || landmarks_.back() != row) landmarks_.push_back(row), weights_.push_back(0);
      weights_.back() += rows.weight(row) / chances[row];
    }
    count_ = std::ssize(landmarks_);
  }

  void squares_to_landmarks(std::span<const Place> rows, double* out) {
    space_.engine().between(rows, landmarks_, out);
    runtime_.pool().parallel_for(std::ssize(rows) * count_, 1 << 16, [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) out[i] *= out[i];
    });
  }

  Runtime& runtime_;
  Features features_;
  Index count_;
  PairSpace space_;
  std::vector<Place> landmarks_;
  std::vector<double> weights_, means_, factors_;
};

// Principal components give variances, and MDS sums of squares.
Projection as_scaling(Projection result, Index rows, std::span<const double> weights) {
  const double mass =
      weights.empty() ? static_cast<double>(rows) : std::accumulate(weights.begin(), weights.end(), 0.0);
  for (auto* values : {&result.eigenvalues, &result.all_eigenvalues}) {
    for (double& value : *values) value *= mass - 1;
  }
  result.method = ProjectMethod::mds;
  result.shares.clear();
  return result;
}

}  // namespace

Projection classical_scaling(Runtime& runtime, const PairData& data, const ProjectOptions& options) {
  const Index rows = data.points();
  if (options.landmarks == 0 && rows > kMostExact && data.metric.kind == Metric::Kind::euclidean &&
      !has_missing(runtime, data.values))
    return as_scaling(
        principal_components(runtime, data.values, {.dims = options.dims, .weights = options.weights}), rows,
        options.weights);
  const Index count =
      std::min(rows, options.landmarks > 0 ? options.landmarks
                     : rows <= kMostExact  ? rows
                                           : std::max(std::clamp<Index>(200'000'000 / rows, 200, 1000),
                                                      std::min(2 * options.dims, kMostExact)));
  if (count > kMostLandmarks) throw UsageError("MDS takes at most 20,000 landmarks");
  Scaler scaler(runtime, data, options, count);
  LeadingAxes axes = scaler.solve(count == rows ? options.dims : std::max(options.dims, kLeastAxes));
  std::vector<double> placed = scaler.place_rows();
  const Index dims = std::ssize(axes.values);
  const MatrixView<double> view = row_major<double>(placed.data(), rows, dims);
  Projection result{ProjectMethod::mds, {}, axes.values, {}, std::move(axes.all), {}, {}};
  if (count < rows) {
    result =
        as_scaling(principal_components(runtime, view, {.dims = options.dims, .weights = options.weights}),
                   rows, options.weights);
    result.all_eigenvalues = result.means = result.coefficients = {};
    result.landmarks = scaler.count();
  } else {
    fix_signs(placed, dims);
    result.coordinates = copy_as<double>(runtime, view);
  }
  result.device = scaler.device();
  return result;
}

}  // namespace botrys
