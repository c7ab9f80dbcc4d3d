// Rows of cluster distances on the GPU. A join is applied to every row at once.
#include <numeric>

#include "kernels/cuda/blender.cuh"
#include "kernels/cuda/warp.cuh"

namespace botrys::kernels::cuda {
namespace {

constexpr int kQueries = tuning::kRowQueries;

constexpr int kJoinThreads = 128;

struct alignas(8) RowState {
  Place column;   // Of the row's own cluster; negative if the row is not in use.
  int joined_in;  // The number of the last call to `join` that changed the whole row.
};

struct Table {
  double* values;
  RowState* row_states;
  ColumnState* states;
  Place* names;
  Index stride, rows, width;
  Blend blend;
};

// The points lie in order of column. A thread blends a few of them, and its warp blends many.
__global__ void blend_columns(Index /*items*/, Table table, const double* to_points, Index points,
                              const Place* starts, const double* shares, const Place* rows) {
  const Index padded = round_up(table.width, kWarp), group = item_id() / padded, column = item_id() % padded;
  if (group >= table.rows) return;
  const double* from = to_points + group * points;
  const bool largest = table.blend == Blend::maximum;
  const auto over = [&](Place begin, Place end, int step) {
    double value = 0;
    for (Place p = begin; p < end; p += step)
      value = largest ? greater(value, from[p]) : value + shares[p] * from[p];
    return value;
  };
  const Place begin = starts[lesser(column, table.width)], end = starts[lesser(column + 1, table.width)];
  double value = end - begin <= kWarp ? over(begin, end, 1) : 0;
  __syncwarp();
  for (unsigned wide = __ballot_sync(kAllLanes, end - begin > kWarp); wide != 0; wide &= wide - 1) {
    const int owner = __ffs(static_cast<int>(wide)) - 1;
    double part =
        over(__shfl_sync(kAllLanes, begin, owner) + lane_id(), __shfl_sync(kAllLanes, end, owner), kWarp);
    __syncwarp();
    part = warp_fold(part, [&](double a, double b) { return largest ? greater(a, b) : a + b; });
    value = lane_id() == owner ? part : value;
  }
  if (column < table.width) table.values[rows[group] * table.stride + column] = value;
}

__global__ void open_rows(Index count, RowState* states, const RowQuery* rows) {
  if (item_id() < count) states[rows[item_id()].row] = {rows[item_id()].column, 0};
}

__global__ void join_rows(Index /*items*/, Table table, const RowJoin* joins, Index across, int call) {
  const RowJoin& join = joins[blockIdx.x / across];
  const Index first = blockIdx.x % across * tuning::kRowLeastShare + threadIdx.x;
  if (first == 0) {
    table.states[join.kept] = join.state;
    table.states[join.gone].spread = NAN;
    table.names[join.kept] = join.name;
    if (join.kept_row >= 0) {
      table.row_states[join.kept_row].joined_in = call;
      table.row_states[join.gone_row].column = -1;
    }
  }
  if (join.kept_row < 0) return;
  double* kept = table.values + join.kept_row * table.stride;
  const double *gone = table.values + join.gone_row * table.stride, share = join.share;
  for (Index c = first; c < lesser(table.width, first - threadIdx.x + tuning::kRowLeastShare);
       c += kItemThreads)
    kept[c] = blended(table.blend, kept[c], gone[c], share);
}

// A warp takes 32 joins through 32 rows. The table is symmetric, so a new column is mostly the new row
// turned around, which costs one scattered access where blending two columns costs three.
__global__ void __launch_bounds__(kJoinThreads)
    join_columns(Table table, const RowJoin* joins, Index count, int call) {
  __shared__ double tiles[kJoinThreads / kWarp][kWarp][kWarp + 1];
  const Index across = ceil_div(count, kWarp), first = blockIdx.x % across * kWarp,
              top = blockIdx.x / across * kJoinThreads + warp_id() * kWarp;
  const RowState state = top + lane_id() < table.rows ? table.row_states[top + lane_id()] : RowState{-1, 0};
  const bool mirrors = state.column >= 0 && state.joined_in != call;
  const unsigned used = __ballot_sync(kAllLanes, state.column >= 0),
                 mirrored = __ballot_sync(kAllLanes, mirrors);
  if (used == 0) return;

  struct alignas(16) Places {
    Place kept, gone, kept_row, gone_row;
  };
  const int width = static_cast<int>(lesser<Index>(kWarp, count - first));
  const RowJoin& join = joins[first + lesser(lane_id(), width - 1)];
  const auto places = reinterpret_cast<const Places&>(join);
  const double share = join.share;
  auto& tile = tiles[warp_id()];
#pragma unroll 8
  for (int j = 0; j < width; ++j) {
    const Place source = __shfl_sync(kAllLanes, places.kept_row, j);
    if (mirrors && source >= 0) tile[j][lane_id()] = table.values[source * table.stride + state.column];
  }
  __syncwarp();
  for (unsigned waiting = lane_id() < width ? used : 0; waiting != 0; waiting &= waiting - 1) {
    const int r = __ffs(static_cast<int>(waiting)) - 1;
    double* row = table.values + (top + r) * table.stride;
    row[places.kept] = (mirrored >> r & 1) != 0 && places.kept_row >= 0
                           ? tile[lane_id()][r]
                           : blended(table.blend, row[places.kept], row[places.gone], share);
  }
}

// A block searches a share of the columns in a few rows. It divides only where the best could change.
__global__ void __launch_bounds__(kItemThreads)
    search_rows(Table table, const RowQuery* queries, Index count, Index shares, Neighbour* out) {
  __shared__ Neighbour of_warps[kItemThreads / kWarp][kQueries];
  const Index top = blockIdx.x / shares * kQueries, share = blockIdx.x % shares;
  const Index size = round_up(ceil_div(table.width, shares), kWarp),
              end = lesser(table.width, (share + 1) * size);
  const double tolerance = get_tie_tolerance(table.blend);
  RowQuery own[kQueries];
  ColumnState states[kQueries];
  Neighbour best[kQueries];
#pragma unroll
  for (int q = 0; q < kQueries; ++q) {
    own[q] = queries[lesser(top + q, count - 1)];
    states[q] = table.states[own[q].column];
    best[q] = Neighbour::none();
  }
  for (Index c = share * size + threadIdx.x; c < end; c += kItemThreads) {
    const ColumnState state = table.states[c];
    const Place name = table.names[c];
#pragma unroll
    for (int q = 0; q < kQueries; ++q) {
      const double value = table.values[own[q].row * table.stride + c];
      if (c == own[q].column || !(value - (states[q].spread + state.spread) <=
                                  just_above(best[q].cost) * (states[q].inverse + state.inverse)))
        continue;
      const Neighbour found{column_cost(value, states[q], state), static_cast<Place>(c), name};
      best[q] = select_nearer(best[q], found, tolerance);
    }
  }
  __syncwarp();
#pragma unroll
  for (int q = 0; q < kQueries; ++q) {
    const Neighbour least = warp_fold(
        best[q], [=](const Neighbour& a, const Neighbour& b) { return select_nearer(a, b, tolerance); });
    if (lane_id() == 0) of_warps[warp_id()][q] = least;
  }
  __syncthreads();
  if (threadIdx.x >= kQueries || top + threadIdx.x >= count) return;
  Neighbour least = Neighbour::none();
  for (const auto& found : of_warps) least = select_nearer(least, found[threadIdx.x], tolerance);
  out[share * count + top + threadIdx.x] = least;
}

// A block to a row. No column moves to the right, so a stretch can be written once it has been read.
__global__ void narrow_rows(Table table, const Place* rows, const Place* columns) {
  double* row = table.values + rows[blockIdx.x] * table.stride;
  for (Index first = 0; first < table.width; first += kItemThreads) {
    const Index c = first + threadIdx.x;
    const double value = c < table.width ? row[columns[c]] : 0;
    __syncthreads();
    if (c < table.width) row[c] = value;
  }
}

template <class T>
class Rows final : public RowEngine {
 public:
  Rows(const PairSource<T>& source, const RowProblem& problem)
      : source_(source),
        queue_(source.queue),
        columns_(*problem.columns),
        blender_(source),
        values_(problem.rows * problem.stride),
        to_points_(problem.batch * source.points.count),
        table_{values_.data(), nullptr, nullptr, nullptr, problem.stride, problem.rows, 0, problem.blend},
        resident_(queue_.resident_blocks(search_rows, kItemThreads, 0)) {
    load_columns();
  }

