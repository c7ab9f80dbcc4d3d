// Puts nearby centres together, so that one bound can stand for a group of them.
#pragma once

#include <span>
#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

/// An order of the centres in which each run of `group_size` is compact. O(k cols log k).
std::vector<Label> order_in_groups(std::span<const double> centres, Index cols, Index group_size);

}  // namespace botrys::kernels
