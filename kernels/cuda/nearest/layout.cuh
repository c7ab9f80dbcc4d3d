// The quantized operands of the nearest search. docs/filters.md derives the error bound.
//
// Rows (the queries) and points (the searched set) are centered, scaled and rounded to int8 or float16 codes.
// Row codes are row-major, padded with zeros to 32 bytes, so that a kernel can gather any list of rows.
// Point codes are stored as the tensor cores read them:
//
//   [block of 256 points][chunk of 128 bytes][point][16-byte unit XOR point % 8]
//
// Points with priority come first, and a point's index in that order is its slot. Of each panel of 32 slots,
// one lane of an accumulator fragment holds 8, which form its group:
//
//   slot       0 1 | 2 3 | 4 5 | 6 7 | 8 9 | 10 11 | ...
//   lane % 4    0  |  1  |  2  |  3  |  0  |   1   | ...
#pragma once

#include <cuda_fp16.h>

#include "kernels/cuda/runtime/ptx.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda::nearest {

inline constexpr int kStepBytes = 32;    ///< Bytes of each vector in one tensor-core instruction.
inline constexpr int kChunkBytes = 128;  ///< Bytes of each vector in one pipeline stage.
inline constexpr int kBlockPoints = 256;
inline constexpr int kBlockBytes = kBlockPoints * kChunkBytes;
inline constexpr int kGroupPoints = 8;
inline constexpr int kPanelPoints = 32;

/// Squared norms, in frame units, above which a vector gets no codes.
inline constexpr float kMaxRowSquaredNorm = 0x1p80F;
inline constexpr double kMaxPointSquaredNorm = 0x1p100;
/// A lower bound on the score of a point without codes, and the score of padding.
inline constexpr float kFarScore = 0x1p99F;
inline constexpr float kPaddingScore = 0x1p126F;

/// The kernels accumulate dot products (`Dot`) of int8 codes as int, and of float16 codes as float.
enum class CodeType { int8, float16 };

BOTRYS_HD constexpr int get_code_bytes(CodeType type) { return type == CodeType::int8 ? 1 : 2; }

BOTRYS_HD constexpr int get_row_code_bytes(Index column_count, CodeType type) {
  return static_cast<int>(round_up(column_count * get_code_bytes(type), kStepBytes));
}

/// x is a row in frame units, x' = scale * codes, and p = x - x'.
struct alignas(16) RowStats {
  float scale;
  float norm;           ///< An upper bound on |x| and |x'|.
  float residual_norm;  ///< An upper bound on |p|, plus the product's relative rounding error times `norm`.
  float squared_norm;   ///< |x|^2 within get_norm_error. Infinite for a row without codes.
};

/// The relative error of RowStats::squared_norm.
BOTRYS_HD float get_norm_error(Index column_count) {
  return static_cast<float>(column_count / 32 + 40) * 0x1p-23F;
}

struct PointStats {
  float scale;
  float squared_norm;  ///< A lower bound on |c|^2.
};

struct alignas(16) PointStatsPair {
  PointStats points[2];
};

/// In slot order, so the last index is the lane % 4 that holds the pair.
struct PanelStats {
  PointStatsPair pairs[kGroupPoints / 2][4];
};

/// Maxima over all points. c is a point in frame units, c' = scale * codes, and q = c - c'.
struct PointMaxima {
  float norm_over_scale;      ///< Of max(|c|, |c'|) / scale.
  float residual_over_scale;  ///< Of |q| / scale.
};

/// The slot of point `index` in the group of `quad_lane` (lane % 4) in `panel`.
__device__ inline int get_slot(int panel, int quad_lane, int index) {
  return panel * kPanelPoints + index / 2 * 8 + quad_lane * 2 + index % 2;
}

/// The sizes of a search, in device memory, so that a kernel can set them without a host wait.
struct QueryCounts {
  int full_count;           ///< Queries at positions 0, 1, ...; they search every point.
  int partial_count;        ///< Queries at positions capacity - 1, capacity - 2, ...
  int partial_point_count;  ///< Partial queries search at least this many slots, from slot 0 on.
};

struct QueryList {
  const std::uint32_t* rows;  ///< The row index at each position.
  const QueryCounts* counts;
  int capacity;

  /// The position of query `index` among the full or the partial queries.
  __device__ int get_position(int index, bool is_partial) const {
    return is_partial ? capacity - 1 - index : index;
  }
};

/// What the main loop of a search kernel reads.
struct SearchOperands {
  const std::uint8_t* row_codes;
  const std::uint8_t* point_codes;
  const PanelStats* panel_stats;
  QueryList queries;
  int point_count;
  int row_code_bytes;

  __host__ __device__ int get_chunk_count() const { return (row_code_bytes + kChunkBytes - 1) / kChunkBytes; }

  /// The first chunk of the points from `first_slot` to the end of their block. Chunks are kBlockBytes apart.
  __device__ const std::uint8_t* get_point_codes(unsigned first_slot) const {
    return point_codes + Index{first_slot / kBlockPoints} * get_chunk_count() * kBlockBytes +
           first_slot % kBlockPoints * kChunkBytes;
  }

  /// A 16-byte unit of a row's codes. Past the end of the row it repeats the last unit, which no product
  /// reads.
  __device__ const std::uint8_t* get_row_codes(std::uint32_t row, int byte) const {
    return ptx::add_product(row_codes + min(byte, row_code_bytes - 16), row, row_code_bytes);
  }
};

/// Tile `index` of `TileRows` queries. The tiles of full queries come first. Block b of a grid takes the
/// tiles b, b + gridDim.x, ...
template <int TileRows>
class RowTile {
 public:
  __device__ RowTile(const SearchOperands& operands, int index) {
    const QueryCounts counts = *operands.queries.counts;
    const int full_tile_count = (counts.full_count + TileRows - 1) / TileRows;
    const bool is_partial = index >= full_tile_count;
    const int first_query = (is_partial ? index - full_tile_count : index) * TileRows;
    query_count_ = (is_partial ? counts.partial_count : counts.full_count) - first_query;
    first_position_ = operands.queries.get_position(first_query, is_partial);
    position_step_ = is_partial ? -1 : 1;
    point_count_ = is_partial ? max(counts.partial_point_count, 1) : operands.point_count;
  }

  /// The slots to search; 0 past the last tile.
  __device__ int get_point_count() const { return query_count_ > 0 ? point_count_ : 0; }

  /// The position of the tile's query `offset`, or -1 past the end of the list.
  __device__ int get_position(int offset) const {
    return offset < query_count_ ? first_position_ + offset * position_step_ : -1;
  }

  /// The row index of the tile's query `offset`, or 0 past the end of the list.
  __device__ std::uint32_t load_row(const SearchOperands& operands, int offset) const {
    return offset < query_count_ ? operands.queries.rows[first_position_ + offset * position_step_] : 0;
  }

 private:
  int query_count_;
  int first_position_;
  int position_step_;
  int point_count_;
};

}  // namespace botrys::kernels::cuda::nearest
