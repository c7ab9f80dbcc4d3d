// The scatter matrix: each pair of columns, with their histograms on the diagonal.
#include "host/plots/drawings.h"
#include "host/plots/points.h"

namespace botrys::plots {
namespace {

constexpr Index kUsualColumns = 6, kMostColumns = 8, kMarkerBudget = 10'000, kNameBudget = 2500;
constexpr double kGap = 14;

// Stacked by colour.
void draw_histogram(Figure& figure, const Scene& scene, const Coordinate& values, const Axis& x,
                    double bottom, double height) {
  const Index rows = scene.data.rows(), bins = rows < 100 ? 12 : 24;
  const double width = (x.to() - x.from()) / static_cast<double>(bins);
  std::vector<std::array<double, kColours + 1>> counts(bins);
  std::vector<double> totals(bins);
  for (Index r = 0; r < rows; ++r) {
    const double place = (x(values(r)) - x.from()) / width;
    if (std::isnan(place)) continue;
    const Index bin = std::clamp<Index>(static_cast<Index>(place), 0, bins - 1);
    ++counts[bin][scene.style_of(scene.labels[r]) % kColours + 1], ++totals[bin];
  }
  const double unit = 0.92 * height / std::ranges::max(totals);
  for (Index bin = 0; bin < bins; ++bin) {
    for (double y = bottom, style = -1; const double count : counts[bin]) {
      if (count > 0)
        figure.box(x.from() + static_cast<double>(bin) * width, y, width - 0.6, -count * unit,
                   colour_of(static_cast<Index>(style)));
      y -= count * unit, ++style;
    }
  }
}

// Labels stay within their own panel, so they never meet a neighbour's.
void label_column(Figure& figure, const Axis& x, double bottom, const std::string& name) {
  for (const Axis::Tick& tick : x.ticks()) {
    const double at = x(tick.value), half = text_width(tick.label, kTickSize) / 2 - kGap / 2 + 1;
    figure.line(at, bottom, at, bottom + 4, kInk);
    if (at - half >= x.from() && at + half <= x.to())
      figure.text(at, bottom + 13, tick.label, {.anchor = Anchor::middle});
  }
  figure.text((x.from() + x.to()) / 2, bottom + 31, name, {12, Anchor::middle, x.to() - x.from() + kGap / 2});
}

void label_row(Figure& figure, const Axis& y, double left, const std::string& name) {
  for (const Axis::Tick& tick : y.ticks()) {
    figure.line(left - 4, y(tick.value), left, y(tick.value), kInk);
    figure.text(left - 7, y(tick.value), tick.label, {.anchor = Anchor::end});
  }
  figure.text(kMargin + 6, (y.from() + y.to()) / 2, name,
              {12, Anchor::middle, y.from() - y.to() + kGap / 2, {}, true});
}

}  // namespace

std::string draw_matrix(Scene& scene) {
  View view = scene.column_view(scene.options.columns.empty() ? kUsualColumns : kMostColumns);
  const Index count = std::ssize(view.axes), rows = scene.data.rows(), panels = count * (count - 1) / 2;
  if (count < 2) throw InputError("a scatter matrix needs at least 2 measured columns");
  scene.pin_far_rows(view);
  const bool binned = rows > kMostMarkers || rows * panels > kMarkerBudget;
  const double size = std::max(130.0, 640 / static_cast<double>(count) - kGap), step = size + kGap;
  double left = 0;
  for (const Coordinate& axis : view.axes)
    left = std::max(
        left, kMargin + 26 + Axis(axis.range.padded(0.06), size, 0, Axis::Ticks::round, 30).label_width());
  Figure figure =
      scene.figure("Scatter matrix", std::max(kWidth, left + static_cast<double>(count) * step + kMargin));
  scene.add_legend(figure, !binned);
  const double top = figure.top() + 6, bottom = top + static_cast<double>(count) * step - kGap;
  for (Index a = 0; a < count; ++a) {
    const double from = left + static_cast<double>(a) * step;
    const Axis x(view.axes[a].range.padded(0.06), from, from + size, Axis::Ticks::round, 34);
    label_column(figure, x, bottom, view.axes[a].name);
    for (Index b = a; b < count; ++b) {
      const double above = top + static_cast<double>(b) * step;
      const Axis y(view.axes[b].range.padded(0.06), above + size, above, Axis::Ticks::round, 30);
      figure.box(from, above, size, size, "none", R"( stroke="#999")");
      if (a == 0 && b > 0) label_row(figure, y, left, view.axes[b].name);
      if (a == b) {
        draw_histogram(figure, scene, view.axes[a], x, above + size, size);
        continue;
      }
      const std::vector<Spot> spots = spots_of(scene, [&](Index r) {
        return Spot{static_cast<float>(x(view.axes[a](r))), static_cast<float>(y(view.axes[b](r)))};
      });
      const Spot low{static_cast<float>(from), static_cast<float>(above)},
          high{static_cast<float>(from + size), static_cast<float>(above + size)};
      binned ? draw_cells(figure, scene, spots, low, high)
             : draw_markers(figure, scene, spots, marked_rows(scene, rows), rows <= 60 ? 3 : 2,
                            rows * panels <= kNameBudget);
      ring_pinned_rows(figure, scene, std::array{view.axes[a], view.axes[b]}, spots);
    }
  }
  figure.advance_to(bottom + 44);
  figure.note("The diagonal has each column's histogram. A row is left out wherever it lacks a value.");
  if (binned) figure.note(cells_note(scene));
  if (!view.note.empty()) figure.note(view.note);
  return figure.finish();
}

}  // namespace botrys::plots
