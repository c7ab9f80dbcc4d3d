// BUILD and SWAP (Kaufman and Rousseeuw 1990), with the ties of R's pam.
#include <fmt/format.h>

#include "host/pam/search.h"

namespace botrys {
namespace {

// A candidate, and a bound on how much it lowers the cost.
struct Hope {
  double most;
  Place place;
};

// Screens from the front while a bound could still be the best, and returns those whose new bound could.
std::vector<Place> finalists(Screen& screen, std::span<Hope> hopes, double floor, std::string_view stage) {
  std::vector<Place> block;
  Index first = 0;
  for (Index size = 256; first < std::ssize(hopes) && hopes[first].most >= floor;
       first += std::ssize(block), size += std::min<Index>(size, 1 << 16)) {
    screen.progress(stage, static_cast<double>(first), static_cast<double>(hopes.size()));
    block.clear();
    for (const Hope& hope : hopes.subspan(first, std::min({size, screen.most(), std::ssize(hopes) - first})))
      block.push_back(hope.place);
    for (Index i = first; const kernels::SwapCost& cost : screen.costs(block)) {
      hopes[i++].most = cost.gain - cost.loss + screen.error(cost);
      floor = std::max(floor, cost.gain - cost.loss - screen.error(cost));
    }
  }
  block.clear();
  for (const Hope& hope : hopes.first(first)) {
    if (hope.most >= floor) block.push_back(hope.place);
  }
  return block;
}

// In order of their medoids, so that neighbours skip the same points.
std::vector<Hope> unbounded(const MedoidSet& set, std::span<const Place> candidates) {
  std::vector<Hope> hopes;
  hopes.reserve(candidates.size());
  for (const Place place : candidates) hopes.push_back({HUGE_VAL, place});
  std::ranges::stable_sort(hopes, {}, [&](const Hope& hope) { return set.label(hope.place); });
  return hopes;
}

}  // namespace

// From the second medoid on, a candidate's gain can only fall, so an old one is a bound.
void build_medoids(Screen& screen, MedoidSet& set, Index k, std::span<const Place> candidates,
                   const CandidateRows& rows) {
  std::vector<Hope> hopes;
  for (Index j = 0; j < k && (j == 0 || set.cost() > 0); ++j) {
    if (j <= 1) hopes = unbounded(set, candidates);
    std::ranges::stable_sort(hopes, std::greater(), &Hope::most);
    screen.aim(set, MedoidSet::Aim::add);
    std::vector<Place> best = finalists(screen, hopes, -HUGE_VAL, fmt::format("medoid {} of {}", j + 1, k));
    std::ranges::sort(best, std::greater(), [&](Place place) { return rows.last[place]; });
    Place chosen = best[0];
    double most = best.size() > 1 ? set.try_out(chosen).gain : 0;
    for (const Place place : std::span(best).subspan(1)) {
      const double gain = set.try_out(place).gain;
      if (gain - most > kTie * std::abs(most)) most = gain, chosen = place;
    }
    set.add({&chosen, 1});
  }
}

Index swap_best_first(Screen& screen, MedoidSet& set, std::span<const Place> candidates,
                      const CandidateRows& rows, std::vector<Index>& medoid_rows) {
  for (Index swaps = 0;; ++swaps) {
    std::vector<Hope> hopes = unbounded(set, candidates);
    screen.aim(set, MedoidSet::Aim::swap);
    std::vector<Place> best =
        finalists(screen, hopes, kernels::kSmallestNormal<double>, fmt::format("swap {}", swaps + 1));
    std::ranges::sort(best, {}, [&](Place place) { return rows.first[place]; });
    Place chosen = -1;
    Label leaving = 0;
    double most = 0;
    for (const Place place : best) {
      const MedoidSet::Trial trial = set.try_out(place);
      for (Label m = 0; m < std::ssize(trial.losses); ++m) {
        const double lead = trial.gain - trial.losses[m] - most, tie = kTie * (trial.gain + trial.losses[m]);
        if (lead > tie || (lead >= -tie && place == chosen && medoid_rows[m] < medoid_rows[leaving]))
          most += lead, chosen = place, leaving = m;
      }
    }
    if (chosen < 0) return swaps;
    set.swap(leaving, chosen);
    medoid_rows[leaving] = rows.first[chosen];
  }
}

}  // namespace botrys
