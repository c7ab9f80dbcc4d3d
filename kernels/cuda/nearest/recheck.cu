// A warp takes 32 queries. Its four subgroups of 8 lanes each recheck one ambiguous query at a time: in
// float32, then in float64 if that cannot separate the best two, and by the reference distance on a near tie.
#include "kernels/cuda/nearest/recheck.cuh"
#include "kernels/nearest.h"

namespace botrys::kernels::cuda::nearest {
namespace {

constexpr int kSubgroupLanes = 8;
constexpr int kRecheckThreads = 128;

__device__ int get_subgroup_lane() { return static_cast<int>(threadIdx.x % kSubgroupLanes); }

// The calling subgroup's 8 bits of a ballot.
__device__ unsigned ballot_subgroup(bool predicate) {
  return __ballot_sync(kAllLanes, predicate) >> (lane_id() - get_subgroup_lane()) & 255;
}

// A query under recheck. `candidate_count` is 0 in an idle subgroup.
struct AmbiguousQuery {
  int position;
  std::uint32_t row;
  int incumbent;  // -1 for a full query.
  int point;      // The only listed candidate, if candidate_count == 1.
  int candidate_count;
};

// Yields each candidate of a query once. All lanes of a subgroup hold the same state.
class CandidateIterator {
 public:
  // All lanes of the warp call it together.
  __device__ CandidateIterator(const RecheckJob& job, const AmbiguousQuery& query)
      : entries_(reinterpret_cast<const std::uint32_t*>(job.candidate_lists + Index{query.position} * 4)) {
    const bool scans_all = query.candidate_count == SearchResult::kAllPoints;
    const bool has_list = query.candidate_count > 1 && !scans_all;
    incumbent_ = query.candidate_count > 0 ? query.incumbent : -1;
    is_incumbent_pending_ = incumbent_ >= 0;
    next_point_ = query.candidate_count == 1 ? query.point : 0;
    end_point_ = query.candidate_count == 1 ? query.point + 1 : scans_all ? job.point_count : 0;
    const std::uint32_t low = has_list ? entries_[get_subgroup_lane()] : 0;
    const std::uint32_t high = has_list ? entries_[kSubgroupLanes + get_subgroup_lane()] : 0;
    pending_entries_ = ballot_subgroup(low != 0) | ballot_subgroup(high != 0) << kSubgroupLanes;
  }

  // The next point index, or -1 at the end.
  __device__ int get_next(const RecheckJob& job) {
    if (is_incumbent_pending_) {
      is_incumbent_pending_ = false;
      return incumbent_;
    }
    int point = 0;
    do {
      point = next_point_ < end_point_ ? next_point_++ : get_next_listed(job);
    } while (point >= 0 && point == incumbent_);
    return point;
  }

 private:
  __device__ int get_next_listed(const RecheckJob& job) {
    if ((entry_ & 255) == 0) {
      if (link_ == 0) {
        if (pending_entries_ == 0) return -1;
        const int index = __ffs(static_cast<int>(pending_entries_)) - 1;
        pending_entries_ &= pending_entries_ - 1;
        group_ = index / kListLength;
        link_ = entries_[index];
      }
      const SpillNode node =
          link_ >> 31 != 0 ? job.spill_nodes[(link_ ^ kLinkBits) >> 8] : SpillNode{link_, 0};
      entry_ = node.entry;
      link_ = node.link;
    }
    const int slot = get_slot(static_cast<int>(entry_ >> 8), group_, __ffs(static_cast<int>(entry_)) - 1);
    entry_ &= entry_ - 1;
    return static_cast<int>(job.slot_points[slot]);
  }

  const std::uint32_t* entries_;
  unsigned pending_entries_;
  std::uint32_t entry_ = 0;
  std::uint32_t link_ = 0;
  int group_ = 0;
  int incumbent_;
  bool is_incumbent_pending_;
  int next_point_;
  int end_point_;
};

// Bounds are distances in frame units.
struct Decision {
  int point = -1;
  float upper_bound = kInfinity<float>;
  float lower_bound = 0;  // On the distance to every other candidate.
  bool is_tied = false;

