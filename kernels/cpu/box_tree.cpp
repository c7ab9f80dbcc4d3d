#include "kernels/cpu/box_tree.h"

#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "kernels/random.h"

namespace botrys::kernels {
namespace {

using Item = std::uint64_t;  // The key in the high half, the row in the low half.

constexpr int kDigitBits = 8;
constexpr Index kBuckets = 1 << kDigitBits, kKeyRows = 256;
using Histogram = std::array<std::uint32_t, kBuckets>;

Index digit_of(Item item, int shift) { return static_cast<Index>(item >> shift) & (kBuckets - 1); }

// A grid over the bulk of the data. Each key bit halves the cells' longest side, and outliers fall in the
// edge.
template <class T>
class ZOrder {
 public:
  explicit ZOrder(MatrixView<T> points) : axes_(points.cols) {
    std::vector<double> sides(points.cols);
    std::vector<T> sample(std::min<Index>(points.rows, 1024));
    const Index trim = std::ssize(sample) / 512;
    for (Index c = 0; c < points.cols; ++c) {
      for (Index i = 0; i < std::ssize(sample); ++i)
        sample[i] = points(RandomStream().below(points.rows, i), c);
      std::nth_element(sample.begin(), sample.begin() + trim, sample.end());
      axes_[c].low = sample[trim];
      std::nth_element(sample.begin(), sample.begin() + trim, sample.end(), std::greater<>());
      sides[c] = static_cast<double>(sample[trim]) - axes_[c].low;
    }
    const std::vector<double> widths = sides;
    std::vector<std::vector<int>> key_bits(points.cols);
    const int useful = std::min(32, static_cast<int>(std::bit_width(static_cast<Item>(points.rows))) + 12);
    for (int bit = 31; bit >= 32 - useful; --bit) {
      const auto c = std::max_element(sides.begin(), sides.end()) - sides.begin();
      if (sides[c] <= kSmallestNormal<T> * 4) break;
      key_bits[c].push_back(bit);
      sides[c] = key_bits[c].size() < kMaxAxisBits ? sides[c] / 2 : 0;
    }
    for (Index c = 0; c < points.cols; ++c) lay_out(axes_[c], key_bits[c], widths[c]);
  }

  // For at most kKeyRows rows. The clamps have a loop of their own, which vectorizes where they would branch.
  void keys(const T* rows, Index count, std::uint32_t* out) const {
    const Index cols = std::ssize(axes_);
    std::array<T, kKeyRows> values;
    std::array<int, kKeyRows> cells;
    std::fill_n(out, count, 0);
    for (Index c = 0; c < cols; ++c) {
      const T low = axes_[c].low, scale = axes_[c].scale;
      const std::uint32_t* bits = axes_[c].bits.data();
      const auto last = static_cast<T>(axes_[c].bits.size() - 1);
      if (last == 0) continue;
      for (Index r = 0; r < count; ++r) values[r] = rows[r * cols + c];
      for (Index r = 0; r < count; ++r)
        cells[r] = static_cast<int>(lesser(greater(T{0}, (values[r] - low) * scale), last));  // NaN gives 0.
      for (Index r = 0; r < count; ++r) out[r] |= bits[cells[r]];
    }
  }

 private:
  static constexpr std::size_t kMaxAxisBits = 12;

  struct Axis {
    T low = 0, scale = 0;
    std::vector<std::uint32_t> bits{0};  // Each cell's share of the key.
  };

  static void lay_out(Axis& axis, const std::vector<int>& key_bits, double width) {
    for (auto bit = key_bits.rbegin(); bit != key_bits.rend(); ++bit) {
      const std::size_t half = axis.bits.size();
      axis.bits.resize(2 * half);
      for (std::size_t i = 0; i < half; ++i) axis.bits[half + i] = axis.bits[i] | 1U << *bit;
    }
    if (!key_bits.empty()) axis.scale = static_cast<T>(static_cast<double>(axis.bits.size()) / width);
  }

