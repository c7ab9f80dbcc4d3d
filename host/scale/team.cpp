#include "host/scale/team.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "kernels/portable.h"

namespace botrys {
namespace {

// An answer at a roll call is the size of the exchange that the rank is about to make, or one of these.
constexpr Index kDone = -1, kHeardOfFailure = -2, kFailed = -3, kFailedInUsage = -4;

std::string text_of(Communicator& ranks, int owner, std::string text) {
  Index length = ranks.rank == owner ? std::ssize(text) : 0;
  ranks.add_up({&length, 1});
  text.resize(length);
  std::vector<Index> starts(ranks.size + 1);
  std::fill(starts.begin() + owner + 1, starts.end(), length);
  ranks.all_gather(text.data(), starts);
  return text;
}

// Returns if all ranks agree, or if this is the first that has failed.
void call_roll(Communicator& ranks, Index answer, const std::string& message = {}) {
  if (ranks.failed_from > 0) throw PeerError("another rank has failed", false);
  struct Reply {
    Index answer, depth;
  };
  std::vector<Reply> replies(ranks.size);
  std::vector<Index> starts(ranks.size + 1);
  for (int r = 0; r <= ranks.size; ++r) starts[r] = r * Index{sizeof(Reply)};
  replies[ranks.rank] = {answer, ranks.depth};
  ranks.all_gather(replies.data(), starts);
  const auto failed = std::ranges::find_if(replies, [](Reply other) { return other.answer <= kFailed; });
  if (failed != replies.end()) {
    // The least deep rank will not answer for the deeper calls of the others.
    const Index least = std::ranges::min(replies, {}, &Reply::depth).depth;
    ranks.failed_from = std::min(ranks.depth, std::max<Index>(least, 1));
    const auto first = static_cast<int>(failed - replies.begin());
    const std::string text = text_of(ranks, first, message);
    if (first != ranks.rank)
      throw PeerError(fmt::format("rank {}: {}", first, text), failed->answer == kFailedInUsage);
  } else if (std::ranges::count(replies, answer, &Reply::answer) != ranks.size) {
    throw UsageError("the ranks are out of step; all must make the same calls, with the same options");
  }
}

}  // namespace

void Communicator::together(const std::function<void()>& work) {
  const auto leave = [](Communicator* ranks) {
    if (ranks->failed_from == ranks->depth--) ranks->failed_from = 0;
  };
  ++depth;
  const std::unique_ptr<Communicator, decltype(leave)> entered(this, leave);
  try {
    work();
    call_roll(*this, kDone);
  } catch (const std::exception& error) {
    if (failed_from > 0) throw;
    // A PeerError is from an inner call, whose failed rank is now at a roll call of its own.
    call_roll(*this,
              dynamic_cast<const PeerError*>(&error) != nullptr    ? kHeardOfFailure
              : dynamic_cast<const UsageError*>(&error) != nullptr ? kFailedInUsage
                                                                   : kFailed,
              error.what());
    throw;
  }
}

std::vector<Index> Team::shares(Index count, Index unit) const {
  std::vector<Index> starts(size() + 1);
  const Index units = kernels::ceil_div(count, unit);
  for (int r = 0; r <= size(); ++r) starts[r] = std::min(count, kernels::ceil_div(units * r, size()) * unit);
  return starts;
}

void Team::fill(void* items, std::span<const Index> starts, Index item_bytes) const {
  if (ranks_ == nullptr) return;
  std::vector<Index> offsets(starts.begin(), starts.end());
  for (Index& offset : offsets) offset *= item_bytes;
  call_roll(*ranks_, 2 * offsets.back());
  ranks_->all_gather(items, offsets);
}

void Team::broadcast(std::string& bytes) const {
  if (ranks_ == nullptr) return;
  call_roll(*ranks_, INT64_MAX);
  bytes = text_of(*ranks_, 0, std::move(bytes));
}

void Team::add_up(std::span<Index> values) const {
  if (ranks_ == nullptr) return;
  call_roll(*ranks_, 2 * std::ssize(values) + 1);
  ranks_->add_up(values);
}

void Team::add_up(std::span<double> values) const {
  const std::size_t most = std::max(1024, (1 << 22) / size());
  for (std::size_t first = 0; first < values.size() && ranks_ != nullptr; first += most) {
    const std::span<double> some = values.subspan(first, std::min(most, values.size() - first));
    const std::vector<double> all = gather<double>(some);
    std::ranges::fill(some, 0);
    for (auto part = all.begin(); part != all.end(); part += std::ssize(some))
      std::transform(some.begin(), some.end(), part, some.begin(), std::plus());
  }
}

}  // namespace botrys
