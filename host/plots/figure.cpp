#include "host/plots/figure.h"

#include <algorithm>

namespace botrys::plots {
namespace {

constexpr double kLabelSize = 12, kLegendWidth = 200, kHintWidth = 700;
constexpr std::string_view kFaint = R"( fill="#555")";

std::string hint_of(std::string_view text) {
  return fmt::format("<title>{}</title>", escaped(fitted(text, 10, kHintWidth)));
}

Range stretched(Range range, double span) {
  const double more = std::max(0.0, span - range.span()) / 2;
  return {range.low - more, range.high + more};
}

}  // namespace

bool Crowd::claim(double x, double y, double width, double height) {
  const auto touches = [&](const std::array<double, 4>& box) {
    return 2 * std::abs(box[0] - x) < box[2] + width && 2 * std::abs(box[1] - y) < box[3] + height;
  };
  if (std::ranges::any_of(boxes_, touches)) return false;
  boxes_.push_back({x, y, width, height});
  return true;
}

Figure::Figure(std::string_view title, std::string_view subtitle, double width)
    : title_(title), width_(width) {
  text(kMargin, 22, title, {.size = 16, .width = 0.9 * width, .attributes = R"( font-weight="bold")"});
  if (subtitle.empty()) return;
  text(kMargin, 42, subtitle, {.size = kLabelSize, .attributes = kFaint});
  top_ = 58;
}

void Figure::text(double x, double y, std::string_view text, const TextStyle& style) {
  const std::string shown = fitted(text, style.size, style.width);
  add(R"(<text x="{:.1f}" y="{:.1f}" dy=".35em" font-size="{}"{}{})", x, y, style.size,
      std::array{"", R"( text-anchor="middle")", R"( text-anchor="end")"}.at(
          static_cast<std::size_t>(style.anchor)),
      style.attributes);
  if (style.upright) add(R"svg( transform="rotate(-90 {:.1f} {:.1f})")svg", x, y);
  add(">{}{}</text>\n", escaped(shown), shown == text ? "" : hint_of(text));
}

void Figure::line(double x1, double y1, double x2, double y2, std::string_view colour,
                  std::string_view attributes) {
  add(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" stroke="{}"{}/>)"
      "\n",
      x1, y1, x2, y2, colour, attributes);
}

void Figure::box(double x, double y, double width, double height, std::string_view fill,
                 std::string_view attributes) {
  add(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"{}/>)"
      "\n",
      std::min(x, x + width), std::min(y, y + height), std::abs(width), std::abs(height), fill, attributes);
}

void Figure::marker(double x, double y, Index style, double radius, std::string_view hint,
                    std::string_view attributes) {
  add(R"(<path d="M{:.1f} {:.1f}{}" fill="{}"{})", x, y, shape_of(style, radius), colour_of(style),
      attributes);
  hint.empty() ? add("/>\n") : add(">{}</path>\n", hint_of(hint));
}

void Figure::path(std::span<const std::pair<double, double>> points, std::string_view colour,
                  std::string_view attributes) {
  add(R"(<path fill="none" stroke="{}" stroke-width="1.6" stroke-linejoin="round" pointer-events="none"{} d=")",
      colour, attributes);
  for (bool drawing = false; const auto& [x, y] : points) {
    if (std::isfinite(x + y)) add("{}{:.1f} {:.1f}", drawing ? 'L' : 'M', x, y);
    drawing = std::isfinite(x + y);
  }
  add("\"/>\n");
}

void Figure::legend(std::string_view heading, std::span<const LegendEntry> entries, bool with_shapes) {
  double x = kMargin, y = top_ + 8;
  if (!heading.empty()) {
    text(x, y, heading, {.size = kLabelSize, .width = kLegendWidth, .attributes = kFaint});
    x += std::min(text_width(heading, kLabelSize), kLegendWidth) + 10;
  }
  for (const double indent = x; const LegendEntry& entry : entries) {
    const double width = 16 + std::min(text_width(entry.name, kLabelSize), kLegendWidth);
    if (x + width > width_ - kMargin) x = indent, y += 18;
    with_shapes ? marker(x + 5, y, entry.style, 4.5) : box(x, y - 5, 10, 10, colour_of(entry.style));
    text(x + 15, y, entry.name, {.size = kLabelSize, .width = kLegendWidth});
    x += width + 12;
  }
  top_ = y + 18;
}

