#include <bit>

#include "kernels/cpu/assigner.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/coded_centres.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/coded_centres-inl.h"
#include "kernels/cpu/referee-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {
namespace {

constexpr Index kStep = kLanes<float>, kPanel = CodedCentres::kPanel;
constexpr int kBatch = kHas32Registers ? 8 : 4;  // Rows in the register block.
constexpr Index kTile = 64;
constexpr Index kSpareRows = 48;        // The last batch and the prefetches read past a field's rows.
constexpr float kSpareNorm = 0x1p127F;  // Farther than any centre, and finite, so that its low bits are free.

HWY_INLINE std::int32_t code_dot(const std::int32_t* a, const std::int32_t* b, Index pairs) {
  const Tag<int32_t> d;
  auto even = hn::Zero(d), odd = even;
  Index p = 0;
  for (; p + 2 * kStep <= pairs; p += 2 * kStep) {
    even = add_pair_products(hn::LoadU(d, a + p), hn::LoadU(d, b + p), even);
    odd = add_pair_products(hn::LoadU(d, a + p + kStep), hn::LoadU(d, b + p + kStep), odd);
  }
  for (; p < pairs; p += kStep) {
    const auto own = hn::IfThenElseZero(hn::FirstN(d, lesser(pairs - p, kStep)), hn::LoadU(d, a + p));
    even = add_pair_products(own, hn::LoadU(d, b + p), even);
  }
  return sum_lanes<int32_t>(hn::Add(even, odd));
}

// Two vectors hold `Count` rows each. These are one half of each row's lanes, and the other half, for all the
// rows.
template <Index Count>
HWY_INLINE std::pair<Vec<float>, Vec<float>> halves(Vec<float> a, Vec<float> b) {
#if HWY_TARGET == HWY_SCALAR
  return {a, b};
#else
  const Tag<float> d;
  const Tag<double> wide;
  if constexpr (kStep > 8) {
    return {hn::ConcatEven(d, b, a), hn::ConcatOdd(d, b, a)};
  } else if constexpr (Count == 1) {
    return {hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b)};
  } else if constexpr (Count == 2) {
    const auto x = hn::BitCast(wide, a), y = hn::BitCast(wide, b);
    return {hn::BitCast(d, hn::InterleaveLower(wide, x, y)), hn::BitCast(d, hn::InterleaveUpper(wide, x, y))};
  } else {
    return {hn::ConcatLowerLower(d, b, a), hn::ConcatUpperUpper(d, b, a)};
  }
#endif
}

// The best two scores of each of `Count` rows; at kStep rows, one lane a row.
template <Index Count, int Vectors>
HWY_INLINE BestTwo best_two(const float* scores) {
  const Tag<float> d;
  if constexpr (Count == 1 && Vectors == 1) {
    return {hn::Load(d, scores), hn::Set(d, kInfinity<float>)};
  } else if constexpr (Count == 1) {
    const auto a = hn::Load(d, scores), b = hn::Load(d, scores + kStep);
    return {hn::Min(a, b), hn::Max(a, b)};
  } else {
    const BestTwo a = best_two<Count / 2, Vectors>(scores),
                  b = best_two<Count / 2, Vectors>(scores + Count / 2 * kPanel);
    const auto [x, y] = halves<Count / 2>(a.best, b.best);
    if constexpr (Count == 2 && Vectors == 1) return {hn::Min(x, y), hn::Max(x, y)};
    const auto [u, v] = halves<Count / 2>(a.second, b.second);
    return {hn::Min(x, y), hn::Min(hn::Max(x, y), hn::Min(u, v))};
  }
}

}  // namespace

Field::Field(Index room)
    : rows(room + kSpareRows, 0),
      scales(room + kTile, 0),
      norms(room + kTile, 0),
      scores(room + kTile, 0),
      leaders(room + kTile, 0),
      rivals(room + kTile, 0),
      tile(kTile * kPanel, 0) {}

