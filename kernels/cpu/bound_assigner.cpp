// Yinyang k-means (Ding et al. 2015) over the integer filter. Each row keeps an upper bound on the distance
// to its centre and a lower bound for each group of other centres. Rows whose bounds overlap are listed for
// each group, and meet it. Only rows that move or are in doubt take a branch of their own.
#include <optional>

#include "kernels/cpu/assigner.h"
#include "kernels/cpu/centre_groups.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/bound_assigner.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/coded_centres-inl.h"
#include "kernels/cpu/lists-inl.h"
#include "kernels/cpu/referee-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {
namespace {

constexpr Index kStep = kLanes<float>, kPanel = CodedCentres::kPanel;

// The centres in groups of near ones, and how far each moved in the last step.
struct Groups {
  Groups(const KMeansProblem& problem, std::span<const double> centres)
      : cols(problem.cols),
        frame_scale(problem.frame.scale),
        // The bounds may take as much memory as the data.
        size(kPanel * ceil_div(ceil_div(std::ssize(centres) / cols, kPanel),
                               std::max<Index>(problem.values.get_row_bytes() / 4, 1))),
        count(ceil_div(std::ssize(centres) / cols, size)),
        // With few rows for each centre, grouping would take longer than it saves.
        coded(problem,
              order_in_groups(centres, cols, problem.rows < 16 * problem.max_k ? problem.max_k : size)),
        previous(centres.begin(), centres.end()),
        drifts(coded.count() + kStep, 0),
        group_drifts(count, 0) {}

  void update(ThreadPool& pool, const double* centres, bool first) {
    coded.set(pool, centres, [&](Label slot) { return note_drift(slot, centres) || first; });
    for (Index g = 0; g < count; ++g)
      group_drifts[g] =
          *std::max_element(&drifts[g * size], drifts.data() + lesser(coded.count(), (g + 1) * size));
  }

  bool note_drift(Label slot, const double* centres) {
    const double* centre = centres + coded.centre_at(slot) * cols;
    double* before = &previous[coded.centre_at(slot) * cols];
    drifts[slot] = 0;
    if (std::equal(centre, centre + cols, before)) return false;
    const double drift = std::sqrt(unordered_distance(centre, before, cols)) * frame_scale;
    drifts[slot] = static_cast<float>(lesser(drift * (1 + 0x1p-20) + 0x1p-100, 1e30));
    std::copy_n(centre, cols, before);
    return true;
  }

  Index cols;
  double frame_scale;
  Index size, count;
  CodedCentres coded;
  std::vector<double> previous;
  Buffer<float> drifts, group_drifts;
};

// Rows that are handled together while their codes are in cache. Lower bounds are by group, then by row.
struct Chunk {
  Index first, count, stride;
  CodedRows coded;
  Label* slots;
  float *upper, *lower;
};

// Finds the nearest centres for a chunk at a time. Its arrays are by the chunk's rows.
class ChunkSearch {
 public:
  explicit ChunkSearch(Index rows)
      : field_(rows),
        listed_(rows + kStep),
        open_(rows / kStep + 1),
        met_(open_.size()),
        leaders_(rows),
        own_(rows),
        scores_(rows),
        inner_(rows, 0) {}

  /// The rows have no bounds if they are `fresh`.
  void run(const KMeansProblem& problem, const Groups& groups, const Chunk& chunk, bool fresh) {
    if (fresh) {
      open(groups, chunk);
    } else {
      loosen(problem, groups, chunk);
    }
    if (open_count_ == 0) return;
    for (Index g = 0; g < groups.count; ++g) search(groups, chunk, g, !fresh && groups.count == 1);
    tighten(groups.coded.margin(), chunk);

    const auto lower_to = [&](Index r, Label slot, float score) {
      float& bound = chunk.lower[slot / static_cast<Label>(groups.size) * chunk.stride + r];
      bound =
          lesser(bound, groups.coded.margin().lower(score, {chunk.coded.scales[r], chunk.coded.norms[r]}));
    };
    if (groups.count > 1) {
      const Index led =
          fresh ? chunk.count : list_changes(chunk.slots, leaders_.data(), chunk.count, listed_.data());
      for (Index i = 0; i < led; ++i) {
        const Index r = fresh ? i : listed_[i];
        chunk.lower[leaders_[r] / static_cast<Label>(groups.size) * chunk.stride + r] = inner_[r];
        if (!fresh) lower_to(r, chunk.slots[r], own_[r]);
      }
    }
    groups.coded.settle(doubts_, chunk.first, chunk.coded, scores_.data(), leaders_.data(), counts,
                        [&](Index r) { lower_to(r, leaders_[r], scores_[r]); });

    moves.collect(problem, chunk.first, chunk.count, chunk.slots, leaders_.data(),
                  [&](Label slot) { return slot < 0 ? -1 : groups.coded.centre_at(slot); });
  }

