#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/silhouette_summary.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct PamArguments {
  RunOptions run;
  InputOptions input;
  PamOptions pam;
  KRange k;
  SilhouetteRequest silhouette;

  const std::string& algorithm() const { return pam_algorithms()[static_cast<int>(pam.algorithm)].first; }
};

// With one k it has no fits, and a silhouette only if that was asked for.
const SilhouetteResult* suggested_silhouette(const PamSweep& sweep) {
  if (sweep.silhouettes.empty()) return nullptr;
  return &sweep.silhouettes[sweep.fits.empty() ? 0 : sweep.suggested.k - sweep.fits[0].k];
}

// Each medoid as the file has it, with its identifier first.
std::string medoid_table(const PamResult& fit, const Dataset& data) {
  const std::vector<Column>& columns = data.table->columns();
  std::vector<Index> shown;
  if (data.id_column) shown.push_back(*data.id_column);
  for (Index c = 0; c < std::ssize(columns); ++c) {
    if (c != data.id_column) shown.push_back(c);
  }
  std::vector<std::vector<std::string>> rows{{"cluster", "size", "row"}};
  for (const Index c : shown)
    rows[0].push_back(columns[c].named || c != data.id_column ? columns[c].name : "");
  shown.resize(std::min(shown.size(), kMostColumns));
  RowText text;
  for (Index j = 0; j < fit.k; ++j) {
    const Index row = data.table_row(fit.medoids[j]);
    rows.push_back({std::to_string(j), with_commas(fit.sizes[j]), std::to_string(row)});
    data.table->text(row, text);
    for (const Index c : shown) rows.back().emplace_back(text.cells[c]);
  }
  return abridged(rows);
}

std::string sweep_table(const PamSweep& sweep) {
  if (sweep.fits.empty()) return "";
  std::vector<std::vector<std::string>> rows{{"k", "cost", "silhouette"}};
  for (std::size_t i = 0; i < sweep.fits.size(); ++i) {
    const PamFit& fit = sweep.fits[i];
    rows.push_back({std::to_string(fit.k), fmt::format("{:.7g}", fit.cost),
                    fmt::format("{:.4f}", sweep.silhouettes[i].average)});
    if (fit.k == sweep.suggested.k) rows.back().emplace_back("<- suggested");
  }
  return fmt::format("{}\nSuggested k = {}, for its widest silhouette.\n\n", aligned(rows),
                     sweep.suggested.k);
}

std::string summary(const Session& session, const PamSweep& sweep, const PamArguments& arguments) {
  const PamResult& fit = sweep.suggested;
  const SilhouetteResult* widths = suggested_silhouette(sweep);
  const std::string method = fit.sample > 0
                                 ? fmt::format("approximate, from {} rows", with_commas(fit.sample))
                                 : "no swap lowers the cost";
  return fmt::format(
      "PAM ({}) on {}, k = {}\n\n{}Medoids:\n{}\nCost: {:.7g} (the sum over all rows)\n{}Algorithm: {} "
      "({}{})\n",
      session.dataset().metric.name(), session.shape(), fit.k, sweep_table(sweep),
      medoid_table(fit, session.dataset()), fit.cost, widths != nullptr ? silhouette_text(*widths) : "",
      arguments.algorithm(), method,
      fit.restarts > 1 ? fmt::format("; best of {} starts", fit.restarts) : "");
}

Json fit_json(const PamFit& fit, const Dataset& data) {
  std::vector<Index> rows;
  rows.reserve(fit.medoids.size());
  for (const Index medoid : fit.medoids) rows.push_back(data.table_row(medoid));
  return {{"k", fit.k}, {"sizes", fit.sizes}, {"medoids", rows}, {"cost", fit.cost}, {"swaps", fit.swaps}};
}