void code_rows(const KMeansProblem& problem, Index first, Index count, const CodedRows& out) {
  const RowMatrix& rows = problem.values;
  if (rows.is_float64())
    return Coder<double>(problem.frame)
        .code<false>(static_cast<const double*>(rows.data) + first * problem.cols, count, out);
  const Coder<float> coder(problem.frame);
  if (!is_compact(rows.type))
    return coder.code<false>(static_cast<const float*>(rows.data) + first * problem.cols, count, out);
  const Index batch_rows = ceil_div(4096, problem.cols);  // Decoded rows stay in the L1 cache.
  for (Index r = 0; r < count; r += batch_rows) {
    const Index row_count = std::min(batch_rows, count - r);
    coder.code<false>(decode_to_thread_buffer(rows, first + r, row_count), row_count,
                      out.skip_rows(r, problem.cols));
  }
}

void code_listed_rows(const KMeansProblem& problem, Index first, std::span<const std::int32_t> listed,
                      const CodedRows& out) {
  const Coder<float> coder(problem.frame);
  for (Index i = 0; i < std::ssize(listed); ++i) {
    prefetch_row(problem.values, first + listed[std::min(i + 4, std::ssize(listed) - 1)]);
    coder.code<false>(decode_to_thread_buffer(problem.values, first + listed[i], 1), 1,
                      out.skip_rows(listed[i], problem.cols));
  }
}

CodedCentres::CodedCentres(const KMeansProblem& problem, std::vector<Label> order)
    : problem_(problem),
      margin_(problem.cols),
      pairs_(ceil_div(problem.cols, 2)),
      order_(std::move(order)),
      codes_(round_up(count(), kBatch) * pairs_ + kStep, 0),
      panels_(round_up(count(), kPanel) * pairs_, 0),
      scales_(round_up(count(), std::max<Index>(kPanel, kBatch)), 0),
      norms_(scales_.size(), kSpareNorm) {}

Index CodedCentres::chunk_rows(const KMeansProblem& problem, int threads) {
  const Index most = std::clamp<Index>(
      lesser(196608 / problem.cols, greater<Index>((8 << 20) / threads / problem.max_k, 64)), 32, 1008);
  const Index least = std::clamp<Index>((4 << 20) / (problem.cols * (problem.max_k + 32)), 64, 256);
  return round_up(lesser(most, greater(ceil_div(problem.rows, Index{4} * threads), least)), 16);
}

void CodedCentres::set(ThreadPool& pool, const double* centres, const std::function<bool(Label)>& moved) {
  exact_ = centres;
  const Coder<double> coder(problem_.frame);
  const Index cols = problem_.cols, pairs = pairs_;
  pool.parallel_for(
      count(), round_up(grain_for(4 * cols), kPanel), [&](Index begin, Index end, int) HWY_ATTR {
        for (Index s = begin; s < end; ++s) {
          if (!moved(static_cast<Label>(s))) continue;
          coder.code<true>(centres + order_[s] * cols, 1, {&codes_[s * pairs], &scales_[s], &norms_[s]});
          scales_[s] *= -2;
          std::int32_t* column = &panels_[s / kPanel * kPanel * pairs + s % kPanel];
          for (Index p = 0; p < pairs; ++p) column[p * kPanel] = codes_[s * pairs + p];
        }
      });
}

void CodedCentres::score(const CodedRows& rows, std::span<const std::int32_t> listed, const Label* slots,
                         float* HWY_RESTRICT scores) const {
  const Index pairs = pairs_, fetched = lesser<Index>(pairs, 128), count = std::ssize(listed);
  const std::int32_t *codes = rows.codes, *centre_codes = codes_.data();
  const float *scales = rows.scales, *norms = rows.norms, *centre_scales = scales_.data(),
              *centre_norms = norms_.data();
  const auto ahead = greater<Index>(4, 512 / fetched);
  for (Index i = 0; i < count; ++i) {
    const std::int32_t* later = codes + listed[lesser(i + ahead, count - 1)] * pairs;
    for (Index p = 0; p < fetched; p += 16) __builtin_prefetch(later + p);
    const Index r = listed[i], slot = slots[r];
    const auto dot = static_cast<float>(code_dot(codes + r * pairs, centre_codes + slot * pairs, pairs));
    scores[r] = dot * centre_scales[slot] * scales[r] + (centre_norms[slot] + norms[r]);
  }
}

