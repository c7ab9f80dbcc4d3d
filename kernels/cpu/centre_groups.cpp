#include "kernels/cpu/centre_groups.h"

#include <algorithm>
#include <numeric>

namespace botrys::kernels {
namespace {

// Splits the members at a multiple of the group size, across the axis that a few rounds of balanced
// two-means find.
void bisect(std::span<Label> members, const double* centres, Index cols, Index group_size,
            std::vector<double>& keys) {
  const Index count = std::ssize(members);
  if (count <= group_size) return;
  const Index left = ceil_div(count, group_size) / 2 * group_size;
  std::vector<double> axis(cols);
  for (int round = 0; round < 4; ++round) {
    std::fill(axis.begin(), axis.end(), 0.0);
    for (Index i = 0; i < count; ++i) {
      const double share = 1 / static_cast<double>(i < left ? -left : count - left);
      for (Index c = 0; c < cols; ++c) axis[c] += share * centres[members[i] * cols + c];
    }
    for (const Label j : members)
      keys[j] = std::transform_reduce(axis.begin(), axis.end(), centres + j * cols, 0.0);
    std::nth_element(members.begin(), members.begin() + left, members.end(),
                     [&](Label a, Label b) { return keys[a] < keys[b]; });
  }
  bisect(members.first(left), centres, cols, group_size, keys);
  bisect(members.subspan(left), centres, cols, group_size, keys);
}

}  // namespace

std::vector<Label> order_in_groups(std::span<const double> centres, Index cols, Index group_size) {
  std::vector<Label> order(centres.size() / cols);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> keys(order.size());
  bisect(order, centres.data(), cols, group_size, keys);
  return order;
}

}  // namespace botrys::kernels
