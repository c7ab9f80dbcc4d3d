#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct ProjectArguments {
  RunOptions run;
  InputOptions input;
  ProjectOptions project;
  std::optional<ProjectMethod> method;
  std::string labels;
};

std::string title_of(ProjectMethod method) {
  return std::array{"Principal components", "Canonical discriminants", "Classical MDS"}.at(
      static_cast<std::size_t>(method));
}

ProjectMethod method_for(const ProjectArguments& arguments) {
  const SelectOptions& select = arguments.input.select;
  const bool by_distances = select.structure > SelectOptions::Structure::coordinates ||
                            select.metric.kind != Metric::Kind::euclidean;
  const ProjectMethod method =
      arguments.method.value_or(by_distances ? ProjectMethod::mds : ProjectMethod::pca);
  if (method != ProjectMethod::mds && (by_distances || select.missing == Missing::pairwise))
    throw UsageError(fmt::format("{} takes whole rows of coordinates and no metric; mds takes any distances",
                                 project_method_name(method)));
  if (method == ProjectMethod::canonical && arguments.labels.empty())
    throw UsageError("canonical discriminants need --labels");
  if (method != ProjectMethod::mds && arguments.project.landmarks > 0)
    throw UsageError("--landmarks is for --method mds");
  return method;
}

std::vector<double> correlations_of(const Projection& result) {
  std::vector<double> correlations = result.eigenvalues;
  for (double& value : correlations) value = std::sqrt(value / (1 + value));
  return correlations;
}

Json to_json(const Projection& result, const Dataset& data) {
  const Index dims = result.coordinates.cols();
  Json json{
      {"method", project_method_name(result.method)}, {"dims", dims}, {"eigenvalues", result.eigenvalues}};
  if (!result.all_eigenvalues.empty()) json["all_eigenvalues"] = result.all_eigenvalues;
  if (result.method == ProjectMethod::mds) {
    json.update({{"metric", data.metric.name()},
                 {"approximate", result.landmarks > 0},
                 {"landmarks", result.landmarks}});
  } else {
    json.update({{"shares", result.shares},
                 {"means", result.means},
                 {"coefficients", json_rows(result.coefficients, dims)}});
  }
  if (result.method == ProjectMethod::canonical)
    json.update({{"correlations", correlations_of(result)}, {"groups", data.group_names}});
  return json;
}

std::string to_text(const Projection& result, const Session& session) {
  const Index dims = result.coordinates.cols();
  const bool canonical = result.method == ProjectMethod::canonical;
  std::vector<std::vector<std::string>> axes{{"axis", "eigenvalue"}}, coefficients{{"coefficients"}};
  if (!result.shares.empty()) axes[0].emplace_back("share");
  if (canonical) axes[0].emplace_back("correlation");
  for (Index j = 0; j < dims; ++j) {
    axes.push_back({result.axis_name(j), fmt::format("{:.8g}", result.eigenvalues[j])});
    if (!result.shares.empty()) axes.back().push_back(fmt::format("{:.1f}%", 100 * result.shares[j]));
    if (canonical) axes.back().push_back(fmt::format("{:.6f}", correlations_of(result)[j]));
    coefficients[0].push_back(result.axis_name(j));
  }
  const std::string text =
      fmt::format("{} of {}\n\n{}\n", title_of(result.method), session.shape(), abridged(axes));
  if (result.method == ProjectMethod::mds) {
    return text +
           (result.landmarks > 0 ? fmt::format("Approximate: placed by their distances to {} landmarks\n",
                                               with_commas(result.landmarks))
            : result.coefficients.empty()
                ? "Exact: from all distances\n"
                : "Exact: Euclidean distances need no landmarks, as they give the principal components\n");
  }
  for (Index i = 0; i < std::ssize(result.coefficients); ++i) {
    if (i % dims == 0) coefficients.push_back({session.dataset().names[i / dims]});
    coefficients.back().push_back(fmt::format("{:.6g}", result.coefficients[i]));
  }
  return text + abridged(coefficients) + "\n";
}

