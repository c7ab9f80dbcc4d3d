// FasterPAM (Schubert and Rousseeuw 2021) over blocks of candidates. It ends once every candidate has been
// screened against the final medoids.
#include <fmt/format.h>

#include <numeric>

#include "host/pam/search.h"
#include "host/shuffle.h"
#include "kernels/block_sums.h"

namespace botrys {
namespace {

// So many candidates of one cluster go together, which lets them skip the same points.
constexpr Index kRun = 128;
constexpr Index kLeastStretch = 1024;
constexpr Index kPromisingOneIn = 12;
constexpr Index kMostMisses = 3;

class EagerSwaps {
 public:
  EagerSwaps(Screen& screen, MedoidSet& set, Index places)
      : screen_(screen), set_(set), screened_at_(places, -1), homes_(places), changes_(places, HUGE_VAL) {
    screen.aim(set, MedoidSet::Aim::swap);
  }

  Index run(std::span<const Place> candidates, kernels::RandomStream random) {
    for (int pass = 1;; ++pass) {
      const std::vector<Place> open = in_runs(unscreened(candidates), random.fork(pass));
      if (open.empty()) return swaps_;
      stage_ = fmt::format("k = {}, pass {}", set_.medoids().size(), pass);
      const Index total = std::ssize(open),
                  stretch = std::max(kLeastStretch, kernels::round_up(std::ssize(candidates) / 16, kRun));
      for (Index first = 0; first < total; first += stretch) {
        share_ = static_cast<double>(first) / static_cast<double>(total);
        const Index count = std::min(stretch, total - first);
        bool swapped = sweep(std::span(open).subspan(first, count),
                             static_cast<double>(count) / static_cast<double>(total));
        while (swapped && !screen_.tabular() &&
               std::ssize(candidates) > 400 * (std::ssize(set_.medoids()) + 4))
          swapped = sweep(in_runs(central(), random), 0);
      }
      for (bool swapped = !screen_.tabular() && std::ssize(candidates) > kLeastStretch; swapped;)
        swapped = sweep(in_runs(promising(candidates), random), 0);
    }
  }

 private:
  std::vector<Place> unscreened(std::span<const Place> candidates) const {
    std::vector<Place> open;
    std::ranges::copy_if(candidates, std::back_inserter(open),
                         [&](Place c) { return screened_at_[c] < swaps_; });
    return open;
  }

  // In large clusters most late swaps move a medoid a little. Making them among the few candidates near it
  // spares whole passes.
  std::vector<Place> central() const {
    std::vector<std::vector<std::pair<double, Place>>> clusters(set_.medoids().size());
    for (Index i = 0; i < set_.count(); ++i) {
      if (set_.weight(i) > 0) clusters[set_.label(i)].emplace_back(set_.distance(i), set_.place(i));
    }
    std::vector<Place> near;
    for (auto& members : clusters) {
      const auto end = members.begin() + std::min(std::ssize(members), 3 + std::ssize(members) / 128);
      std::partial_sort(members.begin(), end, members.end());
      for (auto member = members.begin(); member < end; ++member) near.push_back(member->second);
    }
    return unscreened(near);
  }

  // Most late swaps bring in a candidate that nearly made one before, so those go again between passes.
  std::vector<Place> promising(std::span<const Place> candidates) const {
    std::vector<std::pair<double, Place>> ranked;
    ranked.reserve(candidates.size());
    for (const Place c : candidates) ranked.emplace_back(changes_[c], c);
    const auto end = ranked.begin() + std::ssize(ranked) / kPromisingOneIn;
    std::ranges::nth_element(ranked, end);
    std::vector<Place> best(end - ranked.begin());
    std::transform(ranked.begin(), end, best.begin(), [](auto pair) { return pair.second; });
    std::ranges::sort(best);
    return unscreened(best);
  }