Json to_json(const PamSweep& sweep, const Dataset& data, const PamArguments& arguments) {
  const PamResult& fit = sweep.suggested;
  Json json = fit_json(fit, data);
  RowText text;
  for (const Index medoid : fit.medoids) {
    json["medoid_names"].push_back(data.row_name(medoid));
    data.table->text(data.table_row(medoid), text);
    json["medoid_cells"].push_back(text.cells);
  }
  json.update({{"algorithm", arguments.algorithm()},
               {"approximate", fit.sample > 0},
               {"restarts", fit.restarts},
               {"seed", arguments.run.seed},
               {"metric", data.metric.name()}});
  if (fit.sample > 0) json["sample"] = fit.sample;
  if (const SilhouetteResult* widths = suggested_silhouette(sweep))
    json["silhouette"] = silhouette_json(*widths);
  for (std::size_t i = 0; i < sweep.fits.size(); ++i) {
    json["sweep"].push_back(fit_json(sweep.fits[i], data));
    json["sweep"].back()["silhouette"] = sweep.silhouettes[i].average;
  }
  return json;
}

Findings findings_of(const PamSweep& sweep, const PamArguments& arguments) {
  const PamResult& fit = sweep.suggested;
  Findings findings{.method = "PAM",
                    .labels = fit.labels,
                    .reason = reason_for_k(arguments.k, fit.k, "for its widest silhouette."),
                    .medoids = fit.medoids};
  if (sweep.fits.empty()) return findings;
  findings.charts = {silhouette_chart(sweep.fits, fit.k,
                                      [&](const PamFit& other) {
                                        return sweep.silhouettes[&other - sweep.fits.data()].average;
                                      }),
                     chart_over_k(PlotKind::wgss, "Sum of the distances to the medoids", "Cost", sweep.fits,
                                  fit.k, &PamFit::cost)};
  return findings;
}

void run(const PamArguments& arguments) {
  const bool widths = arguments.silhouette.is_made();
  if ((arguments.k.is_range || widths) && arguments.k.first == 1)
    throw UsageError("a silhouette needs k from 2");
  check_pictures(arguments.run, arguments.input, arguments.k.is_range);
  Session session("pam", arguments.run);
  session.check_outputs({arguments.run.output}, {arguments.input.path});
  const Dataset& data = session.read(arguments.input);
  session.check_scales(arguments.input);
  PamOptions options = arguments.pam;
  options.k = arguments.k.first;
  options.seed = arguments.run.seed;
  options.checkpoint = arguments.run.checkpoint;
  options.weights = data.weights;
  PamSweep sweep;
  session.compute([&] {
    if (arguments.k.is_range || widths) {
      sweep =
          pam_sweep(session.context(), data.pairs(), options, arguments.k.last, arguments.silhouette.sample);
    } else {
      sweep.suggested = pam(session.context(), data.pairs(), options);
    }
    if (!arguments.k.is_range) sweep.fits.clear();
  });
  session.write(arguments.run.output,
                [&] { write_labels(session.context(), arguments.run.output, data, sweep.suggested.labels); });
  save(session, [&] { return model_of(data.pairs(), sweep.suggested); });
  illustrate(session, sweep.suggested.device, [&] { return findings_of(sweep, arguments); });
  session.finish(
      sweep.suggested.device, [&] { return to_json(sweep, data, arguments); },
      [&] { return summary(session, sweep, arguments); });
}

}  // namespace

void add_pam(CLI::App& app) {
  const auto arguments = std::make_shared<PamArguments>();
  PamOptions& options = arguments->pam;
  CLI::App& command =
      *app.add_subcommand("pam", "Split the rows into k clusters around rows of their own, the medoids");
  add_k_option(command, arguments->k)->required();
  add_choice(command, "--algorithm", options.algorithm, pam_algorithms(),
             "classic gives the medoids of R's pam; clara and onebatch\nare approximate (fasterpam)");
  add_count(command, "--restarts", options.restarts, 1,
            "Starts to try (10 on small data, down to 1 on large; 5 for clara)");
  add_count(command, "--sample", options.sample, 1,
            "Rows in a sample (80 + 4k for clara, 100 ln(kn) for onebatch)");
  add_silhouette_options(command, arguments->silhouette);
  add_input_options(command, arguments->input);
  add_picture_options(command, arguments->run, cluster_plots({PlotKind::wgss}));
  add_model_option(command, arguments->run);
  add_checkpoint_option(command, arguments->run);
  add_run_options(command, arguments->run, "The input's rows with a cluster column; .npy: the labels alone");
  command.footer(
      "Examples:\n  botrys pam states.csv --metric gower -k 2..8 -o clustered.csv\n  botrys pam cities.csv "
      "--distances -k 3 --plot silhouette=widths.svg");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
