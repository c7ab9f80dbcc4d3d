// The rows that stand best for their clusters.
#pragma once

#include "host/plots/scene.h"

namespace botrys::plots {

struct TypicalRows {
  std::vector<std::vector<Index>> rows;  ///< For each cluster that was asked for, the most typical first.
  std::string rule;                      ///< How they were chosen, as a sentence.
};

TypicalRows typical_rows(const Scene& scene, std::span<const Label> clusters, Index count);

}  // namespace botrys::plots
