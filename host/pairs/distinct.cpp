#include "host/pairs/distinct.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "host/matrices.h"

namespace botrys {
namespace {

// The bits of a row's values, in which -0 counts as 0 unless they are packed columns.
template <class T>
struct RowBits {
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  MatrixView<T> values;
  bool numbers;

  Word of(T value) const { return std::bit_cast<Word>(numbers ? value + T{0} : value); }

  // The terms do not wait for each other.
  std::uint64_t hash(Index r) const {
    const auto fold = [](std::uint64_t word) {
      const auto product = static_cast<__uint128_t>(word) * 0xd6e8feb86659fd93;
      return static_cast<std::uint64_t>(product ^ product >> 64);
    };
    std::uint64_t sum = 0, salt = 0;
    for (const T value : std::span(&values(r, 0), values.cols))
      sum += fold(of(value) ^ (salt += 0x9e3779b97f4a7c15));
    return fold(sum);
  }

  bool equal(Index a, Index b) const {
    const T *x = &values(a, 0), *y = &values(b, 0);
    return std::memcmp(x, y, values.cols * sizeof(T)) == 0 ||
           std::equal(x, x + values.cols, y, [&](T u, T v) { return of(u) == of(v); });
  }
};

// The hashes come first, so that the table can be prefetched.
template <class T>
void find_copies(Runtime& runtime, MatrixView<T> values, bool numbers, DistinctPoints& distinct) {
  const RowBits<T> bits{values, numbers};
  const std::size_t mask = std::bit_ceil<std::size_t>(2 * values.rows) - 1;
  const kernels::Buffer<std::size_t> hashes(values.rows);
  runtime.pool().parallel_for(values.rows, kernels::grain_for(values.cols), [&](Index begin, Index end, int) {
    for (Index r = begin; r < end; ++r) hashes[r] = bits.hash(r);
  });
  struct Slot {
    Place row;
    std::uint32_t check;
  };
  const kernels::Buffer<Slot> table(static_cast<Index>(mask) + 1, {-1, 0});
  for (Index r = 0; r < values.rows; ++r) {
    __builtin_prefetch(&table[hashes[std::min(r + 16, values.rows - 1)] & mask]);
    const auto check = static_cast<std::uint32_t>(hashes[r] >> 32);
    std::size_t at = hashes[r] & mask;
    while (table[at].row >= 0 && (table[at].check != check || !bits.equal(table[at].row, r)))
      at = (at + 1) & mask;
    if (table[at].row < 0) {
      table[at] = {static_cast<Place>(r), check};
      distinct.point_of[r] = static_cast<Place>(distinct.count());
      distinct.firsts.push_back(r);
    } else {
      distinct.point_of[r] = distinct.point_of[table[at].row];
    }
  }
}

}  // namespace

std::vector<double> DistinctPoints::masses(std::span<const double> weights) const {
  std::vector<double> sums(firsts.size());
  for (std::size_t r = 0; r < point_of.size(); ++r) sums[point_of[r]] += weights.empty() ? 1 : weights[r];
  return sums;
}

DistinctPoints distinct_points(Runtime& runtime, const Features& features) {
  DistinctPoints distinct{{}, std::vector<Place>(features.points)};
  distinct.firsts.reserve(features.points);
  if (features.metric.form != kernels::Form::stored) {
    std::visit(
        [&](auto values) {
          find_copies(runtime, values, features.metric.form != kernels::Form::bits, distinct);
        },
        features.values.view);
    return distinct;
  }
  std::iota(distinct.point_of.begin(), distinct.point_of.end(), 0);
  distinct.firsts.assign(distinct.point_of.begin(), distinct.point_of.end());
  return distinct;
}

}  // namespace botrys