  Counts counts;
  MoveList moves;

 private:
  // Spare rows get bounds that never overlap.
  void open(const Groups& groups, const Chunk& chunk) {
    std::fill_n(chunk.lower, groups.count * chunk.stride, 0.0F);
    std::fill_n(chunk.upper, chunk.count, kInfinity<float>);
    std::fill_n(scores_.data(), chunk.stride, kInfinity<float>);
    std::fill_n(leaders_.data(), chunk.stride, -1);
    for (Index r = chunk.count; r < chunk.stride; ++r)
      chunk.upper[r] = -kInfinity<float>, chunk.slots[r] = 0,
      chunk.coded.scales[r] = chunk.coded.norms[r] = 0;
    open_count_ = ceil_div(chunk.count, kStep);
    for (Index i = 0; i < open_count_; ++i) open_[i] = i * kStep;
  }

  // Widens the bounds by the centres' drift. A row left in doubt gets its own centre's score, unless the only
  // group is about to give that.
  void loosen(const KMeansProblem& problem, const Groups& groups, const Chunk& chunk) {
    const Tag<float> d;
    const Tag<Label> di;
    const auto up = hn::Set(d, 1 + 0x1p-22F), down = hn::Set(d, 1 - 0x1p-22F),
               infinity = hn::Set(d, kInfinity<float>);
    float* least = own_.data();
    for (Index g = 0; g < groups.count; ++g) {
      float* lower = chunk.lower + g * chunk.stride;
      const auto drift = hn::Set(d, groups.group_drifts[g]);
      const bool moved = groups.group_drifts[g] > 0;
      for (Index r = 0, end = chunk.count; r < end; r += kStep) {
        __builtin_prefetch(lower + r + 512, 1);
        auto bound = hn::Load(d, lower + r);
        if (moved) hn::Store(bound = hn::Mul(hn::Sub(bound, drift), down), d, lower + r);
        hn::Store(g == 0 ? bound : hn::Min(bound, hn::Load(d, least + r)), d, least + r);
      }
    }
    Index listed = 0, open = 0;
    const float* drifts = groups.drifts.data();
    for (Index r = 0, end = chunk.count; r < end; r += kStep) {
      const auto slots = hn::Load(di, chunk.slots + r);
      const auto upper =
          hn::Mul(hn::Add(hn::Load(d, chunk.upper + r), look_up(drifts, groups.coded.count(), slots)), up);
      const auto overlap = hn::Le(hn::Load(d, least + r), upper);
      hn::Store(upper, d, chunk.upper + r);
      hn::Store(slots, di, &leaders_[r]);
      hn::Store(infinity, d, &scores_[r]);
      hn::StoreU(compress(places_from(r), overlap), di, &listed_[listed]);
      const auto found = static_cast<Index>(hn::CountTrue(d, overlap));
      open_[open] = r, open += found > 0 ? 1 : 0, listed += found;
    }
    open_count_ = open;
    if (is_compact(problem.values.type) && open > 0)
      code_listed_rows(problem, chunk.first, listed_.span().first(listed), chunk.coded);
    if (groups.count == 1 || open == 0) return;
    groups.coded.score(chunk.coded, listed_.span().first(listed), chunk.slots, scores_.data());
    std::copy_n(scores_.data(), chunk.count, own_.data());
    tighten(groups.coded.margin(), chunk);
  }

