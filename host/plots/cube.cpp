// The rows on three axes, in parallel projection. On a page, each thing carries its place in the cube, so
// that the page's script can turn it by the formula of Camera.
#include "host/plots/drawings.h"
#include "host/plots/points.h"

namespace botrys::plots {
namespace {

// The cube runs from -1 to 1, and the last axis is upright.
using Place = std::array<double, 3>;

constexpr double kYaw = 0.55, kPitch = 0.38, kRadius = 150, kHalfHeight = 275;
constexpr Index kTurningRows = 2500;

struct Camera {
  double x, y;

  Spot operator()(const Place& p) const {
    const double depth = p[0] * std::sin(kYaw) + p[1] * std::cos(kYaw);
    return {static_cast<float>(x + kRadius * (p[0] * std::cos(kYaw) - p[1] * std::sin(kYaw))),
            static_cast<float>(y - kRadius * (p[2] * std::cos(kPitch) + depth * std::sin(kPitch)))};
  }
};

class Cube {
 public:
  Cube(Scene& scene, Medium medium)
      : scene_(scene),
        turns_(medium == Medium::page),
        view_(scene.view(3)),
        figure_(scene.figure(view_.title + " in 3-D")) {
    if (view_.axes.size() < 3)
      throw InputError(fmt::format("a 3-D view needs 3 axes, and there {} only {}",
                                   view_.axes.size() == 1 ? "is" : "are", view_.axes.size()));
    scene.pin_far_rows(view_);
    for (const Coordinate& axis : view_.axes)
      axes_.emplace_back(axis.range.padded(), 2 * kRadius, 0, Axis::Ticks::round, 60);
  }

  std::string draw() {
    const Index rows = scene_.data.rows();
    const bool binned = rows > kMostMarkers && !turns_;
    scene_.add_legend(figure_, !binned);
    camera_ = {kWidth / 2, figure_.top() + kHalfHeight - 45};
    figure_.advance_to(camera_.y + kHalfHeight);
    figure_.add(R"(<g class="cube" data-camera="{} {} {} {} {}">)", camera_.x, camera_.y, kRadius, kYaw,
                kPitch);
    draw_edges();
    const std::vector<Spot> spots = spots_of(scene_, [&](Index r) { return camera_(place_of(r)); });
    const auto place = [&](Index r) { return mark(place_of(r)); };
    if (binned) {
      const auto corner = [&](double side) {
        return Spot{static_cast<float>(camera_.x + side * kHalfHeight),
                    static_cast<float>(camera_.y + side * kHalfHeight)};
      };
      draw_cells(figure_, scene_, spots, corner(-1), corner(1));
      figure_.note(cells_note(scene_));
    } else {
      const std::vector<Index> shown = marked_rows(scene_, turns_ ? kTurningRows : rows);
      draw_markers(figure_, scene_, spots, shown, marker_radius(rows), true, place);
      if (std::ssize(shown) < rows)
        figure_.note(fmt::format("These are {} random rows of {}.", fmt::group_digits(shown.size()),
                                 fmt::group_digits(rows)));
    }
    ring_pinned_rows(figure_, scene_, view_.axes, spots, place);
    if (binned || scene_.groups() > kSafeColours) name_clusters(figure_, scene_, spots, {0, kWidth}, place);
    draw_labels();
    figure_.add("</g>\n");
    figure_.note(turns_ ? "Drag to turn it, or use the arrow keys. Each axis has its own scale."
                        : "Each axis has its own scale.");
    if (!view_.note.empty()) figure_.note(view_.note);
    return figure_.finish();
  }

 private:
  double along(Index axis, double value) const { return 1 - axes_[axis](value) / kRadius; }
  Place place_of(Index row) const {
    return {along(0, view_.axes[0](row)), along(1, view_.axes[1](row)), along(2, view_.axes[2](row))};
  }

  std::string mark(const Place& p, std::string_view name = "at") const {
    return turns_ ? fmt::format(R"( data-{}="{:.3f} {:.3f} {:.3f}")", name, p[0], p[1], p[2]) : "";
  }

  void line(const Place& from, const Place& to, std::string_view colour) {
    const Spot a = camera_(from), b = camera_(to);
    figure_.line(a.x, a.y, b.x, b.y, colour, mark(from) + mark(to, "to"));
  }

  // On the edge that carries an axis's labels, or `out` from it.
  static Place beside(Index axis, double at, double out) {
    return axis == 0   ? Place{at, -1 - out, -1 - out / 3}
           : axis == 1 ? Place{-1 - out, at, -1 - out / 3}
                       : Place{-1 - out, 1 + out / 2, at};
  }

  void draw_edges() {
    for (Index axis = 0; axis < 3; ++axis) {
      for (const auto& [u, v] : {std::pair(-1, -1), {-1, 1}, {1, -1}, {1, 1}}) {
        Place from{}, to{};
        from[(axis + 1) % 3] = to[(axis + 1) % 3] = u, from[(axis + 2) % 3] = to[(axis + 2) % 3] = v,
                          from[axis] = -1, to[axis] = 1;
        line(from, to, "#ccc");
      }
      line(beside(axis, -1, 0), beside(axis, 1, 0), kInk);
      for (const Axis::Tick& tick : axes_[axis].ticks())
        line(beside(axis, along(axis, tick.value), 0), beside(axis, along(axis, tick.value), 0.05), kInk);
    }
  }

  void draw_labels() {
    Crowd crowd;
    const auto label = [&](const Place& p, const std::string& text, double size, Anchor anchor, double room) {
      const Spot spot = camera_(p);
      const double width = std::min(text_width(text, size), room);
      if (crowd.claim(spot.x + width / 2 * (1 - static_cast<int>(anchor)), spot.y, width + 4, size + 3))
        figure_.text(spot.x, spot.y, text, {size, anchor, room, mark(p)});
    };
    label(beside(0, 0.1, 0.62), view_.axes[0].name, 12, Anchor::start, 240);
    label(beside(1, -0.3, 0.5), view_.axes[1].name, 12, Anchor::end, 190);
    label(beside(2, 1.22, -0.1), view_.axes[2].name, 12, Anchor::end, 170);
    for (Index axis = 0; axis < 3; ++axis) {
      for (const Axis::Tick& tick : axes_[axis].ticks())
        label(beside(axis, along(axis, tick.value), axis == 2 ? 0.06 : 0.13), tick.label, kTickSize,
              axis == 0 ? Anchor::start : Anchor::end, 150);
    }
  }

  Scene& scene_;
  bool turns_;
  View view_;
  Figure figure_;
  std::vector<Axis> axes_;
  Camera camera_{};
};

}  // namespace

std::string draw_cube(Scene& scene, Medium medium) { return Cube(scene, medium).draw(); }

}  // namespace botrys::plots
