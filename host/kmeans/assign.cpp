#include "host/kmeans/assign.h"

#include <botrys/distance.h>
#include <botrys/kmeans.h>

#include "host/checks.h"
#include "host/kmeans/checks.h"
#include "host/kmeans/engines.h"
#include "host/matrices.h"
#include "host/shuffle.h"
#include "kernels/cpu/assigner_choice.h"

namespace botrys {
namespace {

// Checks the values of both, and scales the rows if the request is for cosine.
PreparedProblem prepare_rows(Runtime& runtime, const Rows& rows, const AssignmentRequest& request) {
  const Index column_count = cols_of(rows.view);
  if (column_count < 1 || request.centers.empty() || std::ssize(request.centers) % column_count != 0) {
    throw UsageError(fmt::format("centers must be one or more rows of {} columns, got {} values",
                                 column_count, request.centers.size()));
  }
  const Index center_count = std::ssize(request.centers) / column_count;
  return {{runtime, rows},
          {.weights = request.weights,
           .max_k = center_count,
           .cosine = request.cosine,
           .largest_start = check_centers(runtime, request.centers, column_count),
           .needs_seeding = false}};
}

// Labels float32 or float64 host rows on the CPU in one pass, and checks each chunk's values while it is in
// cache. Returns false, with unspecified labels, if any value is invalid or needs another precision.
bool try_label_in_one_pass(Runtime& runtime, const Rows& rows, std::span<const double> centers,
                           std::span<Label> labels) {
  constexpr Index kSampleRows = 81;
  const TypedMatrixView view = make_typed_view(rows.view);
  if (rows.reader || rows.compact || rows.device >= 0 || !view.is_row_major() || view.rows < 16 * kSampleRows)
    return false;
  const Matrix sample = rows_at(runtime, rows.view, evenly_spaced(view.rows, kSampleRows));
  const auto is_invalid = [](kernels::Magnitudes column) { return column.largest > kLargestValue; };
  if (std::ranges::any_of(kernels::column_magnitudes(runtime.pool(), sample.view), is_invalid)) return false;

  // The sample supplies the frame, which no label depends on.
  kernels::KMeansProblem problem = prepare_rows(runtime, sample.view, {centers}).problem();
  const Effort cost = estimate_kmeans_cost({runtime, rows},
                                           {.center_count = static_cast<double>(problem.max_k), .passes = 1});
  if (problem.values.type != view.type || runtime.expects_gpu(cost)) return false;
  problem.values.data = view.data;
  problem.rows = view.rows;
  runtime.require_memory(bytes_of(rows.view) + 4 * (view.rows + std::ssize(centers)), "predicting");
  const double max_abs = problem.values.is_float64() ? kLargestValue : kernels::kLargestFloatValue;
  return kernels::label_rows(runtime.pool(), problem, kernels::AssignerChoice(problem).filter(), centers,
                             labels, max_abs);
}

}  // namespace

AssignmentOutcome assign_to_centers(Runtime& runtime, const Rows& rows, const AssignmentRequest& request,
                                    std::span<Label> labels) {
  if (!request.cosine && !request.computes_inertia &&
      try_label_in_one_pass(runtime, rows, request.centers, labels))
    return {0, "cpu"};
  PreparedProblem data = prepare_rows(runtime, rows, request);
  SpreadRows& stored_rows = data.rows();
  kernels::KMeansProblem problem = data.part(stored_rows.pieces()[0]);
  JobCost job{
      .what = "predicting",
      .effort = estimate_kmeans_cost(
          stored_rows, {.fit_count = 1, .center_count = static_cast<double>(problem.max_k), .passes = 1}),
      .host_bytes = stored_rows.bytes(),
      .device_bytes = [&](const kernels::Backend& backend) {
        return backend.estimate_kmeans_bytes(backend.name() == "cpu" ? data.passing(backend, 1) : problem);
      }};
  const bool is_in_place = stored_rows.is_on_device() && runtime.device().kind != Device::Kind::cpu &&
                           runtime.fits(runtime.gpu(rows.device), job);
  if (!is_in_place) {
    stored_rows.hold_unless_compact();
    problem = data.part(stored_rows.pieces()[0]);
    job.host_bytes = stored_rows.get_bytes_unless_compact();
  }
  kernels::Backend& backend = is_in_place ? runtime.gpu(rows.device) : runtime.backend_for(job);
  const double inertia =
      backend.make_kmeans_engine(problem)->label(request.centers, labels, request.computes_inertia);
  return {inertia * data.weight_unit(), backend.name()};
}

double compute_wgss(Context& context, const Rows& data, std::span<const double> centers, bool cosine,
                    std::span<const double> weights) {
  const Runtime::CallScope scope(context.runtime());
  const Runtime::Alone local_scope(context.runtime());
  std::vector<Label> labels(rows_of(data.view));
  if (labels.empty()) return 0;
  const AssignmentRequest request{
      .centers = centers, .cosine = cosine, .computes_inertia = true, .weights = weights};
  return assign_to_centers(context.runtime(), data, request, labels).inertia;
}

Matrix compute_center_distances(Context& context, const Rows& data, std::span<const double> centers,
                                bool cosine, ResultLocation location) {
  const Runtime::CallScope scope(context.runtime());
  Runtime& runtime = context.runtime();
  const Runtime::Alone local_scope(runtime);
  const Index row_count = rows_of(data.view);
  const Index column_count = cols_of(data.view);
  if (row_count < 1) throw InputError("data must have at least 1 row, got 0");
  const bool returns_on_device = location == ResultLocation::input && data.device >= 0;
  PreparedProblem prepared = prepare_rows(runtime, data, {centers, cosine});
  const Index center_count = prepared.problem().max_k;
  const auto make_result = [&](const std::shared_ptr<void>& values) {
    return Matrix{row_major(static_cast<const double*>(values.get()), row_count, center_count), values};
  };

  if (!prepared.rows().is_on_device() || runtime.device().kind == Device::Kind::cpu) {
    const Matrix stacked = stack(context, prepared.rows().fetch_all().view,
                                 row_major(centers.data(), center_count, column_count));
    Matrix distances = distance_matrix(context, {stacked.view}, {.split = row_count});
    if (!returns_on_device) return distances;
    return make_result(copy_to_device(context, data.device, values_of(distances), bytes_of(distances.view)));
  }
  const kernels::GpuBackend& gpu = runtime.gpu(data.device);
  const kernels::RowMatrix& rows = *prepared.rows().pieces()[0].stored;
  if (returns_on_device) {
    const std::shared_ptr<void> distances = gpu.allocate(8 * row_count * center_count);
    gpu.compute_center_distances(rows, row_count, centers, static_cast<double*>(distances.get()));
    return make_result(distances);
  }
  // A host result may be larger than the GPU's free memory, so it is computed in blocks.
  const MatrixBuilder<double> result(runtime, row_count, center_count);
  const Index block_rows = std::clamp<Index>(runtime.block_bytes(gpu) / 8 / center_count, 1, row_count);
  const std::shared_ptr<void> block = gpu.allocate(8 * block_rows * center_count);
  for (Index first_row = 0; first_row < row_count; first_row += block_rows) {
    const Index count = std::min(block_rows, row_count - first_row);
    gpu.compute_center_distances(rows.skip_rows(first_row), count, centers,
                                 static_cast<double*>(block.get()));
    gpu.download(make_typed_view(row_major(static_cast<const double*>(block.get()), count, center_count)),
                 result.row(first_row));
    runtime.progress("distances", static_cast<double>(first_row + count), static_cast<double>(row_count));
  }
  return result.done();
}

}  // namespace botrys
