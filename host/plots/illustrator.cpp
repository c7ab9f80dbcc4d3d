// The kinds of plot, and the public face of the drawings.
#include "host/io/output_file.h"
#include "host/plots/drawings.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr std::array<std::string_view, 16> kKinds{
    "scatter", "pca",  "canonical",  "mds", "3d",       "matrix", "profiles",  "silhouette",
    "heatmap", "wgss", "dendrogram", "bic", "ellipses", "scree",  "stability", "runtime"};

}  // namespace

PlotKind parse_plot_kind(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, PlotKind>, 6> kOtherNames{
      {{"elbow", PlotKind::wgss},
       {"pairs", PlotKind::matrix},
       {"scatter-matrix", PlotKind::matrix},
       {"scatter3d", PlotKind::cube},
       {"profile", PlotKind::profiles},
       {"tree", PlotKind::dendrogram}}};
  for (const auto& [name, kind] : kOtherNames) {
    if (equal_ignoring_case(text, name)) return kind;
  }
  return static_cast<PlotKind>(parse_choice(text, kKinds, "plot").index);
}

std::string_view plot_kind_name(PlotKind kind) {
  return kind == PlotKind::other ? "other" : kKinds.at(static_cast<std::size_t>(kind));
}

std::string plots::draw(Scene& scene, PlotKind kind, Medium medium) {
  const std::vector<Chart>& charts = scene.findings.charts;
  if (const auto chart = std::ranges::find(charts, kind, &Chart::kind); chart != charts.end())
    return draw_chart(*chart, scene.subtitle());
  if (kind == PlotKind::wgss && scene.findings.tree != nullptr)
    return draw_chart(wgss_of_cuts(scene), scene.subtitle());
  if (kind != PlotKind::dendrogram && scene.data.values.cols() == 0)
    throw UsageError("this plot needs the input as well as the tree");
  switch (kind) {
    case PlotKind::scatter: return draw_scatter(scene, std::nullopt, medium);
    case PlotKind::pca: return draw_scatter(scene, ProjectMethod::pca, medium);
    case PlotKind::canonical: return draw_scatter(scene, ProjectMethod::canonical, medium);
    case PlotKind::mds: return draw_scatter(scene, ProjectMethod::mds, medium);
    case PlotKind::cube: return draw_cube(scene, medium);
    case PlotKind::matrix: return draw_matrix(scene);
    case PlotKind::profiles: return draw_profiles(scene);
    case PlotKind::silhouette: return draw_silhouette(scene);
    case PlotKind::heatmap: return draw_heatmap(scene);
    case PlotKind::dendrogram: return draw_dendrogram(scene);
    case PlotKind::ellipses: return draw_ellipses(scene, medium);
    default:
      throw UsageError(fmt::format("this run has nothing to show in the plot {}", plot_kind_name(kind)));
  }
}

Illustrator::Illustrator(Context& context, const Dataset& data, Findings findings, ViewOptions view)
    : scene_(std::make_unique<Scene>(context, data, std::move(findings), std::move(view))) {}
Illustrator::~Illustrator() = default;

std::string Illustrator::plot(PlotKind kind) { return plots::draw(*scene_, kind, plots::Medium::file); }
std::string Illustrator::report(const RunRecord& record) { return plots::draw_report(*scene_, record); }
void Illustrator::write_plot(const std::string& path, PlotKind kind) { write_file(path, plot(kind)); }
void Illustrator::write_report(const std::string& path, const RunRecord& record) {
  write_file(path, report(record));
}

void check_plot_memory(Context& context, const Dataset& dataset) {
  // The values, the columns in the input's units in float64, and for each row its projection, labels and
  // pixels.
  const Index value_count = dataset.values.rows() * dataset.values.cols();
  const Index column_bytes =
      dataset.metric.kind == Metric::Kind::given ? 0 : 8 * dataset.table->rows() * dataset.values.cols();
  context.runtime().require_memory(
      value_count * (dataset.values.view.index() == 0 ? 4 : 8) + column_bytes + 64 * dataset.rows(),
      fmt::format("plotting {} rows", dataset.rows()));
}

}  // namespace botrys