  void fill(const PointGroups& groups, std::span<const Place> rows) override {
    const Index points = source_.points.count;
    std::vector<RowQuery> opened;
    for (Index g = 0; g < groups.count(); ++g)
      opened.push_back({rows[g], columns_.column_of[groups.places[groups.starts[g]]]});
    open(opened);
    rows_.send(queue_, rows);
    if (alone_)
      return blender_.run(groups, table_.blend, source_.points, {table_.values, table_.stride, rows_.data()});
    if (sorted_.count == 0) sort_points();
    blender_.run(groups, table_.blend, sorted_, {to_points_.data(), points, nullptr});
    Table filled = table_;
    filled.rows = groups.count();
    for_items(queue_, blend_columns, groups.count() * round_up(table_.width, kWarp), filled,
              to_points_.data(), points, starts_.data(), shares_.data(), rows_.data());
  }

  void join(std::span<const RowJoin> joins) override {
    const Index count = std::ssize(joins), across = ceil_div(table_.width, tuning::kRowLeastShare);
    // In order of column, neighbouring lanes share sectors and pages.
    std::vector<RowJoin> sorted(joins.begin(), joins.end());
    std::ranges::sort(sorted, {}, &RowJoin::kept);
    for_items(queue_, join_rows, count * across * kItemThreads, table_, joins_.send(queue_, sorted), across,
              ++calls_);
    queue_.launch(join_columns, ceil_div(count, kWarp) * ceil_div(table_.rows, kJoinThreads), kJoinThreads, 0,
                  table_, joins_.data(), count, calls_);
    alone_ = false;
    sorted_ = {};
  }