  __device__ bool is_certain() const { return upper_bound < lower_bound; }
};

// Two candidates at a time, so that most rows are read once.
template <class Element>
__device__ Decision decide_in_float32(const RecheckJob& job, const AmbiguousQuery& query) {
  constexpr int kUnrollCount = 4;
  constexpr int kQuadStride = kSubgroupLanes * kQuadColumns;
  const int column_count = static_cast<int>(job.rows.column_count);
  const Index point_stride = round_up(column_count, kQuadColumns);
  const RowLoader<Element> loader(job.rows, query.row);
  CandidateIterator candidates(job, query);
  float best = kInfinity<float>;
  float second = kInfinity<float>;
  float squared_norm = 0;
  Decision decision;
  for (int point = candidates.get_next(job); __any_sync(kAllLanes, point >= 0);
       point = candidates.get_next(job)) {
    const int points[2] = {point, candidates.get_next(job)};
    float sums[3] = {};  // Both squared distances, and the row's squared norm.
    const int end_column = point >= 0 ? column_count : 0;
    for (int first = get_subgroup_lane() * kQuadColumns; first < end_column;
         first += kUnrollCount * kQuadStride) {
      Quad<Element> stored[kUnrollCount];
      Quad<float> point_quads[kUnrollCount][2] = {};
#pragma unroll
      for (int q = 0; q < kUnrollCount; ++q) {
        const int column = first + q * kQuadStride;
        stored[q] = loader.fetch(column);
#pragma unroll
        for (int p = 0; p < 2; ++p) {
          if (column < column_count && points[p] >= 0)
            point_quads[q][p] = load_quad(job.float_points + points[p] * point_stride + column);
        }
      }
#pragma unroll
      for (int q = 0; q < kUnrollCount; ++q) {
        const Quad<float> quad = loader.decode(stored[q]);
#pragma unroll
        for (int i = 0; i < kQuadColumns; ++i) {
#pragma unroll
          for (int p = 0; p < 2; ++p) {
            const float difference = quad.values[i] - point_quads[q][p].values[i];
            sums[p] = fmaf(difference, difference, sums[p]);
          }
          sums[2] = fmaf(quad.values[i], quad.values[i], sums[2]);
        }
      }
    }
    squared_norm = fmaxf(squared_norm, warp_sum<kSubgroupLanes>(sums[2]));
#pragma unroll
    for (int p = 0; p < 2; ++p) {
      const float sum = warp_sum<kSubgroupLanes>(sums[p]);
      if (points[p] < 0) continue;
      decision.point = sum < best ? points[p] : decision.point;
      second = fminf(second, fmaxf(best, sum));
      best = fminf(best, sum);
    }
  }
  const float relative_error = static_cast<float>(column_count / kSubgroupLanes + 32) * 0x1p-24F;
  const float absolute_error = sqrtf(squared_norm) * 0x1p-23F + 0x1p-60F;
  const auto scale = static_cast<float>(job.frame_scale);
  decision.upper_bound = fmaf(sqrtf(best), 1 + relative_error, absolute_error) * scale;
  decision.lower_bound = fmaf(sqrtf(second), 1 - relative_error, -absolute_error) * scale;
  return decision;
}

template <class Element>
__device__ Decision decide_in_float64(const RecheckJob& job, const AmbiguousQuery& query) {
  const Index column_count = job.rows.column_count;
  const auto sum_terms = [&](int point, int first_column, int column_step) {
    double sum = 0;
#pragma unroll 4
    for (int column = first_column; column < (point >= 0 ? column_count : 0); column += column_step)
      sum += reference_term(job.rows.load<Element>(query.row, column),
                            job.points[point * column_count + column]);
    return sum;
  };
  CandidateIterator candidates(job, query);
  Nearest best;
  double second = kInfinity<double>;
  bool is_best_exact = false;
  for (int point = candidates.get_next(job); __any_sync(kAllLanes, point >= 0);
       point = candidates.get_next(job)) {
    double distance = warp_sum<kSubgroupLanes>(sum_terms(point, get_subgroup_lane(), kSubgroupLanes));
    if (point < 0) continue;
    const bool is_near_tie = best.centre >= 0 && too_close_to_rank(distance, best.distance, column_count);
    if (is_near_tie) {
      if (!is_best_exact) best.distance = sum_terms(best.centre, 0, 1);
      distance = sum_terms(point, 0, 1);
    }
    second = fmin(second, fmax(best.distance, distance));
    const bool has_won = best.offer(distance, point);
    is_best_exact = is_near_tie || (is_best_exact && !has_won);
  }
  return {.point = best.centre,
          .upper_bound = __double2float_ru(sqrt(best.distance) * job.frame_scale * (1 + 0x1p-20)) + 0x1p-60F,
          .lower_bound = __double2float_rd(sqrt(second) * job.frame_scale * (1 - 0x1p-20)) - 0x1p-60F,
          .is_tied = best.tied};
}

template <class Element>
__device__ void recheck_query(const RecheckJob& job, AmbiguousQuery query) {
  const bool is_active = query.candidate_count > 0;
  Decision decision;
  if constexpr (!std::is_same_v<Element, double>) decision = decide_in_float32<Element>(job, query);
  const bool needs_float64 = is_active && !decision.is_certain();
  if (__any_sync(kAllLanes, needs_float64)) {
    query.candidate_count = needs_float64 ? query.candidate_count : 0;
    const Decision exact = decide_in_float64<Element>(job, query);
    if (needs_float64) decision = exact;
  }
  if (!is_active || get_subgroup_lane() != 0) return;
  if (needs_float64 && job.float64_count != nullptr) atomic_add(job.float64_count, 1);
  SearchResult& result = job.results[query.position];
  result = {.point = decision.point,
            .candidate_count = decision.is_tied ? SearchResult::kTied : 1,
            .upper_bound = decision.upper_bound,
            .lower_bound = fminf(result.lower_bound, decision.lower_bound)};
}

template <class Element>
__global__ void __launch_bounds__(kRecheckThreads, 4) recheck_kernel(RecheckJob job) {
  const QueryCounts counts = *job.queries.counts;
  const int query_count = counts.full_count + counts.partial_count;
  for (int index = static_cast<int>(blockIdx.x * kRecheckThreads + threadIdx.x);
       index - lane_id() < query_count; index += static_cast<int>(gridDim.x * kRecheckThreads)) {
    AmbiguousQuery query{.incumbent = -1};
    bool is_ambiguous = false;
    if (index < query_count) {
      const bool is_partial = index >= counts.full_count;
      query.position = job.queries.get_position(is_partial ? index - counts.full_count : index, is_partial);
      query.row = job.queries.rows[query.position];
      const SearchResult result = job.results[query.position];
      if (is_partial) query.incumbent = job.incumbents[query.row];
      query.candidate_count = result.candidate_count;
      query.point =
          result.candidate_count == 1 ? static_cast<int>(job.slot_points[result.point]) : query.incumbent;
      is_ambiguous = result.candidate_count > 1 || (is_partial && query.point != query.incumbent);
      if (!is_ambiguous) job.results[query.position].point = query.point;
    }
    for (unsigned pending = __ballot_sync(kAllLanes, is_ambiguous); pending != 0;) {
      unsigned subgroup_pending = 0;
#pragma unroll
      for (int first_lane = 0; first_lane < kWarp; first_lane += kSubgroupLanes) {
        subgroup_pending = lane_id() >= first_lane ? pending : subgroup_pending;
        pending &= pending - 1;
      }
      const int source_lane = max(__ffs(static_cast<int>(subgroup_pending)) - 1, 0);
      AmbiguousQuery taken =
          by_words(query, [&](unsigned word) { return __shfl_sync(kAllLanes, word, source_lane); });
      taken.candidate_count = subgroup_pending != 0 ? taken.candidate_count : 0;
      recheck_query<Element>(job, taken);
    }
  }
}

}  // namespace

void enqueue_recheck(const Queue& queue, const RecheckJob& job) {
  const Index block_count =
      std::min(ceil_div(job.queries.capacity, kRecheckThreads), Index{32} * queue.get_multiprocessor_count());
  visit_element_type(job.rows.type, [&]<class Element>(Element) {
    queue.launch(recheck_kernel<Element>, block_count, kRecheckThreads, 0, job);
  });
}

}  // namespace botrys::kernels::cuda::nearest
