// `fuzzy` and `overlap`.
#include <fmt/format.h>

#include "cli/centres.h"
#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

template <class Options>
struct SoftArguments : CentreArguments {
  Options options;
  std::string memberships;
};

Json fit_json(const SoftFit& fit) {
  return {{"k", fit.k},
          {"sizes", fit.sizes},
          {"objective", fit.objective},
          {"iterations", fit.iterations},
          {"converged", fit.converged}};
}

Json fit_json(const FuzzyFit& fit) {
  Json json = fit_json(static_cast<const SoftFit&>(fit));
  json.update({{"partition_coefficient", fit.partition_coefficient}, {"xie_beni", fit.xie_beni}});
  return json;
}

// How many rows are in no cluster, and how many in several.
std::pair<Index, Index> odd_rows(const OverlapResult& result) {
  Index several = 0;
  for (Index last = -1; const auto& [row, cluster] : result.shared)
    several += std::exchange(last, row) != row ? 1 : 0;
  return {std::ranges::count(result.labels, -1), several};
}

Json own_json(const FuzzyResult& /*result*/, const FuzzyOptions& options) {
  return {{"fuzziness", options.fuzziness}};
}

Json own_json(const OverlapResult& result, const OverlapOptions& options) {
  const auto [none, several] = odd_rows(result);
  return {{"overlap", options.overlap},
          {"outliers", options.outliers},
          {"rows_in_none", none},
          {"rows_in_several", several}};
}

std::string own_text(const FuzzyResult& result) {
  return fmt::format("Partition coefficient: {:.6f}\n", result.partition_coefficient);
}

std::string own_text(const OverlapResult& result) {
  const auto [none, several] = odd_rows(result);
  return fmt::format("Rows in several clusters: {}; in none: {}\n", with_commas(several), with_commas(none));
}

std::string_view rule_for_k(const FuzzyResult& /*result*/) { return "for its least Xie-Beni index."; }
std::string_view rule_for_k(const OverlapResult& /*result*/) {
  return "after the last big drop in the WGSS of k-means.";
}

std::string caveat_of(const FuzzyResult& /*result*/) {
  return "Memberships are not shown: each row counts only in its nearest cluster.";
}

std::string caveat_of(const OverlapResult& result) {
  return fmt::format("Rows in several clusters: {}. Each counts here only in its nearest.",
                     with_commas(odd_rows(result).second));
}

template <class Result>
Findings findings_of(const Result& result, const KRange& range) {
  constexpr bool kFuzzy = std::is_same_v<Result, FuzzyResult>;
  Findings findings{.method = kFuzzy ? "fuzzy c-means" : "NEO-k-means",
                    .labels = result.labels,
                    .reason = reason_for_k(range, result.k, rule_for_k(result))};
  findings.caveat = caveat_of(result);
  if (result.sweep.empty()) return findings;
  if constexpr (kFuzzy)
    findings.charts.push_back(chart_over_k(PlotKind::other, "Xie-Beni index", "Index (lower is better)",
                                           result.sweep, result.k, &FuzzyFit::xie_beni));
  findings.charts.push_back(chart_over_k(PlotKind::wgss, "Within-group sum of squares, by membership",
                                         "Objective", result.sweep, result.k, &SoftFit::objective));
  return findings;
}

template <class Result>
std::string sweep_table(const Result& result) {
  constexpr bool kFuzzy = std::is_same_v<Result, FuzzyResult>;
  if (result.sweep.empty()) return "";
  std::vector<std::vector<std::string>> rows{{"k", "objective"}};
  if (kFuzzy) rows[0].emplace_back("Xie-Beni");
  for (const auto& fit : result.sweep) {
    rows.push_back({std::to_string(fit.k), fmt::format("{:.7g}", fit.objective)});
    if constexpr (kFuzzy) rows.back().push_back(fmt::format("{:.4g}", fit.xie_beni));
    if (fit.k == result.k) rows.back().emplace_back("<- suggested");
  }
  return fmt::format("{}\nSuggested k = {}, {}\n\n", aligned(rows), result.k, rule_for_k(result));
}

FuzzyResult fit(Context& context, const Dataset& data, const FuzzyOptions& options) {
  return fuzzy(context, data.as_rows(), options);
}
OverlapResult fit(Context& context, const Dataset& data, const OverlapOptions& options) {
  return overlap(context, data.values.view, options);
}

