#include "host/labels.h"

namespace botrys {

std::vector<Label> number_by_first_row(std::span<Label> labels, Index k) {
  std::vector<Label> new_numbers(k, -1), old_numbers;
  for (Label& label : labels) {
    if (label < 0) continue;
    if (new_numbers[label] < 0) {
      new_numbers[label] = static_cast<Label>(old_numbers.size());
      old_numbers.push_back(label);
    }
    label = new_numbers[label];
  }
  for (Label j = 0; j < k; ++j) {
    if (new_numbers[j] < 0) old_numbers.push_back(j);
  }
  return old_numbers;
}

void settle_numbers(std::span<Label> labels, Index k,
                    const std::function<void(std::span<const Label>)>& renumber) {
  constexpr int kMostRounds = 16;
  for (int round = 0; round < kMostRounds; ++round) {
    const std::vector<Label> order = number_by_first_row(labels, k);
    if (std::is_sorted(order.begin(), order.end())) return;
    renumber(order);
  }
}

std::vector<Index> cluster_sizes(std::span<const Label> labels, Index k) {
  std::vector<Index> sizes(k);
  for (const Label label : labels) {
    if (label >= 0) ++sizes[label];
  }
  return sizes;
}

}  // namespace botrys