// kBatch + Vectors loads for kBatch * Vectors multiply-adds. Each score gets its lane's number in its low
// bits.
template <int Vectors>
HWY_INLINE void CodedCentres::score_batch(const std::int32_t* codes, const Field& field, Index first,
                                          Index slot, bool cold, float* scores) const {
  const Tag<float> d;
  const Tag<int32_t> di;
  const Index pairs = pairs_;
  const std::int32_t *panel = &panels_[slot * pairs], *listed = &field.rows[first];
  const std::int32_t* rows[kBatch];
  Vec<int32_t> dots[kBatch][Vectors];
#pragma GCC unroll 8
  for (int b = 0; b < kBatch; ++b) {
    rows[b] = codes + listed[b] * pairs;
    for (auto& dot : dots[b]) dot = hn::Zero(di);
  }
  const std::int32_t* later = listed + (pairs > 64 ? 8 : pairs > 24 ? 16 : 32);
  Index p = 0;
  do {
    const Index end = cold ? lesser(p + 16, pairs) : pairs;
    for (int b = 0; cold && b < kBatch; ++b) __builtin_prefetch(codes + later[b] * pairs + end - 1);
    do {
      Vec<int32_t> centre[Vectors];
      for (int v = 0; v < Vectors; ++v) centre[v] = hn::Load(di, panel + p * kPanel + v * kStep);
#pragma GCC unroll 8
      for (int b = 0; b < kBatch; ++b) {
        const auto x = hn::Set(di, rows[b][p]);
        for (int v = 0; v < Vectors; ++v) dots[b][v] = add_pair_products(x, centre[v], dots[b][v]);
      }
    } while (++p < end);
  } while (p < pairs);
  const float *row_scales = &field.scales[first], *row_norms = &field.norms[first];
  const auto high_bits = hn::BitCast(d, hn::Set(di, -kPanel));
  Vec<float> scales[Vectors], norms[Vectors];
  for (int v = 0; v < Vectors; ++v)
    scales[v] = hn::Load(d, &scales_[slot + v * kStep]), norms[v] = hn::Load(d, &norms_[slot + v * kStep]);
#pragma GCC unroll 8
  for (int b = 0; b < kBatch; ++b) {
    const auto row_scale = hn::Set(d, row_scales[b]), row_norm = hn::Set(d, row_norms[b]);
    for (int v = 0; v < Vectors; ++v) {
      const auto score = hn::MulAdd(hn::Mul(hn::ConvertTo(d, dots[b][v]), scales[v]), row_scale,
                                    hn::Add(norms[v], row_norm));
      const auto lanes = hn::BitCast(d, hn::Iota(di, v * kStep));
      hn::Store(hn::OrAnd(lanes, score, high_bits), d, scores + b * kPanel + v * kStep);
    }
  }
}

// The field still has the leader from before this panel.
HWY_NOINLINE void CodedCentres::note_doubts(const Field& field, Index i, std::span<const float> scores,
                                            Index slot, float upper, std::vector<Doubt>& doubts) const {
  const Tag<float> d;
  const CodedNorm row{field.scales[i], field.norms[i]};
  if (margin_.lower(field.scores[i], row) <= upper)
    doubts.push_back({field.rows[i], field.leaders[i], field.scores[i]});
  for (Index first = 0; first < std::ssize(scores); first += kStep) {
    const auto lower =
        margin_.lower(hn::Load(d, &scores[first]), hn::Set(d, row.scale), hn::Set(d, row.norm));
    for (auto todo = mask_bits(d, hn::Le(lower, hn::Set(d, upper))); todo != 0; todo &= todo - 1) {
      const int lane = std::countr_zero(todo);
      if (slot + first + lane < count())
        doubts.push_back({field.rows[i], static_cast<Label>(slot + first + lane), scores[first + lane]});
    }
  }
}