  // A gather is slow, so a table that fits one vector is not gathered from.
  static HWY_INLINE Vec<float> look_up(const float* table, Index size, Vec<Label> places) {
    const Tag<float> d;
    if (size > kStep) return hn::GatherIndex(d, table, places);
    return hn::TableLookupLanes(hn::LoadU(d, table), hn::IndicesFromVec(d, places));
  }

  void tighten(Int16Margin margin, const Chunk& chunk) {
    const Tag<float> d;
    for (const Index r : open_.span().first(open_count_)) {
      const auto upper = margin.upper(hn::Load(d, &scores_[r]), hn::Load(d, chunk.coded.scales + r),
                                      hn::Load(d, chunk.coded.norms + r));
      hn::Store(hn::Min(upper, hn::Load(d, chunk.upper + r)), d, chunk.upper + r);
    }
  }

  // While a later group may still take the lead, the bound of a new leader's group includes the leader.
  void search(const Groups& groups, const Chunk chunk, Index group, bool cold) {
    const Tag<float> d;
    const Tag<Label> di;
    float *lower = chunk.lower + group * chunk.stride, *scores = scores_.data(), *inner = inner_.data();
    Label* leaders = leaders_.data();
    const auto overlap_at = [&](Index r) HWY_ATTR {
      return hn::Le(hn::Load(d, lower + r), hn::Load(d, chunk.upper + r));
    };
    Index met = 0, at = 0;
    for (const Index r : open_.span().first(open_count_))
      met_[met] = r, met += hn::AllFalse(d, overlap_at(r)) ? 0 : 1;
    if (met == 0) return;

    std::int32_t *field_rows = field_.rows.data(), *field_leaders = field_.leaders.data();
    float *field_scales = field_.scales.data(), *field_norms = field_.norms.data(),
          *field_scores = field_.scores.data();
    for (const Index r : met_.span().first(met)) {
      const auto overlap = overlap_at(r);
      hn::StoreU(compress(places_from(r), overlap), di, field_rows + at);
      hn::StoreU(compress(hn::Load(d, chunk.coded.scales + r), overlap), d, field_scales + at);
      hn::StoreU(compress(hn::Load(d, chunk.coded.norms + r), overlap), d, field_norms + at);
      hn::StoreU(compress(hn::Load(d, scores + r), overlap), d, field_scores + at);
      hn::StoreU(compress(hn::Load(di, leaders + r), overlap), di, field_leaders + at);
      at += static_cast<Index>(hn::CountTrue(d, overlap));
    }
    field_.count = std::exchange(at, 0);
    groups.coded.search(chunk.coded.codes, field_, group * groups.size, (group + 1) * groups.size, cold,
                        doubts_);

    const Int16Margin margin = groups.coded.margin();
    const float* rivals = field_.rivals.data();
    const bool last = group + 1 == groups.count;
    for (const Index r : met_.span().first(met)) {
      const auto overlap = overlap_at(r);
      const auto before = hn::Load(di, leaders + r),
                 leader = expand(hn::LoadU(di, field_leaders + at), overlap, before);
      const auto score = expand(hn::LoadU(d, field_scores + at), overlap, hn::Load(d, scores + r));
      const auto rival = expand(hn::LoadU(d, rivals + at), overlap, hn::Load(d, lower + r));
      const auto changed = hn::RebindMask(d, hn::Ne(leader, before));
      const auto own =
          last ? rival
               : margin.lower(score, hn::Load(d, chunk.coded.scales + r), hn::Load(d, chunk.coded.norms + r));
      hn::Store(hn::IfThenElse(changed, own, rival), d, lower + r);
      hn::Store(hn::IfThenElse(changed, rival, hn::Load(d, inner + r)), d, inner + r);
      hn::Store(score, d, scores + r);
      hn::Store(leader, di, leaders + r);
      at += static_cast<Index>(hn::CountTrue(d, overlap));
    }
  }

