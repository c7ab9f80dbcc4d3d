#include "host/prepare/summaries.h"

#include "host/checks.h"
#include "host/matrices.h"
#include "host/prepare/estimators.h"
#include "kernels/cpu/scaling.h"

namespace botrys {
namespace {

using Kind = ScaleMethod::Kind;
using kernels::ColumnSummary;

constexpr Index kBlockRows = 1024;

bool is_summarized(Kind kind) { return kind == Kind::mean || (kind >= Kind::sum && kind <= Kind::maxabs); }

// Each block has sums about a value of its own, so that they cancel little. They join as in Chan et al.
// (1979).
template <class T>
std::optional<ColumnScale> scale_of(Kind kind, MatrixView<T> view, Index c, const ColumnSummary* blocks) {
  const double first = view(0, c), n = static_cast<double>(view.rows);
  const auto for_each_block = [&](const auto& use) {
    for (Index r = 0; r < view.rows; r += kBlockRows) {
      use(blocks[r / kBlockRows * view.cols + c], static_cast<double>(std::min(kBlockRows, view.rows - r)),
          view(r, c) - first);
    }
  };
  double gaps = 0, squares = 0, low = first, high = first;
  for_each_block([&](const ColumnSummary& block, double count, double anchor) {
    gaps += block.gaps + count * anchor;
    low = std::min(low, block.low), high = std::max(high, block.high);
  });
  const double largest = std::max(-low, high), least_size = low < high ? high - low : largest;
  if (!std::isfinite(gaps) || largest > kLargestValue || (least_size > 0 && least_size < 1e-100)) return {};
  if (kind == Kind::sum && std::abs(n * first + gaps) < 1e-6 * n * largest)
    return {};  // It may be exactly 0.
  if (kind >= Kind::range) return scale_of_extremes(kind, low, high);
  for_each_block([&](const ColumnSummary& block, double count, double anchor) {
    const double own = block.gaps / count, apart = anchor + own - gaps / n;
    squares += block.squares - own * block.gaps + count * apart * apart;
  });
  const double mean = first + gaps / n, length = std::sqrt(squares + n * mean * mean);
  switch (kind) {
    case Kind::mean: return ColumnScale{mean, 1};
    case Kind::sum: return ColumnScale{0, n * first + gaps};
    case Kind::euclen: return ColumnScale{0, length};
    case Kind::ustd: return ColumnScale{0, length / std::sqrt(n)};
    default: return ColumnScale{mean, std::sqrt(squares / std::max(n - 1, 1.0))};
  }
}

}  // namespace

std::vector<std::optional<ColumnScale>> summarized_scales(Runtime& runtime, const AnyMatrixView& data,
                                                          std::span<const ScaleMethod> methods) {
  const Index rows = rows_of(data), cols = cols_of(data), blocks = kernels::ceil_div(rows, kBlockRows);
  std::vector<std::optional<ColumnScale>> scales(cols);
  if (rows == 0 || std::ranges::none_of(methods, is_summarized, &ScaleMethod::kind)) return scales;
  std::vector<ColumnSummary> summaries(blocks * cols);
  runtime.pool().parallel_for(
      blocks, kernels::grain_for(kBlockRows * cols / 2), [&](Index begin, Index end, int) {
        for (Index b = begin; b < end; ++b) {
          kernels::summarize_columns(
              row_range(data, b * kBlockRows, std::min(kBlockRows, rows - b * kBlockRows)),
              &summaries[b * cols]);
        }
      });
  for (Index c = 0; c < cols; ++c) {
    if (is_summarized(methods[c].kind))
      scales[c] =
          std::visit([&](auto view) { return scale_of(methods[c].kind, view, c, summaries.data()); }, data);
  }
  return scales;
}

}  // namespace botrys
