#include "kernels/cpu/point_tree.h"

#include <utility>

namespace botrys::kernels {
namespace {

struct Keyed {
  float key;
  Place place;
};

// Quickselect with a partition that does not branch on the keys. Equal keys or bad luck leave the rest to the
// standard library.
void select_nth(Keyed* begin, Keyed* nth, Keyed* end) {
  for (int tries = 0; end - begin > 3 && tries < 24; ++tries) {
    const Index quarter = (end - begin) / 4;
    const float a = begin[quarter].key, b = begin[2 * quarter].key, c = end[-quarter].key;
    const float pivot = greater(lesser(a, b), lesser(greater(a, b), c));
    Keyed* low = begin;
    for (Keyed* item = begin; item < end; ++item) {
      const Keyed moved = *item;
      *item = *low;
      *low = moved;
      low += moved.key < pivot ? 1 : 0;
    }
    if (low == nth) return;
    if (low == begin && end - begin > 12) break;
    if (low == begin)
      std::iter_swap(low++, std::find_if(begin, end, [&](Keyed k) { return k.key == pivot; }));
    if (low == nth) return;
    (nth < low ? end : begin) = low;
  }
  std::nth_element(begin, nth, end, [](Keyed x, Keyed y) { return x.key < y.key; });
}

// Splits across the column in which a sample varies most, and returns the size of the first part.
Index split(MatrixView<double> points, std::span<Keyed> cell) {
  const Index count = std::ssize(cell), step = greater<Index>(1, count / 48);
  const double* first = &points(cell[0].place, 0);
  Index widest = 0;
  double most = -1;
  for (Index c = 0; c < points.cols; ++c) {
    double sum = 0, squares = 0, taken = 0;
    for (Index i = 0; i < count; i += step, ++taken) {
      const double gap = points(cell[i].place, c) - first[c];
      sum += gap, squares += gap * gap;
    }
    if (squares - sum * sum / taken > most) most = squares - sum * sum / taken, widest = c;
  }
  const double scale = most > 0 ? 1 / std::sqrt(most) : 1;
  for (Keyed& item : cell)
    item.key =
        static_cast<float>(std::clamp((points(item.place, widest) - first[widest]) * scale, -1e38, 1e38));
  Index unit = kFan;
  while (unit * kFan < count) unit *= kFan;
  const Index half = ceil_div(count, unit) / 2 * unit;
  select_nth(cell.data(), &cell[half], cell.data() + count);
  return half;
}

void split_fully(MatrixView<double> points, std::span<Keyed> cell) {
  if (cell.size() <= kFan) return;
  const Index half = split(points, cell);
  split_fully(points, cell.first(half));
  split_fully(points, cell.subspan(half));
}

}  // namespace

void kd_sort(ThreadPool& pool, MatrixView<double> points, std::span<Place> places) {
  std::vector<Keyed> items(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) items[i].place = places[i];
  std::vector<std::span<Keyed>> cells{items};
  while (std::ssize(cells) < 4 * pool.size() && cells[0].size() > 2048) {
    std::vector<std::span<Keyed>> halves(2 * cells.size());
    pool.parallel_for(std::ssize(cells), 1, [&](Index i, Index, int) {
      const Index half = cells[i].size() > kFan ? split(points, cells[i]) : 0;
      halves[2 * i] = cells[i].first(half), halves[2 * i + 1] = cells[i].subspan(half);
    });
    cells = std::move(halves);
  }
  pool.parallel_for(std::ssize(cells), 1, [&](Index i, Index, int) { split_fully(points, cells[i]); });
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = items[i].place;
}

PointTree::PointTree(ThreadPool& pool, MatrixView<double> points, std::vector<Place> places)
    : cols_(points.cols), places_(std::move(places)), positions_(points.rows) {
  for (Index items = count(); levels_.empty() || items > 1; items = ceil_div(items, kFan)) {
    const Index number = std::ssize(levels_), blocks = ceil_div(items, kFan);
    const Index block_size = kFan * (1 + (number == 0 ? 1 : 2) * cols_);
    Level& level = levels_.emplace_back(Level{Buffer<double>(blocks * block_size), block_size, items, {}});
    level.live.assign(blocks, 0xffff);
    level.live.back() >>= blocks * kFan - items;
    pool.parallel_for(blocks, grain_for(block_size * (number == 0 ? 2 : kFan)),
                      [&](Index begin, Index end, int) {
                        std::fill(level.block(begin), level.block(end), 0.0);
                        for (Index i = begin * kFan; i < lesser(end * kFan, items); ++i) {
                          if (number > 0) {
                            enclose(number, i);
                            continue;
                          }
                          positions_[places_[i]] = static_cast<Place>(i);
                          for (Index c = 0; c < cols_; ++c)
                            (&level.tag(i))[(c + 1) * kFan] = points(places_[i], c);
                        }
                      });
  }
}

void PointTree::enclose(Index level, Index item) const {
  const Level& below = levels_[level - 1];
  const Index children = lesser<Index>(kFan, below.count - item * kFan), sides = level == 1 ? 1 : 2;
  double* box = &levels_[level].tag(item) + kFan;
  for (Index c = 0; c < cols_; ++c, box += 2 * kFan) {
    const double *lows = below.block(item) + (1 + sides * c) * kFan, *highs = lows + (sides - 1) * kFan;
    double low = lows[0], high = highs[0];
    for (Index i = 1; i < children; ++i) low = lesser(low, lows[i]), high = greater(high, highs[i]);
    box[0] = low, box[kFan] = high;
  }
}

void PointTree::set_tags(const std::function<double(Place)>& tag_of, BlendTags blend) {
  blend_ = blend;
  for (Index i = 0; i < count(); ++i) levels_[0].tag(i) = tag_of(places_[i]);
  for (std::size_t l = 1; l < levels_.size(); ++l) {
    for (Index i = 0; i < levels_[l - 1].count; ++i) {
      double& tag = levels_[l].tag(i / kFan);
      tag = i % kFan == 0 ? levels_[l - 1].tag(i) : blend(tag, levels_[l - 1].tag(i));
    }
  }
}

void PointTree::move(Place place, const double* values, double tag) {
  Index item = positions_[place];
  double* point = &levels_[0].tag(item);
  *point = tag;
  for (Index c = 0; c < cols_; ++c) point[(c + 1) * kFan] = values[c];
  bool grew = true;
  for (std::size_t l = 1; l < levels_.size() && grew; ++l) {
    double* box = &levels_[l].tag(item /= kFan);
    const double before = std::exchange(*box, blend_(*box, tag));
    grew = before != *box;
    for (Index c = 0; c < cols_; ++c) {
      double &low = box[(2 * c + 1) * kFan], &high = box[(2 * c + 2) * kFan];
      grew |= values[c] < low || values[c] > high;
      low = lesser(low, values[c]), high = greater(high, values[c]);
    }
  }
}

void PointTree::remove(Place place) {
  Index item = positions_[place];
  for (Level& level : levels_) {
    if ((level.live[item / kFan] &= ~(1 << item % kFan)) != 0) return;
    item /= kFan;
  }
}

}  // namespace botrys::kernels
