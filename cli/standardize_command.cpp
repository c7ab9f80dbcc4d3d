#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct StandardizeArguments {
  RunOptions run;
  InputOptions input;
  std::string stats;
  bool inverse = false;
};

Json statistics_json(const Scaling& scaling, Index group) {
  Json json;
  for (Index c = 0; c < scaling.cols; ++c) {
    json["location"].push_back(scaling.at(group, c).location);
    json["scale"].push_back(scaling.at(group, c).scale);
  }
  return json;
}

std::string statistics_text(const Dataset& data, const Scaling& scaling, bool by_group) {
  std::vector<std::vector<std::string>> rows{{"column", "location", "scale"}};
  if (by_group) rows[0].insert(rows[0].begin(), data.group_column);
  for (Index i = 0; i < std::ssize(scaling.scales); ++i) {
    const ColumnScale& scale = scaling.scales[i];
    rows.push_back({data.names[i % scaling.cols], fmt::format("{:.9g}", scale.location),
                    fmt::format("{:.9g}", scale.scale)});
    if (by_group) rows.back().insert(rows.back().begin(), data.group_names[i / scaling.cols]);
  }
  return abridged(rows);
}

void run(StandardizeArguments& arguments) {
  const std::string& output = arguments.run.output;
  StandardizeOptions options = arguments.input.standardize.value_or(StandardizeOptions{});
  const bool chosen = std::exchange(arguments.input.standardize, std::nullopt).has_value();
  // The inverse reads the statistics that a run without it writes.
  const std::string saved = arguments.inverse ? "" : arguments.stats;
  if (arguments.inverse && !arguments.stats.empty()) {
    options = {{ScaleMethod::Kind::in, 0, arguments.stats}};
  } else if (!chosen) {
    options.method = {ScaleMethod::Kind::std};
  }
  options.by_group = !arguments.input.select.group.empty();
  options.direction = arguments.inverse ? Direction::inverse : Direction::forward;

  Session session("standardize", arguments.run);
  for (const auto& [name, type] : arguments.input.select.types) {
    const bool recoded = type.kind == ColumnType::Kind::ratio || type.kind == ColumnType::Kind::rank ||
                         type.kind == ColumnType::Kind::ordinal;
    if (recoded && !arguments.stats.empty())
      session.context().report_notice(
          fmt::format("the statistics of '{}' are those of its logarithms or ranks, not of its cells", name));
  }
  if (!saved.empty() && (saved == output || saved == "-"))
    throw UsageError("--stats needs a file of its own");
  session.check_outputs({output, saved}, {arguments.input.path});
  session.check_inputs(options);
  Dataset& data = session.read(arguments.input);
  if (data.rows_dropped() > 0)
    session.context().report_notice("give --missing pairwise to keep the other cells of those rows");
  Scaling scaling;
  session.compute([&] { scaling = standardize(session.context(), data, options); });
  session.write(saved, [&] { write_scaling(saved, data, scaling, options.by_group); });
  session.write(output, [&] { write_values(session.context(), output, data); });

  const auto json = [&] {
    if (!options.by_group) return statistics_json(scaling, 0);
    nlohmann::json groups;  // Sorted, so that adding a key does not search them all.
    for (Index g = 0; g < std::ssize(data.group_names); ++g)
      groups[data.group_names[g]] = statistics_json(scaling, g);
    return Json{{"groups", groups}};
  };
  session.finish("cpu", json, [&] {
    return fmt::format("{} {}\n\n{}\n", arguments.inverse ? "Restored" : "Standardized", session.shape(),
                       statistics_text(data, scaling, options.by_group));
  });
}

}  // namespace

void add_standardize(CLI::App& app) {
  const auto arguments = std::make_shared<StandardizeArguments>();
  CLI::App& command = *app.add_subcommand("standardize", "Centre and scale each column");
  add_standardize_option(command, "--method", arguments->input.standardize, "As for --standardize (std)");
  command.add_option("--by", arguments->input.select.group, "Standardize within the groups of this column")
      ->type_name("COLUMN");
  command
      .add_option("--stats", arguments->stats,
                  "Save the locations and scales here; with --inverse, read them")
      ->type_name("FILE");
  command.add_flag("--inverse", arguments->inverse, "Restore the original values from saved statistics");
  add_input_options(command, arguments->input);
  add_run_options(command, arguments->run,
                  "The table with its columns standardized; .npy: those columns alone");
  command.footer(
      "Examples:\n  botrys standardize states.csv --method mad --by region --stats stats.csv -o z.csv\n"
      "  botrys standardize z.csv --by region --stats stats.csv --inverse -o restored.csv");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
