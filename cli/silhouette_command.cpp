#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/silhouette_summary.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct SilhouetteArguments {
  RunOptions run;
  InputOptions input;
  std::string labels;
  Index sample = 0;
};

void run(SilhouetteArguments& arguments) {
  const std::string& output = arguments.run.output;
  Session session("silhouette", arguments.run);
  check_pictures(arguments.run, arguments.input, false);
  session.check_outputs({output}, {arguments.input.path, arguments.labels});
  session.take_labels(arguments.labels, arguments.input.select);
  const Dataset& data = session.read(arguments.input);
  SilhouetteResult result;
  session.compute([&] {
    result = silhouette(session.context(), data.pairs(), data.groups,
                        {data.weights, arguments.sample, arguments.run.seed});
  });
  session.write(output, [&] { write_silhouette(session.context(), output, data, result); });
  illustrate(session, result.device, [&] {
    return Findings{.method = "given labels",
                    .labels = data.groups,
                    .cluster_names = data.group_names,
                    .reason = "The labels were given, not fitted.",
                    .silhouette = &result};
  });

  const auto json = [&] {
    Json own{{"metric", data.metric.name()},
             {"k", result.sizes.size()},
             {"clusters", data.group_names},
             {"sizes", result.sizes}};
    own.update(silhouette_json(result));
    return own;
  };
  session.finish(result.device, json, [&] {
    std::vector<std::vector<std::string>> rows{{"cluster", "size", "average width"}};
    for (std::size_t j = 0; j < result.sizes.size(); ++j) {
      rows.push_back({data.group_names[j], with_commas(result.sizes[j]),
                      std::isnan(result.cluster_averages[j])
                          ? "not sampled"
                          : fmt::format("{:.4f}", result.cluster_averages[j])});
    }
    return fmt::format("Silhouette ({}) of {}\n\n{}\n{}", data.metric.name(), session.shape(), abridged(rows),
                       silhouette_text(result));
  });
}

}  // namespace

void add_silhouette(CLI::App& app) {
  const auto arguments = std::make_shared<SilhouetteArguments>();
  CLI::App& command = *app.add_subcommand("silhouette", "Judge how well each row fits its cluster");
  command.add_option("--labels", arguments->labels, "A column of INPUT, or a file with a label for each row")
      ->type_name("COLUMN|FILE")
      ->required();
  add_count(command, "--sample", arguments->sample, 2, "Estimate from this many random rows (all rows)");
  add_input_options(command, arguments->input);
  add_picture_options(command, arguments->run, cluster_plots({}));
  add_run_options(command, arguments->run,
                  "The input's rows with neighbor and silhouette columns; .npy: the widths");
  command.footer(
      "Example:\n  botrys silhouette iris.csv --labels species -o widths.csv --plot silhouette=widths.svg");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
