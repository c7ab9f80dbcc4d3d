// Each cluster's mean or medoid by column: as lines for a few clusters of measurements, and otherwise as
// tiles.
#include "host/plots/drawings.h"

namespace botrys::plots {
namespace {

constexpr Index kMostTraits = 40, kMostTiledTraits = 24, kMostProfiles = 120, kMostLines = 7;
constexpr double kTraitNameWidth = 230, kFullScore = 2;
constexpr std::string_view kScoreLabel = "Standard deviations from the mean of all rows";

using Traits = std::span<const Trait* const>;

double widest_name(Traits traits) {
  double width = 0;
  for (const Trait* trait : traits)
    width = std::max(width, std::min(kTraitNameWidth, text_width(trait->name, 12)));
  return width;
}

std::string mean_and_spread(const Trait& trait) {
  return fmt::format("{} ± {}", trait.text(trait.overall), trait.text({trait.overall.spread}));
}

void draw_lines(Figure& figure, const Scene& scene, Traits traits, std::span<const Label> clusters) {
  scene.add_legend(figure, true);
  Range scores{-0.5, 0.5};
  double units = text_width("All rows", kTickSize);
  for (const Trait* trait : traits) {
    for (const Label j : clusters) scores.add(trait->clusters[j].shown_score);
    units = std::max(units, std::min(170.0, text_width(mean_and_spread(*trait), kTickSize)));
  }
  const double step = traits.size() > 12 ? 20 : 38, top = figure.top() + 16,
               bottom = top + step * static_cast<double>(traits.size());
  const Axis x(scores.padded(0.06), kMargin + widest_name(traits) + 10, kWidth - kMargin - units - 12);
  const auto y = [&](std::size_t i) { return top + step * (static_cast<double>(i) + 0.5); };
  figure.horizontal_axis(x, top, bottom, kScoreLabel);
  figure.line(x(0), top, x(0), bottom, kGrey);
  figure.text(x.to() + 12, top - 8, "All rows", {.attributes = R"( fill="#555")"});
  for (std::size_t i = 0; i < traits.size(); ++i) {
    figure.line(x.from(), y(i), x.to(), y(i), kGrid);
    figure.text(x.from() - 10, y(i), traits[i]->name, {12, Anchor::end, kTraitNameWidth});
    figure.text(x.to() + 12, y(i), mean_and_spread(*traits[i]), {.width = units + 1});
  }
  for (const Label j : clusters) {
    std::vector<std::pair<double, double>> pixels(traits.size());
    for (std::size_t i = 0; i < traits.size(); ++i) pixels[i] = {x(traits[i]->clusters[j].shown_score), y(i)};
    figure.path(pixels, colour_of(scene.style_of(j)));
    for (std::size_t i = 0; i < traits.size(); ++i) {
      if (std::isnan(pixels[i].first)) continue;
      figure.marker(pixels[i].first, y(i), scene.style_of(j), 4.5,
                    fmt::format("{}: {}", scene.title_of(j), traits[i]->text(traits[i]->clusters[j].shown)));
    }
  }
}

// The longer list runs down the page.
struct Tiles {
  Tiles(const Scene& owner, Traits shown, std::span<const Label> groups)
      : scene(owner), traits(shown), clusters(groups), turned(groups.size() > 10) {
    for (std::size_t r = 0; r < height(); ++r)
      left = std::max(left, kMargin + 10 + std::min(kTraitNameWidth, text_width(name(r, true), 12)));
    for (std::size_t i = 0; i < height() * width(); ++i)
      size = std::max(size, std::min(110.0, text_width(text(i / width(), i % width()), kTickSize) + 10));
    size = std::max(size, std::min(130.0, (kWidth - kMargin - left) / static_cast<double>(width())));
  }

  std::size_t height() const { return turned ? clusters.size() : traits.size(); }
  std::size_t width() const { return turned ? traits.size() : clusters.size(); }
  std::string name(std::size_t i, bool of_row) const {
    return of_row == turned ? scene.title_of(clusters[i]) : traits[i]->name;
  }
  const Trait::Cluster& at(std::size_t r, std::size_t c) const {
    return traits[turned ? c : r]->clusters[clusters[turned ? r : c]];
  }
  std::string text(std::size_t r, std::size_t c) const {
    return traits[turned ? c : r]->text(at(r, c).shown, scene.findings.medoids.empty());
  }

  void draw(Figure& figure) const {
    figure.colour_bar({-kFullScore, kFullScore}, kScoreLabel, diverging_colour, {-1, 1});
    double longest = 0;
    for (std::size_t c = 0; c < width(); ++c)
      longest = std::max(longest, std::min(kTraitNameWidth, text_width(name(c, false), 12)));
    const bool upright = longest > size - 4;
    const double top = figure.top() + (upright ? longest + 6 : 20), step = height() > 30 ? 16 : 24;
    for (std::size_t c = 0; c < width(); ++c) {
      const double x = left + size * static_cast<double>(c);
      figure.text(x + size / 2, top - (upright ? 6 : 10), name(c, false),
                  {12, upright ? Anchor::start : Anchor::middle, kTraitNameWidth, {}, upright});
      for (std::size_t r = 0; r < height(); ++r) {
        const double y = top + step * static_cast<double>(r), score = at(r, c).shown_score;
        if (c == 0) figure.text(left - 10, y + step / 2, name(r, true), {12, Anchor::end, kTraitNameWidth});
        figure.box(x, y, size - 1, step - 1, diverging_colour(std::isnan(score) ? 0 : score / kFullScore));
        figure.text(x + size / 2, y + step / 2, text(r, c), {kTickSize, Anchor::middle, size - 6});
      }
    }
    figure.advance_to(top + step * static_cast<double>(height()) + 6);
  }

  const Scene& scene;
  Traits traits;
  std::span<const Label> clusters;
  bool turned;
  double left = 0, size = 40;
};

}  // namespace

std::string draw_profiles(Scene& scene) {
  if (!scene.has_clusters() || !scene.has_coordinates())
    throw UsageError("profiles need clusters, and coordinates rather than distances");
  const std::vector<Label> clusters = scene.largest_groups(kMostProfiles);
  const std::vector<const Trait*> traits =
      telling_traits(scene.traits(), clusters.size() > 10 ? kMostTiledTraits : kMostTraits);
  const bool words =
      std::ranges::any_of(traits, [](const Trait* trait) { return !trait->categories.empty(); });
  const bool medoids = !scene.findings.medoids.empty();
  const std::string title = medoids ? "Medoids by column" : "Cluster means by column";
  const Tiles tiles(scene, traits, clusters);
  const bool tiled = words || std::ssize(clusters) > kMostLines;
  Figure figure = scene.figure(
      title, tiled ? std::max(kWidth, tiles.left + tiles.size * static_cast<double>(tiles.width()) + kMargin)
                   : kWidth);
  tiled ? tiles.draw(figure) : draw_lines(figure, scene, traits, clusters);
  if (words) {
    figure.note(
        fmt::format("Values are in the input's units. A category is {}, coloured by how far its share there "
                    "exceeds its share of all rows.",
                    medoids ? "the medoid's" : "the cluster's most frequent"));
  } else {
    figure.note(tiled ? "Values are in the input's units."
                      : "On the right are each column's mean and standard deviation, in the input's units.");
  }
  if (!medoids && std::ranges::any_of(traits, &Trait::has_missing))
    figure.note("Means and percentages leave out missing cells.");
  if (traits.size() < scene.traits().size())
    figure.note(fmt::format("These are the {} of {} that part the clusters best.", traits.size(),
                            amount(std::ssize(scene.traits()), "column")));
  scene.largest_groups(kMostProfiles, &figure);
  return figure.finish();
}

}  // namespace botrys::plots
