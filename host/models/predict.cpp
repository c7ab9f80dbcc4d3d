// Each method assigns new rows with the kernels that gave its fit the last labels.
#include <botrys/model.h>

#include <numeric>

#include "host/call.h"
#include "host/checks.h"
#include "host/kmeans/assign.h"
#include "host/matrices.h"
#include "host/mixtures/densities.h"
#include "host/models/predict.h"
#include "host/pairs/space.h"
#include "host/text.h"
#include "kernels/common/large_vector.h"

namespace botrys {
namespace {

void predict_kmeans(Runtime& runtime, const Model& model, const Rows& rows, Prediction& out) {
  const Runtime::Alone local_scope(runtime);
  kernels::reserve_huge_pages(out.labels, rows_of(rows.view));
  out.labels.resize(rows_of(rows.view));
  if (out.labels.empty()) return;
  out.device =
      assign_to_centers(runtime, rows, {model.centers, model.metric.kind == Metric::Kind::cosine}, out.labels)
          .device;
}

// The medoids, and then the rows, in the precision of the fit's distances unless the rows have more.
Matrix below_medoids(Runtime& runtime, const Model& model, const AnyMatrixView& values) {
  return with_precision(std::max(model.scales.precision, precision_of(values)), [&]<class T>(T) {
    return std::visit(
        [&](auto view) {
          return build_rows<T>(runtime, model.k + view.rows, view.cols, [&](Index r, T* out) {
            for (Index c = 0; c < view.cols; ++c)
              out[c] = static_cast<T>(r < model.k ? model.centers[r * view.cols + c] : view(r - model.k, c));
          });
        },
        values);
  });
}

bool same_rows(const Matrix& matrix, Index a, Index b) {
  for (Index c = 0; c < matrix.cols(); ++c) {
    const double x = matrix.at(a, c), y = matrix.at(b, c);
    if (x != y && !(std::isnan(x) && std::isnan(y))) return false;
  }
  return true;
}

void by_medoids(Runtime& runtime, const Model& model, const AnyMatrixView& values, Prediction& out) {
  const Index k = model.k, rows = rows_of(values);
  const Matrix stacked = below_medoids(runtime, model, values);
  const Features features =
      features_of(runtime, {stacked.view, model.metric, model.kinds, model.column_weights}, &model.scales);
  const PairSpace space(runtime, features,
                        {"predicting", static_cast<double>(k) * static_cast<double>(rows)});
  std::vector<kernels::Place> medoids(k);
  std::iota(medoids.begin(), medoids.end(), 0);
  std::ranges::sort(medoids, {}, [&](kernels::Place j) { return model.medoid_rows[j]; });
  std::ranges::fill(out.labels, -1);
  std::vector<double> least(rows, HUGE_VAL);
  const Index most = std::clamp<Index>((1 << 20) / (k + rows), 1, k);
  const kernels::Buffer<double> block(most * (k + rows));
  for (Index first = 0; first < k; first += most) {
    const auto some = std::span(medoids).subspan(first, std::min(most, k - first));
    space.engine().between(some, {}, block.data());
    runtime.pool().parallel_for(rows, 8192, [&](Index begin, Index end, int) {
      for (Index i = 0; i < std::ssize(some); ++i) {
        const double* distances = block.data() + i * (k + rows) + k;
        for (Index r = begin; r < end; ++r) {
          const bool wins =
              distances[r] < least[r] || (distances[r] == 0 && same_rows(features.values, some[i], k + r));
          out.labels[r] = wins ? some[i] : out.labels[r];
          least[r] = wins ? distances[r] : least[r];
        }
      }
    });
  }
  if (const auto lost = std::ranges::find(out.labels, -1); lost != out.labels.end())
    throw CellError(k + (lost - out.labels.begin()), -1,
                    "it has no column in common with any medoid, or is too far from all");
  out.device = space.device();
}

void by_shares(Runtime& runtime, const Model& model, const AnyMatrixView& values, bool memberships, bool wide,
               Prediction& out) {
  const bool gaussian = model.method == Model::Method::gmm;
  const bool cosine = model.metric.kind == Metric::Kind::cosine;
  if (cosine) check_values(values);
  const Matrix rows = cosine ? unit_rows(runtime, values) : Matrix{values, nullptr};
  MixturePlan plan =
      plan_for(gaussian ? model.mixture.family : Family::parse("VII"), model.k, model.cols, false);
  plan.seconds = kernels::Seconds::none;
  MixtureData data(
      {runtime, rows.view}, {},
      {"predicting", {plan}, 1, 24 * rows.rows(), memberships ? model.k : 0, wide, &model.frame});
  out.device = data.device();
  if (!gaussian) {
    out.memberships.resize(memberships ? data.rows() * model.k : 0);
    return data.assign(
        data.around(kernels::Sharing::fuzzy, model.centers, model.fuzziness),
        {.labels = out.labels.data(), .shares = memberships ? out.memberships.data() : nullptr});
  }
  assign_rows(data, model.mixture, {memberships, true}, out);
  const auto lost =
      std::ranges::find_if(out.log_densities, [](double value) { return !std::isfinite(value); });
  if (lost == out.log_densities.end()) return;
  if (data.is_single()) return by_shares(runtime, model, values, memberships, true, out);
  throw CellError(lost - out.log_densities.begin(), -1,
                  "it is too far from every component to have a density");
}

}  // namespace

void predict_rows(Runtime& runtime, const Model& model, const AnyMatrixView& values, bool memberships,
                  Prediction& out) {
  const Runtime::Alone alone(runtime);
  out.labels.resize(rows_of(values));
  if (out.labels.empty()) return static_cast<void>(static_cast<Assignment&>(out) = {});
  if (model.has_memberships()) return by_shares(runtime, model, values, memberships, false, out);
  if (model.method == Model::Method::kmeans) return predict_kmeans(runtime, model, values, out);
  try {
    by_medoids(runtime, model, values, out);
  } catch (const CellError& error) {
    if (error.row() >= 0 && error.row() < model.k)
      throw InputError(fmt::format("the model's medoid {}: {}", error.row(), error.reason()));
    throw CellError(error.row() < 0 ? -1 : error.row() - model.k, error.column(), error.reason());
  }
}

void check_prediction(const Model& model, bool memberships) {
  model.check();
  if (memberships && !model.has_memberships())
    throw UsageError(
        fmt::format("a {} model gives no memberships; those of gmm and fuzzy do", model.method_name()));
}

Prediction predict(Context& context, const Model& model, const Rows& values, bool memberships) {
  return run_call(context.runtime(), values, [&] {
    check_prediction(model, memberships);
    if (cols_of(values.view) != model.cols)
      throw InputError(fmt::format("the data has {}, but the model has {}",
                                   counted(cols_of(values.view), "column"), model.cols));
    Prediction prediction{{}, "cpu"};
    if (model.method == Model::Method::kmeans) {
      predict_kmeans(context.runtime(), model, values, prediction);
    } else {
      predict_rows(context.runtime(), model, to_host(context, values).view, memberships, prediction);
    }
    return prediction;
  });
}

}  // namespace botrys
