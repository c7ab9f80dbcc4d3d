#include <fmt/format.h>

#include "cli/centres.h"
#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/silhouette_summary.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct KMeansArguments : CentreArguments {
  SilhouetteRequest silhouette;
  bool by_silhouette = false;
  bool has_epochs = false;

  bool wants_silhouette() const { return silhouette.is_made() || by_silhouette; }
};

struct KMeansOutcome {
  KMeansSweep sweep;                              // With one k, only its suggested fit.
  std::map<Index, SilhouetteResult> silhouettes;  // By k, without the rows' widths.
};

std::string_view rule_for_k(const KMeansSweep& sweep, bool by_silhouette) {
  return by_silhouette      ? "for its widest silhouette."
         : sweep.clear_drop ? "after the last big drop in WGSS."
                            : "after the steepest drop in WGSS. No drop stands out, so try a wider range.";
}

std::string sweep_table(const KMeansOutcome& outcome, bool by_silhouette) {
  const KMeansSweep& sweep = outcome.sweep;
  std::vector<std::vector<std::string>> rows{{"k", "WGSS", "drop"}};
  if (by_silhouette) rows[0].emplace_back("silhouette");
  double before = 0;
  for (const KMeansSweep::Fit& fit : sweep.fits) {
    rows.push_back({std::to_string(fit.k), fmt::format("{:.7g}", fit.wgss),
                    before > 0 ? fmt::format("{:.1f}%", 100 * (1 - fit.wgss / before)) : ""});
    if (by_silhouette) rows.back().push_back(fmt::format("{:.4f}", fit.score));
    if (fit.k == sweep.suggested.k) rows.back().emplace_back("<- suggested");
    before = fit.wgss;
  }
  return fmt::format("{}\nSuggested k = {}, {}\n\n", aligned(rows), sweep.suggested.k,
                     rule_for_k(sweep, by_silhouette));
}

Findings findings_of(const KMeansSweep& sweep, const KMeansArguments& arguments) {
  using Fit = KMeansSweep::Fit;
  const Index k = sweep.suggested.k;
  Findings findings{.method = "k-means",
                    .labels = sweep.suggested.labels,
                    .reason = reason_for_k(arguments.k, k, rule_for_k(sweep, arguments.by_silhouette))};
  if (sweep.fits.empty()) return findings;
  findings.charts = {
      chart_over_k(PlotKind::wgss, "Within-group sum of squares", "WGSS", sweep.fits, k, &Fit::wgss)};
  if (arguments.by_silhouette) findings.charts.push_back(silhouette_chart(sweep.fits, k, &Fit::score));
  return findings;
}

std::string format_iterations(const KMeansResult& fit, const KMeansOptions& options) {
  const std::string starts = fit.restarts > 1 ? fmt::format("; best of {} starts", fit.restarts) : "";
  if (options.algorithm == KMeansAlgorithm::minibatch)
    return fmt::format("Mini-batch updates: {} (epochs: {:g}{})", fit.iterations, options.epochs, starts);
  return fmt::format("Iterations: {} ({}{}{})", fit.iterations,
                     fit.converged ? "converged" : "stopped at --max-iter",
                     fit.init == KMeansInit::minibatch ? "; mini-batch start" : "", starts);
}

std::string get_init_name(const KMeansResult& fit) {
  for (const auto& [name, init] : get_init_names()) {
    if (fit.init == init) return name;
  }
  return "file";
}

std::string summary(const Session& session, const KMeansOutcome& outcome, const KMeansArguments& arguments) {
  const KMeansResult& fit = outcome.sweep.suggested;
  return fmt::format("k-means on {}, k = {}\n\n{}{}\nWGSS: {:.7g}\n{}{}\n", session.shape(), fit.k,
                     arguments.k.is_range ? sweep_table(outcome, arguments.by_silhouette) : "",
                     centre_table(fit.centers, fit.sizes, session.dataset().names), fit.wgss,
                     outcome.silhouettes.empty() ? "" : silhouette_text(outcome.silhouettes.at(fit.k)),
                     format_iterations(fit, arguments.kmeans));
}

Json to_json(const KMeansOutcome& outcome, const KMeansArguments& arguments) {
  const KMeansResult& fit = outcome.sweep.suggested;
  Json json{{"k", fit.k},
            {"sizes", fit.sizes},
            {"centers", json_rows(fit.centers, std::ssize(fit.centers) / fit.k)},
            {"wgss", fit.wgss},
            {"iterations", fit.iterations},
            {"converged", fit.converged},
            {"restarts", fit.restarts},
            {"seed", arguments.run.seed},
            {"metric", arguments.input.select.metric.name()},
            {"init", get_init_name(fit)},
            {"algorithm", arguments.kmeans.algorithm == KMeansAlgorithm::lloyd ? "lloyd" : "minibatch"}};
  if (!outcome.silhouettes.empty()) json["silhouette"] = silhouette_json(outcome.silhouettes.at(fit.k));
  for (const KMeansSweep::Fit& other : outcome.sweep.fits) {
    json["sweep"].push_back({{"k", other.k},
                             {"sizes", other.sizes},
                             {"wgss", other.wgss},
                             {"iterations", other.iterations},
                             {"converged", other.converged}});
    if (arguments.by_silhouette) json["sweep"].back()["silhouette"] = other.score;
  }
  return json;
}

