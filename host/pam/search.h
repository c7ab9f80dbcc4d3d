// The ways to choose and improve medoids.
#pragma once

#include "host/pairs/distinct.h"
#include "host/pam/medoid_set.h"
#include "kernels/random.h"

namespace botrys {

/// The swap engine, which finds the few candidates that a MedoidSet then tries out.
class Screen {
 public:
  /// If it is `tabular`, the engine may have kept its distances, and so wants candidates by whole panels.
  Screen(Runtime& runtime, kernels::PairEngine& pairs, const Features& features, bool tabular);

  bool tabular() const { return tabular_; }

  /// The most memory that it takes.
  static Index bytes(const Runtime& runtime, Index points, Index k);

  void aim(const MedoidSet& set, MedoidSet::Aim aim);

  /// The most candidates for one call.
  Index most() const;

  /// Valid until the next call.
  std::span<const kernels::SwapCost> costs(std::span<const Place> candidates);

  /// A bound on the rounding error of a change in cost.
  double error(const kernels::SwapCost& cost) const { return roundoff_ * (cost.gain + cost.loss); }

  /// Only the caller's thread may report progress.
  void silence() { silent_ = true; }
  void progress(std::string_view stage, double done, double total) const {
    if (!silent_) runtime_.progress(stage, done, total);
  }

 private:
  Runtime& runtime_;
  std::unique_ptr<kernels::SwapEngine> engine_;
  bool tabular_, triangle_, silent_ = false;
  double roundoff_;
  kernels::SwapState state_;
  std::size_t state_key_ = 0;
  std::vector<kernels::SwapCost> costs_;
};

/// Changes in cost that differ by less than this share of their terms count as equal.
inline constexpr double kTie = 1e-12;

inline bool improves(double gain, double loss) { return gain - loss > kTie * (gain + loss); }

/// Draws medoids from the counted points, each by its share of the cost, until there are k or the cost is 0.
/// `is_candidate` is empty, or says for each point whether it may be drawn.
void draw_medoids(MedoidSet& set, Index k, std::span<const char> is_candidate, kernels::RandomStream random);

/// FasterPAM. Returns the number of swaps.
Index swap_eagerly(Screen& screen, MedoidSet& set, std::span<const Place> candidates,
                   kernels::RandomStream random);

/// The first and the last row of each point that could be its medoid. R prefers the last in BUILD and the
/// first in SWAP.
struct CandidateRows {
  std::vector<Index> first, last;
};

/// BUILD. It stops short of k if the cost is 0.
void build_medoids(Screen& screen, MedoidSet& set, Index k, std::span<const Place> candidates,
                   const CandidateRows& rows);

/// SWAP. `medoid_rows` follows the swaps, whose number it returns.
Index swap_best_first(Screen& screen, MedoidSet& set, std::span<const Place> candidates,
                      const CandidateRows& rows, std::vector<Index>& medoid_rows);

}  // namespace botrys
