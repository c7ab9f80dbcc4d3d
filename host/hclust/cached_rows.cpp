#include "host/hclust/cached_rows.h"

#include <bit>

namespace botrys {

using kernels::Blend;
using kernels::Form;
using kernels::Join;

namespace {

constexpr Index kLeastBatch = 4, kRowsPerBatch = 4;

}  // namespace

// The stride can be halved down to 1,024 or less.
RowBudget::RowBudget(Index points, Index cluster_count)
    : padded(kernels::round_up(points, kernels::kPanel)),
      clusters(cluster_count),
      stride(kernels::round_up(
          clusters, std::max<Index>(kernels::kPanel, std::bit_floor<std::uint64_t>(clusters) / 8))) {}

Index RowBudget::least_bytes() const { return 8 * kLeastBatch * (padded + kRowsPerBatch * stride); }

kernels::RowProblem RowBudget::problem(const LinkagePoints& points, const PairSpace& space) const {
  // A row that is not kept is computed about twice more. On the CPU fresh memory is not free either, so the
  // cache grows with the cost of a distance.
  const bool on_gpu = space.device() != "cpu";
  const Form form = points.features().metric.form;
  const Index dearness =
      form == Form::stored ? 1024 : points.features().values.cols() * (form == Form::powers ? 16 : 1) / 32;
  const Index cache = on_gpu ? INT64_MAX
                             : std::max<Index>(Index{256} << 20, 4096 * points.count()) *
                                   std::clamp<Index>(dearness, 1, 1024);
  const Index bytes = least_bytes() + std::min(cache, space.spare_bytes() / (on_gpu ? 1 : 2) / 8 * 7);
  // On the CPU a batch's distances to the points stay in the last cache.
  const Index wanted = std::max<Index>(32, (on_gpu ? 1 << 26 : 1 << 20) / padded);
  const Index batch = std::min({wanted, clusters, kLeastBatch * bytes / least_bytes()});
  return {blend_of(points.linkage()), stride, std::min(clusters, (bytes / 8 - batch * padded) / stride),
          batch};
}

CachedRows::CachedRows(const LinkagePoints& points, kernels::PairEngine& pairs,
                       const kernels::RowProblem& problem, std::span<const Join> history)
    : problem_(problem) {
  for (Place p = 0; p < points.count(); ++p) {
    clusters_.push_back({.column = p, .last = p});
    columns_.states.push_back({0, points.inverses()[p]});
    place_at_.push_back(p);
  }
  columns_.names.assign(points.names().begin(), points.names().end());
  columns_.column_of = place_at_;
  columns_.scales.assign(points.count(), 1);
  columns_.weights = columns_.scales;
  for (const Join& join : history) record(join);
  std::vector<Place> live = place_at_;
  std::erase_if(live, [&](Place p) { return std::isnan(columns_.states[p].spread); });
  renumber(live);
  for (auto row = static_cast<Place>(problem.rows); row > 0;) free_rows_.push_back(--row);
  problem_.columns = &columns_;
  engine_ = pairs.row_engine(problem_);
}

// Only the points of the smaller cluster are touched.
kernels::RowJoin CachedRows::record(const Join& join) {
  Cluster &kept = clusters_[join.kept], &gone = clusters_[join.gone];
  kernels::ColumnState &state = columns_.states[kept.column], &other = columns_.states[gone.column];
  const double apart = problem_.blend == Blend::mean_square ? join.cost * (state.inverse + other.inverse) : 0;
  state = {kernels::toward(state.spread, other.spread, join.share) + join.share * (1 - join.share) * apart,
           join.inverse};
  other.spread = NAN;
  columns_.names[kept.column] = join.name;

  double& scale = columns_.scales[kept.column];
  if ((scale *= 1 - join.share) < 1e-100) {
    for (Place p = join.kept; p >= 0; p = clusters_[p].next) columns_.weights[p] *= scale;
    scale = 1;
  }
  const double ratio = join.share * columns_.scales[gone.column] / scale;
  for (Place p = join.gone; p >= 0; p = clusters_[p].next) {
    columns_.weights[p] *= ratio;
    columns_.column_of[p] = kept.column;
  }
  clusters_[std::exchange(kept.last, gone.last)].next = join.gone;
  kept.size += gone.size;
  return {kept.column, gone.column, kept.row, gone.row, join.name, join.share, state};
}

// Returns the old number of each new column.
std::vector<Place> CachedRows::renumber(std::span<const Place> live) {
  std::vector<Place> old_columns, new_columns(columns_.states.size());
  for (const Place place : live) {
    const auto column = static_cast<Place>(old_columns.size());
    const Place old = old_columns.emplace_back(std::exchange(clusters_[place].column, column));
    new_columns[old] = column;
    columns_.states[column] = columns_.states[old];
    columns_.names[column] = columns_.names[old];
    columns_.scales[column] = columns_.scales[old];
  }
  columns_.states.resize(live.size());
  place_at_.assign(live.begin(), live.end());
  for (Place& column : columns_.column_of) column = new_columns[column];
  return old_columns;
}

void CachedRows::pin(Place cluster) { evictable_.erase({clusters_[cluster].size, cluster}); }
void CachedRows::unpin(Place cluster) { evictable_.emplace(clusters_[cluster].size, cluster); }

// Gives pinned rows to clusters that have none.
void CachedRows::fill(std::span<const Place> clusters) {
  if (clusters.empty()) return;
  kernels::PointGroups groups;
  std::vector<Place> rows;
  for (const Place cluster : clusters) {
    if (free_rows_.empty()) {
      free_rows_.push_back(std::exchange(clusters_[evictable_.begin()->second].row, -1));
      evictable_.erase(evictable_.begin());
    }
    rows.push_back(clusters_[cluster].row = free_rows_.back());
    free_rows_.pop_back();
    for (Place p = cluster; p >= 0; p = clusters_[p].next) {
      groups.places.push_back(p);
      groups.shares.push_back(columns_.weights[p] * columns_.scales[clusters_[cluster].column]);
    }
    groups.starts.push_back(static_cast<Place>(groups.places.size()));
  }
  engine_->fill(groups, rows);
}

void CachedRows::nearest(std::span<const Place> queries, kernels::Neighbour* out) {
  std::vector<Index> order(queries.size());
  std::iota(order.begin(), order.end(), 0);
  const auto missing =
      std::partition(order.begin(), order.end(), [&](Index q) { return clusters_[queries[q]].row >= 0; });
  std::sort(missing, order.end());
  std::vector<Place> batch;
  std::vector<kernels::RowQuery> asked;
  std::vector<kernels::Neighbour> found;
  for (auto first = order.begin(), last = missing; first < order.end();
       first = last, last += std::min(problem_.batch, order.end() - last)) {
    if (first == last) continue;
    batch.clear();
    asked.clear();
    for (const Index q : std::span(first, last)) batch.push_back(queries[q]);
    if (first >= missing) {
      fill(batch);
      for (const Place cluster : batch) unpin(cluster);
    }
    for (const Place cluster : batch) asked.push_back({clusters_[cluster].row, clusters_[cluster].column});
    found.resize(asked.size());
    engine_->nearest(asked, found.data());
    for (Index i = 0; i < std::ssize(found); ++i) {
      check_cost(found[i].cost);
      out[first[i]] = {found[i].cost, place_at_[found[i].place], found[i].name};
    }
  }
}

// If one of the two has a row of several points, the other's is computed, so that the work is not lost.
void CachedRows::join(std::span<const Join> joins) {
  std::vector<Place> missing;
  std::vector<kernels::RowJoin> done;
  for (std::size_t first = 0, last = 0; first < joins.size(); first = last) {
    missing.clear();
    done.clear();
    for (; last < joins.size() && std::ssize(missing) < problem_.batch &&
           (last == first || std::ssize(evictable_) + std::ssize(free_rows_) > std::ssize(missing) + 2);
         ++last) {
      Place with = joins[last].kept, without = joins[last].gone;
      if (clusters_[with].row < 0) std::swap(with, without);
      pin(with);
      pin(without);
      if (clusters_[with].row < 0 || clusters_[without].row >= 0) continue;
      if (clusters_[with].size > 1) {
        missing.push_back(without);
      } else {
        free_rows_.push_back(std::exchange(clusters_[with].row, -1));
      }
    }
    fill(missing);
    for (const Join& join : joins.subspan(first, last - first)) {
      if (done.emplace_back(record(join)).kept_row < 0) continue;
      free_rows_.push_back(std::exchange(clusters_[join.gone].row, -1));
      unpin(join.kept);
    }
    engine_->join(done);
  }
}

void CachedRows::keep(std::span<const Place> live) {
  if (2 * std::ssize(live) > problem_.stride || problem_.stride % (2 * kernels::kPanel) != 0) return;
  std::vector<Place> rows;
  for (const Place cluster : live) {
    if (clusters_[cluster].row >= 0)
      rows.push_back(std::exchange(clusters_[cluster].row, 2 * clusters_[cluster].row));
  }
  engine_->narrow(renumber(live), rows);
  problem_.stride /= 2;
  problem_.rows *= 2;
  // The halves that have just come free are already in memory, so they are used first.
  std::vector<Place> free_rows;
  for (const Place row : free_rows_) free_rows.insert(free_rows.end(), {2 * row + 1, 2 * row});
  for (const Place row : rows) free_rows.push_back(2 * row + 1);
  free_rows_ = std::move(free_rows);
}

}  // namespace botrys
