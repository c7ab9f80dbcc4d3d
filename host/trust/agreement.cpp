// The adjusted Rand index (Hubert and Arabie 1985) and normalized mutual information.
#include <botrys/compare.h>
#include <botrys/error.h>

#include <algorithm>
#include <cmath>

namespace botrys {
namespace {

using Cell = Agreement::Cell;

// In a dense table if that is no larger than the labels, and otherwise by sorting.
std::vector<Cell> cross(std::span<const Label> first, std::span<const Label> second, Index height,
                        Index width) {
  const bool dense = height * width <= std::max<Index>(1024, std::ssize(first));
  std::vector<Index> tally(dense ? height * width : 0);
  for (std::size_t r = 0; r < first.size(); ++r) {
    if (first[r] < 0 || second[r] < 0) continue;
    const Index key = first[r] * width + second[r];
    dense ? static_cast<void>(++tally[key]) : tally.push_back(key);
  }
  if (!dense) std::ranges::sort(tally);
  std::vector<Cell> cells;
  for (Index i = 0; i < std::ssize(tally); ++i) {
    const Index key = dense ? i : tally[i];
    if (dense ? tally[i] > 0 : i == 0 || tally[i - 1] != key)
      cells.push_back(
          {static_cast<Label>(key / width), static_cast<Label>(key % width), dense ? tally[i] : 0});
    if (!dense) ++cells.back().rows;
  }
  return cells;
}

// Of a partition into parts of these sizes.
struct Spread {
  long double pairs = 0, entropy = 0;

  void add(Index size, Index rows) {
    const auto part = static_cast<long double>(size);
    pairs += part * (part - 1) / 2;
    if (size > 0) entropy -= part / rows * std::log(static_cast<double>(part / rows));
  }
};

}  // namespace

Agreement compare(std::span<const Label> first, std::span<const Label> second) {
  if (first.size() != second.size()) throw UsageError("both labelings must have a label for each row");
  Agreement result;
  result.first_sizes.resize(first.empty() ? 0 : std::max(std::ranges::max(first), -1) + Index{1});
  result.second_sizes.resize(second.empty() ? 0 : std::max(std::ranges::max(second), -1) + Index{1});
  result.cells = cross(first, second, std::ssize(result.first_sizes), std::ssize(result.second_sizes));
  for (const Cell& cell : result.cells) {
    result.first_sizes[cell.first] += cell.rows;
    result.second_sizes[cell.second] += cell.rows;
    result.rows += cell.rows;
  }
  if (result.rows == 0) throw InputError("no row has a label in both");

  Spread a, b, both, all;
  for (const Index size : result.first_sizes) a.add(size, result.rows);
  for (const Index size : result.second_sizes) b.add(size, result.rows);
  for (const Cell& cell : result.cells) both.add(cell.rows, result.rows);
  all.add(result.rows, result.rows);
  const bool same = a.pairs == both.pairs && b.pairs == both.pairs;
  const long double expected = a.pairs * b.pairs / all.pairs;
  result.adjusted_rand =
      same ? 1 : static_cast<double>((both.pairs - expected) / ((a.pairs + b.pairs) / 2 - expected));
  result.normalized_mutual_information =
      same ? 1 : std::max(0.0, static_cast<double>(2 - 2 * both.entropy / (a.entropy + b.entropy)));
  return result;
}

}  // namespace botrys
