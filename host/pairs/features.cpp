#include "host/pairs/features.h"

#include <bit>

#include "host/algebra.h"
#include "host/checks.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/pairs/validation.h"
#include "host/prepare/scales.h"

namespace botrys {
namespace {

using kernels::Form;
using Kind = Metric::Kind;

constexpr Index kMostPoints = 1'000'000'000;

// The first cell that is not 0, 1 or NaN, in the columns that `wanted` picks.
template <class Wanted>
std::optional<std::pair<Index, Index>> first_non_binary(const Matrix& values, const Wanted& wanted) {
  return std::visit(
      [&](auto view) -> std::optional<std::pair<Index, Index>> {
        for (Index r = 0; r < view.rows; ++r) {
          for (Index c = 0; c < view.cols; ++c) {
            if (view(r, c) * (view(r, c) - 1) != 0 && !std::isnan(view(r, c)) && wanted(c))
              return std::pair(r, c);
          }
        }
        return std::nullopt;
      },
      values.view);
}

template <class T>
Matrix pack_bits(Runtime& runtime, MatrixView<T> view) {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Index kBits = 8 * sizeof(T);
  return build_rows<T>(runtime, view.rows, kernels::ceil_div(view.cols, kBits), [&](Index r, T* out) {
    for (Index first = 0; first < view.cols; first += kBits) {
      Word word = 0;
      for (Index c = first; c < std::min(view.cols, first + kBits); ++c)
        word |= Word{view(r, c) != 0} << (c - first);
      *out++ = std::bit_cast<T>(word);
    }
  });
}

void as_mismatches(Runtime& runtime, const PairData& data, Features& features) {
  const Kind kind = data.metric.kind;
  const bool asymmetric = data.metric.is_asymmetric();
  features.metric.power = kind == Kind::sokal_sneath1 || kind == Kind::dice              ? 0.5
                          : kind == Kind::rogers_tanimoto || kind == Kind::sokal_sneath2 ? 2
                                                                                         : 1;
  features.metric.counted = features.scales.has_missing || asymmetric;
  for (auto& rule : features.rules) rule.floor = asymmetric ? 0 : rule.floor;
  const auto other = first_non_binary(features.values, [](Index) { return true; });
  if (other && asymmetric)
    throw CellError(other->first, other->second, fmt::format("{} takes only 0 and 1", data.metric.name()));
  features.metric.form = other || features.scales.has_missing ? Form::unequal : Form::bits;
  if (features.metric.form == Form::bits) {
    features.values = std::visit([&](auto view) { return pack_bits(runtime, view); }, features.values.view);
  }
}

// The interval columns, standardized. A constant column adds nothing to any distance.
void scale(Runtime& runtime, const PairData& data, ScaleMethod::Kind method, Features& features) {
  Matrix& values = features.values;
  std::vector<ColumnScale>& scales = features.scales.scales;
  std::vector<ScaleMethod> methods;
  methods.reserve(values.cols());
  for (Index c = 0; c < values.cols(); ++c)
    methods.push_back({kind_of(data, c) == ColumnKind::interval ? method : ScaleMethod::Kind::none});
  if (scales.empty()) scales = fit_scales(runtime, values.view, methods, {}, {}).scales;
  values = apply_scales(runtime, values.view, {values.cols(), scales}, {}, Direction::forward);
}

void whiten(Runtime& runtime, Features& features) {
  MetricScales& scales = features.scales;
  const AnyMatrixView view = features.values.view;
  if (scales.whitening.empty()) {
    const Moments moments = moments_of(runtime, view, {});
    scales.means = moments.means;
    scales.whitening = whitening(moments.covariance, cols_of(view));
  }
  features.values = project_rows(runtime, view, scales.means, scales.whitening, precision_of(view));
}

void as_gower(Runtime& runtime, const PairData& data, Features& features) {
  features.metric.form = Form::gower;
  scale(runtime, data, ScaleMethod::Kind::range, features);
  const double largest = data.column_weights.empty()
                             ? 1
                             : *std::max_element(data.column_weights.begin(), data.column_weights.end());
  features.metric.total = 0;
  for (Index c = 0; c < features.values.cols(); ++c) {
    const double weight = data.column_weights.empty() ? 1 : data.column_weights[c] / largest;
    if (!(weight == 0 || weight >= 1e-12) || !(largest > 0))
      throw UsageError("column weights must be 0, or positive and within a factor of 1e12");
    features.metric.total += features.rules[c].weight = weight;
    if (kind_of(data, c) != ColumnKind::asymmetric) continue;
    features.rules[c].floor = 0;
    features.metric.counted = true;
  }
  if (const auto other = first_non_binary(
          features.values, [&](Index c) { return kind_of(data, c) == ColumnKind::asymmetric; })) {
    throw CellError(other->first, other->second, "an asymmetric column takes only 0 and 1");
  }
}

// A copy without negative values, and with zeros on the diagonal of a square matrix.
Matrix clamp_distances(Runtime& runtime, const AnyMatrixView& distances) {
  return std::visit(
      [&]<class T>(MatrixView<T> view) {
        return build_rows<T>(runtime, view.rows, view.cols, [&](Index r, T* out) {
          for (Index c = 0; c < view.cols; ++c)
            out[c] = view.rows == view.cols && r == c ? 0 : std::max<T>(view(r, c), 0);
        });
      },
      distances);
}

void as_minkowski(double power, kernels::PairMetric& metric) {
  metric.form = power == 1          ? Form::absolutes
                : power == 2        ? Form::squares
                : std::isinf(power) ? Form::maximum
                                    : Form::powers;
  metric.root = true;
  metric.power = power;
}

bool leaves_float(std::span<const kernels::Magnitudes> columns) {
  return std::ranges::any_of(
      columns, [](const kernels::Magnitudes& m) { return m.smallest < 0x1p-40 || m.largest > 0x1p50; });
}

// NaN hides a column's largest value from the fast scan, whose result is `known` unless that is empty.
bool leaves_float(Runtime& runtime, const Features& features,
                  std::span<const kernels::Magnitudes> known = {}) {
  const auto* view = std::get_if<MatrixView<float>>(&features.values.view);
  if (view == nullptr) return false;
  const Index count = view->rows * view->cols;
  if (!features.scales.has_missing)
    return known.empty() ? leaves_float(kernels::column_magnitudes(runtime.pool(), *view))
                         : leaves_float(known);
  return std::any_of(view->data, view->data + count,
                     [](float v) { return std::abs(v) > 0x1p50 || (v != 0 && std::abs(v) < 0x1p-40); });
}

}  // namespace

Features features_of(Runtime& runtime, const PairData& data, const MetricScales* given) {
  const Kind kind = data.metric.kind;
  Features features{
      {}, packed(runtime, data.values), data.points(), {}, given != nullptr ? *given : MetricScales()};
  if (kind == Kind::given) {
    if (check_pair_matrix(runtime, features.values.view, 0))
      features.values = clamp_distances(runtime, features.values.view);
    features.metric.form = Form::stored;
    features.rules.assign(1, kPlainColumn);
    return features;
  }
  check_shape(data);
  const bool whole_rows = kind == Kind::cosine || kind == Kind::correlation || kind == Kind::mahalanobis;
  const std::vector<kernels::Magnitudes> columns =
      checked_magnitudes(runtime, features.values, NaNs::allowed);
  features.metric.counted = features.scales.has_missing |=
      std::ranges::any_of(columns, [](auto m) { return std::isinf(m.largest); });
  if (features.scales.has_missing && whole_rows) {
    throw UsageError(
        fmt::format("{} needs whole rows; give --missing drop, mean or median", data.metric.name()));
  }
  features.rules.assign(features.values.cols(), kPlainColumn);
  features.metric.total = static_cast<double>(features.values.cols());
  if (kind <= Kind::sqeuclidean && leaves_float(runtime, features, columns))
    features.values = copy_as<double>(runtime, std::get<MatrixView<float>>(features.values.view));

  switch (kind) {
    case Kind::euclidean: as_minkowski(2, features.metric); break;
    case Kind::sqeuclidean: break;
    case Kind::manhattan: as_minkowski(1, features.metric); break;
    case Kind::chebyshev: as_minkowski(HUGE_VAL, features.metric); break;
    case Kind::minkowski:
      if (data.metric.power == 2)
        return features_of(runtime, {data.values, {Kind::euclidean}, data.kinds}, given);
      as_minkowski(data.metric.power, features.metric);
      break;
    case Kind::canberra: features.metric.form = Form::canberra; break;
    case Kind::seuclidean:
      scale(runtime, {data.values}, ScaleMethod::Kind::std, features);
      as_minkowski(2, features.metric);
      break;
    case Kind::mahalanobis:
      whiten(runtime, features);
      as_minkowski(2, features.metric);
      break;
    case Kind::cosine:
    case Kind::correlation:  // 1 - cos is half the squared distance between unit vectors, which does not
                             // cancel.
      features.values =
          unit_rows(runtime, data.values, kind == Kind::cosine ? Centring::none : Centring::by_row);
      features.metric.power = 0.5;
      break;
    case Kind::gower: as_gower(runtime, data, features); break;
    default: as_mismatches(runtime, data, features);
  }
  features.scales.precision = precision_of(features.values.view);
  return features;
}

Features widened_features(Runtime& runtime, const PairData& data, std::span<const double> weights) {
  Features features = features_of(runtime, data);
  const kernels::Magnitudes range = check_weights(weights, features.points);
  const Form form = features.metric.form;
  const bool unbounded = (form > Form::squares && form <= Form::canberra) || form == Form::stored;
  if (precision_of(features.values.view) == Precision::float32 &&
      (range.largest > 0x1p40 * range.smallest || (unbounded && leaves_float(runtime, features)))) {
    PairData wide = data;
    const Matrix copy = copy_as<double>(runtime, std::get<MatrixView<float>>(data.values));
    wide.values = copy.view;
    features = features_of(runtime, wide);
    if (!features.values.owner) features.values.owner = copy.owner;
  }
  return features;
}

Features summable_features(Runtime& runtime, const PairData& data, std::span<const double> weights) {
  if (data.points() > kMostPoints)
    throw InputError(fmt::format("this method takes at most {} rows", kMostPoints));
  // The searches turn distances into indices, so they must not read values that the caller changes after the
  // validation. So they get a private copy if memory is plentiful.
  Matrix values{data.values, nullptr};
  if (rows_of(data.values) > 0 && cols_of(data.values) > 0 &&
      bytes_of(data.values) <= runtime.memory_limit() / 16) {
    values = std::visit([&]<class T>(MatrixView<T> view) { return copy_as<T>(runtime, view); }, data.values);
  }
  Features features =
      widened_features(runtime, {values.view, data.metric, data.kinds, data.column_weights}, weights);
  if (!features.values.owner) features.values.owner = values.owner;
  if (features.scales.has_missing) check_shared_columns(runtime, features);
  return features;
}

}  // namespace botrys
