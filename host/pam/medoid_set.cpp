#include "host/pam/medoid_set.h"

#include <numeric>

namespace botrys {
namespace {

using kernels::kSwapGroup;

constexpr Index kBlockValues = 1 << 18;
constexpr Place kLongestSegment = 2048;
constexpr Index kLevels = 16;

// Cuts places from `begin` to `end` into segments, and sums up their groups from the back.
void add_segments(kernels::SwapState& state, Label medoid, Place begin, Place end, bool triangle) {
  for (; begin < end; begin += kLongestSegment) {
    const Place stop = std::min(end, begin + kLongestSegment);
    state.segments.push_back({begin, stop, medoid});
    kernels::SwapTail tail{triangle ? 0 : HUGE_VAL, 0};
    for (Place i = stop - 1; i >= begin; --i) {
      // The margin is for the rounding of the three distances.
      tail.reach = std::max(tail.reach, (state.first[i] + state.second[i]) * 1.001);
      tail.loss += state.weights[i] * (state.second[i] - state.first[i]);
      state.tails[i / kSwapGroup] = tail;
    }
  }
}

}  // namespace

MedoidSet::MedoidSet(kernels::PairEngine& engine, const Counted& counted)
    : engine_(engine), counted_(counted), nearest_(counted.weights.size()), row_(nearest_.size()) {}

double MedoidSet::cost() const {
  double sum = 0;
  for (Index i = 0; i < count(); ++i) sum += weight(i) * nearest_[i].first;
  return sum;
}

void MedoidSet::add(std::span<const Place> medoids) {
  const Index most = std::max<Index>(4, kBlockValues / count());
  for (Index first = 0; first < std::ssize(medoids); first += most) {
    const auto some = medoids.subspan(first, std::min(most, std::ssize(medoids) - first));
    block_.resize(some.size() * count());
    engine_.between(some, counted_.places, block_.data());
    for (const double* distance = block_.data(); const Place medoid : some) {
      for (Nearest& nearest : nearest_) nearest.meet(static_cast<Label>(medoids_.size()), *distance++);
      medoids_.push_back(medoid);
    }
  }
}

void MedoidSet::measure(Place candidate) {
  if (std::exchange(measured_, candidate) != candidate)
    engine_.between({&candidate, 1}, counted_.places, row_.data());
}

MedoidSet::Trial MedoidSet::try_out(Place candidate) {
  measure(candidate);
  if (medoids_.empty())
    return {-std::inner_product(row_.begin(), row_.end(), counted_.weights.begin(), 0.0), {}};
  std::vector<double> losses(medoids_.size());
  double gain = 0;
  for (Index i = 0; i < count(); ++i) {
    const Nearest& near = nearest_[i];
    const double lower = kernels::lesser(row_[i], near.first), upper = kernels::greater(row_[i], near.first);
    gain += weight(i) * (near.first - lower);
    losses[near.label] += weight(i) * (kernels::lesser(upper, near.second) - near.first);
  }
  return {gain, std::move(losses)};
}

// A point that loses one of its two needs all medoids again, unless the candidate is nearer than its second.
void MedoidSet::swap(Label leaving, Place candidate) {
  measure(candidate);
  medoids_[leaving] = candidate;
  std::vector<Index> unsure;
  unsure.reserve(4 * nearest_.size() / medoids_.size());
  for (Index i = 0; i < count(); ++i) {
    Nearest& near = nearest_[i];
    if (near.label == leaving || near.runner_up == leaving) {
      if (row_[i] > near.second) {
        unsure.push_back(i);
        continue;
      }
      near = near.label == leaving ? Nearest{near.second, HUGE_VAL, near.runner_up}
                                   : Nearest{near.first, HUGE_VAL, near.label};
    }
    near.meet(leaving, row_[i]);
  }
  const Index most = std::max<Index>(kernels::kPanel, kBlockValues / std::ssize(medoids_));
  for (Index first = 0; first < std::ssize(unsure); first += most)
    rescan(std::span(unsure).subspan(first, std::min(most, std::ssize(unsure) - first)));
}

void MedoidSet::rescan(std::span<const Index> points) {
  std::vector<Place> places;
  places.reserve(points.size());
  for (const Index i : points) places.push_back(place(i));
  block_.resize(points.size() * medoids_.size());
  engine_.between(places, medoids_, block_.data());
  for (const double* distance = block_.data(); const Index i : points) {
    Nearest near;
    for (Label m = 0; m < std::ssize(medoids_); ++m) near.meet(m, *distance++);
    nearest_[i] = near;
  }
}

// A counting sort by medoid, and then roughly by falling reach. With no medoid yet, every point is at 0 from
// one that stands in, so that a candidate's loss is its cost.
void MedoidSet::describe(Aim aim, bool triangle, kernels::SwapState& state) const {
  const Index k = std::max<Index>(std::ssize(medoids_), 1);
  const auto seen = [&](Index i) {
    const Nearest& near = nearest_[i];
    return medoids_.empty()  ? Nearest{0, HUGE_VAL, 0}
           : aim == Aim::add ? Nearest{near.first, near.first, near.label}
                             : near;
  };
  std::vector<double> lows(k, HUGE_VAL), scales(k, 0);
  for (Index i = 0; i < count(); ++i) {
    const Nearest near = seen(i);
    lows[near.label] = kernels::lesser(lows[near.label], near.first + near.second);
    scales[near.label] = kernels::greater(scales[near.label], near.first + near.second);
  }
  for (Index m = 0; m < k; ++m) scales[m] = kLevels / (scales[m] - lows[m]);
  std::vector<Place> keys(count()), next(k * kLevels), ends(k);
  for (Index i = 0; i < count(); ++i) {
    const Nearest near = seen(i);
    const auto level = kernels::lesser<double>(
        kLevels - 1, (near.first + near.second - lows[near.label]) * scales[near.label]);
    ++next[keys[i] = static_cast<Place>((near.label + 1) * kLevels - 1) - static_cast<Place>(level)];
  }
  const auto head = static_cast<Place>(kernels::round_up(k, kSwapGroup));
  for (Place m = 0, at = head; m < k; ++m) {
    for (Index level = 0; level < kLevels; ++level) at += std::exchange(next[m * kLevels + level], at);
    // A medoid with no point still needs a segment, since it is the cheapest to lose.
    ends[m] = at = static_cast<Place>(kernels::round_up(std::max(at, next[m * kLevels] + 1), kSwapGroup));
  }

  state.places.assign(medoids_.begin(), medoids_.end());
  state.places.resize(ends.back(), 0);
  for (auto* values : {&state.first, &state.second, &state.weights}) values->assign(ends.back(), 0);
  for (Index i = 0; i < count(); ++i) {
    const Place at = next[keys[i]]++;
    const Nearest near = seen(i);
    state.places[at] = place(i), state.first[at] = near.first, state.second[at] = near.second,
    state.weights[at] = weight(i);
  }
  state.segments.clear();
  state.tails.resize(ends.back() / kSwapGroup);
  for (Label m = 0; m < k; ++m)
    add_segments(state, m, m == 0 ? head : ends[m - 1], ends[m], triangle && !medoids_.empty());
}

}  // namespace botrys
