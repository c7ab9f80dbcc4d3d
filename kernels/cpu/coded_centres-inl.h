// The integer filter: listed rows meet panels of centres in a register-blocked int16 kernel, with centres
// across lanes. Included once per target.
#if defined(BOTRYS_CODED_CENTRES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef BOTRYS_CODED_CENTRES_INL_H_
#undef BOTRYS_CODED_CENTRES_INL_H_
#else
#define BOTRYS_CODED_CENTRES_INL_H_
#endif

#include "kernels/cpu/assigner.h"
#include "kernels/cpu/buffer.h"
#include "kernels/cpu/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

/// Some rows of a chunk, and their leaders so far. A score is a filtered squared distance, and a slot is a
/// centre's place in the panels.
struct Field {
  explicit Field(Index room);

  Index count = 0;
  Buffer<std::int32_t> rows;
  Buffer<float> scales, norms;  ///< Of the rows' codes.
  Buffer<float> scores;         ///< Infinite if there is no leader.
  Buffer<Label> leaders;
  Buffer<float> rivals;  ///< A search gives a lower bound on the distance to each centre that it saw lose.
  Buffer<float> tile;    ///< Scratch for a search.
};

struct BestTwo {
  Vec<float> best, second;
};

/// A centre that was within the margin of a row's leader.
struct Doubt {
  std::int32_t row;
  Label slot;
  float score;
};

/// Codes some of the problem's rows.
void code_rows(const KMeansProblem& problem, Index first, Index count, const CodedRows& out);

/// Codes the compact rows first + listed[i] into the rows listed[i] of `out`.
void code_listed_rows(const KMeansProblem& problem, Index first, std::span<const std::int32_t> listed,
                      const CodedRows& out);

class CodedCentres {
 public:
  static constexpr Index kPanel = 2 * kLanes<float>;

  /// `order` has the centre at each slot.
  CodedCentres(const KMeansProblem& problem, std::vector<Label> order);

  /// So many rows keep their codes in cache, and their doubts within bounds even if all centres tie.
  static Index chunk_rows(const KMeansProblem& problem, int threads);

  static constexpr Index kMaxTransposedColumns = 128;

  Index count() const { return std::ssize(order_); }
  Label centre_at(Label slot) const { return order_[slot]; }
  const Int16Margin& margin() const { return margin_; }

  /// Codes the centres for which `moved(slot)`. They must last until the next call.
  void set(ThreadPool& pool, const double* centres, const std::function<bool(Label)>& moved);

  /// The score of each listed row for its slot, into `scores[row]`.
  void score(const CodedRows& rows, std::span<const std::int32_t> listed, const Label* slots,
             float* scores) const;

  /// Lets whole panels challenge the field's leaders. `cold` codes are prefetched.
  void search(const std::int32_t* codes, Field& field, Index first_slot, Index end_slot, bool cold,
              std::vector<Doubt>& doubts) const;

  /// A search of all centers with rows across lanes, which needs no reduction across lanes and so is faster
  /// on few columns. Writes the slot of each of `row_count` rows to `slots`, and lists in `field`, without
  /// leaders, the rows whose best two scores are within the margin. The arrays of `rows` and `slots` are
  /// padded to kPanel rows.
  void search_transposed(const CodedRows& rows, Index row_count, Label* slots, Field& field) const;

  /// Lets the doubts that are still within the margin challenge the `leaders` in double precision, and clears
  /// them. The `rows` begin at `first_row`. Before a row's leader changes, `on_loss` hears of the row.
  void settle(std::vector<Doubt>& doubts, Index first_row, const CodedRows& rows, const float* scores,
              Label* leaders, Counts& counts, const std::function<void(Index)>& on_loss) const;

 private:
  template <int Vectors>
  void score_batch(const std::int32_t* codes, const Field& field, Index first, Index slot, bool cold,
                   float* scores) const;
  template <int Vectors>
  void search_panel(const std::int32_t* codes, Field& field, Index slot, bool cold,
                    std::vector<Doubt>& doubts) const;
  template <int Vectors>
  void score_transposed(const std::int32_t* tile, const float* row_scales, Index first_slot,
                        BestTwo (&best_two)[Vectors], Vec<Label> (&slots)[Vectors]) const;
  void challenge(Field& field, Index first, Index slot, const BestTwo& panel, const float* scores,
                 Index width, std::vector<Doubt>& doubts) const;
  void note_doubts(const Field& field, Index i, std::span<const float> scores, Index slot, float upper,
                   std::vector<Doubt>& doubts) const;

  const KMeansProblem& problem_;
  Int16Margin margin_;
  Index pairs_;
  std::vector<Label> order_;
  const double* exact_ = nullptr;
  Buffer<std::int32_t> codes_, panels_;  // Row-major; and by panel, pair and slot.
  Buffer<float> scales_, norms_;         // Scales are times -2.
};

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
