// Exact nearest-point search. A tensor-core product of quantized vectors lists each row's candidates, and
// direct differences decide among them.
//
//   search.set_rows(...);             once for each set of rows
//   search.enqueue_set_points(...);   once for each set of points
//   search.enqueue_clear_queries();   then a kernel of the caller's fills get_query_buffers()
//   search.enqueue_search(...);       then a kernel of the caller's reads get_results()
#pragma once

#include <optional>

#include "kernels/cuda/nearest/candidate_epilogue.cuh"
#include "kernels/cuda/nearest/quantize.cuh"

namespace botrys::kernels::cuda::nearest {

/// The writable form of a QueryList.
struct QueryBuffers {
  std::uint32_t* rows;
  QueryCounts* counts;
  int capacity;

  __host__ __device__ QueryList get_list() const { return {rows, counts, capacity}; }
};

/// What the caller knows about each row. All pointers are device memory, or null.
struct SearchHints {
  const float* upper_bounds =
      nullptr;  ///< By position: on the distance to the nearest point, in frame units.
  const Label* incumbents =
      nullptr;  ///< By row: the point at that distance. Partial queries require both arrays.
  Index* float64_count = nullptr;  ///< Counts the rows that float32 could not decide.
};

class NearestSearch {
 public:
  /// Row indices have 32 bits, and panel indices 23.
  static constexpr Index kMaxRowCount = (Index{1} << 32) - 1;
  static constexpr Index kMaxPointCount = Index{1} << 27;

  /// `rows` supplies only the element type and the column count.
  NearestSearch(const Queue& queue, const RowMatrix& rows, const DeviceFrame& frame, Index max_row_count,
                Index max_point_count);

  static Index estimate_bytes(const RowMatrix& rows, Index max_row_count, Index max_point_count);

  /// The most queries in one search.
  static int get_query_capacity(Index max_row_count);

  /// `rows` is device memory, and must stay valid while it is searched.
  void set_rows(const RowMatrix& rows, Index row_count);

  /// `points` is a row-major device matrix. The first call may wait for the stream, to choose the code type.
  void enqueue_set_points(const double* points, int point_count, PointPriority priority = {});

  QueryBuffers get_query_buffers() const;
  void enqueue_clear_queries() const;

  /// Lists the rows first_row + i * row_step, for i < count, as full queries.
  void enqueue_list_queries(Index first_row, int count, Index row_step = 1) const;

  void enqueue_search(const SearchHints& hints = {}) const;

  /// By position.
  const SearchResult* get_results() const { return results_.data(); }

 private:
  struct Counters {
    QueryCounts queries;
    std::uint32_t spill_size;
  };

  void set_code_type(CodeType code_type);
  void enqueue_quantize(PointPriority priority);
  void enqueue_filter(const float* upper_bounds) const;
  bool has_too_many_candidates() const;

  const Queue& queue_;
  RowMatrix rows_;
  DeviceFrame frame_;
  Index max_row_count_;
  Index max_point_count_;
  Index row_count_ = 0;
  const double* points_ = nullptr;
  int point_count_ = 0;
  CodeType code_type_ = CodeType::int8;
  bool are_rows_quantized_ = false;
  bool is_code_type_final_ = false;
  DeviceArray<std::uint8_t> row_codes_;
  DeviceArray<RowStats> row_stats_;
  std::optional<QuantizedPoints> quantized_points_;
  DeviceArray<std::uint32_t> query_rows_;
  DeviceArray<Counters> counters_;
  DeviceArray<SearchResult> results_;
  DeviceArray<uint4> candidate_lists_;
  DeviceArray<SpillNode> spill_nodes_;
};

}  // namespace botrys::kernels::cuda::nearest
