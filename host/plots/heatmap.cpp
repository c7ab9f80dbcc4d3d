// The distances between rows, with like rows side by side.
#include <numeric>

#include "host/pairs/space.h"
#include "host/plots/drawings.h"
#include "host/plots/points.h"
#include "host/shuffle.h"

namespace botrys::plots {
namespace {

constexpr Index kMostRows = 270, kMostNamedCells = 50;
constexpr int kHeatShades = 32;
constexpr double kSide = 540, kStrip = 9, kNameWidth = 170;

// In the tree's order, or else by cluster. Of too many, a sample from all along that order.
std::vector<Index> shown_rows(const Scene& scene) {
  std::vector<Index> order =
      scene.findings.tree != nullptr ? scene.findings.tree->leaf_order() : std::vector<Index>();
  if (order.empty()) {
    std::vector<Index> next(scene.groups());
    std::exclusive_scan(scene.sizes.begin(), scene.sizes.end(), next.begin(), Index{0});
    order.resize(scene.labels.size());
    for (Index r = 0; r < std::ssize(order); ++r) order[next[scene.labels[r]]++] = r;
  }
  return items_at<Index>(order, marked_rows(scene, kMostRows));
}

std::vector<double> distances_between(const Scene& scene, std::span<const Index> rows) {
  const Features features = summable_features(scene.runtime(), scene.data.pairs(), {});
  const PairSpace space(scene.runtime(), features,
                        {"a heat map", static_cast<double>(rows.size() * rows.size()), 0, rows});
  std::vector<kernels::Place> places(rows.size());
  std::iota(places.begin(), places.end(), 0);
  std::vector<double> matrix(rows.size() * rows.size());
  space.engine().between(places, {}, matrix.data());
  return matrix;
}

// Without a tree, each cluster's rows take the order of their average linkage.
std::vector<Index> arrangement(const Scene& scene, std::span<const Index> rows,
                               const std::vector<double>& matrix) {
  const Index count = std::ssize(rows);
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (scene.findings.tree != nullptr || count < 3) return order;
  order = hclust(scene.context, {row_major(matrix.data(), count, count), {Metric::Kind::given}},
                 {Linkage::average})
              .tree.leaf_order();
  std::ranges::stable_sort(order, {}, [&](Index i) { return scene.labels[rows[i]]; });
  return order;
}

void draw_strips(Figure& figure, const Scene& scene, std::span<const Index> rows, Spot corner, double size,
                 bool named) {
  Crowd crowd;
  for (Index first = 0, end = 0; first < std::ssize(rows); first = end) {
    const Label j = scene.labels[rows[first]];
    while (end < std::ssize(rows) && scene.labels[rows[end]] == j) ++end;
    const double from = static_cast<double>(first) * size, length = static_cast<double>(end - first) * size;
    figure.box(corner.x - kStrip - 2, corner.y + from, kStrip, length, colour_of(scene.style_of(j)));
    figure.box(corner.x + from, corner.y - kStrip - 2, length, kStrip, colour_of(scene.style_of(j)));
    const double x = named ? corner.x + from + length / 2 : corner.x - kStrip - 8,
                 y = named ? corner.y - kStrip - 11 : corner.y + from + length / 2;
    const double width = std::min(text_width(scene.name_of(j), kTickSize), 100.0);
    if (crowd.claim(x, y, width + 4, kTickSize + 2))
      figure.text(x, y, scene.name_of(j), {kTickSize, named ? Anchor::middle : Anchor::end, 100});
  }
}

}  // namespace

std::string draw_heatmap(Scene& scene) {
  if (scene.data.values.cols() == 0) throw UsageError("a heat map needs the input");
  const std::vector<Index> drawn = shown_rows(scene);
  const std::vector<double> matrix = distances_between(scene, drawn);
  const std::vector<Index> order = arrangement(scene, drawn, matrix), rows = items_at<Index>(drawn, order);
  const Index count = std::ssize(rows);
  const bool named = count <= kMostNamedCells;
  const double largest = std::ranges::max(matrix) > 0 ? std::ranges::max(matrix) : 1;
  double names = 0;
  for (Index i = 0; i < count && named; ++i)
    names = std::max(names, std::min(kNameWidth, text_width(scene.data.row_name(rows[i]), 10)));

  const double size = named ? std::clamp(std::floor(kSide / static_cast<double>(count)), 12.0, 60.0)
                            : std::round(kSide / static_cast<double>(count));
  const double side = size * static_cast<double>(count),
               left = std::round(kMargin + (named ? names : 100) + kStrip + 8);
  Figure figure = scene.figure("Distances between rows", std::max(kWidth, left + side + 60));
  if (scene.groups() <= kColours) scene.add_legend(figure, false);
  const bool given = scene.data.metric.kind == Metric::Kind::given;
  figure.colour_bar({0, largest}, given ? "Distance" : fmt::format("Distance ({})", scene.data.metric.name()),
                    sequential_colour, {1, 0});
  const Spot corner{static_cast<float>(left),
                    static_cast<float>(std::round(figure.top() + kStrip + (named ? 20 : 8)))};
  std::vector<int> cells(count * count);
  for (Index i = 0; i < count * count; ++i)
    cells[i] = std::min(
        kHeatShades - 1,
        static_cast<int>(kHeatShades * matrix[order[i / count] * count + order[i % count]] / largest));
  draw_grid(figure, cells, count, corner, size, [](int shade) {
    return fmt::format(R"(stroke="{}")", sequential_colour(1 - (shade + 0.5) / kHeatShades));
  });
  if (scene.has_clusters()) draw_strips(figure, scene, rows, corner, size, named);
  for (Index i = 0; i < count && named; ++i) {
    const double along = (static_cast<double>(i) + 0.5) * size;
    figure.text(left - kStrip - 8, corner.y + along, scene.data.row_name(rows[i]),
                {10, Anchor::end, kNameWidth});
    figure.text(left + along, corner.y + side + 6, scene.data.row_name(rows[i]),
                {10, Anchor::end, kNameWidth, {}, true});
  }
  figure.advance_to(corner.y + side + names + 10);
  figure.note(scene.findings.tree != nullptr ? "Rows are in the order of the tree's leaves, down and across."
              : scene.has_clusters()
                  ? "Rows are in order of cluster, and within it of average linkage, down and across."
                  : "Rows are in the order of average linkage, down and across.");
  if (count < scene.data.rows())
    figure.note(fmt::format(
        "Only {} of {} are shown, drawn from all along that order, so a small cluster may have none.", count,
        amount(scene.data.rows(), "row")));
  return figure.finish();
}

}  // namespace botrys::plots
