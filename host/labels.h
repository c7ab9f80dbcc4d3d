// Work on labels that every clustering method shares.
#pragma once

#include <botrys/view.h>

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

namespace botrys {

/// Renumbers clusters 0 .. k-1 in order of their first rows, with the empty ones last; -1 stays. Returns each
/// new number's old one.
std::vector<Label> number_by_first_row(std::span<Label> labels, Index k);

/// Numbers clusters by their first rows, where new numbers can move a tied row. `renumber` gets each new
/// number's old one, and must make the labels anew from the reordered model.
void settle_numbers(std::span<Label> labels, Index k,
                    const std::function<void(std::span<const Label>)>& renumber);

std::vector<Index> cluster_sizes(std::span<const Label> labels, Index k);

/// `values` are runs of `order.size()` items, each item of `width` values.
template <class T>
void reorder(std::vector<T>& values, std::span<const Label> order, Index width) {
  // Each cycle of the permutation rotates in place, so no second copy is allocated.
  const Index item_count = std::ssize(order);
  for (auto run = values.begin(); run != values.end(); run += item_count * width) {
    std::vector<bool> is_done(item_count);
    for (Index first = 0; first < item_count; ++first) {
      for (Index item = first; !is_done[item]; item = order[item]) {
        is_done[item] = true;
        if (order[item] != first)
          std::swap_ranges(run + item * width, run + (item + 1) * width, run + order[item] * width);
      }
    }
  }
}

}  // namespace botrys
