#include <utility>
#include <vector>

#include "kernels/cuda/nearest/mma_search.cuh"
#include "kernels/cuda/nearest/nearest_search.cuh"
#include "kernels/cuda/nearest/recheck.cuh"
#include "kernels/cuda/nearest/wgmma_search.cuh"

namespace botrys::kernels::cuda::nearest {
namespace {

// An int8 dot product of more columns could overflow 32 bits.
constexpr Index kMaxInt8Columns = 1 << 17;

CodeType choose_code_type(const RowMatrix& rows, Index point_count) {
  const bool prefers_int8 =
      get_element_bytes(rows.type) == 1 || tuning::prefers_int8_codes(rows.column_count, point_count);
  return prefers_int8 && rows.column_count <= kMaxInt8Columns ? CodeType::int8 : CodeType::float16;
}

Index get_spill_capacity(Index max_row_count) {
  return std::min(tuning::kSpillNodesPerRow * max_row_count, tuning::kMaxSpillNodes);
}

__global__ void list_queries_kernel(Index count, Index first_row, Index row_step, QueryBuffers queries) {
  if (item_id() == 0) queries.counts->full_count = static_cast<int>(count);
  if (item_id() < count)
    queries.rows[item_id()] = static_cast<std::uint32_t>(first_row + item_id() * row_step);
}

}  // namespace

NearestSearch::NearestSearch(const Queue& queue, const RowMatrix& rows, const DeviceFrame& frame,
                             Index max_row_count, Index max_point_count)
    : queue_(queue),
      rows_(rows),
      frame_(frame),
      max_row_count_(max_row_count),
      max_point_count_(max_point_count),
      row_stats_(max_row_count),
      query_rows_(get_query_capacity(max_row_count)),
      counters_(1),
      results_(query_rows_.size()),
      candidate_lists_(4 * query_rows_.size()),
      spill_nodes_(get_spill_capacity(max_row_count)) {
  set_code_type(choose_code_type(rows, max_point_count));
}

Index NearestSearch::estimate_bytes(const RowMatrix& rows, Index max_row_count, Index max_point_count) {
  if (max_row_count > kMaxRowCount || max_point_count > kMaxPointCount) return Index{1} << 50;
  const CodeType code_type = choose_code_type(rows, max_point_count);
  constexpr Index kQueryBytes = sizeof(std::uint32_t) + sizeof(SearchResult) + 4 * sizeof(uint4);
  return max_row_count * (get_row_code_bytes(rows.column_count, code_type) + Index{sizeof(RowStats)}) +
         kQueryBytes * get_query_capacity(max_row_count) +
         get_spill_capacity(max_row_count) * Index{sizeof(SpillNode)} +
         QuantizedPoints::estimate_bytes(max_point_count, rows.column_count, code_type);
}

int NearestSearch::get_query_capacity(Index max_row_count) {
  return static_cast<int>(ceil_div(max_row_count, ceil_div(max_row_count, tuning::kMaxQueries)));
}

void NearestSearch::set_code_type(CodeType code_type) {
  code_type_ = code_type;
  are_rows_quantized_ = false;
  row_codes_ = {};
  quantized_points_.emplace(queue_, max_point_count_, rows_.column_count, code_type);
  row_codes_ = DeviceArray<std::uint8_t>(max_row_count_ * get_row_code_bytes(rows_.column_count, code_type));
}

void NearestSearch::set_rows(const RowMatrix& rows, Index row_count) {
  rows_ = rows;
  row_count_ = row_count;
  are_rows_quantized_ = false;
}

void NearestSearch::enqueue_quantize(PointPriority priority) {
  if (!std::exchange(are_rows_quantized_, true))
    enqueue_quantize_rows(queue_, rows_, row_count_, frame_, code_type_, row_codes_.data(),
                          row_stats_.data());
  quantized_points_->enqueue_quantize(points_, point_count_, frame_, priority);
}

void NearestSearch::enqueue_set_points(const double* points, int point_count, PointPriority priority) {
  points_ = points;
  point_count_ = point_count;
  enqueue_quantize(priority);
  if (std::exchange(is_code_type_final_, true) || code_type_ != CodeType::int8) return;
  // The margin leaves memory for the arrays that the caller has yet to allocate.
  const Index extra_bytes =
      row_codes_.size() + 64 * query_rows_.size() + 64 * max_point_count_ * rows_.column_count;
  if (!has_too_many_candidates() || queue_.free_bytes() < extra_bytes) return;
  set_code_type(CodeType::float16);
  enqueue_quantize(priority);
}

// Filters a sample of the rows. Where points are dense relative to their norms, int8 separates too few.
bool NearestSearch::has_too_many_candidates() const {
  const int sample_count = static_cast<int>(std::min(row_count_, tuning::kCodeTypeSampleRows));
  enqueue_list_queries(0, sample_count, row_count_ / sample_count);
  enqueue_filter(nullptr);
  std::vector<SearchResult> results(sample_count);
  Counters counters{};
  queue_.download(results.data(), results_.data(), sample_count);
  queue_.download(&counters, counters_.data(), 1);
  queue_.wait();
  Index candidate_count = Index{2} * counters.spill_size;
  for (const SearchResult& result : results)
    candidate_count += std::min(result.candidate_count, point_count_);
  return candidate_count > tuning::get_max_int8_candidates(point_count_) * sample_count;
}

QueryBuffers NearestSearch::get_query_buffers() const {
  return {query_rows_.data(), &counters_.data()->queries, static_cast<int>(query_rows_.size())};
}

void NearestSearch::enqueue_clear_queries() const { queue_.fill_bytes(counters_.data(), 0, 1); }

void NearestSearch::enqueue_list_queries(Index first_row, int count, Index row_step) const {
  enqueue_clear_queries();
  for_items(queue_, list_queries_kernel, count, first_row, row_step, get_query_buffers());
}

void NearestSearch::enqueue_filter(const float* upper_bounds) const {
  const SearchOperands operands{.row_codes = row_codes_.data(),
                                .point_codes = quantized_points_->get_codes(),
                                .panel_stats = quantized_points_->get_panel_stats(),
                                .queries = get_query_buffers().get_list(),
                                .point_count = point_count_,
                                .row_code_bytes = get_row_code_bytes(rows_.column_count, code_type_)};
  const CandidateEpilogue::Params params{.row_stats = row_stats_.data(),
                                         .point_maxima = quantized_points_->get_maxima(),
                                         .upper_bounds = upper_bounds,
                                         .results = results_.data(),
                                         .candidate_lists = candidate_lists_.data(),
                                         .spill_pool = {spill_nodes_.data(), &counters_.data()->spill_size,
                                                        static_cast<std::uint32_t>(spill_nodes_.size())},
                                         .norm_error = get_norm_error(rows_.column_count)};
  if (queue_.get_compute_capability() == 90) {
    launch_wgmma_search<CandidateEpilogue>(queue_, code_type_, operands, params);
  } else {
    launch_mma_search<CandidateEpilogue>(queue_, code_type_, operands, params);
  }
}

void NearestSearch::enqueue_search(const SearchHints& hints) const {
  enqueue_filter(hints.upper_bounds);
  enqueue_recheck(queue_, {.rows = rows_,
                           .points = points_,
                           .float_points = quantized_points_->get_float_points(),
                           .slot_points = quantized_points_->get_slot_points(),
                           .point_count = point_count_,
                           .frame_scale = frame_.scale,
                           .queries = get_query_buffers().get_list(),
                           .incumbents = hints.incumbents,
                           .candidate_lists = candidate_lists_.data(),
                           .spill_nodes = spill_nodes_.data(),
                           .results = results_.data(),
                           .float64_count = hints.float64_count});
}

}  // namespace botrys::kernels::cuda::nearest
