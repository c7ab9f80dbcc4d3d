// Principal components and canonical discriminants.
#include <numeric>

#include "host/algebra.h"
#include "host/checks.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/project/axes.h"
#include "host/project/leading.h"
#include "host/shuffle.h"
#include "host/text.h"

namespace botrys {
namespace {

// Past this, products with the data are cheaper than its covariance.
constexpr Index kMostCovarianceColumns = 2048;

// A covariance costs as much as one pass of Lanczos for each so many columns.
constexpr Index kColumnsForAPass = 40;

// A value that is out of range shows in the sums, so only then are the cells read again.
GroupMeans checked_means(Runtime& runtime, const AnyMatrixView& data, const RowGroups& groups) {
  GroupMeans found = group_means(runtime, data, groups);
  const Index cols = cols_of(data);
  const double total = groups.weights.empty() ? static_cast<double>(rows_of(data)) : NAN;
  for (Index c = 0; c < cols; ++c) {
    double mass = 0, size = 0;
    for (Index i = c; i < groups.count * cols; i += cols) {
      mass += found.masses[i];
      size += found.masses[i] > 0 ? found.squares[i] + std::pow(found.means[i], 2) : 0;
    }
    if (mass == total && size < kLargestValue * kLargestValue) continue;
    check_values(data);
    break;
  }
  return found;
}

Projection along(Runtime& runtime, const AnyMatrixView& data, ProjectMethod method, std::vector<double> means,
                 LeadingAxes axes, double total) {
  if (axes.values.empty())
    throw InputError(method == ProjectMethod::pca ? "all rows are equal, so they have no axes"
                                                  : "the groups have equal means, so they have no axes");
  Projection result{
      method, {}, axes.values, axes.values, std::move(axes.all), std::move(means), std::move(axes.vectors)};
  for (double& share : result.shares) share /= total;
  fix_signs(result.coefficients, std::ssize(result.eigenvalues));
  result.coordinates = project_rows(runtime, data, result.means, result.coefficients, precision_of(data));
  return result;
}

// The columns' means, and the units in which the axes are found.
struct Frame {
  std::vector<double> means, units;
  double total = 0;  // Of the variances, in those units.

  Frame(std::vector<double> centre, std::span<const double> variances, bool standardize)
      : means(std::move(centre)), units(means.size(), 1) {
    for (std::size_t c = 0; c < units.size(); ++c) {
      if (standardize && variances[c] > 0) units[c] = std::sqrt(variances[c]);
      total += variances[c] / (units[c] * units[c]);
    }
  }

