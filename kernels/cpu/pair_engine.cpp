// The reducers of the CPU's pairs engine. Each reads tiles of distances from L1.
#include <algorithm>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/pair_source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pair_engine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <class T>
class Pairs final : public PairEngine {
 public:
  Pairs(ThreadPool& pool, const PairMetric& metric, const PairPoints<T>& points, const OnShare* tabulating)
      : pool_(pool), points_(points), source_{pool, metric, points} {
    if (tabulating != nullptr) tabulate(*tabulating);
  }

  void distances(const MatrixBlock& block, void* out) override {
    const Index first_row = block.first_row / kPanel,
                down = ceil_div(block.first_row + block.rows, kPanel) - first_row;
    const Index first_col = block.begin_col(block.first_row) / kPanel,
                across = ceil_div(block.end_col, kPanel) - first_col;
    pool_.parallel_for(
        down * across, grain_for(8 * (points_.cols + 8) * kPanel / 4), [&](Index begin, Index end, int) {
          for (Index t = begin; t < end; ++t)
            write_tile(block, first_col + t % across, first_row + t / across, static_cast<T*>(out));
        });
  }

  void cluster_means(const ClusterQuery& query, std::span<ClusterMeans> out,
                     const OnShare& on_share) override {
    if (query.symmetric) return by_symmetry(query, out, on_share);
    for_each_panel(ceil_div(query.count, kPanel), on_share, [&](Index p) { sweep_clusters(query, p, out); });
  }

  void neighbour_sums(double cutoff, std::span<double> out, const OnShare& on_share) override {
    if constexpr (std::is_same_v<T, double>) {
      const Index width = (points_.cols + 1) * kPanel;
      for_each_panel(points_.padded() / kPanel, on_share,
                     [&](Index p) { sweep_neighbours(cutoff, p, &out[p * width]); });
    }
  }

  void between(std::span<const Place> rows, std::span<const Place> cols, double* out) override {
    if (source_.table != nullptr) return look_up(rows, cols, out);
    rows_.gather(source_, rows);
    if (!cols.empty()) cols_.gather(source_, cols);
    const PairPoints<T>& targets = cols.empty() ? points_ : cols_.points();
    const Index down = ceil_div(std::ssize(rows), kPanel), across = targets.padded() / kPanel;
    const auto height = lesser<Index>(std::ssize(rows), kPanel);
    pool_.parallel_for(
        down * across, grain_for(height * (points_.cols + 16) * 4), [&](Index begin, Index end, int) {
          Tile tile;
          for (Index t = begin; t < end; ++t) {
            const Index top = t / across * kPanel, left = t % across * kPanel;
            const auto count = static_cast<int>(lesser<Index>(kPanel, std::ssize(rows) - top));
            source_.measure(targets.panel(t % across), rows_.points().panel(t / across), 0, count, tile);
            for (Index j = 0; j < count; ++j)
              std::copy_n(tile.at[j], lesser<Index>(kPanel, targets.count - left),
                          out + (top + j) * targets.count + left);
          }
        });
  }

  std::unique_ptr<SwapEngine> swap_engine(bool uses_table_order) override {
    return make_swap_engine(source_, uses_table_order);
  }
  std::unique_ptr<NeighbourEngine> neighbour_engine(std::span<const Place> names) override {
    return make_neighbour_engine(source_, names);
  }
  std::unique_ptr<RowEngine> row_engine(const RowProblem& problem) override {
    return make_row_engine(source_, problem);
  }

 private:
  using Tile = DistanceTile<T>;
  static constexpr Index kVectors = kPanel / kLanes<T>;

  void measure(Index own, Index other, Tile& tile) const {
    source_.measure(points_.panel(own), points_.panel(other), 0, kPanel, tile);
  }

  // A tile also gives its mirror image, but for a given matrix, which need only be nearly symmetric.
  void tabulate(const OnShare& on_share) {
    const Index panels = points_.padded() / kPanel;
    const bool mirrored = source_.metric.form != Form::stored;
    table_ = Buffer<T>(points_.padded() * points_.padded());
    source_.table = table_.data();
    const Index grain = grain_for((points_.cols + 16) * kPanel / 2);
    pool_.parallel_for(panels * panels, grain, [&](Index begin, Index end, int worker) {
      if (worker == 0) on_share(static_cast<double>(begin) / static_cast<double>(panels * panels));
      for (Index t = begin; t < end; ++t) {
        const Index own = t / panels, other = t % panels;
        if (mirrored && other < own) continue;
        T* tile = &table_[source_.table_at(other * kPanel, own)];
        const auto count = static_cast<int>(lesser<Index>(kPanel, points_.count - other * kPanel));
        source_.tile(source_.metric, points_, points_.panel(own), points_.panel(other), 0, count, tile);
        if (!mirrored || other == own) continue;
        std::fill(tile + count * kPanel, tile + kPanel * kPanel, T{0});
        turn_rows<T, kPanel>(tile, kPanel, kPanel, &table_[source_.table_at(own * kPanel, other)]);
      }
    });
  }

