// Making a model from a fit, and checking one.
#include <botrys/model.h>
#include <fmt/format.h>

#include <set>

#include "host/algebra.h"
#include "host/checks.h"
#include "host/io/cell.h"
#include "host/text.h"
#include "kernels/common/large_vector.h"

namespace botrys {
namespace {

using Method = Model::Method;
using Type = ColumnType::Kind;

void require(bool met, std::string_view fault) {
  if (!met) throw InputError(std::string(fault));
}

// Exactly `count` values, each finite and at most `largest` in magnitude.
void require_values(std::span<const double> values, Index count, std::string_view name,
                    double largest = HUGE_VAL) {
  require(std::ssize(values) == count,
          fmt::format("{} has {}, not {}", name, counted(std::ssize(values), "value"), count));
  require(std::ranges::all_of(values, [&](double v) { return std::isfinite(v) && std::abs(v) <= largest; }),
          fmt::format("{} has a value that is missing or out of range", name));
}

bool is_sound(const ColumnScale& scale) {
  return std::isfinite(scale.location) && std::isfinite(scale.scale) && scale.scale != 0;
}

void check_column(const ColumnRecipe& column, const Recipe& recipe) {
  const auto has = [&](bool met, std::string_view what) {
    if (!met) throw InputError(fmt::format("the column {} has {}", quote(column.name), what));
  };
  has(column.position >= 0 && column.position < recipe.width, "a position outside the table");
  has(is_sound(column.scale), "no usable location and scale");
  has(std::isfinite(column.fill) || (recipe.missing != Missing::mean && recipe.missing != Missing::median),
      "no fill");
  has(column.values.size() == column.ranks.size() &&
          std::ranges::adjacent_find(column.values, std::greater_equal()) == column.values.end(),
      "values and ranks that do not match");
  has(column.categories.empty() || column.type == Type::nominal || column.type == Type::ordinal,
      "categories, unlike its type");
  has(column.values.empty() || column.type == Type::rank || column.type == Type::ordinal,
      "ranks, unlike its type");
  has(!column.numeric || std::ranges::all_of(column.categories,
                                             [](auto& name) { return parse_number(name, '.').has_value(); }),
      "a category that is not a number");
}

void check_recipe(const Recipe& recipe, Index cols) {
  if (recipe.columns.empty()) return;
  require(std::ssize(recipe.columns) == cols,
          fmt::format("it names {}, but its clusters have {}", counted(std::ssize(recipe.columns), "column"),
                      cols));
  std::set<Index> positions;
  for (const ColumnRecipe& column : recipe.columns) {
    check_column(column, recipe);
    require(positions.insert(column.position).second, "two columns have one position");
  }
  if (recipe.aceclus_means.empty() && recipe.aceclus_coefficients.empty()) return;
  require_values(recipe.aceclus_means, cols, "aceclus.means");
  require_values(recipe.aceclus_coefficients, cols * cols, "aceclus.coefficients");
}

void check_medoids(const Model& model) {
  const Metric::Kind kind = model.metric.kind;
  const MetricScales& scales = model.scales;
  require(std::ssize(model.centers) == model.k * model.cols && std::ssize(model.medoid_rows) == model.k,
          "the medoids do not number k");
  require(std::ranges::none_of(model.centers,
                               [&](double v) {
                                 return std::abs(v) > kLargestValue || (std::isnan(v) && !scales.has_missing);
                               }),
          "a medoid has a value that is missing or out of range");
  const bool scaled = kind == Metric::Kind::gower || kind == Metric::Kind::seuclidean,
             whitened = kind == Metric::Kind::mahalanobis;
  require(
      std::ssize(scales.scales) == (scaled ? model.cols : 0) && std::ranges::all_of(scales.scales, is_sound),
      "the metric's scales do not match the columns");
  require_values(scales.means, whitened ? model.cols : 0, "metric_scales.means");
  require_values(scales.whitening, whitened ? model.cols * model.cols : 0, "metric_scales.whitening");
  require_values(model.column_weights, model.column_weights.empty() ? 0 : model.cols, "column_weights");
}

void check_mixture(const Model& model) {
  const Mixture& mixture = model.mixture;
  const Index d = model.cols, size = mixture.family.is_diagonal() ? d : d * d;
  require(mixture.k == model.k && mixture.cols == d, "the mixture has another shape than the model");
  require_values(mixture.weights, model.k, "weights", 1 + 1e-9);
  require_values(mixture.means, model.k * d, "means", kLargestValue);
  require_values(mixture.covariances, model.k * size, "covariances");
  for (Index j = 0; j < model.k; ++j) {
    const auto own = std::span(mixture.covariances).subspan(j * size, size);
    require(mixture.weights[j] > 0, "a weight is not positive");
    require(size == d ? std::ranges::min(own) > 0 : std::ssize(inverse_root(own, d)) == size,
            "a covariance is not positive definite");
  }
}

Model around_centres(Method method, const PairData& data, Index k, const std::vector<double>& centres) {
  return {.method = method,
          .k = k,
          .cols = cols_of(data.values),
          .metric = data.metric,
          .centers = kernels::copy_large_vector(centres)};
}

}  // namespace

void Model::check() const {
  require(k >= 1 && k < 1 << 30 && cols >= 1 && cols <= 1'000'000,
          "k or the number of columns is out of range");
  check_recipe(recipe, cols);
  if (method == Method::pam) return check_medoids(*this);
  require(metric.kind == Metric::Kind::euclidean ||
              (metric.kind == Metric::Kind::cosine && method != Method::gmm),
          fmt::format("{} does not take the metric {}", method_name(), metric.name()));
  require(recipe.missing != Missing::pairwise &&
              std::ranges::count(recipe.columns, Type::nominal, &ColumnRecipe::type) == 0,
          fmt::format("{} takes neither categories nor missing cells", method_name()));
  if (has_memberships()) require_values(frame.origin, cols, "frame.origin", kLargestValue);
  if (method == Method::gmm) return check_mixture(*this);
  require_values(centers, k * cols, "centers", kLargestValue);
  require(method != Method::fuzzy || (fuzziness >= kLeastFuzziness && fuzziness <= kMostFuzziness),
          "the fuzziness is out of range");
}

Recipe plain_recipe(const Model& model, std::span<const std::string> names) {
  if (!names.empty() && std::ssize(names) != model.cols)
    throw UsageError("there must be one name for each column, or none");
  Recipe recipe{.has_header = !names.empty(), .width = model.cols};
  for (Index c = 0; c < model.cols; ++c) {
    const ColumnKind kind = model.kinds.empty() ? ColumnKind::interval : model.kinds[c];
    recipe.columns.push_back({names.empty() ? fmt::format("x{}", c) : names[c], c,
                              kind == ColumnKind::interval  ? ColumnType::Kind::interval
                              : kind == ColumnKind::nominal ? ColumnType::Kind::nominal
                                                            : ColumnType::Kind::asymmetric});
  }
  return recipe;
}

bool Recipe::is_identity() const {
  const auto plain = [](const ColumnRecipe& c) { return c.type == Type::interval && c.scale.is_identity(); };
  return aceclus_means.empty() && std::ranges::all_of(columns, plain) &&
         std::ranges::is_sorted(columns, {}, &ColumnRecipe::position);
}

Model model_of(const PairData& data, const KMeansResult& fit) {
  return around_centres(Method::kmeans, data, fit.k, fit.centers);
}

Model model_of(const PairData& data, const PamResult& fit) {
  if (data.metric.kind == Metric::Kind::given) throw UsageError("a model needs coordinates, not distances");
  Model model = around_centres(Method::pam, data, fit.k, {});
  for (const Index row : fit.medoids) {
    for (Index c = 0; c < model.cols; ++c) model.centers.push_back(Matrix{data.values, nullptr}.at(row, c));
  }
  model.medoid_rows = fit.medoids;
  model.kinds.assign(data.kinds.begin(), data.kinds.end());
  model.column_weights.assign(data.column_weights.begin(), data.column_weights.end());
  model.scales = fit.scales;
  return model;
}

Model model_of(const GmmResult& fit) {
  return {.method = Method::gmm,
          .k = fit.k,
          .cols = fit.mixture.cols,
          .mixture = fit.mixture,
          .frame = fit.frame};
}

Model model_of(const PairData& data, const FuzzyResult& fit) {
  Model model = around_centres(Method::fuzzy, data, fit.k, fit.centers);
  model.fuzziness = fit.fuzziness;
  model.frame = fit.frame;
  return model;
}

}  // namespace botrys
