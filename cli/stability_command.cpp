#include <fmt/format.h>

#include "cli/centres.h"
#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

// Hennig (2008) calls a cluster stable from the first, and a pattern from the second.
constexpr double kStable = 0.75, kDoubtful = 0.6;

struct StabilityArguments {
  RunOptions run;
  InputOptions input;
  StabilityOptions stability;
  std::string method;
  Index k = 0, most_iterations = 1000;
  int restarts = 0;
  KMeansInit init = KMeansInit::automatic;
  PamAlgorithm algorithm = PamAlgorithm::fasterpam;
  std::vector<std::string> models;
  GmmOptions gmm;
  FuzzyOptions fuzzy;
  OverlapOptions overlap;
  TreeCut tree;
  std::vector<std::pair<CLI::Option*, std::string>> owners;  // The methods that each option is for.
};

AnyMethod method_of(StabilityArguments& arguments) {
  std::string& name = arguments.method;
  for (const auto& [option, owners] : arguments.owners) {
    if (name.empty() && *option && owners.find(',') == std::string::npos) name = owners;
  }
  if (name.empty()) name = "kmeans";
  for (const auto& [option, owners] : arguments.owners) {
    if (*option && owners.find(name) == std::string::npos)
      throw UsageError(fmt::format("{} is for {}, not {}", option->get_name(), owners, name));
  }
  const Index k = arguments.k;
  const std::uint64_t seed = arguments.run.seed;
  if (name == "hclust")
    return TreeCut{arguments.tree.tree, {k > 0 ? std::optional(k) : std::nullopt, arguments.tree.cut.height}};
  if (k == 0 && name != "gmm") throw UsageError("-k is required");
  if (name == "pam")
    return PamOptions{.k = k, .algorithm = arguments.algorithm, .restarts = arguments.restarts, .seed = seed};
  require_coordinates(arguments.input.select, name);
  KMeansOptions search{.k = k,
                       .init = arguments.init,
                       .restarts = arguments.restarts,
                       .max_iterations = arguments.most_iterations,
                       .seed = seed};
  if (name == "kmeans") return search;
  if (name == "overlap") return arguments.overlap.search = search, arguments.overlap;
  search.tolerance = arguments.fuzzy.search.tolerance;
  if (name == "fuzzy") return arguments.fuzzy.search = search, arguments.fuzzy;
  GmmOptions& gmm = arguments.gmm;
  if (k > 0) gmm.first_k = gmm.last_k = k;
  gmm.families = families_named(arguments.models), gmm.restarts = arguments.restarts,
  gmm.max_iterations = arguments.most_iterations, gmm.seed = seed;
  return gmm;
}

Json trials_json(const StabilityResult::Trials& trials) {
  return {{"jaccard", trials.jaccard},
          {"dissolved", trials.dissolved},
          {"ari", trials.adjusted_rand},
          {"identical", trials.identical},
          {"failed", trials.failed}};
}

std::string to_text(const StabilityResult& result, const Session& session,
                    const StabilityArguments& arguments) {
  const auto shown = [](double value) { return std::isnan(value) ? "-" : fmt::format("{:.3f}", value); };
  std::vector<std::vector<std::string>> rows{{"cluster", "size", "shuffled", "resampled", "verdict"}};
  for (std::size_t j = 0; j < result.sizes.size(); ++j) {
    const double least = std::fmin(result.shuffled.jaccard[j], result.resampled.jaccard[j]);
    rows.push_back({std::to_string(j), with_commas(result.sizes[j]), shown(result.shuffled.jaccard[j]),
                    shown(result.resampled.jaccard[j]),
                    std::isnan(result.resampled.jaccard[j]) ? "unknown"
                    : least >= kStable                      ? "stable"
                    : least >= kDoubtful                    ? "doubtful"
                                                            : "unstable"});
  }
  const Index runs = arguments.stability.runs,
              changed = runs - result.shuffled.identical - result.shuffled.failed;
  return fmt::format(
      "Stability of {} on {}, k = {}\n\nMean Jaccard agreement in {} refits of each kind:\n{}\n{}\nMean "
      "adjusted Rand index: {} shuffled, {} resampled\n",
      arguments.method, session.shape(), result.sizes.size(), runs, abridged(rows),
      changed == 0
          ? "The order of the rows never changed the clusters."
          : fmt::format("The order of the rows changed the clusters in {} of {} shuffles.", changed, runs),
      shown(result.shuffled.adjusted_rand), shown(result.resampled.adjusted_rand));
}

