#include "host/plots/points.h"

#include "host/shuffle.h"

#include <unordered_map>

namespace botrys::plots {
namespace {

constexpr float kCell = 3;
constexpr int kShades = 4;
constexpr Index kMostNames = 200;

// The vote of Boyer and Moore (1981): it ends with the majority, if there is one.
struct Cell {
  Index rows = 0, lead = 0;
  Label leader = 0;

  void add(Label label) {
    leader = lead == 0 ? label : leader;
    lead += label == leader ? 1 : -1;
    ++rows;
  }
};

// For each row, the fraction of the rows in its square of the plot that are of its cluster.
std::vector<float> compute_local_purities(const Scene& scene, std::span<const Spot> spots) {
  constexpr double kSquarePixels = 28;
  const auto get_square = [&](Index r) {
    const auto to_index = [](double pixels) {
      return static_cast<Index>(std::isnan(pixels) ? 0 : std::clamp(pixels / kSquarePixels, 0.0, 255.0));
    };
    return to_index(spots[r].x) << 8 | to_index(spots[r].y);
  };
  std::vector<float> totals(1 << 16);
  std::unordered_map<Index, float> counts;
  for (Index r = 0; r < std::ssize(spots); ++r) {
    ++totals[get_square(r)];
    ++counts[Index{scene.labels[r]} << 16 | get_square(r)];
  }
  std::vector<float> purities(spots.size());
  for (Index r = 0; r < std::ssize(spots); ++r)
    purities[r] = counts[Index{scene.labels[r]} << 16 | get_square(r)] / totals[get_square(r)];
  return purities;
}

}  // namespace

std::vector<Spot> spots_of(const Scene& scene, const std::function<Spot(Index)>& place) {
  std::vector<Spot> spots(scene.labels.size());
  scene.runtime().pool().parallel_for(std::ssize(spots), 16384, [&](Index begin, Index end, int) {
    for (Index r = begin; r < end; ++r) spots[r] = place(r);
  });
  return spots;
}

std::vector<Index> marked_rows(const Scene& scene, Index most) {
  return spread_sample(std::ssize(scene.labels), most, kernels::RandomStream(scene.options.seed));
}

double marker_radius(Index count) { return count <= 60 ? 4.5 : count <= 500 ? 3.5 : count <= 1500 ? 2.5 : 2; }

void draw_markers(Figure& figure, const Scene& scene, std::span<const Spot> spots,
                  std::span<const Index> rows, double radius, bool named,
                  const std::function<std::string(Index)>& attributes) {
  figure.add(R"(<g class="rows" fill-opacity=".8">)");
  for (const Index r : rows) {
    if (std::isnan(spots[r].x + spots[r].y)) continue;
    figure.marker(spots[r].x, spots[r].y, scene.style_of(scene.labels[r]), radius,
                  named ? scene.hint_for(r) : "", attributes ? attributes(r) : "");
  }
  figure.add("</g>\n");
}

void ring_pinned_rows(Figure& figure, const Scene& scene, std::span<const Coordinate> axes,
                      std::span<const Spot> spots, const std::function<std::string(Index)>& attributes) {
  constexpr double kRadius = 6.5;
  Crowd crowd;
  for (const Coordinate& axis : axes) {
    for (const Index r : axis.pinned) {
      if (std::isnan(spots[r].x + spots[r].y) || !crowd.claim(spots[r].x, spots[r].y, kRadius, kRadius))
        continue;
      figure.add(R"(<path d="M{:.1f} {:.1f}{}" fill="none" stroke="{}" pointer-events="none"{}/>)"
                 "\n",
                 spots[r].x, spots[r].y, shape_of(0, kRadius), colour_of(scene.style_of(scene.labels[r])),
                 attributes ? attributes(r) : "");
    }
  }
}

void draw_grid(Figure& figure, std::span<const int> cells, Index width, Spot corner, double size,
               const std::function<std::string(int)>& paint) {
  std::map<int, std::string> paths;
  for (Index first = 0, end = 0; first < std::ssize(cells); first = end) {
    for (++end; end % width != 0 && cells[end] == cells[first];) ++end;
    if (cells[first] >= 0)
      paths[cells[first]] += fmt::format("M{} {}h{}", first % width, first / width, end - first);
  }
  figure.add(
      R"svg(<g transform="translate({:.2f} {:.2f}) scale({:.4f})" shape-rendering="crispEdges" pointer-events="none">)svg",
      corner.x, corner.y + size / 2, size);
  for (const auto& [cell, path] : paths) figure.add("<path {} d=\"{}\"/>\n", paint(cell), path);
  figure.add("</g>\n");
}

void draw_cells(Figure& figure, const Scene& scene, std::span<const Spot> spots, Spot low, Spot high) {
  const auto width = static_cast<Index>((high.x - low.x) / kCell) + 1,
             height = static_cast<Index>((high.y - low.y) / kCell) + 1;
  std::vector<Cell> cells(width * height);
  for (std::size_t r = 0; r < spots.size(); ++r) {
    if (std::isnan(spots[r].x + spots[r].y)) continue;
    const Index x = std::clamp<Index>(static_cast<Index>((spots[r].x - low.x) / kCell), 0, width - 1),
                y = std::clamp<Index>(static_cast<Index>((spots[r].y - low.y) / kCell), 0, height - 1);
    cells[y * width + x].add(scene.labels[r]);
  }
  const double fullest = std::log(static_cast<double>(std::ranges::max(cells, {}, &Cell::rows).rows) + 1);
  std::vector<int> paints(cells.size(), -1);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].rows == 0) continue;
    const auto shade = static_cast<int>(kShades * std::log(static_cast<double>(cells[i].rows)) / fullest);
    paints[i] = static_cast<int>(scene.style_of(cells[i].leader) % kColours + 1) * kShades + shade;
  }
  draw_grid(figure, paints, width, low, kCell, [](int paint) {
    return fmt::format(R"(stroke="{}" stroke-opacity="{:.1f}")", colour_of(paint / kShades - 1),
                       0.4 + 0.2 * (paint % kShades));
  });
}