  void look_up(std::span<const Place> rows, std::span<const Place> cols, double* HWY_RESTRICT out) const {
    const Index strip = source_.table_at(0, 1);
    for (const Place row : rows) {
      const T* values = source_.table + source_.table_at(row, 0);
      for (const std::size_t col : cols) *out++ = values[col / kPanel * strip + col % kPanel];
      for (Index left = cols.empty() ? points_.count : 0; left > 0; left -= kPanel, values += strip) {
        const auto count = lesser<Index>(kPanel, left);
        for (Index i = 0; i < count; ++i) out[i] = values[i];
        out += count;
      }
    }
  }

  template <class Body>
  void for_each_panel(Index panels, const OnShare& on_share, const Body& body) {
    pool_.parallel_for(panels, grain_for(points_.count * points_.cols * 8),
                       [&](Index begin, Index end, int worker) {
                         if (worker == 0) on_share(static_cast<double>(begin) / static_cast<double>(panels));
                         for (Index p = begin; p < end; ++p) body(p);
                       });
  }

  void write_tile(const MatrixBlock& block, Index col_panel, Index row_panel, T* out) const {
    const Index top = row_panel * kPanel, left = col_panel * kPanel,
                right = lesser(left + kPanel, block.end_col);
    const Index begin = greater(top, block.first_row),
                end = lesser(top + kPanel, block.first_row + block.rows);
    if (block.begin_col(begin) >= right) return;
    Tile tile;
    source_.measure(points_.panel(col_panel), points_.panel(row_panel), static_cast<int>(begin - top),
                    static_cast<int>(end - top), tile);
    for (Index row = begin; row < end; ++row) {
      const Index from = greater(left, block.begin_col(row));
      T* to = out + block.offset(row) + from - block.begin_col(row);
      if (right - from == kPanel) {
        for (Index i = 0; i < kPanel; i += kLanes<T>)
          hn::StoreU(hn::Load(Tag<T>(), &tile.at[row - top][i]), Tag<T>(), to + i);
      } else if (from < right) {
        std::copy(&tile.at[row - top][from - left], tile.at[row - top] + (right - left), to);
      }
    }
  }

  // Adds the weighted distances to others begin .. end to each lane's sum.
  static HWY_INLINE void add_others(const Tile& tile, const T* weights, Index begin, Index end,
                                    double* sums) {
    const Tag<T> d;
    Vec<T> parts[kVectors];
    for (auto& part : parts) part = hn::Zero(d);
    for (Index j = begin; j < end; ++j) {
      for (Index v = 0; v < kVectors; ++v)
        parts[v] = hn::MulAdd(hn::Load(d, &tile.at[j][v * kLanes<T>]), hn::Set(d, weights[j]), parts[v]);
    }
    HWY_ALIGN T lanes[kPanel];
    for (Index v = 0; v < kVectors; ++v) hn::Store(parts[v], d, lanes + v * kLanes<T>);
    for (Index i = 0; i < kPanel; ++i) sums[i] += lanes[i];
  }

  // One panel of queries meets every point, cluster by cluster.
  void sweep_clusters(const ClusterQuery& query, Index panel, std::span<ClusterMeans> out) const {
    const Index first = panel * kPanel, count = lesser<Index>(kPanel, query.count - first);
    Tile tile;
    Index loaded = -1;
    for (Label cluster = 0; cluster < query.k; ++cluster) {
      double sums[kPanel] = {};
      for (Index j = query.starts[cluster]; j < query.starts[cluster + 1]; j = (loaded + 1) * kPanel) {
        if (j / kPanel != loaded) measure(query.first / kPanel + panel, loaded = j / kPanel, tile);
        const Index base = loaded * kPanel;
        add_others(tile, points_.weights + base, j - base,
                   lesser<Index>(kPanel, query.starts[cluster + 1] - base), sums);
      }
      for (Index i = 0; i < count; ++i)
        out[first + i].add(cluster, query.labels[first + i], sums[i], query.totals[cluster]);
    }
  }

  // Up to eight panels of one cluster.
  struct Band {
    Index begin, end;
    Label cluster;
  };

