#include "host/moments.h"

#include <botrys/error.h>

#include <numeric>
#include <optional>

#include "host/matrices.h"
#include "kernels/cpu/products.h"
#include "kernels/cpu/slabs.h"

namespace botrys {
namespace {

using kernels::kProductLanes;

Index padded(Index cols) { return kernels::round_up(cols, kProductLanes); }

// Long rows take an odd number of cache lines, so that a column falls in all sets of the cache.
Index slab_width(Index cols) { return padded(cols) | (cols > 32 ? kProductLanes : 0); }

// Row-major rows of `from` values, as rows of `to`: cut, or filled with zeros.
std::vector<double> rewidened(std::span<const double> values, Index from, Index to) {
  std::vector<double> result(std::ssize(values) / from * to);
  for (Index r = 0; r < std::ssize(values) / from; ++r)
    std::copy_n(&values[r * from], std::min(from, to), &result[r * to]);
  return result;
}

kernels::SlabRows rows_from(const AnyMatrixView& data, Index first, Index count, const RowGroups& groups) {
  return {row_range(data, first, count), groups.labels.empty() ? nullptr : &groups.labels[first],
          groups.weights.empty() ? nullptr : &groups.weights[first]};
}

// A few centred rows, each times the root of its weight, which stay in cache.
class Slab {
 public:
  explicit Slab(Index cols)
      : height(std::clamp<Index>(4096 / cols, 128, 256)),
        cols_(cols),
        values_(height * slab_width(cols), 0) {}

  void load(const AnyMatrixView& data, Index first, Index end, const RowGroups& groups,
            std::span<const double> means) {
    kernels::call_poll_function();  // On wide rows, one piece of a loop can take seconds.
    rows_ = std::min(height, end - first);
    weights_ = groups.weights.empty() ? groups.weights : groups.weights.subspan(first, rows_);
    kernels::centre_rows(rows_from(data, first, rows_, groups), means.data(), slab_width(cols_),
                         values_.data());
  }

  MatrixView<double> rows() const { return {values_.data(), rows_, cols_, slab_width(cols_), 1}; }
  MatrixView<double> columns() const { return {values_.data(), cols_, rows_, 1, slab_width(cols_)}; }

  /// The factor that each row has, as one row.
  MatrixView<double> roots() {
    roots_.resize(rows_, 1);
    std::ranges::transform(weights_, roots_.begin(), [](double weight) { return std::sqrt(weight); });
    return row_major<double>(roots_.data(), 1, rows_);
  }

  const Index height;

 private:
  Index cols_, rows_ = 0;
  kernels::Buffer<double> values_;
  std::span<const double> weights_;
  std::vector<double> roots_;
};

// Fixed pieces of the rows, of which there are fewer when each one's result is large.
Index piece_rows(Index rows, Index result_size) {
  return std::max<Index>(512, kernels::ceil_div(rows, std::clamp<Index>((1 << 24) / result_size, 1, 64)));
}

// `add(begin, end, sums)` for each piece.
std::vector<double> sum_pieces(Runtime& runtime, Index rows, Index size,
                               const std::function<void(Index, Index, double*)>& add) {
  const Index grain = std::max(piece_rows(rows, size), size / 128);  // Each piece must repay its memory.
  std::vector<kernels::Buffer<double>> parts(kernels::ceil_div(rows, grain));
  runtime.pool().parallel_for(rows, grain, [&](Index begin, Index end, int) {
    add(begin, end, (parts[begin / grain] = {size, 0}).data());
  });
  std::vector<double> sums(size);
  runtime.pool().parallel_for(size, kernels::grain_for(std::ssize(parts)), [&](Index begin, Index end, int) {
    for (const kernels::Buffer<double>& part : parts) {
      for (Index i = begin; i < end; ++i) sums[i] += part[i];
    }
  });
  return sums;
}

// A few axes, on which rows are scored where they lie.
class FewAxes {
 public:
  FewAxes(std::span<const double> means, std::span<const double> w, Index cols)
      : dims_(std::ssize(w) / cols), means_(padded(cols), 0), axes_(kProductLanes * padded(cols), 0) {
    std::copy_n(means.data(), cols, means_.data());
    for (Index c = 0; c < cols; ++c) {
      for (Index j = 0; j < dims_; ++j) axes_[j * padded(cols) + c] = w[c * dims_ + j];
    }
  }