template <class Result, class Options>
void run(const SoftArguments<Options>& arguments, const std::string& command, const std::string& title) {
  check_centre_arguments(arguments, command);
  Session session(command, arguments.run);
  Matrix start;
  Options options = arguments.options;
  options.search = read_for_centres(session, arguments, {arguments.run.output, arguments.memberships}, start,
                                    std::is_same_v<Result, FuzzyResult>);
  options.last_k = arguments.k.is_range ? arguments.k.last : 0;
  options.memberships = !arguments.memberships.empty();
  const Dataset& data = session.dataset();
  Context& context = session.context();
  Result result;
  session.compute([&] { result = fit(context, data, options); });
  session.write(arguments.run.output,
                [&] { write_labels(context, arguments.run.output, data, result.labels); });
  session.write(arguments.memberships,
                [&] { write_memberships(context, arguments.memberships, data, result.memberships); });
  if constexpr (std::is_same_v<Result, FuzzyResult>)
    save(session, [&] { return model_of(data.pairs(), result); });
  illustrate(session, result.device, [&] { return findings_of(result, arguments.k); });

  const auto json = [&] {
    Json own = fit_json(result);
    own["centers"] = json_rows(result.centers, std::ssize(data.names));
    own.update(own_json(result, options));
    own.update({{"restarts", result.restarts}, {"seed", arguments.run.seed}, {"metric", data.metric.name()}});
    for (const auto& fit : result.sweep) own["sweep"].push_back(fit_json(fit));
    return own;
  };
  session.finish(result.device, json, [&] {
    return fmt::format("{} on {}, k = {}\n\n{}{}\nObjective: {:.8g}\n{}Iterations: {} ({}{})\n", title,
                       session.shape(), result.k, sweep_table(result),
                       centre_table(result.centers, result.sizes, data.names), result.objective,
                       own_text(result), result.iterations,
                       result.converged                                    ? "converged"
                       : result.iterations < options.search.max_iterations ? "centers collapsed"
                                                                           : "stopped at --max-iter",
                       result.restarts > 1 ? fmt::format("; best of {} starts", result.restarts) : "");
  });
}

template <class Options>
void add_shared(CLI::App& command, SoftArguments<Options>& arguments, const std::string& tolerance_help) {
  arguments.kmeans = arguments.options.search;
  add_centre_options(command, arguments, tolerance_help);
  command.add_option("--memberships", arguments.memberships, "Write each row's k memberships")
      ->type_name("FILE");
  add_input_options(command, arguments.input);
  add_picture_options(command, arguments.run, cluster_plots({PlotKind::wgss}));
  if (std::is_same_v<Options, FuzzyOptions>)
    add_model_option(command, arguments.run), add_checkpoint_option(command, arguments.run);
  add_run_options(command, arguments.run,
                  "The input's rows with their nearest cluster; .npy: the labels alone");
}

}  // namespace

void add_fuzzy(CLI::App& app) {
  const auto arguments = std::make_shared<SoftArguments<FuzzyOptions>>();
  CLI::App& command =
      *app.add_subcommand("fuzzy", "Give each row a grade of membership in each of k clusters");
  command
      .add_option("--fuzziness", arguments->options.fuzziness,
                  "From 1.001, which is nearly k-means, to 20 (2)")
      ->type_name("M");
  add_shared(command, *arguments, "Stop once the objective falls by at most this share (1e-9)");
  command.footer("Example:\n  botrys fuzzy iris.csv -k 3 --memberships grades.csv");
  command.callback([arguments] { run<FuzzyResult>(*arguments, "fuzzy", "Fuzzy c-means"); });
}

void add_overlap(CLI::App& app) {
  const auto arguments = std::make_shared<SoftArguments<OverlapOptions>>();
  CLI::App& command =
      *app.add_subcommand("overlap", "Find k clusters that may share rows, and leave outliers out");
  command
      .add_option("--overlap", arguments->options.overlap,
                  "Further memberships, as a share of the rows (0.1)")
      ->type_name("ALPHA");
  command
      .add_option("--outliers", arguments->options.outliers, "The most rows in no cluster, as a share (0)")
      ->type_name("BETA");
  add_shared(command, *arguments, "Stop once at most this share of rows change; 0: none (1e-4)");
  command.footer(
      "Example:\n  botrys overlap iris.csv -k 3 --overlap 0.1 --outliers 0.02 --memberships in.csv");
  command.callback(
      [arguments] { run<OverlapResult>(*arguments, "overlap", "Overlapping clusters (NEO-k-means)"); });
}

}  // namespace botrys::cli
