#include "host/pairs/validation.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <bit>

namespace botrys {
namespace {

using Word = std::uint64_t;

// The columns with weight that each row has, as bits.
class Patterns {
 public:
  Patterns(Runtime& runtime, const Features& features)
      : words_(kernels::ceil_div(features.values.cols(), 64)),
        bits_(features.points * words_),
        counts_(features.points) {
    std::visit(
        [&](auto values) {
          runtime.pool().parallel_for(
              values.rows, kernels::grain_for(values.cols), [&](Index begin, Index end, int) {
                for (Index r = begin; r < end; ++r) {
                  for (Index c = 0; c < values.cols; ++c) {
                    const bool present = features.rules[c].weight > 0 && !std::isnan(values(r, c));
                    bits_[r * words_ + c / 64] |= Word{present} << c % 64;
                    counts_[r] += present ? 1 : 0;
                  }
                }
              });
        },
        features.values.view);
  }

  Index count(Index row) const { return counts_[row]; }

  /// Calls `visit(column)` until it returns false.
  template <class Visit>
  void for_columns(Index row, const Visit& visit) const {
    for (Index w = 0; w < words_; ++w) {
      for (Word left = of(row)[w]; left != 0; left &= left - 1) {
        if (!visit(64 * w + std::countr_zero(left))) return;
      }
    }
  }

  /// The first row of each pattern that leaves room for another among so many columns, by rising count.
  std::vector<Index> suspects(Index columns) const {
    std::vector<Index> rows;
    for (Index r = 0, least = std::ranges::min(counts_); r < std::ssize(counts_); ++r) {
      if (counts_[r] + least <= columns) rows.push_back(r);
    }
    std::ranges::stable_sort(rows, [&](Index a, Index b) {
      return counts_[a] != counts_[b] ? counts_[a] < counts_[b]
                                      : std::ranges::lexicographical_compare(of(a), of(b));
    });
    const auto same = [&](Index a, Index b) { return std::ranges::equal(of(a), of(b)); };
    rows.erase(std::unique(rows.begin(), rows.end(), same), rows.end());
    return rows;
  }

 private:
  std::span<const Word> of(Index row) const { return std::span(bits_).subspan(row * words_, words_); }

  Index words_;
  std::vector<Word> bits_;
  std::vector<Index> counts_;
};

// A band of patterns is turned, so that one column of a row rules out all in the band that have it.
constexpr Index kBandWords = 8, kPatternBand = 64 * kBandWords;

void check_band(const Patterns& patterns, std::span<const Index> band, std::span<const Index> rows,
                Index cols) {
  using Set = std::array<Word, kBandWords>;
  std::vector<Set> having(cols);
  Set all{};
  for (Index i = 0; i < std::ssize(band); ++i) {
    const Word bit = Word{1} << i % 64;
    all[i / 64] |= bit;
    patterns.for_columns(band[i], [&](Index c) { return (having[c][i / 64] |= bit) != 0; });
  }
  for (const Index row : rows) {
    Set apart = all;
    patterns.for_columns(row, [&](Index c) {
      Word any = 0;
      for (Index w = 0; w < kBandWords; ++w) any |= apart[w] &= ~having[c][w];
      return any != 0;
    });
    for (Index w = 0; w < kBandWords; ++w) {
      if (apart[w] == 0) continue;
      const Index other = band[64 * w + std::countr_zero(apart[w])];
      throw PairError(std::min(row, other), std::max(row, other));
    }
  }
}

}  // namespace

void check_shape(const PairData& data) {
  const Index cols = cols_of(data.values);
  if (rows_of(data.values) < 1 || cols < 1) throw InputError("the data has 0 rows or 0 columns");
  if ((!data.kinds.empty() && std::ssize(data.kinds) != cols) ||
      (!data.column_weights.empty() && std::ssize(data.column_weights) != cols)) {
    throw UsageError("there must be one kind and one weight for each column, or none");
  }
  if (!data.column_weights.empty() && data.metric.kind != Metric::Kind::gower)
    throw UsageError("column weights are for the metric gower");
  for (Index c = 0; c < cols && !data.metric.takes_categories(); ++c) {
    if (kind_of(data, c) == ColumnKind::nominal)
      throw CellError(-1, c, fmt::format("{} cannot compare categories; use gower", data.metric.name()));
  }
}

// Two rows with no column in common have at most all columns between them.
void check_shared_columns(Runtime& runtime, const Features& features) {
  const Index columns = std::ranges::count_if(features.rules, [](auto rule) { return rule.weight > 0; });
  const Patterns patterns(runtime, features);
  const std::vector<Index> rows = patterns.suspects(columns);
  runtime.pool().parallel_for(std::ssize(rows), kPatternBand, [&](Index begin, Index end, int worker) {
    if (worker == 0)
      runtime.progress("missing values", static_cast<double>(begin), static_cast<double>(rows.size()));
    const auto fits = [&](Index row) { return patterns.count(row) + patterns.count(rows[begin]) <= columns; };
    check_band(patterns, {rows.begin() + begin, rows.begin() + end},
               {rows.begin(), std::partition_point(rows.begin(), rows.begin() + end, fits)},
               features.values.cols());
  });
}

bool check_pair_matrix(Runtime& runtime, const AnyMatrixView& matrix, double diagonal) {
  // Rounding errors follow the scale of the matrix, which its first row shows.
  const Matrix values{matrix, nullptr};
  double scale = diagonal;
  for (Index c = 0; c < values.cols() && values.rows() > 0; ++c)
    scale = std::max(scale, std::abs(values.at(0, c)));
  const double tolerance = kPairRounding * std::max(scale, 1.0);
  std::atomic<bool> has_rounding = false;
  std::visit(
      [&](auto view) {
        constexpr Index kBand = 64;  // So that the mirrored reads stay in cache.
        const bool square = view.rows == view.cols;
        runtime.pool().parallel_for(
            view.rows, square ? kBand : kernels::grain_for(1), [&](Index begin, Index end, int) {
              for (Index c = square ? begin : 0; c < view.cols; ++c) {
                for (Index r = begin; r < end; ++r) {
                  const double value = view(r, c), mirrored = square ? view(c, r) : value;
                  if (!std::isfinite(value)) throw CellError(r, c, "the value is missing or infinite");
                  if (square && r == c && std::abs(value - diagonal) > tolerance) {
                    throw CellError(r, c, fmt::format("the diagonal must be {}, not {}", diagonal, value));
                  }
                  if (diagonal == 1 && std::abs(value) > 1 + kPairRounding)
                    throw CellError(r, c, fmt::format("a similarity cannot be {}", value));
                  if (diagonal == 0 && value < -tolerance)
                    throw CellError(r, c, fmt::format("a distance cannot be {}", value));
                  if (std::min(value, mirrored) < 0 || (square && r == c && value != diagonal))
                    has_rounding.store(true, std::memory_order_relaxed);
                  if (!(std::abs(value - mirrored) <= kPairRounding * (std::abs(value) + scale))) {
                    throw CellError(
                        r, c,
                        fmt::format("the matrix is not symmetric: {} here, {} across the diagonal", value,
                                    mirrored));
                  }
                }
              }
            });
      },
      matrix);
  return has_rounding;
}

}  // namespace botrys