  // Calls `use(first, rows, scores)` for each block of the rows, with kProductLanes scores for each row.
  template <class T, class Use>
  void score(MatrixView<T> view, Index begin, Index end, const Use& use) const {
    constexpr Index kHeight = 32;
    std::array<double, kHeight * kProductLanes> scores{};
    std::vector<T> copy(view.col_stride == 1 ? 0 : kHeight * view.cols);
    for (Index first = begin; first < end; first += kHeight) {
      const Index count = std::min(kHeight, end - first);
      for (Index c = 0; c < view.cols && !copy.empty(); ++c) {
        for (Index r = 0; r < count; ++r) copy[r * view.cols + c] = view(first + r, c);
      }
      const kernels::CentredRows rows{
          copy.empty() ? row_range(view, first, count) : row_major<T>(copy.data(), count, view.cols),
          means_.data()};
      kernels::score_rows(rows, axes_.data(), dims_, scores.data());
      use(first, rows, scores.data());
    }
  }

 private:
  Index dims_;
  kernels::Buffer<double> means_, axes_;
};

// Sums are about a value of the group, so that they do not cancel.
GroupMeans piece_means(const kernels::SlabRows& rows, Index groups) {
  const Index cols = cols_of(rows.view), width = padded(cols), size = groups * width;
  const kernels::Buffer<double> all(4 * size, 0);
  const kernels::AnchoredSums found{all.data(), all.data() + size, all.data() + 2 * size,
                                    all.data() + 3 * size};
  kernels::add_rows(rows, found, width);
  GroupMeans piece;
  for (Index i = 0; i < size; ++i) {
    if (i % width >= cols) continue;
    const double shift = found.sums[i] / found.masses[i];
    piece.masses.push_back(found.masses[i]);
    piece.means.push_back(found.anchors[i] + shift);
    piece.squares.push_back(found.masses[i] > 0 ? std::max(found.squares[i] - shift * found.sums[i], 0.0)
                                                : 0);
  }
  return piece;
}

// The sums of squares and products about `means`. If `with_sums`, one more row has the sums of the gaps.
std::vector<double> products_about(Runtime& runtime, const AnyMatrixView& data, const RowGroups& groups,
                                   std::span<const double> means, bool with_sums) {
  const Index cols = cols_of(data), width = slab_width(cols);
  if (cols > kMaxCovarianceColumns)
    throw InputError(fmt::format("a covariance of {} columns is past the limit of 4,096", cols));
  const auto add = [&](Index begin, Index end, double* sums) {
    Slab slab(cols);
    for (Index first = begin; first < end; first += slab.height) {
      slab.load(data, first, end, groups, means);
      kernels::add_product(slab.columns(), slab.rows().data, width, sums, true);
      if (with_sums) kernels::add_product(slab.roots(), slab.rows().data, width, sums + cols * width);
    }
  };
  std::vector<double> scatter =
      rewidened(sum_pieces(runtime, rows_of(data), (cols + (with_sums ? 1 : 0)) * width, add), width, cols);
  for (Index a = 0; a < cols; ++a) {
    for (Index b = 0; b < a; ++b) scatter[b * cols + a] = scatter[a * cols + b];
  }
  return scatter;
}

// The scatter in one pass, about the means of a sample. None if moving it to the true means would cancel
// more than one bit.
std::optional<Moments> scatter_at_once(Runtime& runtime, const AnyMatrixView& data,
                                       std::span<const double> weights) {
  constexpr Index kSample = 256;
  const Index rows = rows_of(data), cols = cols_of(data);
  if (rows < 8 * kSample) return std::nullopt;
  const SomeRows sample(data, weights, rows / kSample);
  Moments moments{
      weights.empty() ? static_cast<double>(rows) : std::accumulate(weights.begin(), weights.end(), 0.0),
      group_means(runtime, sample.view, {sample.weights}).means,
      {}};
  std::vector<double>& scatter = moments.covariance;
  scatter = products_about(runtime, data, {weights}, moments.means, true);
  const double* const sums = &scatter[cols * cols];
  const double root = std::sqrt(moments.count);
  for (Index a = 0; a < cols; ++a) {
    if (!(2 * std::pow(sums[a] / root, 2) <= scatter[a * cols + a])) return std::nullopt;
    for (Index b = 0; b < cols; ++b) scatter[a * cols + b] -= (sums[a] / root) * (sums[b] / root);
    moments.means[a] += sums[a] / moments.count;
  }
  scatter.resize(cols * cols);
  return moments;
}

}  // namespace

SomeRows::SomeRows(AnyMatrixView data, std::span<const double> all_weights, Index step) : view(data) {
  std::visit([&](auto& v) { v.rows = kernels::ceil_div(v.rows, step), v.row_stride *= step; }, view);
  weights.resize(kernels::ceil_div(std::ssize(all_weights), step));
  for (Index r = 0; r < std::ssize(weights); ++r) weights[r] = all_weights[r * step];
}

// Pieces are joined as by Chan, Golub and LeVeque (1979).
GroupMeans group_means(Runtime& runtime, const AnyMatrixView& data, const RowGroups& groups) {
  const Index rows = rows_of(data), size = groups.count * cols_of(data), grain = piece_rows(rows, 16 * size);
  std::vector<GroupMeans> parts(kernels::ceil_div(rows, grain));
  runtime.pool().parallel_for(rows, grain, [&](Index begin, Index end, int) {
    parts[begin / grain] = piece_means(rows_from(data, begin, end - begin, groups), groups.count);
  });
  GroupMeans all = std::move(parts[0]);
  for (const GroupMeans& part : std::span(parts).subspan(1)) {
    for (Index i = 0; i < size; ++i) {
      if (part.masses[i] == 0) continue;
      if (all.masses[i] == 0) all.means[i] = part.means[i];
      const double gap = part.means[i] - all.means[i],
                   share = part.masses[i] / (all.masses[i] + part.masses[i]);
      all.squares[i] += part.squares[i] + gap * gap * share * all.masses[i];
      all.means[i] += gap * share;
      all.masses[i] += part.masses[i];
    }
  }
  return all;
}

std::vector<double> scatter_of(Runtime& runtime, const AnyMatrixView& data, const RowGroups& groups,
                               std::span<const double> means) {
  return products_about(runtime, data, groups, means, false);
}

Moments moments_of(Runtime& runtime, const AnyMatrixView& data, std::span<const double> weights) {
  std::optional<Moments> moments = scatter_at_once(runtime, data, weights);
  if (!moments) {
    const GroupMeans all = group_means(runtime, data, {weights});
    moments = {all.masses[0], all.means, scatter_of(runtime, data, {weights}, all.means)};
  }
  if (!(moments->count > 1)) throw InputError("a covariance needs more than one row");
  for (double& value : moments->covariance) value /= moments->count - 1;
  return std::move(*moments);
}

Matrix project_rows(Runtime& runtime, const AnyMatrixView& data, std::span<const double> means,
                    std::span<const double> w, Precision precision) {
  const Index cols = cols_of(data), dims = std::ssize(w) / cols, width = padded(dims);
  const bool few = dims <= kProductLanes && 4 * dims < cols;
  const FewAxes axes(means, few ? w : w.first(0), cols);
  const std::vector<double> factor = rewidened(w, dims, width);
  return with_precision(precision, [&]<class T>(T) {
    const MatrixBuilder<T> result(runtime, rows_of(data), dims);
    const auto keep = [&](Index first, Index count, const double* scores) {
      T* const out = result.row(first);
      for (Index c = 0; c < dims; ++c) {
        for (Index r = 0; r < count; ++r) out[r * dims + c] = static_cast<T>(scores[r * width + c]);
      }
    };
    const auto by_axes = [&](Index begin, Index end, int) {
      const auto use = [&](Index first, auto& rows, double* scores) {
        keep(first, rows_of(rows.view), scores);
      };
      std::visit([&](auto view) { axes.score(view, begin, end, use); }, data);
    };
    const auto by_slabs = [&](Index begin, Index end, int) {
      Slab slab(cols);
      std::vector<double> scores;
      for (Index first = begin; first < end; first += slab.height) {
        slab.load(data, first, end, {}, means);
        scores.assign(slab.rows().rows * width, 0);
        kernels::add_product(slab.rows(), factor.data(), width, scores.data());
        keep(first, slab.rows().rows, scores.data());
      }
    };
    const Index grain = 256 * kernels::grain_for(64 * cols);
    few ? runtime.pool().parallel_for(rows_of(data), grain, by_axes)
        : runtime.pool().parallel_for(rows_of(data), grain, by_slabs);
    return result.done();
  });
}

std::vector<double> scatter_times(Runtime& runtime, const AnyMatrixView& data,
                                  std::span<const double> weights, std::span<const double> means,
                                  std::span<const double> w) {
  const Index cols = cols_of(data), dims = std::ssize(w) / cols, width = padded(cols);
  const FewAxes axes(means, w, cols);
  const auto add = [&](Index begin, Index end, double* sums) {
    const auto use = [&](Index first, const kernels::CentredRows& rows, double* scores) {
      for (Index i = 0; !weights.empty() && i < rows_of(rows.view) * kProductLanes; ++i)
        scores[i] *= weights[first + i / kProductLanes];
      kernels::add_scored_rows(rows, scores, sums);
    };
    std::visit([&](auto view) { axes.score(view, begin, end, use); }, data);
  };
  const std::vector<double> sums = sum_pieces(runtime, rows_of(data), kProductLanes * width, add);
  std::vector<double> product(w.size());
  for (Index c = 0; c < cols; ++c) {
    for (Index j = 0; j < dims; ++j) product[c * dims + j] = sums[j * width + c];
  }
  return product;
}

}  // namespace botrys
