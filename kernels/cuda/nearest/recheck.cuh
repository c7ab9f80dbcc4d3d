// Decides among the candidates that the search left, by direct differences.
#pragma once

#include "kernels/cuda/nearest/candidate_epilogue.cuh"
#include "kernels/cuda/runtime.cuh"
#include "kernels/cuda/runtime/row_loader.cuh"

namespace botrys::kernels::cuda::nearest {

struct RecheckJob {
  RowMatrix rows;
  const double* points;
  const float* float_points;
  const std::uint32_t* slot_points;
  int point_count;
  double frame_scale;
  QueryList queries;
  const Label* incumbents;  ///< By row: a point that is a candidate of each partial query.
  const uint4* candidate_lists;
  const SpillNode* spill_nodes;
  SearchResult* results;
  Index* float64_count;  ///< Null, or a counter of the rows that float32 could not decide.
};

/// Makes each result's `point` the index of the nearest point by the reference distance, and tightens its
/// bounds. `lower_bound` then holds for every other searched point.
void enqueue_recheck(const Queue& queue, const RecheckJob& job);

}  // namespace botrys::kernels::cuda::nearest