std::string cells_note(const Scene& scene) {
  return fmt::format("Single rows are not shown: all {} are binned in cells, darker where there are more.{}",
                     fmt::group_digits(scene.data.rows()),
                     scene.has_clusters()
                         ? " A cell has the colour of its majority, or without one, of one of its clusters."
                         : "");
}

void name_clusters(Figure& figure, const Scene& scene, std::span<const Spot> spots, Range across,
                   const std::function<std::string(Index)>& attributes) {
  if (!scene.has_clusters()) return;
  // The name goes on the cluster's row that is nearest to its mean, among those that other clusters do not
  // surround.
  const std::vector<float> purities = compute_local_purities(scene, spots);
  std::vector<std::array<double, 3>> sums(scene.groups());
  std::vector<std::pair<double, Index>> nearest(scene.groups(), {HUGE_VAL, -1});
  for (std::size_t r = 0; r < spots.size(); ++r) {
    std::array<double, 3>& sum = sums[scene.labels[r]];
    if (!std::isnan(spots[r].x + spots[r].y)) sum = {sum[0] + spots[r].x, sum[1] + spots[r].y, sum[2] + 1};
  }
  for (Index r = 0; r < std::ssize(spots); ++r) {
    const auto& [x, y, count] = sums[scene.labels[r]];
    const double gap = std::pow(spots[r].x * count - x, 2) + std::pow(spots[r].y * count - y, 2);
    const double rank = gap / (count * count) + (purities[r] < 0.9F ? 1e8 * (1 - purities[r]) : 0);
    if (purities[r] > 0.5F && rank < nearest[scene.labels[r]].first) nearest[scene.labels[r]] = {rank, r};
  }
  Crowd crowd;
  Index unnamed =
      std::ranges::count_if(scene.sizes, [](Index size) { return size > 0; }) - (scene.outliers < 0 ? 0 : 1);
  for (const Label j : scene.largest_groups(kMostNames)) {
    const Index row = nearest[j].second;
    if (row < 0 || j == scene.outliers) continue;
    const std::string name = fitted(scene.name_of(j), kTickSize, 110),
                      extra = attributes ? attributes(row) : "";
    const double width = 1.1 * text_width(name, kTickSize) + 4,
                 x = std::clamp<double>(spots[row].x, across.low + width / 2, across.high - width / 2);
    const double y = spots[row].y - (scene.sizes[j] < 20 ? 11 : 0);
    if (!crowd.claim(x, y, width, kTickSize + 3)) continue;
    const std::string style =
        extra +
        R"( font-weight="bold" stroke="#fff" stroke-width="3" stroke-linejoin="round" paint-order="stroke" pointer-events="none")";
    figure.text(x, y, name, {.anchor = Anchor::middle, .attributes = style});
    --unnamed;
  }
  if (unnamed > 0)
    figure.note(fmt::format("There was no room for the labels of {}.", amount(unnamed, "cluster")));
}

}  // namespace botrys::plots