  Field field_;
  Buffer<std::int32_t> listed_;
  Buffer<Index> open_,
      met_;  // The first rows of the vectors with a row in doubt; and with one for this group.
  Index open_count_ = 0;
  Buffer<Label> leaders_;
  Buffer<float> own_, scores_;  // Of the centre that the row had, and of its leader.
  Buffer<float> inner_;         // The bound of a new leader's group, without the leader.
  std::vector<Doubt> doubts_;
};

class BoundAssigner final : public Assigner {
 public:
  BoundAssigner(ThreadPool& pool, const KMeansProblem& problem)
      : pool_(pool),
        problem_(problem),
        pairs_(ceil_div(problem.cols, 2)),
        chunk_rows_(CodedCentres::chunk_rows(problem, pool.size())),
        padded_rows_(round_up(problem.rows, chunk_rows_)),
        keeps_codes_(!is_compact(problem.values.type)),
        codes_((keeps_codes_ ? problem.rows : pool.size() * chunk_rows_) * pairs_ + kStep * pool.size()),
        scales_(padded_rows_),
        norms_(padded_rows_),
        slots_(padded_rows_),
        upper_(padded_rows_) {
    workers_.reserve(pool.size());
    for (int w = 0; w < pool.size(); ++w) workers_.emplace_back(chunk_rows_);
  }

  void start(std::span<const double> centres, std::span<const Label> labels) override {
    const CodedCentres& coded = groups_.emplace(problem_, centres).coded;
    if (lower_.size() < padded_rows_ * groups_->count) {
      lower_ = {};
      lower_ = Buffer<float>(padded_rows_ * groups_->count);
    }
    std::vector<Label> slot_of(coded.count() + 1, -1);
    for (Label s = 0; s < coded.count(); ++s) slot_of[coded.centre_at(s) + 1] = s;
    pool_.parallel_for(problem_.rows, grain_for(1), [&](Index begin, Index end, int) {
      for (Index r = begin; r < end; ++r) slots_[r] = labels.empty() ? -1 : slot_of[labels[r] + 1];
    });
    fresh_ = true;
  }

  Counts assign(std::span<const double> centres, ClusterSums& sums) override {
    groups_->update(pool_, centres.data(), fresh_);
    pool_.parallel_for(problem_.rows, chunk_rows_, [&](Index begin, Index end, int w) {
      const CodedRows coded{&codes_[keeps_codes_ ? begin * pairs_ : w * (chunk_rows_ * pairs_ + kStep)],
                            &scales_[begin], &norms_[begin]};
      if (keeps_codes_ ? !has_codes_ : fresh_) code_rows(problem_, begin, end - begin, coded);
      workers_[w].run(problem_, *groups_,
                      {begin, end - begin, chunk_rows_, coded, &slots_[begin], &upper_[begin],
                       &lower_[begin * groups_->count]},
                      fresh_);
      workers_[w].counts.moved += workers_[w].moves.apply(sums, w, has_codes_);
    });
    fresh_ = false;
    has_codes_ = true;
    return Counts::take(workers_);
  }

  void copy_labels(std::span<Label> labels) const override {
    pool_.parallel_for(problem_.rows, grain_for(1), [&](Index begin, Index end, int) {
      for (Index r = begin; r < end; ++r) labels[r] = groups_->coded.centre_at(slots_[r]);
    });
  }

 private:
  ThreadPool& pool_;
  const KMeansProblem& problem_;
  Index pairs_, chunk_rows_, padded_rows_;
  bool keeps_codes_;  // Codes would outweigh compact rows, so a worker codes those that it searches.
  Buffer<std::int32_t> codes_;  // A dot product reads up to a vector past a row.
  Buffer<float> scales_, norms_;
  Buffer<Label> slots_;
  Buffer<float> upper_, lower_;
  std::vector<ChunkSearch> workers_;
  std::optional<Groups> groups_;
  bool has_codes_ = false, fresh_ = true;
};

}  // namespace

std::unique_ptr<Assigner> make_bounds(ThreadPool& pool, const KMeansProblem& problem) {
  return std::make_unique<BoundAssigner>(pool, problem);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_bounds);

std::unique_ptr<Assigner> make_bound_assigner(ThreadPool& pool, const KMeansProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(make_bounds)(pool, problem);
}

Index bound_assigner_bytes(const KMeansProblem& problem) {
  const Index bounds = std::min(problem.values.get_row_bytes(), 4 * ceil_div(problem.max_k, 8));
  return problem.rows * ((is_compact(problem.values.type) ? 0 : 2 * problem.cols) + bounds + 18) +
         12 * problem.max_k * problem.cols;
}

}  // namespace botrys::kernels
#endif
