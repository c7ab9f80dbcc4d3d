// Each cluster's silhouette widths, sorted.
#include "host/plots/drawings.h"

namespace botrys::plots {
namespace {

constexpr Index kMostBands = 150, kMostNamedBars = 60;
constexpr double kNamedHeight = 13, kBodyHeight = 420, kLeastHeight = 13, kBandGap = 4, kBarNameWidth = 200;

using Widths = std::vector<std::pair<double, Index>>;  // With their rows.

// Of many widths, about two to a pixel, with the first and the last.
void draw_outline(Figure& figure, const Widths& widths, const Axis& x, double top, double height,
                  Index style) {
  const Index count = std::ssize(widths), steps = std::min(count, static_cast<Index>(2 * height));
  figure.add(R"(<path fill="{}" d="M{:.1f} {:.1f})", colour_of(style), x(0), top);
  for (Index i = 0; i < steps; ++i) {
    figure.add("H{:.1f}V{:.2f}", x(widths[steps > 1 ? i * (count - 1) / (steps - 1) : 0].first),
               top + height * static_cast<double>(i + 1) / static_cast<double>(steps));
  }
  figure.add("H{:.1f}z\"/>\n", x(0));
}

void draw_named(Figure& figure, const Scene& scene, const Widths& widths, const Axis& x, double y,
                Index style) {
  for (const auto& [width, row] : widths) {
    figure.box(x(0), y, x(width) - x(0), kNamedHeight - 1, colour_of(style));
    figure.text(x.from() - 8, y + kNamedHeight / 2, scene.data.row_name(row),
                {10, Anchor::end, kBarNameWidth});
    y += kNamedHeight;
  }
}

}  // namespace

std::string draw_silhouette(Scene& scene) {
  if (!scene.has_clusters() || scene.data.values.cols() == 0)
    throw UsageError("a silhouette needs clusters and the input");
  const SilhouetteResult& result = scene.silhouette();
  const Index rows = scene.data.rows();
  const bool named = rows <= kMostNamedBars && result.sampled == 0;
  Figure figure = scene.figure("Silhouette widths");
  std::vector<Label> clusters = scene.largest_groups(kMostBands, &figure);
  std::erase(clusters, scene.outliers);
  std::vector<Widths> widths(scene.groups());
  Range range{0, 1};
  double left = kMargin + 12, right = 0, total = 0;
  for (Index r = 0; r < rows; ++r) {
    if (std::isnan(result.widths[r])) continue;
    widths[scene.labels[r]].emplace_back(result.widths[r], r);
    range.add(result.widths[r] - 0.02);
    if (named)
      left = std::max(left, kMargin + 8 + std::min(kBarNameWidth, text_width(scene.data.row_name(r), 10)));
  }
  const auto caption = [&](Label j) {
    const double mean = result.cluster_averages[j];
    return fmt::format("{}: {}, {}", fitted(scene.title_of(j), kTickSize, 130), amount(scene.sizes[j], "row"),
                       std::isnan(mean) ? "no mean" : fmt::format("mean {:.2f}", mean));
  };
  const auto height = [&](Label j) {
    const auto size = static_cast<double>(scene.sizes[j]);
    return named ? kNamedHeight * size
                 : std::max(kLeastHeight, kBodyHeight * size / static_cast<double>(rows));
  };
  for (const Label j : clusters)
    right = std::max(right, text_width(caption(j), kTickSize)), total += height(j) + kBandGap;

  const Axis x(range, left, kWidth - kMargin - right - 10);
  const double top = figure.top() + 20;
  figure.horizontal_axis(x, top, top + total, "Silhouette width");
  for (double y = top; const Label j : clusters) {
    std::ranges::stable_sort(widths[j], std::greater(), &Widths::value_type::first);
    named ? draw_named(figure, scene, widths[j], x, y, j)
          : draw_outline(figure, widths[j], x, y, height(j), j);
    figure.text(x.to() + 10, y + height(j) / 2, caption(j));
    y += height(j) + kBandGap;
  }
  figure.line(x(0), top, x(0), top + total, kInk);
  figure.line(x(result.average), top - 4, x(result.average), top + total, "#fff");
  figure.line(x(result.average), top - 4, x(result.average), top + total, kInk, kDashed);
  const std::string average =
      result.sampled > 0 ? fmt::format("average {:.3f} ± {:.3f}", result.average, result.standard_error)
                         : fmt::format("average {:.3f}", result.average);
  figure.text(std::max(x(result.average), text_width(average, kTickSize) / 2), top - 12, average,
              {.anchor = Anchor::middle});
  figure.note("Near 1, a row lies well inside its cluster; below 0, it is nearer to another.");
  if (result.sampled > 0)
    figure.note(
        fmt::format("Only {} random rows are shown, each measured against all {}; ± is the standard error.",
                    fmt::group_digits(result.sampled), fmt::group_digits(rows)));
  if (scene.outliers >= 0)
    figure.note(
        fmt::format("Left out for being in no cluster: {}.", amount(scene.sizes[scene.outliers], "row")));
  return figure.finish();
}

}  // namespace botrys::plots
