// One SVG picture: a title, a legend, whatever is drawn, and notes at the foot.
#pragma once

#include <fmt/format.h>

#include <span>

#include "host/plots/axis.h"
#include "host/plots/markup.h"
#include "host/plots/palette.h"

namespace botrys::plots {

inline constexpr double kWidth = 760, kMargin = 16;

enum class Anchor { start, middle, end };

struct TextStyle {
  double size = kTickSize;
  Anchor anchor = Anchor::start;
  double width = kWidth - 2 * kMargin;  ///< Longer text is cut, and shows whole under the pointer.
  std::string_view attributes{};
  bool upright = false;  ///< It reads upwards.
};

struct LegendEntry {
  std::string name;
  Index style = 0;
};

struct Panel {
  Axis x, y;
};

struct PanelOptions {
  std::string x_label, y_label;
  Axis::Ticks x_ticks = Axis::Ticks::round, y_ticks = Axis::Ticks::round;
  bool isometric = false;  ///< A unit is as long on both axes.
};

/// Keeps labels off one another.
class Crowd {
 public:
  /// Takes the box around this middle, unless it is taken.
  bool claim(double x, double y, double width, double height);

 private:
  std::vector<std::array<double, 4>> boxes_;
};

class Figure {
 public:
  Figure(std::string_view title, std::string_view subtitle, double width = kWidth);

  /// Where the next thing may begin.
  double top() const { return top_; }
  void advance_to(double y) { top_ = y; }

  /// Markup, in which any text must be escaped already.
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(body_), format, std::forward<Arguments>(arguments)...);
  }

  /// `y` is the middle of the line.
  void text(double x, double y, std::string_view text, const TextStyle& style = {});
  void line(double x1, double y1, double x2, double y2, std::string_view colour,
            std::string_view attributes = {});
  void box(double x, double y, double width, double height, std::string_view fill,
           std::string_view attributes = {});
  void marker(double x, double y, Index style, double radius, std::string_view hint = {},
              std::string_view attributes = {});

  /// A line through pixels, with a gap at NaN.
  void path(std::span<const std::pair<double, double>> points, std::string_view colour,
            std::string_view attributes = {});

  void legend(std::string_view heading, std::span<const LegendEntry> entries, bool with_shapes = true);

  /// A bar of colours along the range, with its label.
  void colour_bar(Range range, std::string_view label, std::string (*colour)(double), Range shares);

  /// Grid lines from `top` to `bottom`, and below them the ticks' labels and the axis's. It advances past
  /// them.
  void horizontal_axis(const Axis& axis, double top, double bottom, std::string_view label);
  void vertical_axis(const Axis& axis, double left, double right, double label_x, std::string_view label);

  /// Both axes, across the whole width.
  Panel panel(Range x, Range y, double height, const PanelOptions& options);

  void note(std::string text) { notes_.push_back(std::move(text)); }

  std::string finish();

 private:
  std::string title_, body_;
  double width_, top_ = 40;
  std::vector<std::string> notes_;
};

inline constexpr std::string_view kDashed = R"( stroke-dasharray="5 4")";

}  // namespace botrys::plots