Chart chart_of(const StabilityResult& result, Index runs) {
  std::vector<double> clusters(result.sizes.size());
  std::iota(clusters.begin(), clusters.end(), 0);
  return {PlotKind::stability,
          "Stability of each cluster",
          "Cluster",
          "Mean Jaccard agreement",
          {{"Shuffled rows", clusters, result.shuffled.jaccard},
           {"Resampled rows", clusters, result.resampled.jaccard}},
          {},
          fmt::format("From {} refits of each kind. A cluster is stable from {}, and unstable below {}.",
                      runs, kStable, kDoubtful),
          Chart::Style::shares};
}

void run(StabilityArguments& arguments) {
  const AnyMethod method = method_of(arguments);
  Session session("stability", arguments.run);
  session.check_outputs({arguments.run.output}, {arguments.input.path});
  const Dataset& data = session.read(arguments.input);
  if (!std::holds_alternative<GmmOptions>(method)) session.check_scales(arguments.input);
  StabilityOptions& options = arguments.stability;
  options.seed = arguments.run.seed;
  options.weights = data.weights;
  StabilityResult result;
  session.compute([&] { result = stability(session.context(), data.pairs(), method, options); });
  session.write(arguments.run.output,
                [&] { write_labels(session.context(), arguments.run.output, data, result.labels); });
  illustrate(session, result.device, [&] {
    return Findings{
        .method = arguments.method, .labels = result.labels, .charts = {chart_of(result, options.runs)}};
  });
  const auto json = [&] {
    return Json{{"method", arguments.method},
                {"k", result.sizes.size()},
                {"sizes", result.sizes},
                {"runs", options.runs},
                {"seed", options.seed},
                {"shuffled", trials_json(result.shuffled)},
                {"resampled", trials_json(result.resampled)}};
  };
  session.finish(result.device, json, [&] { return to_text(result, session, arguments); });
}

void add_method_options(CLI::App& command, StabilityArguments& arguments) {
  const auto number = [&](const std::string& name, auto& value, const std::string& type) {
    return command.add_option(name, value)->type_name(type);
  };
  arguments.owners = {
      {add_count(command, "--restarts", arguments.restarts, 1, ""), "kmeans, pam, gmm, fuzzy and overlap"},
      {add_count(command, "--max-iter", arguments.most_iterations, 1, ""), "kmeans, gmm, fuzzy and overlap"},
      {add_choice(command, "--init", arguments.init, get_init_names(), ""), "kmeans, fuzzy and overlap"},
      {add_choice(command, "--algorithm", arguments.algorithm, pam_algorithms(), ""), "pam"},
      {number("--models", arguments.models, "A,B")->allow_extra_args(false)->delimiter(','), "gmm"},
      {number("--prior", arguments.gmm.prior, "ROWS"), "gmm"},
      {number("--fuzziness", arguments.fuzzy.fuzziness, "M"), "fuzzy"},
      {number("--overlap", arguments.overlap.overlap, "ALPHA"), "overlap"},
      {number("--outliers", arguments.overlap.outliers, "BETA"), "overlap"},
      {add_linkage_option(command, arguments.tree.tree.linkage), "hclust"},
      {add_count(command, "--neighbors", arguments.tree.tree.neighbors, 2, ""), "hclust"},
      {number("--height", arguments.tree.cut.height, "H"), "hclust"},
  };
  for (const auto& [option, owners] : arguments.owners)
    option->description("As in " + owners)->group("The method's own options");
}

}  // namespace

void add_stability(CLI::App& app) {
  const auto arguments = std::make_shared<StabilityArguments>();
  CLI::App& command =
      *app.add_subcommand("stability", "Refit on shuffled and resampled rows, and see which clusters last");
  std::vector<std::pair<std::string, std::string>> methods;
  for (const char* name : {"kmeans", "pam", "gmm", "fuzzy", "overlap", "hclust"})
    methods.emplace_back(name, name);
  add_choice(command, "--method", arguments->method, methods,
             "What to refit (that of the options below; else kmeans)");
  add_count(command, "-k", arguments->k, 1,
            "The number of clusters; gmm and hclust can choose it in the first fit");
  add_count(command, "--runs", arguments->stability.runs, 1, "Refits of each kind (20)");
  add_method_options(command, *arguments);
  add_input_options(command, arguments->input);
  add_plot_option(command, arguments->run, {PlotKind::stability});
  add_run_options(command, arguments->run,
                  "The input's rows with the first fit's cluster; .npy: the labels alone");
  command.footer(
      "Examples:\n  botrys stability iris.csv -k 3\n"
      "  botrys stability states.csv --standardize std --method hclust --linkage ward -k 4");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
