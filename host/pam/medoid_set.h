// Some medoids, and the two nearest of them to each point that counts. Its sums are in double precision and
// have the last word over those of the swap engine.
#pragma once

#include "host/pairs/space.h"
#include "kernels/medoids.h"

namespace botrys {

using kernels::Place;

/// The points whose distances make up the cost.
struct Counted {
  std::vector<Place> places;  ///< Rising, or empty for all.
  std::vector<double> weights;
};

class MedoidSet {
 public:
  /// `counted` must outlive it.
  MedoidSet(kernels::PairEngine& engine, const Counted& counted);

  const std::vector<Place>& medoids() const { return medoids_; }
  Index count() const { return std::ssize(nearest_); }
  bool counts_all() const { return counted_.places.empty(); }
  Place place(Index i) const { return counted_.places.empty() ? static_cast<Place>(i) : counted_.places[i]; }
  double weight(Index i) const { return counted_.weights[i]; }
  Label label(Index i) const { return nearest_[i].label; }
  double distance(Index i) const { return nearest_[i].first; }
  double cost() const;

  /// Of two at the same distance, the one that was added first is nearer.
  void add(std::span<const Place> medoids);

  struct Trial {
    double gain = 0;             ///< From adding the candidate. With no medoid yet, minus the cost.
    std::vector<double> losses;  ///< From then taking each medoid away.
  };
  Trial try_out(Place candidate);

  void swap(Label leaving, Place candidate);

  enum class Aim { add, swap };

  /// Tails have a finite reach only if the metric obeys the triangle inequality.
  void describe(Aim aim, bool triangle, kernels::SwapState& state) const;

 private:
  struct Nearest {
    double first = HUGE_VAL, second = HUGE_VAL;
    Label label = -1, runner_up = -1;

    void meet(Label medoid, double distance) {
      if (!(distance < second)) return;
      *this = distance < first ? Nearest{distance, first, medoid, label}
                               : Nearest{first, distance, label, medoid};
    }
  };

  void measure(Place candidate);
  void rescan(std::span<const Index> points);

  kernels::PairEngine& engine_;
  const Counted& counted_;
  std::vector<Place> medoids_;
  std::vector<Nearest> nearest_;
  std::vector<double> row_, block_;
  Place measured_ = -1;  // The candidate whose distances `row_` has.
};

}  // namespace botrys