  // Each row of a matrix over its column's unit.
  std::vector<double> scaled(std::vector<double> matrix) const {
    const std::size_t width = matrix.size() / units.size();
    for (std::size_t r = 0; r < units.size(); ++r) {
      for (double& value : std::span(matrix).subspan(r * width, width)) value /= units[r];
    }
    return matrix;
  }
};

struct Components {
  Frame frame;
  LeadingAxes axes;
};

Components from_covariance(Runtime& runtime, const AnyMatrixView& data, const ProjectOptions& options) {
  const Index cols = cols_of(data);
  Moments moments = moments_of(runtime, data, options.weights);
  std::vector<double> variances(cols);
  bool suspect = !options.weights.empty();
  for (Index c = 0; c < cols; ++c) {
    variances[c] = moments.covariance[c * cols + c];
    suspect |=
        !(variances[c] * moments.count + std::pow(moments.means[c], 2) < kLargestValue * kLargestValue);
  }
  if (suspect) check_values(data);
  const Frame frame(std::move(moments.means), variances, options.standardize);
  return {frame, leading_axes(runtime, cols, options.dims,
                              frame.scaled(transpose(frame.scaled(std::move(moments.covariance)), cols)))};
}

// Each product of Lanczos is one pass over the rows.
Components from_passes(Runtime& runtime, const AnyMatrixView& data, const ProjectOptions& options,
                       GroupMeans all, const LanczosOptions& lanczos) {
  const double freedom = all.masses[0] - 1;
  for (double& squares : all.squares) squares /= freedom;
  const Frame frame(std::move(all.means), all.squares, options.standardize);
  const auto times = [&](std::span<const double> block) {
    return frame.scaled(scatter_times(runtime, data, options.weights, frame.means,
                                      frame.scaled({block.begin(), block.end()})));
  };
  LeadingAxes axes =
      leading_axes(runtime, cols_of(data), std::min(options.dims, rows_of(data)), times, lanczos);
  for (double& value : axes.values) value /= freedom;
  return {frame, std::move(axes)};
}

// A few axes of wide data take only a few passes if their values stand out. A sample shows whether they do,
// and gives the axes to start from.
std::optional<LeadingAxes> guess_axes(Runtime& runtime, const AnyMatrixView& data, ProjectOptions options,
                                      Index passes) {
  constexpr Index kStep = 32, kTrials = 4;
  if (passes < 2 * kTrials || 2 * options.dims > kLanczosBlock || rows_of(data) < 100 * kStep)
    return std::nullopt;
  const SomeRows sample(data, options.weights, kStep);
  const Index wanted = std::exchange(options.dims, kLanczosBlock);
  options.weights = sample.weights;
  GroupMeans all = group_means(runtime, sample.view, {sample.weights});
  if (!(all.masses[0] > 1)) return std::nullopt;
  LeadingAxes axes = from_passes(runtime, sample.view, options, std::move(all), {kTrials}).axes;
  const bool stand_out =
      std::ssize(axes.values) < kLanczosBlock || axes.values[wanted - 1] > 2 * axes.values.back();
  return stand_out ? std::optional(std::move(axes)) : std::nullopt;
}

Components components_of(Runtime& runtime, const AnyMatrixView& data, const ProjectOptions& options) {
  const bool only_passes = cols_of(data) > kMostCovarianceColumns;
  const Index passes = cols_of(data) / kColumnsForAPass;
  const std::optional<LeadingAxes> guess = guess_axes(runtime, data, options, passes);
  if (!guess && !only_passes) return from_covariance(runtime, data, options);
  // Coordinates in float cannot show a smaller error.
  const double tolerance = precision_of(data) == Precision::float32 ? 1e-8 : 0;
  Components found = from_passes(runtime, data, options, checked_means(runtime, data, {options.weights}),
                                 {only_passes ? 0 : passes, tolerance, guess ? &*guess : nullptr});
  return found.axes.converged || only_passes ? std::move(found) : from_covariance(runtime, data, options);
}

}  // namespace

Projection principal_components(Runtime& runtime, const AnyMatrixView& data, const ProjectOptions& options) {
  const bool sampled = options.landmarks > 0 && options.landmarks < rows_of(data);
  const std::vector<Index> sample =
      spread_sample(rows_of(data), sampled ? options.landmarks : 0, kernels::RandomStream(options.seed));
  if (sampled) check_values(data);
  const Matrix rows = sampled ? rows_at(runtime, data, sample) : Matrix{data, nullptr};
  const std::vector<double> sample_weights = items_at(options.weights, sample);
  ProjectOptions own = options;
  if (sampled) own.weights = sample_weights;
  if (!own.weights.empty() && !(std::accumulate(own.weights.begin(), own.weights.end(), 0.0) > 1))
    throw InputError("a projection needs more than one row");
  auto [frame, axes] = components_of(runtime, rows.view, own);
  axes.vectors = frame.scaled(std::move(axes.vectors));
  Projection result = along(runtime, data, ProjectMethod::pca, frame.means, std::move(axes), frame.total);
  result.landmarks = std::ssize(sample);
  return result;
}

// H w = λ E w becomes an ordinary problem once E is whitened.
Projection canonical_discriminants(Runtime& runtime, const AnyMatrixView& data,
                                   const ProjectOptions& options) {
  const Index cols = cols_of(data);
  const RowGroups groups{options.weights, options.labels, std::ranges::max(options.labels) + 1};
  GroupMeans own = checked_means(runtime, data, groups);
  std::vector<double> masses;
  masses.reserve(groups.count);
  for (Index j = 0; j < groups.count; ++j) masses.push_back(own.masses[j * cols]);
  std::ranges::replace_if(
      own.means, [](double mean) { return std::isnan(mean); }, 0);
  const Index present = groups.count - std::ranges::count(masses, 0.0);
  const double freedom = std::accumulate(masses.begin(), masses.end(), 0.0) - static_cast<double>(present);
  if (present < 2) throw InputError("canonical discriminants need at least 2 groups");
  if (freedom < static_cast<double>(cols)) {
    throw InputError(fmt::format("canonical discriminants of {} and {} need at least {} rows",
                                 counted(cols, "column"), counted(present, "group"), cols + present));
  }
  const AnyMatrixView centres = row_major<double>(own.means.data(), groups.count, cols);
  const GroupMeans overall = group_means(runtime, centres, {masses});
  std::vector<double> z;
  std::vector<double> within = scatter_of(runtime, data, groups, own.means);
  for (Index c = 0; c < cols; ++c) {  // A column that is the same in all rows gets no weight.
    if (within[c * cols + c] == 0 && overall.squares[c] == 0) within[c * cols + c] = 1;
  }
  try {
    z = whitening(within, cols);
  } catch (const CellError& error) {
    throw CellError(-1, error.column(), "within the groups, " + error.reason());
  }
  const Matrix whitened = project_rows(runtime, centres, overall.means, z, Precision::float64);
  const std::vector<double> between = scatter_of(runtime, whitened.view, {masses}, std::vector<double>(cols));
  LeadingAxes axes = leading_axes(runtime, cols, std::min(options.dims, present - 1), between);
  axes.all.resize(std::min(std::ssize(axes.all), present - 1));
  const Index dims = std::ssize(axes.values);
  std::vector<double> w(cols * dims);
  double total = 0;
  for (Index a = 0; a < cols; ++a) {
    total += between[a * cols + a];
    for (Index i = 0; i < cols * dims; ++i)
      w[a * dims + i % dims] += z[a * cols + i / dims] * axes.vectors[i] * std::sqrt(freedom);
  }
  axes.vectors = std::move(w);
  return along(runtime, data, ProjectMethod::canonical, overall.means, std::move(axes), total);
}

}  // namespace botrys