KMeansOutcome fit(Context& context, const Dataset& data, const KMeansOptions& options,
                  const KMeansArguments& arguments) {
  KMeansOutcome outcome;
  const ScoreFit score = [&](const KMeansResult& result) {
    SilhouetteResult& kept = outcome.silhouettes[result.k];
    kept = silhouette(context, data.pairs(), result.labels,
                      {data.weights, arguments.silhouette.sample, options.seed});
    kept.widths = std::vector<double>();
    kept.neighbors = std::vector<Label>();
    return kept.average;
  };
  if (arguments.k.is_range) {
    outcome.sweep = kmeans_sweep(context, data.as_rows(), options, arguments.k.last,
                                 arguments.by_silhouette ? score : nullptr);
  } else {
    outcome.sweep.suggested = kmeans(context, data.as_rows(), options);
  }
  if (arguments.wants_silhouette() && outcome.silhouettes.empty()) score(outcome.sweep.suggested);
  return outcome;
}

void reject_unused_options(const CLI::App& command, KMeansArguments& arguments) {
  const bool runs_lloyd = arguments.kmeans.algorithm == KMeansAlgorithm::lloyd;
  if (!runs_lloyd && command.count("--max-iter") + command.count("--tol") > 0)
    throw UsageError("--algorithm minibatch stops after --epochs, so it takes neither --max-iter nor --tol");
  const std::string init = CLI::detail::to_lower(arguments.init);
  arguments.has_epochs = command.count("--epochs") > 0;
  if (arguments.has_epochs && runs_lloyd && init != "auto" && init != "minibatch")
    throw UsageError("--epochs needs --algorithm minibatch or --init minibatch");
  if (command.count("--choose") > 0 && !arguments.k.is_range && !arguments.by_silhouette)
    throw UsageError("--choose needs a range of k, such as -k 2..10");
}

void run(const KMeansArguments& arguments) {
  if (arguments.by_silhouette && arguments.k.first == 1) throw UsageError("a silhouette needs k from 2");
  check_centre_arguments(arguments, "k-means");
  Session session("kmeans", arguments.run);
  Matrix start;
  const KMeansOptions options =
      read_for_centres(session, arguments, {arguments.run.output}, start, !arguments.wants_silhouette());
  const Dataset& data = session.dataset();
  KMeansOutcome outcome;
  session.compute([&] { outcome = fit(session.context(), data, options, arguments); });
  const KMeansResult& result = outcome.sweep.suggested;
  if (arguments.has_epochs && options.algorithm == KMeansAlgorithm::lloyd &&
      result.init != KMeansInit::minibatch)
    session.context().report_notice(
        "--init auto chose kmeans++, which has no --epochs; give --init minibatch to use them");
  session.write(arguments.run.output,
                [&] { write_labels(session.context(), arguments.run.output, data, result.labels); });
  save(session, [&] { return model_of(data.pairs(), result); });
  illustrate(session, result.device, [&] { return findings_of(outcome.sweep, arguments); });
  session.finish(
      result.device, [&] { return to_json(outcome, arguments); },
      [&] { return summary(session, outcome, arguments); });
}

}  // namespace

void add_kmeans(CLI::App& app) {
  const auto arguments = std::make_shared<KMeansArguments>();

  CLI::App& command = *app.add_subcommand("kmeans", "Split the rows into k clusters around their means");
  add_centre_options(command, *arguments, "Stop once at most this share of rows move; 0: none (1e-4)");
  add_choice(command, "--algorithm", arguments->kmeans.algorithm,
             {{"lloyd", KMeansAlgorithm::lloyd}, {"minibatch", KMeansAlgorithm::minibatch}},
             "minibatch stops after --epochs passes, then assigns every row (lloyd)");
  command
      .add_option("--epochs", arguments->kmeans.epochs,
                  "Passes of mini-batch k-means, as the algorithm or the start (5)")
      ->type_name("T");
  add_silhouette_options(command, arguments->silhouette);
  add_choice(command, "--choose", arguments->by_silhouette, {{"wgss", false}, {"silhouette", true}},
             "What picks k from a range (wgss)");
  add_input_options(command, arguments->input);
  add_picture_options(command, arguments->run, cluster_plots({PlotKind::wgss}));
  add_model_option(command, arguments->run);
  add_checkpoint_option(command, arguments->run);
  add_run_options(command, arguments->run, "The input's rows with a cluster column; .npy: the labels alone");
  command.footer(
      "Examples:\n  botrys kmeans states.csv -k 4 --standardize std -o clustered.csv\n  botrys kmeans "
      "iris.csv -k 1..10 --plot wgss=wgss.svg --report report.html");
  command.callback([arguments, &command] {
    reject_unused_options(command, *arguments);
    run(*arguments);
  });
}

}  // namespace botrys::cli