// The panel's best two for a vector of rows challenge their leaders.
HWY_INLINE void CodedCentres::challenge(Field& field, Index first, Index slot, const BestTwo& panel,
                                        const float* scores, Index width, std::vector<Doubt>& doubts) const {
  const Tag<float> d;
  const Tag<Label> di;
  const auto [best, second] = panel;
  float *held_at = &field.scores[first], *rivals = &field.rivals[first];
  Label* leaders = &field.leaders[first];
  const auto found =
      hn::Add(hn::And(hn::BitCast(di, best), hn::Set(di, kPanel - 1)), hn::Set(di, static_cast<Label>(slot)));
  const auto held = hn::Load(d, held_at), lead = hn::Min(held, best);
  const auto holder = hn::Load(di, leaders);
  const auto rival =
      hn::IfThenElse(hn::RebindMask(d, hn::Eq(found, holder)), second, hn::Min(hn::Max(held, best), second));
  const auto scale = hn::Load(d, &field.scales[first]), norm = hn::Load(d, &field.norms[first]);
  const auto lower = margin_.lower(rival, scale, norm), upper = margin_.upper(lead, scale, norm);

  // A process that flushes denormals loses the lane's number from a score of zero.
  const auto doubtful = hn::And(hn::Or(hn::Le(lower, upper), hn::Eq(best, hn::Zero(d))),
                                hn::FirstN(d, lesser(field.count - first, kStep)));
  if (HWY_UNLIKELY(!hn::AllFalse(d, doubtful))) {
    HWY_ALIGN float uppers[kStep];
    hn::Store(upper, d, uppers);
    for (auto todo = mask_bits(d, doubtful); todo != 0; todo &= todo - 1) {
      const int i = std::countr_zero(todo);
      note_doubts(field, first + i, {scores + i * kPanel, static_cast<std::size_t>(width)}, slot, uppers[i],
                  doubts);
    }
  }
  hn::Store(hn::IfThenElse(hn::RebindMask(di, hn::Lt(best, held)), found, holder), di, leaders);
  hn::Store(lead, d, held_at);
  hn::Store(hn::Min(lower, hn::Load(d, rivals)), d, rivals);
}

// Each stage runs over a whole tile, so that the long chains of several vectors overlap.
template <int Vectors>
HWY_NOINLINE void CodedCentres::search_panel(const std::int32_t* codes, Field& field, Index slot, bool cold,
                                             std::vector<Doubt>& doubts) const {
  float* scores = field.tile.data();
  for (Index tile = 0; tile < field.count; tile += kTile) {
    const Index rows = lesser(kTile, field.count - tile);
    for (Index r = 0; r < rows; r += kBatch)
      score_batch<Vectors>(codes, field, tile + r, slot, cold, scores + r * kPanel);
    BestTwo found[kTile / kStep];
    for (Index r = 0; r < rows; r += kStep) found[r / kStep] = best_two<kStep, Vectors>(scores + r * kPanel);
    for (Index r = 0; r < rows; r += kStep)
      challenge(field, tile + r, slot, found[r / kStep], scores + r * kPanel, Vectors * kStep, doubts);
  }
}

void CodedCentres::search(const std::int32_t* codes, Field& field, Index first_slot, Index end_slot,
                          bool cold, std::vector<Doubt>& doubts) const {
  std::fill_n(&field.rows[field.count], kSpareRows, field.rows[0]);
  std::fill_n(field.rivals.data(), field.count, kInfinity<float>);
  for (Index slot = first_slot; slot < lesser(end_slot, count()); slot += kPanel, cold = false) {
    count() - slot > kStep ? search_panel<2>(codes, field, slot, cold, doubts)
                           : search_panel<1>(codes, field, slot, cold, doubts);
  }
}

// Updates the best two scores of each row with kBatch centers. A score here lacks the row's squared norm.
template <int Vectors>
HWY_INLINE void CodedCentres::score_transposed(const std::int32_t* tile, const float* row_scales,
                                               Index first_slot, BestTwo (&best_two)[Vectors],
                                               Vec<Label> (&slots)[Vectors]) const {
  const Tag<float> d;
  const Tag<int32_t> di;
  const Index pairs = pairs_;
  const std::int32_t* center_codes = &codes_[first_slot * pairs];
  Vec<int32_t> dots[kBatch][Vectors];
#pragma GCC unroll 8
  for (auto& center_dots : dots) {
    for (auto& dot : center_dots) dot = hn::Zero(di);
  }
  Index p = 0;
  do {
    Vec<int32_t> rows[Vectors];
    for (int v = 0; v < Vectors; ++v) rows[v] = hn::Load(di, tile + (p * Vectors + v) * kStep);
#pragma GCC unroll 8
    for (int b = 0; b < kBatch; ++b) {
      const auto center = hn::Set(di, center_codes[b * pairs + p]);
      for (int v = 0; v < Vectors; ++v) dots[b][v] = add_pair_products(center, rows[v], dots[b][v]);
    }
  } while (++p < pairs);
#pragma GCC unroll 2
  for (int v = 0; v < Vectors; ++v) {
    const auto row_scale = hn::Load(d, row_scales + v * kStep);
    auto& [best, second] = best_two[v];
#pragma GCC unroll 8
    for (int b = 0; b < kBatch; ++b) {
      const Index slot = first_slot + b;
      const auto score = hn::MulAdd(hn::Mul(hn::ConvertTo(d, dots[b][v]), hn::Set(d, scales_[slot])),
                                    row_scale, hn::Set(d, norms_[slot]));
      slots[v] = hn::IfThenElse(hn::RebindMask(di, hn::Lt(score, best)),
                                hn::Set(di, static_cast<Label>(slot)), slots[v]);
      second = hn::Min(second, hn::Max(best, score));
      best = hn::Min(best, score);
    }
  }
}

