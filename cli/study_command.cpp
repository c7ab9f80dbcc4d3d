#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct StudyArguments {
  RunOptions run;
  StudyOptions study;
};

Chart chart_of(std::span<const StudyRun> runs, const StudyOptions& options) {
  Chart chart{
      PlotKind::runtime,
      "Time to cluster",
      "Rows",
      "Seconds",
      {},
      {},
      fmt::format("A line ends where the next fit would take more than about {:g} s.", options.most_seconds),
      Chart::Style::logarithmic};
  for (const StudyRun& run : runs) {
    if (chart.curves.empty() || chart.curves.back().name != run.method) chart.curves.push_back({run.method});
    chart.curves.back().x.push_back(static_cast<double>(run.rows));
    chart.curves.back().y.push_back(run.seconds);
  }
  return chart;
}

std::string table_of(const Chart& chart) {
  std::vector<std::vector<std::string>> rows{{"rows"}};
  for (const double size :
       std::ranges::max(chart.curves, {}, [](const Curve& curve) { return curve.x.size(); }).x)
    rows[0].push_back(with_commas(static_cast<Index>(size)));
  for (const Curve& curve : chart.curves) {
    rows.push_back({curve.name});
    for (const double seconds : curve.y)
      rows.back().push_back(fmt::format("{:.{}f}", seconds, seconds < 0.1 ? 4 : 2));
  }
  return aligned(rows);
}

void run(StudyArguments& arguments) {
  StudyOptions& options = arguments.study;
  options.seed = arguments.run.seed;
  Session session("study", arguments.run);
  if (arguments.run.output.ends_with(".npy")) throw UsageError("a study is saved as text, such as times.csv");
  session.check_outputs({arguments.run.output}, {});
  std::vector<StudyRun> runs;
  session.compute([&] { runs = runtime_study(session.context(), options); });
  const Chart chart = chart_of(runs, options);
  const std::string data = fmt::format("uniform rows in [0, 1]^{}, k = {}", options.cols, options.k);
  const std::string device = std::ranges::max(runs, {}, &StudyRun::device).device;
  session.write(arguments.run.output, [&] { write_study(arguments.run.output, runs); });
  for (const auto& plot : arguments.run.plots) {
    session.write(plot.second, [&] {
      write_chart(plot.second, chart,
                  fmt::format("On {} · {} · threads: {}", data, device, session.context().threads()));
    });
  }
  const auto json = [&] {
    Json own{{"rows", std::ranges::max(runs, {}, &StudyRun::rows).rows},
             {"k", options.k},
             {"cols", options.cols},
             {"threads", session.context().threads()}};
    for (const StudyRun& run : runs)
      own["runs"].push_back(
          {{"method", run.method}, {"rows", run.rows}, {"seconds", run.seconds}, {"device", run.device}});
    return own;
  };
  session.finish(device, json, [&] {
    return fmt::format("Seconds to cluster {}\n\n{}\n{}\n", data, table_of(chart), chart.note);
  });
}

}  // namespace

void add_study(CLI::App& app) {
  const auto arguments = std::make_shared<StudyArguments>();
  StudyOptions& options = arguments->study;
  CLI::App& command =
      *app.add_subcommand("study", "Time every method against the number of rows, on this machine");
  command
      .add_option("--methods", options.methods, "Of kmeans, pam, gmm, fuzzy, overlap and the linkages (all)")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("A,B");
  add_count(command, "--max-rows", options.most_rows, 1, "The largest number of rows (1e6)");
  command
      .add_option("--max-seconds", options.most_seconds,
                  "Stop a method before a fit that would take longer (2)")
      ->type_name("S");
  add_count(command, "-k", options.k, 1, "Clusters (10)");
  add_count(command, "--cols", options.cols, 1, "Columns (5)");
  add_plot_option(command, arguments->run, {PlotKind::runtime});
  add_run_options(command, arguments->run, "The times, as a table");
  command.footer("Example:\n  botrys study --max-rows 3000 --plot runtime=runtime.svg");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