  std::vector<Axis> axes_;
};

// Sorts by the digit at `shift` and the lower ones, but leaves runs of up to `leaf_rows` unsorted.
void sort_digits(std::span<Item> items, int shift, Index leaf_rows, std::vector<Item>& scratch) {
  if (std::ssize(items) <= leaf_rows || shift < 32) return;
  Histogram next{};
  for (const Item item : items) ++next[digit_of(item, shift)];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
  scratch.assign(items.begin(), items.end());
  for (const Item item : scratch) items[next[digit_of(item, shift)]++] = item;
  for (std::uint32_t begin = 0; const std::uint32_t end : next) {
    sort_digits(items.subspan(begin, end - begin), shift - kDigitBits, leaf_rows, scratch);
    begin = end;
  }
}

template <class T>
Buffer<Item> sort_rows(ThreadPool& pool, MatrixView<T> points, Index leaf_rows, std::uint32_t* keys) {
  constexpr int kTopShift = 64 - kDigitBits;
  const ZOrder<T> curve(points);
  const Index grain = std::max<Index>(16384, ceil_div(points.rows, 1024));
  std::vector<Histogram> next(ceil_div(points.rows, grain));
  pool.parallel_for(points.rows, grain, [&](Index begin, Index end, int) {
    for (Index r = begin; r < end; r += kKeyRows)
      curve.keys(&points(r, 0), std::min<Index>(kKeyRows, end - r), keys + r);
    Histogram& counts = next[begin / grain];
    for (Index r = begin; r < end; ++r) ++counts[keys[r] >> (32 - kDigitBits)];
  });

  std::array<std::uint32_t, kBuckets + 1> starts{};
  for (Index b = 0; b < kBuckets; ++b) {
    starts[b + 1] = starts[b];
    for (Histogram& piece : next) starts[b + 1] += std::exchange(piece[b], starts[b + 1]);
  }
  Buffer<Item> items(points.rows);
  pool.parallel_for(points.rows, grain, [&](Index begin, Index end, int) {
    Histogram& at = next[begin / grain];
    for (Index r = begin; r < end; ++r) {
      const Item item = Item{keys[r]} << 32 | static_cast<Item>(r);
      items[at[digit_of(item, kTopShift)]++] = item;
    }
  });
  pool.parallel_for(kBuckets, points.rows > grain ? 2 : kBuckets, [&](Index begin, Index end, int) {
    std::vector<Item> scratch;
    for (Index b = begin; b < end; ++b) {
      sort_digits(items.span().subspan(starts[b], starts[b + 1] - starts[b]), kTopShift - kDigitBits,
                  leaf_rows, scratch);
    }
  });
  return items;
}

// Halves a run `depth` times at its first differing key bit, or until the parts have `limit` rows.
void split(const Item* items, BoxNode run, int depth, Index limit, std::vector<BoxNode>& parts) {
  if (run.count <= limit || depth == 0) return parts.push_back(run);
  const Item* first = items + run.begin;
  const Item differing = (first[0] ^ first[run.count - 1]) >> 32 << 32;
  const Item bit = std::bit_floor(differing);
  const auto left = static_cast<std::uint32_t>(
      bit == 0 ? run.count / 2 : std::partition_point(first, first + run.count, [&](Item item) {
                                   return (item & bit) == 0;
                                 }) - first);
  split(items, {run.begin, left}, depth - 1, limit, parts);
  split(items, {run.begin + left, run.count - left}, depth - 1, limit, parts);
}

}  // namespace

template <class T>
BoxTree build_box_tree(ThreadPool& pool, MatrixView<T> points, Index leaf_rows) {
  const BoxNode all{0, static_cast<std::uint32_t>(points.rows)};
  BoxTree tree{Buffer<std::uint32_t>(points.rows), {}, 1};
  if (points.rows <= leaf_rows) {
    std::iota(tree.order.data(), tree.order.data() + points.rows, 0U);
    tree.nodes.push_back(all);
    return tree;
  }
  const Buffer<Item> items = sort_rows(pool, points, leaf_rows, tree.order.data());
  pool.parallel_for(points.rows, grain_for(1), [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) tree.order[i] = static_cast<std::uint32_t>(items[i]);
  });

  // Roots are the pieces of parallel work. Below them, a node has up to 8 children.
  const Index root_rows =
      std::clamp<Index>(points.rows / (Index{16} * pool.size()), 8 * leaf_rows, 512 * leaf_rows);
  split(items.data(), all, -1, root_rows, tree.nodes);
  tree.roots = std::ssize(tree.nodes);
  for (std::size_t i = 0; i < tree.nodes.size(); ++i) {
    const BoxNode node = tree.nodes[i];
    if (node.count <= leaf_rows) continue;
    const auto halvings = static_cast<int>(std::bit_width(static_cast<Item>((node.count - 1) / leaf_rows)));
    const auto first_child = static_cast<std::uint32_t>(tree.nodes.size());
    split(items.data(), node, (halvings - 1) % 3 + 1, leaf_rows, tree.nodes);
    tree.nodes[i].first_child = first_child;
    tree.nodes[i].children = static_cast<std::uint32_t>(tree.nodes.size()) - first_child;
  }
  return tree;
}

template BoxTree build_box_tree(ThreadPool&, MatrixView<float>, Index);
template BoxTree build_box_tree(ThreadPool&, MatrixView<double>, Index);

}  // namespace botrys::kernels
