#include "host/matrices.h"
#include "host/pam/search.h"
#include "host/scale/journal.h"

namespace botrys {
namespace {

using kernels::Form;

constexpr Index kMostParts = 1 << 22, kMostCandidates = 1 << 16, kLeastCandidates = 128;

// How many candidates the engine gets at once. It does not change their costs.
Index piece_size(const Runtime& runtime, Index segments) {
  const Index parts = std::min(kMostParts, runtime.memory_limit() / 16 / Index{sizeof(kernels::SwapPart)});
  return std::max<Index>(parts / segments / kLeastCandidates, 1) * kLeastCandidates;
}

bool obeys_triangle(const Features& features) {
  const kernels::PairMetric& metric = features.metric;
  if (metric.counted || metric.form == Form::stored) return false;
  if (metric.form == Form::squares) return metric.root;
  return metric.power >= 1;
}

}  // namespace

Screen::Screen(Runtime& runtime, kernels::PairEngine& pairs, const Features& features, bool tabular)
    : runtime_(runtime),
      engine_(pairs.swap_engine(tabular)),
      tabular_(tabular),
      triangle_(obeys_triangle(features)),
      roundoff_(precision_of(features.values.view) == Precision::float32
                    ? 2 * kernels::kSwapRun * kernels::kRoundoff<float>
                    : 4 * kTie) {}

Index Screen::bytes(const Runtime& runtime, Index points, Index k) {
  const Index segments = k + points / 1024;
  return Index{sizeof(kernels::SwapPart)} * segments *
         std::min(piece_size(runtime, segments), kernels::round_up(points, kLeastCandidates));
}

void Screen::aim(const MedoidSet& set, MedoidSet::Aim aim) {
  set.describe(aim, triangle_, state_);
  engine_->set_state(state_);
  if (runtime_.journal != nullptr)
    state_key_ = hash_of(aim, state_.places, state_.first, state_.second, state_.weights);
}

Index Screen::most() const {
  const Index most = std::min({kMostCandidates, kMostParts / std::ssize(state_.segments),
                               (Index{1} << 34) / std::ssize(state_.places)});
  return std::max(most / kLeastCandidates, Index{1}) * kLeastCandidates;
}

std::span<const kernels::SwapCost> Screen::costs(std::span<const Place> candidates) {
  costs_.resize(candidates.size());
  const Index count = std::ssize(candidates), piece = piece_size(runtime_, std::ssize(state_.segments));
  const Team team = runtime_.team();
  const auto compute = [&] {
    const std::vector<Index> starts = team.shares(count, kernels::kPanel);
    for (Index first = starts[team.rank()], end = starts[team.rank() + 1]; first < end; first += piece)
      engine_->costs(candidates.subspan(first, std::min(piece, end - first)), &costs_[first]);
    team.fill(costs_.data(), starts, sizeof(kernels::SwapCost));
  };
  runtime_.journal != nullptr
      ? runtime_.journal->remember(hash_of(state_key_, candidates), std::span(costs_), compute)
      : compute();
  return costs_;
}

}  // namespace botrys
