// The ranks of a job, or a process on its own. Every exchange begins with a roll call, at which a rank that
// has failed says so instead, so no rank waits for it.
#pragma once

#include <botrys/communicator.h>

#include <vector>

namespace botrys {

class Team {
 public:
  explicit Team(Communicator* ranks = nullptr)
      : ranks_(ranks != nullptr && ranks->size > 1 ? ranks : nullptr) {}

  int rank() const { return ranks_ != nullptr ? ranks_->rank : 0; }
  int size() const { return ranks_ != nullptr ? ranks_->size : 1; }

  /// Even shares of some items, as the start of each and then the end. Starts are multiples of `unit`.
  std::vector<Index> shares(Index count, Index unit = 1) const;

  /// Rank r has the items from starts[r] to starts[r + 1], each of `item_bytes`, and gets the others.
  void fill(void* items, std::span<const Index> starts, Index item_bytes) const;

  /// Each rank's values, of which all have as many, in order of rank.
  template <class T>
  std::vector<T> gather(std::span<const T> own) const {
    std::vector<T> all(own.size() * size());
    std::copy(own.begin(), own.end(), all.begin() + rank() * std::ssize(own));
    fill(all.data(), shares(size()), static_cast<Index>(own.size_bytes()));
    return all;
  }

  /// The first rank's bytes, on all.
  void broadcast(std::string& bytes) const;
  bool first_says(bool answer) const {
    return ranks_ != nullptr ? gather<char>({{answer ? '1' : '0'}})[0] == '1' : answer;
  }

  void add_up(std::span<Index> values) const;

  /// In order of rank, so that all get the same bits.
  void add_up(std::span<double> values) const;

  /// Communicator::together, for work with a result.
  template <class Work>
  auto together(const Work& work) const {
    if (ranks_ == nullptr) return work();
    decltype(work()) result;
    ranks_->together([&] { result = work(); });
    return result;
  }

 private:
  Communicator* ranks_;
};

}  // namespace botrys
