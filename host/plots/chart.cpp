// Curves on one pair of axes.
#include <botrys/plot.h>

#include <algorithm>

#include "host/io/output_file.h"
#include "host/plots/figure.h"

namespace botrys {

namespace {

// Below this, a point is many times as far from the top as the median is.
double floor_of(const Chart& chart) {
  std::vector<double> values;
  for (const Curve& curve : chart.curves)
    std::ranges::copy_if(curve.y, std::back_inserter(values), [](double y) { return std::isfinite(y); });
  std::ranges::sort(values);
  if (!chart.near_top || values.size() < 20 || values[values.size() / 2] == values.back()) return -HUGE_VAL;
  return values.back() - 4 * (values.back() - values[values.size() / 2]);
}

}  // namespace

std::string draw_chart(const Chart& chart, std::string_view subtitle) {
  using namespace plots;
  using Style = Chart::Style;
  Figure figure(chart.title, subtitle);
  Range across, up;
  const double floor = floor_of(chart);
  Index below = 0;
  std::vector<LegendEntry> entries;
  for (const Curve& curve : chart.curves) {
    if (curve.x.size() != curve.y.size()) throw UsageError("a curve needs a y for each x");
    entries.push_back({curve.name, std::ssize(entries)});
    for (const double x : curve.x) across.add(x);
    for (const double y : curve.y)
      up.add(std::isfinite(y) && y >= floor ? y : NAN), below += y < floor ? 1 : 0;
  }
  if (entries.size() > 1 && std::ssize(entries) <= kStyles)
    figure.legend("", entries, chart.style != Style::smooth);
  const bool logarithmic = chart.style == Style::logarithmic,
             whole = !logarithmic && chart.style != Style::smooth;
  if (chart.style == Style::shares) up = {0, 1};
  if (whole) across = {across.low - 0.3, across.high + 0.3};
  const Axis::Ticks ticks = logarithmic ? Axis::Ticks::powers : Axis::Ticks::round;
  const Panel panel = figure.panel(logarithmic ? across : across.padded(0.01),
                                   logarithmic ? up : up.padded(0.05), entries.size() > 4 ? 440 : 320,
                                   {chart.x_label, chart.y_label, whole ? Axis::Ticks::whole : ticks, ticks});
  for (Index style = 0; const Curve& curve : chart.curves) {
    std::vector<std::pair<double, double>> pixels(curve.x.size());
    for (std::size_t i = 0; i < pixels.size(); ++i)
      pixels[i] = {panel.x(curve.x[i]), curve.y[i] < floor ? NAN : panel.y(curve.y[i])};
    if (chart.style != Style::shares) figure.path(pixels, colour_of(style));
    for (std::size_t i = 0; i < pixels.size() && chart.style != Style::smooth; ++i) {
      if (!std::isfinite(pixels[i].second)) continue;
      figure.marker(pixels[i].first, pixels[i].second, style, pixels.size() > 60 ? 2.5 : 4,
                    fmt::format("{}: {:.6g} at {}", curve.name, curve.y[i], curve.x[i]));
    }
    ++style;
  }
  if (chart.chosen && std::isfinite(chart.chosen->second)) {
    figure.add(R"(<circle cx="{:.1f}" cy="{:.1f}" r="10" fill="none" stroke="{}" stroke-width="1.6"/>)",
               panel.x(chart.chosen->first), panel.y(chart.chosen->second), kInk);
    figure.note(fmt::format("The ring marks the fit that was taken, with k = {}.", chart.chosen->first));
  }
  if (!chart.note.empty()) figure.note(chart.note);
  if (below > 0)
    figure.note(fmt::format("Left out for lying far below the rest: {}.", amount(below, "point")));
  return figure.finish();
}

void write_chart(const std::string& path, const Chart& chart, std::string_view subtitle) {
  write_file(path, draw_chart(chart, subtitle));
}

}  // namespace botrys
