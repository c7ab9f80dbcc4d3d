// The rows on two axes, alone or under a mixture's ellipses.
#include <numbers>
#include <numeric>

#include "host/plots/drawings.h"
#include "host/plots/points.h"

namespace botrys::plots {
namespace {

using Outline = std::vector<std::pair<double, double>>;

constexpr Index kMostNamedRows = 40, kMostEllipses = 300, kHoverRows = 1000;

void name_rows(Figure& figure, const Scene& scene, std::span<const Spot> spots, const Panel& panel) {
  Crowd crowd;
  for (const Spot& spot : spots) crowd.claim(spot.x, spot.y, 7, 7);
  Index unnamed = 0;
  for (Index r = 0; r < std::ssize(spots); ++r) {
    const std::string name = fitted(scene.data.row_name(r), 10, 130);
    const double width = text_width(name, 10);
    const auto placed = [&](std::pair<double, double> shift) {
      const double x = spots[r].x + shift.first * (width / 2 + 7), y = spots[r].y + shift.second * 12;
      if (!(x - width / 2 > panel.x.from() && x + width / 2 < kWidth && y < panel.y.from() - 6 &&
            y > panel.y.to() - 4) ||
          !crowd.claim(x, y, width, 12))
        return false;
      figure.text(x, y, name,
                  {.size = 10, .anchor = Anchor::middle, .attributes = R"( pointer-events="none")"});
      return true;
    };
    unnamed += std::ranges::any_of(Outline{{1, 0}, {-1, 0}, {0, -1}, {0, 1}}, placed) ? 0 : 1;
  }
  if (unnamed > 0) figure.note(fmt::format("There was no room for the names of {}.", amount(unnamed, "row")));
}

std::string draw_plane(Scene& scene, View view, std::span<const Outline> outlines, Medium medium) {
  const Index rows = scene.data.rows();
  if (view.axes.empty()) throw InputError("there is no measured column to plot");
  const bool flat = view.axes.size() == 1, binned = rows > kMostMarkers;
  if (outlines.empty()) scene.pin_far_rows(view);
  if (flat) view.axes.push_back({"Row", {}, 0, {}, {0, static_cast<double>(rows - 1)}});
  Figure figure = scene.figure(view.title);
  scene.add_legend(figure, !binned);
  Range across = view.axes[0].range, up = view.axes[1].range;
  for (const Outline& outline : outlines) {
    for (const auto& [x, y] : outline) across.add(x), up.add(y);
  }
  const bool isometric = view.projection != nullptr && !flat && 8 * up.span() > across.span();
  if (view.projection != nullptr && !flat && !isometric)
    figure.note("The upright axis is stretched, so distances are not to scale.");
  const Panel panel = figure.panel(across.padded(), up.padded(0.05), 480,
                                   {view.axes[0].name, view.axes[1].name, Axis::Ticks::round,
                                    flat ? Axis::Ticks::whole : Axis::Ticks::round, isometric});
  const std::vector<Spot> spots = spots_of(scene, [&](Index r) {
    return Spot{static_cast<float>(panel.x(view.axes[0](r))), static_cast<float>(panel.y(view.axes[1](r)))};
  });
  if (binned) {
    draw_cells(figure, scene, spots, {static_cast<float>(panel.x.from()), static_cast<float>(panel.y.to())},
               {static_cast<float>(panel.x.to()), static_cast<float>(panel.y.from())});
    figure.note(cells_note(scene) + (medium == Medium::page ? " The markers are 1,000 random rows." : ""));
  }
  if (!binned || medium == Medium::page)
    draw_markers(figure, scene, spots, marked_rows(scene, binned ? kHoverRows : rows), marker_radius(rows),
                 true);
  ring_pinned_rows(figure, scene, view.axes, spots);
  for (Label j = 0; j < std::ssize(outlines); ++j) {
    Outline pixels = outlines[j];
    for (auto& [x, y] : pixels) x = panel.x(x), y = panel.y(y);
    if (binned) figure.path(pixels, "#fff", R"( style="stroke-width:3.6")");
    figure.path(pixels, colour_of(j));
  }
  if (rows <= kMostNamedRows && scene.data.id_column && scene.groups() <= kStyles) {
    name_rows(figure, scene, spots, panel);
  } else if (binned || scene.groups() > kSafeColours) {
    name_clusters(figure, scene, spots, {panel.x.from(), panel.x.to()});
  }
  if (const auto gaps = std::ranges::count_if(spots, [](Spot spot) { return std::isnan(spot.x + spot.y); });
      gaps > 0)
    figure.note(fmt::format("Left out for a missing cell: {}.", amount(gaps, "row")));
  if (!view.note.empty()) figure.note(view.note);
  return figure.finish();
}

// An axis of the view, as a linear function of the space that was clustered.
struct Direction {
  std::vector<std::pair<Index, double>> terms;
  double offset = 0;