void CodedCentres::search_transposed(const CodedRows& rows, Index row_count, Label* slots,
                                     Field& field) const {
  constexpr int kVectors = kPanel / kStep;
  const Tag<float> d;
  HWY_ALIGN std::int32_t tile[kMaxTransposedColumns / 2 * kPanel];
  field.count = 0;
  for (Index first_row = 0; first_row < row_count; first_row += kPanel) {
    turn_rows<std::int32_t, kPanel>(rows.codes + first_row * pairs_, std::min(kPanel, row_count - first_row),
                                    pairs_, tile);
    BestTwo best_two[kVectors];
    Vec<Label> best_slots[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      best_two[v] = {hn::Set(d, kInfinity<float>), hn::Set(d, kInfinity<float>)};
      best_slots[v] = hn::Zero(Tag<Label>());
    }
    for (Index slot = 0; slot < count(); slot += kBatch)
      score_transposed(tile, rows.scales + first_row, slot, best_two, best_slots);
    for (int v = 0; v < kVectors; ++v) {
      const Index first = first_row + v * kStep;
      hn::Store(best_slots[v], Tag<Label>(), slots + first);
      const auto scale = hn::Load(d, rows.scales + first);
      const auto norm = hn::Load(d, rows.norms + first);
      const auto is_separated = hn::Gt(margin_.lower(hn::Add(best_two[v].second, norm), scale, norm),
                                       margin_.upper(hn::Add(best_two[v].best, norm), scale, norm));
      const auto is_ambiguous =
          hn::AndNot(is_separated, hn::FirstN(d, std::clamp<Index>(row_count - first, 0, kStep)));
      for (auto lanes = mask_bits(d, is_ambiguous); lanes != 0; lanes &= lanes - 1) {
        const Index row = first + std::countr_zero(lanes);
        field.rows[field.count] = static_cast<std::int32_t>(row);
        field.scales[field.count] = rows.scales[row];
        field.norms[field.count++] = rows.norms[row];
      }
    }
  }
}

void CodedCentres::settle(std::vector<Doubt>& doubts, Index first_row, const CodedRows& rows,
                          const float* scores, Label* leaders, Counts& counts,
                          const std::function<void(Index)>& on_loss) const {
  std::erase_if(doubts, [&](Doubt doubt) {
    const Index r = doubt.row;
    const CodedNorm row{rows.scales[r], rows.norms[r]};
    return doubt.slot == leaders[r] || margin_.lower(doubt.score, row) > margin_.upper(scores[r], row) ||
           margin_.separates(scores[r], doubt.score, row.scale,
                             (scales_[doubt.slot] + scales_[leaders[r]]) / -2);
  });
  std::ranges::sort(doubts, {}, [](Doubt doubt) { return Index{doubt.row} << 32 | doubt.slot; });
  for (auto doubt = doubts.begin(); doubt != doubts.end();) {
    const Index row = doubt->row;
    prefetch_row(problem_.values, first_row + doubt[lesser<Index>(2, doubts.end() - doubt - 1)].row);
    Referee referee(problem_, exact_, first_row + row);
    referee.offer(order_[leaders[row]]);
    Label winner = leaders[row];
    for (Label last = -1; doubt != doubts.end() && doubt->row == row; last = doubt++->slot) {
      if (doubt->slot != last) referee.offer(order_[doubt->slot]);
      if (referee.winner() == order_[doubt->slot]) winner = doubt->slot;
    }
    counts.note_recheck(referee.tied());
    if (winner == leaders[row]) continue;
    on_loss(row);
    leaders[row] = winner;
  }
  doubts.clear();
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
