#include <botrys/distance.h>

#include <chrono>

#include "host/algebra.h"
#include "host/call.h"
#include "host/matrices.h"
#include "host/pairs/space.h"
#include "host/pairs/validation.h"

namespace botrys {

namespace {

// A matrix of distances, block by block, into the memory that the caller gives.
struct Blocks {
  Blocks(Runtime& owner, const PairData& data, const DistanceOptions& chosen)
      : runtime(owner),
        team(owner.team()),
        options(chosen),
        coefficient(data.metric.is_coefficient()),
        features(features_of(owner, data)) {
    const Index points = features.points;
    if (options.split && (options.condensed || *options.split < 1 || *options.split >= points)) {
      throw UsageError("distances between two tables need rows in both, and cannot be condensed");
    }
    whole = {0, options.split.value_or(points), options.split.value_or(0), points, options.condensed};
    // A block stays in cache on its way out, and has whole panels if memory allows.
    const Index value_bytes = precision_of(features.values.view) == Precision::float32 ? 4 : 8,
                width = points - whole.first_col;
    const Index limit = std::ranges::min(team.gather<Index>({{runtime.memory_limit()}}));
    const Index least =
        std::clamp<Index>(limit / 8 / (width * value_bytes), 1, Index{kernels::kPanel} * team.size());
    // Little work would lose more on fresh pages than it gains from threads.
    const bool slight =
        static_cast<double>(whole.size()) * static_cast<double>(features.values.cols() + 8) < 4e6;
    block_size =
        std::min(whole.size(), std::max(least * width, slight ? 0 : std::min<Index>(1 << 20, limit / 64)));
    space.emplace(runtime, features,
                  PairJob{fmt::format("distances of {} rows", points),
                          static_cast<double>(whole.size()),
                          block_size * value_bytes,
                          {},
                          {},
                          static_cast<double>(whole.size())});
    // A GPU needs larger blocks to fill it. The ranks' blocks must agree, whatever their devices.
    if (space->device() != "cpu" && team.size() == 1) {
      const Index room = std::min({(limit - 4 * bytes_of(features.values.view)) / 8, space->spare_bytes() / 2,
                                   Index{128} << 20}) /
                         value_bytes;
      block_size = std::min(whole.size(), std::max(block_size, room));
    }
  }

  Index rows() const { return whole.upper ? whole.size() : whole.rows; }
  Index cols() const { return whole.upper ? 1 : whole.end_col - whole.first_col; }
  Precision precision() const { return precision_of(features.values.view); }

  template <class T>
  std::optional<MatrixView<T>> next(T* values) {
    kernels::MatrixBlock block = whole;
    block.first_row = next_row;
    if (block.first_row == whole.rows || block.begin_col(block.first_row) == block.end_col)
      return std::nullopt;
    block.rows = block_size / (block.end_col - block.begin_col(block.first_row));
    if (block.rows > kernels::kPanel) block.rows -= block.rows % kernels::kPanel;
    block.rows = std::min(block.rows, whole.rows - block.first_row);
    next_row += block.rows;
    const MatrixView<T> view = team.together([&] { return compute(block, values); });
    runtime.progress("distances", static_cast<double>(whole.offset(next_row)),
                     static_cast<double>(whole.size()));
    return view;
  }

  template <class T>
  MatrixView<T> compute(const kernels::MatrixBlock& block, T* values) {
    std::vector<Index> starts =
        team.shares(block.rows, block.rows >= kernels::kPanel * team.size() ? kernels::kPanel : 1);
    kernels::MatrixBlock own = block;
    own.first_row += starts[team.rank()];
    own.rows = starts[team.rank() + 1] - starts[team.rank()];
    if (own.size() > 0) space->engine().distances(own, values + block.offset(own.first_row));
    if (features.scales.has_missing || options.as_similarity) {
      runtime.pool().parallel_for(own.rows, kernels::grain_for(block.end_col),
                                  [&](Index begin, Index end, int) {
                                    for (Index row = own.first_row + begin; row < own.first_row + end; ++row)
                                      finish_row(block, row, values);
                                  });
    }
    for (Index& start : starts) start = block.offset(block.first_row + start);
    team.fill(values, starts, sizeof(T));
    return block.upper ? row_major<T>(values, block.size(), 1)
                       : row_major<T>(values, block.rows, block.end_col - block.first_col);
  }

