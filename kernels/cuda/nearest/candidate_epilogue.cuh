// The epilogue policy that lists the points that may be nearest to each row.
//
// A search kernel constructs one epilogue for each accumulator fragment of 16 rows, calls `consume` for each
// tile of points, and then calls `store`. A lane holds rows lane / 4 and lane / 4 + 8 of the fragment.
// Another policy needs the same constructor, `Params`, `consume` and `store`.
#pragma once

#include "kernels/cuda/nearest/layout.cuh"
#include "kernels/cuda/runtime/ptx.cuh"

namespace botrys::kernels::cuda::nearest {

/// An entry is a panel index << 8, then a mask over the 8 slots of the lane's group in that panel.
inline constexpr int kListLength = 4;                   ///< Entries that one lane keeps for one row.
inline constexpr std::uint32_t kLinkBits = 0x800000ff;  ///< Set in an entry that holds a spill node's index.
inline constexpr std::uint32_t kOverflowLink = ~0U;  ///< The link of a list that found the spill pool full.

struct SpillNode {
  std::uint32_t entry;
  std::uint32_t link;
};

/// Linked lists of the entries beyond kListLength.
struct SpillPool {
  SpillNode* nodes;
  std::uint32_t* size;  ///< Zero before a search. It can grow past `capacity`.
  std::uint32_t capacity;
};

/// Bounds are distances, not squared, in frame units.
struct alignas(16) SearchResult {
  static constexpr int kAllPoints = 1 << 30;  ///< The candidate count if every point is a candidate.
  static constexpr int kTied = -1;            ///< The candidate count after a recheck that found a tie.

  int point;  ///< A slot after the search, valid if candidate_count == 1. A point index after the recheck.
  int candidate_count;
  float upper_bound;  ///< On the distance to the nearest point.
  float lower_bound;  ///< On the distance to each searched point that is not a candidate.
};

class CandidateEpilogue {
 public:
  struct Params {
    const RowStats* row_stats;
    const PointMaxima* point_maxima;
    const float*
        upper_bounds;        ///< Null, or by position: an upper bound on the distance to the nearest point.
    SearchResult* results;   ///< By position.
    uint4* candidate_lists;  ///< Four by position, written only if candidate_count > 1.
    SpillPool spill_pool;
    float norm_error;
  };

  __device__ CandidateEpilogue(const Params& params, const std::uint32_t (&rows)[2],
                               const int (&positions)[2]) {
    rows_[0].initialize(params, rows[0], positions[0]);
    rows_[1].initialize(params, rows[1], positions[1]);
  }

  /// `dots` is the fragment for `Count` / 16 panels from `first_panel` on, and `panels` has their statistics.
  ///
  /// A score costs a conversion, two FMAs and a minimum. Only a group that reaches the threshold costs more.
  template <class Dot, int Count>
  __device__ void consume(const Params& params, const Dot (&dots)[Count], const PanelStats* panels,
                          int first_panel) {
#pragma unroll
    for (int panel = 0; panel < Count / 16; ++panel) {
      PointStats points[kGroupPoints];
#pragma unroll
      for (int i = 0; i < kGroupPoints; i += 2) {
        const PointStatsPair pair = panels[panel].pairs[i / 2][threadIdx.x % 4];
        points[i] = pair.points[0];
        points[i + 1] = pair.points[1];
      }
      float scores[2][kGroupPoints];
      float min_scores[2];
#pragma unroll
      for (int r = 0; r < 2; ++r) {
#pragma unroll
        for (int i = 0; i < kGroupPoints; ++i) {
          const auto dot = static_cast<float>(dots[16 * panel + i / 2 * 4 + 2 * r + i % 2]);
          scores[r][i] =
              fmaf(points[i].scale, fmaf(dot, rows_[r].multiplier, -rows_[r].error), points[i].squared_norm);
        }
        min_scores[r] = get_min(scores[r]);
      }
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        RowState& row = rows_[r];
        if (__builtin_expect(__any_sync(kAllLanes, min_scores[r] <= row.threshold), 0))
          row.insert_group(params.spill_pool, first_panel + panel, points, scores[r], min_scores[r]);
        row.min_rejected = fminf(row.min_rejected, min_scores[r]);
      }
    }
#pragma unroll
    for (RowState& row : rows_) row.threshold = reduce_row_min(row.threshold);
  }

  /// A position of -1 is not stored.
  __device__ void store(const Params& params, const int (&positions)[2]) {
    rows_[0].store(params, positions[0]);
    rows_[1].store(params, positions[1]);
  }

 private:
  static constexpr float kMaxThreshold = 0x1p110F;

  template <int Count, int Begin = 0, int End = Count>
  __device__ static float get_min(const float (&values)[Count]) {
    if constexpr (End - Begin == 1) {
      return values[Begin];
    } else {
      constexpr int kMiddle = (Begin + End) / 2;
      return fminf(get_min<Count, Begin, kMiddle>(values), get_min<Count, kMiddle, End>(values));
    }
  }

  /// The minimum over the four lanes of a row.
  __device__ static float reduce_row_min(float value) {
    return warp_fold<4>(value, [](float a, float b) { return fminf(a, b); });
  }

  /// One lane's part of one row. A score is a lower bound on |c|^2 - 2 x.c:
  /// point_scale * (multiplier * dot - error) + |c|^2.
  struct RowState {
    float multiplier;
    float error;
    float squared_norm;
    float threshold;     ///< An upper bound on the minimum of |c|^2 - 2 x.c; equal in the row's lanes between
                         ///< tiles.
    float min_rejected;  ///< The minimum score of the points that are not candidates.
    float scores[kListLength];  ///< Ascending: the minimum score of each entry.
    std::uint32_t entries[kListLength];
    std::uint32_t link;

