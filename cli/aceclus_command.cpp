#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct AceclusArguments {
  RunOptions run;
  InputOptions input;
  AceclusOptions aceclus;
};

Json to_json(const AceclusResult& result, const std::vector<std::string>& names) {
  Json history = Json::array();
  for (const auto& step : result.history)
    history.push_back(
        {{"rms", step.rms}, {"cutoff", step.cutoff}, {"pairs", step.pairs}, {"change", step.change}});
  const double pairs = result.history.back().pairs;
  return {
      {"columns", names},
      {"within_covariance", json_rows(result.within_covariance, std::ssize(names))},
      {"eigenvalues", result.eigenvalues},
      {"coefficients", json_rows(result.coefficients, std::ssize(names))},
      {"means", result.means},
      {"threshold", result.threshold},
      {"iterations", result.history.size()},
      {"converged", result.converged},
      {"pairs", pairs == std::floor(pairs) && pairs < 0x1p62 ? Json(static_cast<Index>(pairs)) : Json(pairs)},
      {"history", history}};
}

std::string to_text(const AceclusResult& result, const std::vector<std::string>& names,
                    const std::vector<std::string>& scores) {
  std::vector<std::vector<std::string>> steps{{"iteration", "RMS", "cutoff", "pairs", "change"}};
  for (const auto& step : result.history) {
    steps.push_back({std::to_string(steps.size()), fmt::format("{:.3f}", step.rms),
                     fmt::format("{:.3f}", step.cutoff), fmt::format("{:.0f}", step.pairs),
                     fmt::format("{:.6f}", step.change)});
  }
  const auto table = [&](const std::string& corner, const std::vector<std::string>& across,
                         const std::vector<std::string>& down, std::span<const double> values) {
    std::vector<std::vector<std::string>> rows{{corner}};
    rows[0].insert(rows[0].end(), across.begin(), across.end());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i % across.size() == 0) rows.push_back({down[i / across.size()]});
      rows.back().push_back(fmt::format("{:.6g}", values[i]));
    }
    return abridged(rows);
  };
  return fmt::format("Threshold: {:.6f}\n\n{}{}\n\n{}\n{}\n{}\n", result.threshold, aligned(steps),
                     result.converged ? "Converged." : "Stopped at --max-iter.",
                     table("within covariance", names, names, result.within_covariance),
                     table("", scores, {"eigenvalue"}, result.eigenvalues),
                     table("coefficients", scores, names, result.coefficients));
}

void run(const AceclusArguments& arguments) {
  const std::string& output = arguments.run.output;
  if (arguments.input.select.metric.kind != Metric::Kind::euclidean)
    throw UsageError("aceclus takes no --metric");
  Session session("aceclus", arguments.run);
  session.check_outputs({output}, {arguments.input.path});
  Dataset& data = session.read(arguments.input);
  const std::vector<std::string> names = data.names;
  AceclusResult result;
  session.compute([&] { result = replace_by_aceclus(session.context(), data, arguments.aceclus); });
  session.write(output, [&] { write_values(session.context(), output, data); });
  session.finish(
      result.device, [&] { return to_json(result, names); },
      [&] { return fmt::format("ACECLUS on {}\n{}", session.shape(), to_text(result, names, data.names)); });
}

}  // namespace

void add_aceclus(CLI::App& app) {
  using Initial = AceclusOptions::Initial;
  const auto arguments = std::make_shared<AceclusArguments>();
  AceclusOptions& options = arguments->aceclus;
  CLI::App& command =
      *app.add_subcommand("aceclus", "Estimate the covariance within clusters, and make them round");
  command.add_option("--proportion", options.proportion, "Sets the cutoff for close pairs (0.02)")
      ->type_name("P");
  command
      .add_option_function<double>(
          "--threshold", [&options](double t) { options.threshold = t; }, "The cutoff over the RMS distance")
      ->type_name("T")
      ->excludes("--proportion");
  add_choice(command, "--initial", options.initial,
             {{"full", Initial::full}, {"diagonal", Initial::diagonal}, {"identity", Initial::identity}},
             "The first estimate (full)");
  add_count(command, "--max-iter", options.max_iterations, 1, "Most iterations (10)");
  command.add_option("--tol", options.tolerance, "Stop once the estimate changes by less (0.001)")
      ->type_name("X");
  add_input_options(command, arguments->input);
  add_run_options(command, arguments->run,
                  "The input's rows with the scores can1, can2, ...; .npy: the scores alone");
  command.footer("Example:\n  botrys aceclus iris.csv --proportion 0.02 -o scores.csv");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