  void nearest(std::span<const RowQuery> queries, Neighbour* out) override {
    const Index count = std::ssize(queries), down = ceil_div(count, kQueries);
    const Index shares =
        std::clamp<Index>(resident_ / down, 1, ceil_div(table_.width, tuning::kRowLeastShare));

    queue_.launch(search_rows, down * shares, kItemThreads, 0, table_, queries_.send(queue_, queries), count,
                  shares, nearest_.room_for(shares * count));

    std::fill_n(out, count, Neighbour::none());
    const std::span<const Neighbour> found = nearest_.fetch(queue_);
    for (Index i = 0; i < std::ssize(found); ++i)
      out[i % count] = select_nearer(out[i % count], found[i], get_tie_tolerance(table_.blend));
  }

  void narrow(std::span<const Place> columns, std::span<const Place> rows) override {
    table_.width = std::ssize(columns);
    if (!rows.empty())
      queue_.launch(narrow_rows, std::ssize(rows), kItemThreads, 0, table_, rows_.send(queue_, rows),
                    starts_.send(queue_, columns));
    table_.stride /= 2;
    table_.rows *= 2;
    std::vector<RowQuery> opened;
    for (const Place row : rows) {
      const auto column = std::ranges::lower_bound(columns, column_of_row_[row]) - columns.begin();
      opened.push_back({2 * row, static_cast<Place>(column)});
    }
    queue_.wait();
    load_columns();
    open(opened);
  }

 private:
  void open(std::span<const RowQuery> rows) {
    for (const RowQuery& row : rows) column_of_row_[row.row] = row.column;
    for_items(queue_, open_rows, std::ssize(rows), table_.row_states, opened_.send(queue_, rows));
  }

  void load_columns() {
    table_.width = std::ssize(columns_.states);
    table_.states = states_.send(queue_, columns_.states);
    table_.names = names_.send(queue_, columns_.names);
    queue_.fill_bytes(table_.row_states = row_states_.room_for(table_.rows), 0xff, table_.rows);
    column_of_row_.resize(table_.rows);
    alone_ = table_.width == source_.points.count;
    sorted_ = {};
  }

  void sort_points() {
    std::vector<Place> starts(table_.width + 2), order(source_.points.count);
    std::vector<double> shares(order.size());
    for (const Place column : columns_.column_of) ++starts[column + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (Place p = 0; p < std::ssize(order); ++p) {
      const Place column = columns_.column_of[p], at = starts[column + 1]++;
      order[at] = p;
      shares[at] = columns_.weights[p] * columns_.scales[column];
    }
    sorted_ = gathered_.gather(source_, order);
    starts_.send(queue_, starts);
    if (table_.blend != Blend::maximum) shares_.send(queue_, shares);
  }

  PairSource<T> source_;
  const Queue& queue_;
  const RowColumns& columns_;
  Blender<T> blender_;
  DeviceArray<double> values_, to_points_;
  Table table_;
  Index resident_;
  bool alone_ = false;    // Each point is a column.
  PairPoints<T> sorted_;  // By column; none if that has changed.
  Gathered<T> gathered_;
  DeviceArray<RowState> row_states_;
  std::vector<Place> column_of_row_;
  int calls_ = 0;
  Staged<ColumnState> states_;
  Staged<Place> names_, rows_, starts_;
  Staged<double> shares_;
  Staged<RowJoin> joins_;
  Staged<RowQuery> queries_, opened_;
  Staged<Neighbour> nearest_;
};

}  // namespace

std::unique_ptr<RowEngine> make_row_engine(const AnyPairSource& source, const RowProblem& problem) {
  if (source.index() == 0) return std::make_unique<Rows<float>>(std::get<0>(source), problem);
  return std::make_unique<Rows<double>>(std::get<1>(source), problem);
}

}  // namespace botrys::kernels::cuda