  template <class T>
  void finish_row(const kernels::MatrixBlock& block, Index row, T* values) const {
    const std::span cells(values + block.offset(row), values + block.offset(row + 1));
    const auto undefined = features.scales.has_missing
                               ? std::find_if(cells.begin(), cells.end(), [](T v) { return std::isnan(v); })
                               : cells.end();
    if (undefined != cells.end()) throw PairError(row, block.begin_col(row) + (undefined - cells.begin()));
    if (!options.as_similarity) return;
    for (T& cell : cells) cell = coefficient ? 1 - cell : 1 / (1 + cell);
  }

  Runtime& runtime;
  Team team;
  DistanceOptions options;
  bool coefficient;
  Features features;
  kernels::MatrixBlock whole;
  Index block_size = 0, next_row = 0;
  std::optional<PairSpace> space;
};

using Clock = std::chrono::steady_clock;

}  // namespace

struct DistanceStream::State {
  State(Runtime& runtime, const PairData& data, const DistanceOptions& options)
      : blocks(runtime, data, options),
        buffer(blocks.block_size * (blocks.precision() == Precision::float32 ? 4 : 8)),
        seconds(Clock::now() - began) {}

  Clock::time_point began = Clock::now();
  Blocks blocks;
  kernels::Buffer<char> buffer;
  std::chrono::duration<double> seconds;
};

DistanceStream::DistanceStream(Context& context, const PairData& data, const DistanceOptions& options)
    : state_(run_collective_call(context.runtime(), data.values, [&] {
        require_same_on_all_ranks(context.runtime(), data.values);
        return std::make_unique<State>(context.runtime(), data, options);
      })) {}
DistanceStream::~DistanceStream() = default;

Index DistanceStream::rows() const { return state_->blocks.rows(); }
Index DistanceStream::cols() const { return state_->blocks.cols(); }
Precision DistanceStream::precision() const { return state_->blocks.precision(); }
std::string DistanceStream::device() const { return state_->blocks.space->device(); }
const DistanceOptions& DistanceStream::options() const { return state_->blocks.options; }
double DistanceStream::compute_seconds() const { return state_->seconds.count(); }

std::optional<AnyMatrixView> DistanceStream::next() {
  const Runtime::CallScope scope(state_->blocks.runtime);
  const auto began = Clock::now();
  const auto view = with_precision(precision(), [&]<class T>(T) -> std::optional<AnyMatrixView> {
    return state_->blocks.next(reinterpret_cast<T*>(state_->buffer.data()));
  });
  state_->seconds += Clock::now() - began;
  return view;
}

Matrix distance_matrix(Context& context, const PairData& data, const DistanceOptions& options) {
  return run_call(context.runtime(), data.values, [&] {
    Runtime& runtime = context.runtime();
    const auto blocks =
        runtime.team().together([&] { return std::make_unique<Blocks>(runtime, data, options); });
    return with_precision(blocks->precision(), [&]<class T>(T) {
      const MatrixBuilder<T> matrix(runtime, blocks->rows(), blocks->cols());
      for (T* out = matrix.row(0); const auto block = blocks->next(out);) out += block->rows * block->cols;
      return matrix.done();
    });
  });
}

Matrix distances_from_similarities(Context& context, const AnyMatrixView& similarities) {
  const Runtime::CallScope scope(context.runtime());
  Runtime& runtime = context.runtime();
  const Index size = rows_of(similarities);
  if (size != cols_of(similarities)) throw InputError("a matrix of similarities must be square");
  check_pair_matrix(runtime, similarities, 1);
  runtime.require_memory(2 * bytes_of(similarities) + 8 * size * size, "checking the similarities");
  // The tolerance allows for similarities that were rounded to three decimals.
  if (!is_nonnegative_definite(similarities, 1e-3 * std::sqrt(static_cast<double>(size)))) {
    throw InputError("the similarities are not non-negative definite, so they give no distances");
  }
  return std::visit(
      [&]<class T>(MatrixView<T> view) {
        return build_rows<T>(runtime, size, size, [&](Index r, T* out) {
          for (Index c = 0; c < size; ++c)
            out[c] = r == c ? 0 : std::sqrt(std::max<T>(2 * (1 - view(std::min(r, c), std::max(r, c))), 0));
        });
      },
      similarities);
}

}  // namespace botrys
