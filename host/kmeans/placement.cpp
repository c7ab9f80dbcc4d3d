#include <fmt/format.h>

#include "host/kmeans/engines.h"

namespace botrys {

Effort estimate_kmeans_cost(const SpreadRows& rows, const KMeansWork& work) {
  // Seconds of one thread for one value: to read it, and to compare it with one center.
  constexpr double kReadSeconds = 1e-10;
  constexpr double kAssignSeconds = 1e-11;
  constexpr double kSeedSeconds = 1.5e-10;
  // After the first passes, bounds skip all but a fraction of the comparisons.
  constexpr double kFullPassCount = 8;
  constexpr double kLatePassFraction = 0.2;
  const double full_pass_count = std::min<double>(work.passes, kFullPassCount);
  const double search_count = full_pass_count + kLatePassFraction * (work.passes - full_pass_count);
  const double center_seconds = kAssignSeconds * search_count + (work.needs_seeding ? kSeedSeconds : 0);
  const auto value_count = static_cast<double>(rows.rows() * rows.cols()) / rows.team().size();
  return {.cpu_seconds = value_count *
                         (kReadSeconds * work.passes * work.fit_count + center_seconds * work.center_count),
          .bytes = static_cast<double>(rows.count()) *
                   (static_cast<double>(rows.row_bytes()) + 4 * work.fit_count),
          .waits = 1 + work.fit_count * work.passes / 4 + (work.needs_seeding ? work.center_count : 0),
          .same_bits = true};
}

std::unique_ptr<kernels::KMeansEngine> create_kmeans_engine(PreparedProblem& data, KMeansJob job,
                                                            kernels::KMeansProblem& part,
                                                            std::string& device) {
  const kernels::KMeansProblem& problem = data.problem();
  SpreadRows& rows = data.rows();
  Runtime& runtime = rows.runtime();
  part = data.part({rows.first(), rows.count()});
  if (rows.device() < 0 && !rows.pieces().empty() && rows.pieces()[0].stored)
    part.values = *rows.pieces()[0].stored;
  JobCost cost{fmt::format("k-means on {} x {} values with k = {}{}", problem.rows, problem.cols,
                           problem.max_k, problem.needs_minibatch ? " in mini-batches" : ""),
               {},
               0,
               [&](const kernels::Backend& backend) { return backend.estimate_kmeans_bytes(part); }};
  if (!runtime.fits(runtime.backend_regardless(job.effort, rows.device()), cost))
    job.effort.bytes *= job.passes;
  kernels::Backend& backend = runtime.backend_regardless(job.effort, rows.device());
  device = backend.name();

  const bool there = device != "cpu" && rows.is_on_device();
  if (there) part = data.part(rows.pieces()[0]);
  const Index sharding = 8 * problem.max_k * (problem.cols + 1) * (problem.sums.digits.limbs + 2) *
                         (problem.needs_minibatch && rows.team().size() > 1 ? 3 : 1);
  cost.host_bytes = job.result_bytes + (there ? 0 : rows.get_bytes_unless_compact()) +
                    (rows.team().size() > 1 ? sharding : 0);
  if (runtime.fits(backend, cost)) {
    if (!there) rows.hold_unless_compact();
    return rows.team().size() > 1 ? sharded_engine(data, backend, 0)
                                  : backend.make_kmeans_engine(part = data.part(rows.pieces()[0]));
  }
  rows.release_mapped_rows();
  const Index block_rows = rows.block_rows(runtime.block_bytes(backend));
  part = data.passing(backend, block_rows);
  cost.host_bytes =
      job.result_bytes + sharding + 4 * rows.count() + rows.bytes() + 4 * part.rows * rows.row_bytes();
  if (device != "cpu" && runtime.device().kind == Device::Kind::automatic && rows.device() < 0 &&
      runtime.spare_bytes(backend, cost) < 0) {
    runtime.notice(fmt::format("{} does not fit on {}; using the CPU", cost.what, device));
    job.effort = {};
    return create_kmeans_engine(data, job, part, device);
  }
  runtime.require_room(backend, cost);
  runtime.notice(streaming_notice(device, part.rows));
  return sharded_engine(data, backend, block_rows);
}

}  // namespace botrys