  std::vector<Place> in_runs(std::vector<Place> open, kernels::RandomStream random) {
    const bool by_panels = screen_.tabular() && std::ssize(open) > 2 * kRun;
    if (!by_panels) {
      shuffle(std::span(open), random.fork(0));
      if (std::ssize(open) < 16 * kRun) return open;
      for (Index i = 0; i < set_.count(); ++i) homes_[set_.place(i)] = set_.label(i);
      std::ranges::stable_sort(open, {}, [&](Place c) { return homes_[c]; });
    }
    const Index run = by_panels ? kernels::kPanel : kRun;
    std::vector<Index> runs(open.size() / run);
    std::iota(runs.begin(), runs.end(), 0);
    shuffle(std::span(runs), random.fork(1));
    std::vector<Place> order = open;
    for (Index r = 0; r < std::ssize(runs); ++r) std::copy_n(&open[runs[r] * run], run, &order[r * run]);
    return order;
  }

  // Blocks grow while they bring no swap. Returns whether any did.
  bool sweep(std::span<const Place> open, double share) {
    const Index before = swaps_;
    for (Index first = 0; first < std::ssize(open);) {
      screen_.progress(stage_, share_ + share * static_cast<double>(first) / static_cast<double>(open.size()),
                       1);
      const auto block = open.subspan(first, std::min({size_, screen_.most(), std::ssize(open) - first}));
      first += std::ssize(block);
      size_ = try_block(block) ? std::max(size_ / 2, 2 * kRun) : std::min(2 * size_, screen_.most());
    }
    return swaps_ > before;
  }

  // After a swap the other costs are only hints. Those of candidates whose nearest medoid is new are dropped,
  // and the rest are tried until more have failed than succeeded.
  bool try_block(std::span<const Place> block) {
    const auto costs = screen_.costs(block);
    std::vector<std::pair<double, Index>> hopeful;
    for (Index i = 0; i < std::ssize(block); ++i) {
      screened_at_[block[i]] = swaps_;
      changes_[block[i]] = costs[i].loss - costs[i].gain;
      if (changes_[block[i]] < screen_.error(costs[i])) hopeful.emplace_back(changes_[block[i]], i);
    }
    std::ranges::sort(hopeful);
    const Index before = swaps_;
    std::vector<bool> moved(hopeful.empty() ? 0 : set_.medoids().size());
    for (Index misses = 0; const auto& [change, i] : hopeful) {
      if (moved[set_.counts_all() ? set_.label(block[i]) : costs[i].medoid]) continue;
      const MedoidSet::Trial trial = set_.try_out(block[i]);
      const auto leaving = static_cast<Label>(std::ranges::min_element(trial.losses) - trial.losses.begin());
      if (improves(trial.gain, trial.losses[leaving])) {
        set_.swap(leaving, block[i]);
        moved[leaving] = true;
        ++swaps_;
      } else if (swaps_ > before && ++misses >= kMostMisses + swaps_ - before) {
        break;
      }
    }
    if (swaps_ > before) screen_.aim(set_, MedoidSet::Aim::swap);
    return swaps_ > before;
  }

  Screen& screen_;
  MedoidSet& set_;
  Index swaps_ = 0, size_ = 2 * kRun;
  std::string stage_;
  double share_ = 0;
  std::vector<Index> screened_at_;  // The number of swaps by then.
  std::vector<Label> homes_;
  std::vector<double> changes_;  // What the last screening promised.
};

}  // namespace

void draw_medoids(MedoidSet& set, Index k, std::span<const char> is_candidate, kernels::RandomStream random) {
  std::vector<double> masses(set.count());
  for (Index j = std::ssize(set.medoids()); j < k; ++j) {
    double total = 0;
    for (Index i = 0; i < set.count(); ++i) {
      const bool may_be_drawn = is_candidate.empty() || is_candidate[set.place(i)] != 0;
      masses[i] = may_be_drawn ? set.weight(i) * (j == 0 ? 1 : set.distance(i)) : 0;
      total += masses[i];
    }
    if (total == 0) return;
    double target = random.uniform(j) * total;
    const Place drawn = set.place(kernels::walk_to(masses.data(), set.count(), target));
    set.add({&drawn, 1});
  }
}

Index swap_eagerly(Screen& screen, MedoidSet& set, std::span<const Place> candidates,
                   kernels::RandomStream random) {
  const Index places = std::max(std::ranges::max(candidates), set.place(set.count() - 1)) + 1;
  return EagerSwaps(screen, set, places).run(candidates, random);
}

}  // namespace botrys