  Direction(const View& view, Index axis) {
    const Coordinate& coordinate = view.axes[axis];
    if (view.projection == nullptr) {
      terms.emplace_back(coordinate.column, coordinate.scale.scale);
      offset = coordinate.scale.location;
      return;
    }
    const Projection& projection = *view.projection;
    if (projection.coefficients.empty())
      throw UsageError("ellipses need columns, pca or canonical as the view");
    for (Index c = 0; c < std::ssize(projection.means); ++c) {
      terms.emplace_back(c, projection.coefficients[c * projection.coordinates.cols() + axis]);
      offset -= terms.back().second * projection.means[c];
    }
  }

  double mean(const Mixture& mixture, Index j) const {
    double sum = offset;
    for (const auto& [c, factor] : terms) sum += factor * mixture.means[j * mixture.cols + c];
    return sum;
  }

  double covariance(const Mixture& mixture, Index j, const Direction& other) const {
    double sum = 0;
    for (const auto& [a, factor] : terms) {
      for (const auto& [b, other_factor] : other.terms)
        sum += factor * other_factor * mixture.covariance(j, a, b);
    }
    return sum;
  }
};

// A normal distribution in the plane has 95% of its mass within this many standard deviations.
Outline ellipse(const Mixture& mixture, Index j, const Direction& x, const Direction& y) {
  constexpr int kSteps = 72;
  const double reach = std::sqrt(-2 * std::log(0.05)), a = std::sqrt(x.covariance(mixture, j, x)),
               b = x.covariance(mixture, j, y) / a,
               c = std::sqrt(std::max(0.0, y.covariance(mixture, j, y) - b * b));
  Outline outline(kSteps + 1, {x.mean(mixture, j), y.mean(mixture, j)});
  for (int i = 0; i <= kSteps; ++i) {
    const double angle = 2 * std::numbers::pi * i / kSteps;
    outline[i].first += reach * a * std::cos(angle);
    outline[i].second += reach * (b * std::cos(angle) + c * std::sin(angle));
  }
  return outline;
}

Chart densities(const Scene& scene, const View& view) {
  constexpr int kSteps = 80;
  const Mixture& mixture = *scene.findings.mixture;
  const Direction x(view, 0);
  Chart chart{PlotKind::ellipses,
              "Components of the mixture",
              view.axes[0].name,
              "Weight times density",
              {},
              {},
              "On one axis, a component is a curve.",
              Chart::Style::smooth};
  for (Label j = 0; j < std::min(mixture.k, kMostEllipses); ++j) {
    const double spread = std::sqrt(x.covariance(mixture, j, x));
    Curve& curve = chart.curves.emplace_back(Curve{scene.title_of(j)});
    for (int i = 0; i <= kSteps; ++i) {
      const double z = 7.0 * i / kSteps - 3.5;
      curve.x.push_back(x.mean(mixture, j) + z * spread);
      curve.y.push_back(mixture.weights[j] * std::exp(-z * z / 2) /
                        (spread * std::sqrt(2 * std::numbers::pi)));
    }
  }
  constexpr std::size_t kBins = 30;
  const Range range = view.axes[0].range;
  const double width = range.span() / kBins;
  const RowGroups rows{scene.data.weights};
  std::array<double, kBins> masses{};
  for (Index r = 0; r < scene.data.rows(); ++r)
    masses.at(std::min(static_cast<std::size_t>((view.axes[0](r) - range.low) / width), kBins - 1)) +=
        rows.weight(r);
  Curve& histogram = chart.curves.emplace_back(Curve{"histogram of all rows", {range.low}, {0}});
  for (const double total = std::accumulate(masses.begin(), masses.end(), 0.0); const double mass : masses) {
    histogram.x.insert(histogram.x.end(), {histogram.x.back(), histogram.x.back() + width});
    histogram.y.insert(histogram.y.end(), 2, mass / total / width);
  }
  return chart;
}

}  // namespace

std::string draw_scatter(Scene& scene, std::optional<ProjectMethod> method, Medium medium) {
  return draw_plane(scene, scene.view(2, method), {}, medium);
}

std::string draw_ellipses(Scene& scene, Medium medium) {
  const Mixture* mixture = scene.findings.mixture;
  if (mixture == nullptr) throw UsageError("ellipses need a mixture");
  View view = scene.view(
      2, scene.options.method == ProjectMethod::mds ? std::optional(ProjectMethod::pca) : std::nullopt);
  if (view.axes.size() == 1) return draw_chart(densities(scene, view), scene.subtitle());
  const Direction x(view, 0), y(view, 1);
  std::vector<Outline> outlines(std::min(mixture->k, kMostEllipses));
  for (Index j = 0; j < std::ssize(outlines); ++j) outlines[j] = ellipse(*mixture, j, x, y);
  view.title = "Components of the mixture";
  view.note = fmt::format(
      "Each ellipse holds 95% of its component in this plane.{} {}",
      mixture->k > kMostEllipses ? fmt::format(" Only the first {} are drawn.", kMostEllipses) : "",
      view.note);
  return draw_plane(scene, view, outlines, medium);
}

}  // namespace botrys::plots