  // Every distance between two bands is computed once and serves both of its points.
  void meet(Band a, Band b, double* sums) const {
    const Tag<T> d;
    Tile tile;
    double *of_a = sums + b.cluster * points_.padded(), *of_b = sums + a.cluster * points_.padded();
    for (Index other = b.begin; other < b.end; ++other) {
      Vec<T> across[kPanel];
      for (auto& sum : across) sum = hn::Zero(d);
      for (Index own = a.begin; own < (a.begin == b.begin ? other + 1 : a.end); ++own) {
        measure(own, other, tile);
        add_others(tile, points_.weights + other * kPanel, 0, kPanel, of_a + own * kPanel);
        if (own == other) continue;
        Vec<T> weights[kVectors];
        for (Index v = 0; v < kVectors; ++v)
          weights[v] = hn::Load(d, points_.weights + own * kPanel + v * kLanes<T>);
        for (Index j = 0; j < kPanel; ++j) {
          auto sum = across[j];
          for (Index v = 0; v < kVectors; ++v)
            sum = hn::MulAdd(hn::Load(d, &tile.at[j][v * kLanes<T>]), weights[v], sum);
          across[j] = sum;
        }
      }
      for (Index j = 0; j < kPanel; ++j) of_b[other * kPanel + j] += sum_lanes<T>(across[j]);
    }
  }

  // Bands meet as in a tournament: in round r, those whose numbers add up to r. No band is in two meetings of
  // a round, so each sum has one writer and one order.
  void by_symmetry(const ClusterQuery& query, std::span<ClusterMeans> out, const OnShare& on_share) {
    // Few and wide points need more bands to keep the threads busy.
    const Index height = points_.cols < 64 ? 8 : std::clamp<Index>(points_.padded() / kPanel / 16, 1, 8);
    std::vector<Band> bands;
    for (Label cluster = 0; cluster < query.k; ++cluster) {
      const Index end = query.starts[cluster + 1] / kPanel;
      for (Index p = query.starts[cluster] / kPanel; p < end; p += height)
        bands.push_back({p, lesser(p + height, end), cluster});
    }
    const Index count = std::ssize(bands), padded = points_.padded();
    const Buffer<double> sums(query.k * padded, 0);
    for (Index round = 0; round < count; ++round) {
      on_share(static_cast<double>(round) / static_cast<double>(count));
      pool_.parallel_for(count, 1, [&](Index a, Index, int) {
        const Index b = (round + count - a) % count;
        if (a <= b) meet(bands[a], bands[b], sums.data());
      });
    }
    for (Label cluster = 0; cluster < query.k; ++cluster) {
      for (Index i = 0; i < query.count; ++i)
        out[i].add(cluster, query.labels[i], sums[cluster * padded + i], query.totals[cluster]);
    }
  }

  void sweep_neighbours(T cutoff, Index panel, T* out) const {
    const Tag<T> d;
    const Index cols = points_.cols;
    std::fill_n(out, (cols + 1) * kPanel, T{0});
    Tile tile;
    for (Index other = 0; other * kPanel < points_.count; ++other) {
      measure(panel, other, tile);
      for (Index i = 0; i < kPanel; i += kLanes<T>) {
        // The others that some lane has as a neighbour, and their weights in those lanes.
        Vec<T> weights[kPanel];
        int listed[kPanel], count = 0;
        auto total = hn::LoadU(d, out + cols * kPanel + i);
        for (int j = 0; j < kPanel; ++j) {
          const auto near = hn::Le(hn::Load(d, &tile.at[j][i]), hn::Set(d, cutoff));
          weights[count] = hn::IfThenElseZero(near, hn::Set(d, points_.weights[other * kPanel + j]));
          total = hn::Add(total, weights[count]);
          listed[count] = j;
          count += hn::AllFalse(d, near) ? 0 : 1;
        }
        hn::StoreU(total, d, out + cols * kPanel + i);
        for (Index c = 0; c < cols && count > 0; ++c) {
          const auto x = hn::Load(d, points_.panel(panel) + c * kPanel + i);
          const T* y = points_.panel(other) + c * kPanel;
          auto sum = hn::LoadU(d, out + c * kPanel + i);
          for (int n = 0; n < count; ++n)
            sum = hn::MulAdd(hn::Sub(x, hn::Set(d, y[listed[n]])), weights[n], sum);
          hn::StoreU(sum, d, out + c * kPanel + i);
        }
      }
    }
  }

  ThreadPool& pool_;
  PairPoints<T> points_;
  PairSource<T> source_;
  Gathered<T> rows_, cols_;
  Buffer<T> table_;
};

std::unique_ptr<PairEngine> make_pairs(ThreadPool& pool, const PairProblem& problem,
                                       const OnShare* tabulating) {
  if (const auto* points = std::get_if<PairPoints<float>>(&problem.points)) {
    return std::make_unique<Pairs<float>>(pool, problem.metric, *points, tabulating);
  }
  return std::make_unique<Pairs<double>>(pool, problem.metric, std::get<PairPoints<double>>(problem.points),
                                         tabulating);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_pairs);

std::unique_ptr<PairEngine> CpuBackend::pair_engine(const PairProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(make_pairs)(pool_, problem, nullptr);
}

std::unique_ptr<PairEngine> tabulated_pair_engine(ThreadPool& pool, const PairProblem& problem,
                                                  const OnShare& on_share) {
  return HWY_DYNAMIC_DISPATCH(make_pairs)(pool, problem, &on_share);
}

}  // namespace botrys::kernels
#endif