void Figure::colour_bar(Range range, std::string_view label, std::string (*colour)(double), Range shares) {
  constexpr int kSteps = 50;
  constexpr double kStep = 6, kLeft = kMargin + 24;
  const Axis axis(range, kLeft, kLeft + kSteps * kStep);
  for (int i = 0; i < kSteps; ++i)
    box(kLeft + i * kStep, top_ + 4, kStep + 0.5, 10,
        colour(shares.low + shares.span() * (i + 0.5) / kSteps));
  for (const Axis::Tick& tick : axis.ticks()) {
    line(axis(tick.value), top_ + 14, axis(tick.value), top_ + 17, kInk);
    text(axis(tick.value), top_ + 25, tick.label, {.anchor = Anchor::middle});
  }
  text(axis.to() + 14, top_ + 9, label, {.size = kLabelSize, .width = width_ - axis.to() - 30});
  top_ += 40;
}

void Figure::horizontal_axis(const Axis& axis, double top, double bottom, std::string_view label) {
  for (const Axis::Tick& tick : axis.ticks()) {
    const double x = axis(tick.value), half = text_width(tick.label, kTickSize) / 2;
    line(x, top, x, bottom, kGrid);
    line(x, bottom, x, bottom + 4, kInk);
    if (x + half < std::min(width_, axis.to() + 22) && x - half > axis.from() - 22)
      text(x, bottom + 14, tick.label, {.anchor = Anchor::middle});
  }
  line(axis.from(), bottom, axis.to(), bottom, kInk);
  text((axis.from() + axis.to()) / 2, bottom + 33, label,
       {kLabelSize, Anchor::middle, axis.to() - axis.from()});
  top_ = bottom + 46;
}

void Figure::vertical_axis(const Axis& axis, double left, double right, double label_x,
                           std::string_view label) {
  for (const Axis::Tick& tick : axis.ticks()) {
    const double y = axis(tick.value);
    line(left, y, right, y, kGrid);
    line(left - 4, y, left, y, kInk);
    text(left - 7, y, tick.label, {.anchor = Anchor::end});
  }
  line(left, axis.from(), left, axis.to(), kInk);
  text(label_x, (axis.from() + axis.to()) / 2, label,
       {kLabelSize, Anchor::middle, axis.from() - axis.to(), {}, true});
}

Panel Figure::panel(Range x, Range y, double height, const PanelOptions& options) {
  const double top = top_ + 6, right = width_ - 2 * kMargin, roughly = right - 90;
  if (options.isometric) {
    height = std::clamp(roughly * y.span() / x.span(), height / 2, height);
    y = stretched(y, x.span() * height / roughly);
  }
  const Axis vertical(y, top + height, top, options.y_ticks);
  const double left = kMargin + 26 + vertical.label_width();
  if (options.isometric) x = stretched(x, y.span() * (right - left) / height);
  const Axis horizontal(x, left, right, options.x_ticks, options.x_ticks == Axis::Ticks::whole ? 26 : 56);
  vertical_axis(vertical, left, right, kMargin + 6, options.y_label);
  horizontal_axis(horizontal, top, top + height, options.x_label);
  return {horizontal, vertical};
}

std::string Figure::finish() {
  for (const std::string& note : notes_) {
    for (const std::string& line : wrapped(note, kTickSize, width_ - 2 * kMargin)) {
      text(kMargin, top_ + 10, line, {.width = width_, .attributes = kFaint});
      top_ += 15;
    }
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" role="img" aria-label="{2}" )"
      R"(font-family="Helvetica, Arial, 'Liberation Sans', sans-serif" fill="{3}">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="#fff"/>)"
      "\n{4}</svg>\n",
      width_, top_ + 14, escaped(title_), kInk, body_);
}

}  // namespace botrys::plots