Chart scree_of(const Projection& result) {
  constexpr std::size_t kMost = 40;
  const std::vector<double>& values =
      result.all_eigenvalues.empty() ? result.eigenvalues : result.all_eigenvalues;
  Chart chart{PlotKind::scree, "Eigenvalues", "Axis", "Eigenvalue", {{"Eigenvalue"}}};
  for (std::size_t j = 0; j < std::min(values.size(), kMost); ++j) {
    chart.curves[0].x.push_back(static_cast<double>(j + 1));
    chart.curves[0].y.push_back(values[j]);
  }
  if (values.size() > kMost || result.all_eigenvalues.empty())
    chart.note = fmt::format("Only the first {} are shown.", chart.curves[0].x.size());
  return chart;
}

void run(ProjectArguments& arguments) {
  ProjectOptions options = arguments.project;
  options.method = method_for(arguments);
  if (options.landmarks > 0 && options.method != ProjectMethod::mds)
    throw UsageError("--landmarks needs --method mds");
  check_pictures(arguments.run, arguments.input, false);
  Session session("project", arguments.run);
  session.check_outputs({arguments.run.output}, {arguments.input.path, arguments.labels});
  if (!arguments.labels.empty()) session.take_labels(arguments.labels, arguments.input.select);
  const Dataset& data = session.read(arguments.input);
  options.labels = data.groups;
  options.weights = data.weights;
  options.seed = arguments.run.seed;
  Projection result;
  session.compute([&] { result = project(session.context(), data.pairs(), options); });
  if (result.coordinates.cols() < options.dims)
    session.context().report_notice(fmt::format(
        "there {} only {}", result.coordinates.cols() == 1 ? "is" : "are",
        result.coordinates.cols() == 1 ? "1 axis" : fmt::format("{} axes", result.coordinates.cols())));
  if (result.landmarks > 0)
    session.context().report_notice(fmt::format(
        "MDS is approximate: it places all rows by their distances to {} landmarks (see --landmarks)",
        with_commas(result.landmarks)));
  session.write(arguments.run.output,
                [&] { write_projection(session.context(), arguments.run.output, data, result); });

  Projection deeper;
  illustrate(session, result.device, [&] {
    const bool cube =
        std::ranges::count(arguments.run.plots, PlotKind::cube, &std::pair<PlotKind, std::string>::first) > 0;
    const Index asked = std::exchange(options.dims, cube ? 3 : 2);
    if (asked < options.dims)
      session.compute([&] { deeper = project(session.context(), data.pairs(), options); });
    return Findings{.method = std::string(project_method_name(result.method)),
                    .labels = data.groups,
                    .cluster_names = data.group_names,
                    .charts = {scree_of(result)},
                    .projection = asked < options.dims ? &deeper : &result};
  });
  session.finish(
      result.device, [&] { return to_json(result, data); }, [&] { return to_text(result, session); });
}

}  // namespace

void add_project(CLI::App& app) {
  using enum PlotKind;
  const auto arguments = std::make_shared<ProjectArguments>();
  CLI::App& command = *app.add_subcommand("project", "Place the rows in a few dimensions, to look at them");
  add_choice(
      command, "--method", arguments->method,
      {{"pca", ProjectMethod::pca}, {"canonical", ProjectMethod::canonical}, {"mds", ProjectMethod::mds}},
      "Principal components, canonical discriminants or classical\nMDS (pca; mds for distances or another "
      "metric)");
  command
      .add_option("--labels", arguments->labels,
                  "The groups: a column of INPUT, or a file with a label for each row")
      ->type_name("COLUMN|FILE");
  add_count(command, "--dims", arguments->project.dims, 1, "Axes (2)");
  add_count(command, "--landmarks", arguments->project.landmarks, 2,
            "Rows that set the axes of mds (all up to 2,000; else 1,000 to 200)");
  add_input_options(command, arguments->input);
  add_picture_options(command, arguments->run, {scatter, cube, scree, matrix, heatmap, pca, canonical, mds},
                      false);
  add_run_options(command, arguments->run,
                  "The input's rows with their coordinates; .npy: the coordinates alone");
  command.footer(
      "Examples:\n  botrys project iris.csv --method canonical --labels species --plot scatter=iris.svg\n"
      "  botrys project cities.csv --distances -o map.csv --plot scatter=map.svg");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
