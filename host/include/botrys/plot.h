// Plots as SVG, and a report as one HTML page. docs/plots.md describes them.
#pragma once

#include <botrys/dataset.h>
#include <botrys/gmm.h>
#include <botrys/hclust.h>
#include <botrys/project.h>
#include <botrys/silhouette.h>

namespace botrys {

enum class PlotKind {
  scatter,
  pca,
  canonical,
  mds,
  cube,  ///< Its name is "3d".
  matrix,
  profiles,
  silhouette,
  heatmap,
  wgss,
  dendrogram,
  bic,
  ellipses,
  scree,
  stability,
  runtime,
  other,  ///< A chart that only the report shows.
};

PlotKind parse_plot_kind(std::string_view text);
std::string_view plot_kind_name(PlotKind kind);

struct Curve {
  std::string name;
  std::vector<double> x{}, y{};  ///< NaN leaves a gap.
};

struct Chart {
  enum class Style {
    by_count,     ///< Lines over whole numbers.
    logarithmic,  ///< Lines, on two logarithmic axes.
    shares,       ///< Points from 0 to 1, over whole numbers.
    smooth,       ///< Lines without points.
  };
  PlotKind kind = PlotKind::other;
  std::string title, x_label, y_label;
  std::vector<Curve> curves{};
  std::optional<std::pair<double, double>> chosen{};  ///< A point to ring.
  std::string note{};
  Style style = Style::by_count;
  bool near_top =
      false;  ///< Points far below the others fall off the bottom, so that the highest can be told apart.
};

std::string draw_chart(const Chart& chart, std::string_view subtitle = {});
void write_chart(const std::string& path, const Chart& chart, std::string_view subtitle = {});

/// What a run found. Whatever it points to must outlive the Illustrator.
struct Findings {
  std::string method;  ///< Such as "k-means".
  std::span<const Label>
      labels{};  ///< From 0, or -1 for a row in no cluster. Empty if there are no clusters.
  std::vector<std::string> cluster_names{};  ///< Empty: their numbers.
  std::string reason{};                      ///< A sentence on why there are so many.
  std::vector<Chart> charts{};               ///< The evidence for that.
  std::string caveat{};                      ///< What the labels leave out. Every plot of the rows says it.
  const Tree* tree = nullptr;                ///< With `cut`.
  const Cut* cut = nullptr;
  const Mixture* mixture = nullptr;
  std::span<const Index> medoids{};
  const SilhouetteResult* silhouette = nullptr;  ///< Without its widths, they are computed anew.
  const Projection* projection = nullptr;        ///< What `scatter` and `3d` show.
};

struct ViewOptions {
  std::vector<std::string> columns{};     ///< The axes of `scatter`, `ellipses`, `3d` and `matrix`.
  std::optional<ProjectMethod> method{};  ///< Or a projection. With neither, one that suits the data.
  std::uint64_t seed = 0;
};

/// How a run was made, for its report.
struct RunRecord {
  std::string command_line;
  std::vector<std::pair<std::string, std::string>> facts{};
  std::vector<std::string> notices{};
};

class Scene;

/// Draws one run. What several plots need is computed once.
class Illustrator {
 public:
  Illustrator(Context& context, const Dataset& data, Findings findings, ViewOptions view = {});
  ~Illustrator();

  /// Throws UsageError if the findings lack what it shows, and InputError if the data does not allow it.
  std::string plot(PlotKind kind);
  std::string report(const RunRecord& record);

  void write_plot(const std::string& path, PlotKind kind);
  void write_report(const std::string& path, const RunRecord& record);

 private:
  std::unique_ptr<Scene> scene_;
};

/// Throws MemoryError now if the plots or the report of `dataset` would exceed the memory limit after the
/// fit.
void check_plot_memory(Context& context, const Dataset& dataset);

}  // namespace botrys
