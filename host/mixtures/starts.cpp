#include "host/mixtures/starts.h"

#include <botrys/kmeans.h>

#include <numeric>

#include "host/algebra.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/shuffle.h"
#include "kernels/nearest.h"
#include "kernels/random.h"

namespace botrys {
namespace {

constexpr int kOwnUnits = 1, kFarthest = 2, kFirstTree = 3;
constexpr double kFar = 12;  // Times the mean squared distance.
constexpr Index kMostTreeRows = 5000, kMostTreeColumns = 256;

}  // namespace

// Columns are not centred, since that could round the gaps between the rows away beside an outlier.
Starts::Starts(Context& context, const Em& em, std::span<const double> weights, std::uint64_t seed)
    : context_(context), em_(em), weights_(weights), seed_(seed), own_units_(em.data().spread().fetch_all()) {
  const Matrix& data = own_units_;
  std::vector<double> scales;
  scales.reserve(data.cols());
  for (Index c = 0; c < data.cols(); ++c)
    scales.push_back(em.variance(c) > 0 ? 1 / std::sqrt(em.variance(c)) : 0);
  standardized_ =
      with_precision(em.data().is_single() ? Precision::float32 : Precision::float64, [&]<class T>(T) {
        return build_rows<T>(context.runtime(), data.rows(), data.cols(), [&](Index r, T* out) {
          std::visit(
              [&](auto view) {
                std::transform(scales.begin(), scales.end(), &view(r, 0), out,
                               [](double scale, double value) { return static_cast<T>(value * scale); });
              },
              data.view);
        });
      });
}

Index Starts::bytes(const SpreadRows& rows, bool wide) {
  const bool held = rows.team().size() == 1 && rows.bytes_if_held() == rows.bytes();
  return rows.rows() * ((held ? 0 : rows.row_bytes()) + (wide ? 8 * rows.cols() : rows.row_bytes()));
}

bool Starts::suits(Family family, int number) {
  const bool unitless = family.shape != 'I' && (family.is_diagonal() || family.shape == family.orientation);
  return number != kOwnUnits || !unitless;
}

// Principal components, each over the root of its standard deviation (Scrucca and Raftery 2015).
Matrix Starts::half_whitened() const {
  const Index d = standardized_.cols();
  const Moments moments = moments_of(context_.runtime(), standardized_.view, {});
  Eigensystem axes = eigensystem(moments.covariance, d);
  for (Index i = 0; i < d * d; ++i) axes.vectors[i] /= std::pow(std::max(axes.values[i % d], 1e-8), 0.25);
  return project_rows(context_.runtime(), standardized_.view, moments.means, axes.vectors,
                      Precision::float64);
}

// One more cluster, of the rows that are nearer to the farthest row than to their centres. Nothing, if it is
// not far.
std::vector<Label> Starts::around_farthest(KMeansResult fit) const {
  const Index rows = standardized_.rows(), cols = standardized_.cols();
  const auto squares_to = [&](Index r, const double* centre) {
    return std::visit([&](auto view) { return kernels::reference_distance(&view(r, 0), centre, cols); },
                      standardized_.view);
  };
  std::vector<double> own(rows), farthest(cols);
  context_.runtime().pool().parallel_for(rows, kernels::grain_for(cols), [&](Index begin, Index end, int) {
    for (Index r = begin; r < end; ++r)
      own[r] = em_.data().weight(r) > 0 ? squares_to(r, &fit.centers[fit.labels[r] * cols]) : 0;
  });
  if (std::ranges::max(own) * static_cast<double>(rows) < kFar * std::reduce(own.begin(), own.end()))
    return {};
  const Index far = std::ranges::max_element(own) - own.begin();
  for (Index c = 0; c < cols; ++c) farthest[c] = standardized_.at(far, c);
  for (Index r = 0; r < rows; ++r)
    fit.labels[r] = squares_to(r, farthest.data()) < own[r] ? static_cast<Label>(fit.k) : fit.labels[r];
  return std::move(fit.labels);
}

// An outlier is farther from its column's median than kFence times the range of the central 80% of the
// values. Unlike a standard deviation, that range does not grow with the outliers.
void Starts::find_outliers() {
  constexpr double kFence = 3;
  const Index rows = standardized_.rows();
  const Index cols = standardized_.cols();
  const std::vector<Index> sample = spread_sample(rows, 255, kernels::RandomStream());
  std::vector<double> medians(cols);
  std::vector<double> values(sample.size());
  for (Index c = 0; c < cols; ++c) {
    std::ranges::transform(sample, values.begin(), [&](Index r) { return standardized_.at(r, c); });
    std::ranges::sort(values);
    const std::size_t tail = values.size() / 10;
    const double range = values[values.size() - 1 - tail] - values[tail];
    medians[c] = values[values.size() / 2];
    inlier_scales_.push_back(range > 0 ? 1 / range : 0);
  }
  is_outlier_.resize(rows);
  std::visit(
      [&](auto view) {
        for (Index r = 0; r < rows; ++r) {
          double max_deviation = 0;
          for (Index c = 0; c < cols; ++c)
            max_deviation = std::max(max_deviation, std::abs(view(r, c) - medians[c]) * inlier_scales_[c]);
          is_outlier_[r] = max_deviation > kFence && em_.data().weight(r) > 0;
        }
      },
      standardized_.view);
}

// k-means on the inliers in their own scale, and the last component for all outliers.
std::vector<Label> Starts::make_trimmed_labels(Index k) {
  if (is_outlier_.empty()) find_outliers();
  if (std::ranges::count(is_outlier_, true) == 0) return {};
  const Index rows = standardized_.rows();
  std::vector<double> weights(rows);
  for (Index r = 0; r < rows; ++r) weights[r] = is_outlier_[r] ? 0 : em_.data().weight(r);
  const Matrix scaled = std::visit(
      [&]<class T>(MatrixView<T> view) {
        return build_rows<T>(context_.runtime(), rows, view.cols, [&](Index r, T* out) {
          for (Index c = 0; c < view.cols; ++c)
            out[c] = is_outlier_[r]
                         ? 0
                         : static_cast<T>(view(r, c) * (inlier_scales_[c] > 0 ? inlier_scales_[c] : 1));
        });
      },
      standardized_.view);
  const KMeansOptions options{.k = k - 1,
                              .init = KMeansInit::kmeans_plus_plus,
                              .restarts = 2,
                              .max_iterations = 30,
                              .tolerance = 3e-3,
                              .seed = seed_,
                              .weights = weights};
  std::vector<Label> labels = kmeans(context_, scaled.view, options).labels;
  for (Index r = 0; r < rows; ++r) labels[r] = is_outlier_[r] ? static_cast<Label>(k - 1) : labels[r];
  return labels;
}

// k-means, with a cluster for the farthest rows too; Ward's trees; and then ever rougher ones: a few steps of
// k-means, or none.
std::vector<Label> Starts::labels(Index k, int number) {
  const Index rows = standardized_.rows();
  if (k == 1) return std::vector<Label>(rows);
  if (k > rows) return {};
  const Runtime::Alone alone(context_.runtime());
  if (const int tree = number - kFirstTree; (tree == 0 || tree == 1) && rows <= kMostTreeRows &&
                                            standardized_.cols() <= kMostTreeColumns &&
                                            std::ranges::find(weights_, 0.0) == weights_.end()) {
    if (!trees_[tree])
      trees_[tree] =
          hclust(context_, {(tree == 0 ? half_whitened() : standardized_).view}, {Linkage::ward}).tree;
    return cut_tree(*trees_[tree], {k}).labels;
  }
  const bool rough = number > kFarthest;
  const KMeansOptions options{
      .k = number == kFarthest ? k - 1 : k,
      .init = rough && number % 2 == 1 ? KMeansInit::random : KMeansInit::kmeans_plus_plus,
      .restarts = rough ? 1 : 2,
      .max_iterations = !rough ? 30 : number % 3 * 2,
      .tolerance = 3e-3,
      .seed = kernels::RandomStream(seed_).bits(number),
      .weights = weights_};
  try {
    if (number == kTrimmed) return make_trimmed_labels(k);
    KMeansResult fit = kmeans(context_, number == kOwnUnits ? own_units_.view : standardized_.view, options);
    return number == kFarthest ? around_farthest(std::move(fit)) : std::move(fit.labels);
  } catch (const InputError&) {
    return {};  // The values were checked before, so k-means cannot tell k rows apart.
  }
}

}  // namespace botrys
