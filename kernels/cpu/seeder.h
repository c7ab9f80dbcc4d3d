// Greedy k-means++ on the CPU; kernels/seeding.h describes a round.
#pragma once

#include "kernels/cpu/thread_pool.h"
#include "kernels/interface/kmeans.h"

namespace botrys::kernels {

/// Where a problem's values come from. This process has `count` rows from `first` on, in whole blocks; other
/// processes may have the rest, and all make the last three calls together.
class SeedRows {
 public:
  using Visit = std::function<void(Index first, Index count, const void* values)>;

  SeedRows(Index from, Index size, bool copied) : first(from), count(size), stay(copied) {}
  virtual ~SeedRows() = default;

  virtual void for_each_block(const Visit& visit) const = 0;
  virtual void visit_rows(Index from, Index size, const Visit& visit) const = 0;

  virtual void fetch(std::span<const Index> wanted, void* out) const = 0;
  virtual void share_blocks(void* /*items*/, Index /*bytes*/) const {}
  virtual void add_up(std::span<Index> /*values*/) const {}

  Index first, count;
  bool stay;  ///< A turned copy of them fits, and pays.
};

std::vector<std::vector<Index>> seed_on_cpu(ThreadPool& pool, const KMeansProblem& problem,
                                            const SeedRows& rows, std::span<const SeedRequest> requests,
                                            const std::function<void(Index)>& on_rounds);

}  // namespace botrys::kernels