    __device__ void initialize(const Params& params, std::uint32_t row, int position) {
      const RowStats stats = params.row_stats[row];
      const float bound =
          params.upper_bounds != nullptr && position >= 0 ? params.upper_bounds[position] : kInfinity<float>;
      multiplier = -2 * stats.scale;
      const PointMaxima maxima = *params.point_maxima;
      error = 2 * fmaf(stats.residual_norm, maxima.norm_over_scale, stats.norm * maxima.residual_over_scale);
      squared_norm = stats.squared_norm;
      threshold =
          fminf(__fmaf_ru(bound, bound, -__fmul_rd(squared_norm, 1 - params.norm_error)), kMaxThreshold);
      if (squared_norm == kInfinity<float>) threshold = -kInfinity<float>;
      min_rejected = kMaxThreshold;
      link = 0;
#pragma unroll
      for (int i = 0; i < kListLength; ++i) {
        scores[i] = kInfinity<float>;
        entries[i] = 0;
      }
    }

    /// Lowers the threshold and lists the group's candidates. `min_score` has the minimum of `point_scores`,
    /// and receives the minimum score that this call rejects.
    __device__ void insert_group(const SpillPool& pool, int panel, const PointStats (&points)[kGroupPoints],
                                 const float (&point_scores)[kGroupPoints], float& min_score) {
      float upper_bounds[kGroupPoints];
#pragma unroll
      for (int i = 0; i < kGroupPoints; ++i)
        upper_bounds[i] = fmaf(2 * error, points[i].scale, point_scores[i]);
      // The margin covers the rounding of |c|^2 and of the reference distance. A far point bounds nothing.
      const float upper_bound = get_min(upper_bounds);
      const float margin = fmaf(fabsf(upper_bound), 0x1p-16F, squared_norm * 0x1p-15F);
      threshold = upper_bound < kFarScore / 2 ? fminf(threshold, upper_bound + margin) : threshold;

      std::uint32_t entry = static_cast<std::uint32_t>(panel) << 8;
#pragma unroll
      for (int i = 0; i < kGroupPoints; ++i) {
        if (point_scores[i] <= threshold) {
          entry |= 1U << i;
        } else {
          min_rejected = fminf(min_rejected, point_scores[i]);
        }
      }
#pragma unroll
      for (int i = 0; i < kListLength; ++i) {
        const std::uint32_t resident = entries[i];
        const float resident_score = scores[i];
        const bool is_less = min_score < resident_score;
        entries[i] = is_less ? entry : resident;
        entry = is_less ? resident : entry;
        scores[i] = fminf(min_score, resident_score);
        min_score = fmaxf(min_score, resident_score);
      }
      if (__builtin_expect(min_score <= threshold, 0)) spill(pool, entry);
    }

    __device__ void spill(const SpillPool& pool, std::uint32_t entry) {
      const std::uint32_t index = link == kOverflowLink ? pool.capacity : atomicAdd(pool.size, 1);
      if (index < pool.capacity) pool.nodes[index] = {entry, link};
      link = index < pool.capacity ? kLinkBits | index << 8 : kOverflowLink;
    }

    __device__ void store(const Params& params, int position) {
      int count = 0;
#pragma unroll
      for (int i = 0; i < kListLength; ++i) {
        if (scores[i] > threshold) {
          entries[i] = 0;
          min_rejected = fminf(min_rejected, scores[i]);
        }
        count += __popc(entries[i] & 255);
      }
      // A spilled score is at least scores[3], so the spilled entries matter only if that one does.
      if (link != 0 && entries[3] != 0) {
        spill(params.spill_pool, entries[3]);
        entries[3] = link;
      }
      const bool has_overflow = entries[3] == kOverflowLink || squared_norm == kInfinity<float>;
      const int quad_lane = static_cast<int>(threadIdx.x % 4);
      const int slot =
          entries[0] == 0 ? 0 : get_slot(static_cast<int>(entries[0] >> 8), quad_lane, __ffs(entries[0]) - 1);
      count = warp_sum<4>(has_overflow ? 1024 : count);
      const int first_slot = warp_fold<4>(slot, [](int a, int b) { return max(a, b); });
      const float lower_score = reduce_row_min(min_rejected);
      if (position < 0) return;
      if (count > 1) {
        params.candidate_lists[Index{position} * 4 + quad_lane] = {entries[0], entries[1], entries[2],
                                                                   entries[3]};
      }
      if (quad_lane != 0) return;
      const float upper = __fmaf_ru(squared_norm, 1 + params.norm_error, threshold);
      const float lower = __fmaf_rd(squared_norm, 1 - params.norm_error, lower_score);
      const bool is_bounded = threshold < kMaxThreshold && count < 1024;
      params.results[position] = {
          .point = first_slot,
          .candidate_count = count < 1024 ? count : SearchResult::kAllPoints,
          .upper_bound = is_bounded ? ptx::root(upper) * (1 + 0x1p-20F) : kInfinity<float>,
          .lower_bound = count < 1024 ? ptx::root(fmaxf(lower, 0)) * (1 - 0x1p-20F) : 0};
    }
  };

  RowState rows_[2];
};

}  // namespace botrys::kernels::cuda::nearest
