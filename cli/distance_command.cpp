#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/ranks.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct DistanceArguments {
  RunOptions run;
  InputOptions input;
  DistanceOptions distance;
};

// Without a file to write, a small matrix is shown, and a large one is summed up.
struct Overview {
  double least = HUGE_VAL, most = -HUGE_VAL, sum = 0, count = 0;
  std::vector<std::vector<std::string>> cells;

  template <class T>
  void add(MatrixView<T> block, Index first_row, bool has_diagonal) {
    for (Index r = 0; r < block.rows; ++r) {
      for (Index c = has_diagonal ? first_row + r + 1 : 0; c < block.cols; ++c) {
        least = std::min<double>(least, block(r, c));
        most = std::max<double>(most, block(r, c));
        sum += block(r, c);
        ++count;
      }
      for (Index c = 0; c < block.cols && !cells.empty(); ++c)
        cells[first_row + r + 1].push_back(fmt::format("{:.5g}", block(r, c)));
    }
  }
};

Overview overview_of(DistanceStream& stream, const Dataset& data) {
  const DistanceOptions& options = stream.options();
  Overview overview;
  if (!options.condensed && stream.rows() <= 20 && stream.cols() <= 12) {
    overview.cells = {{""}};
    for (Index c = 0; c < stream.cols(); ++c)
      overview.cells[0].push_back(data.row_name(options.split.value_or(0) + c));
    for (Index r = 0; r < stream.rows(); ++r) overview.cells.push_back({data.row_name(r)});
  }
  Index row = 0;
  while (const auto block = stream.next()) {
    std::visit([&](auto view) { overview.add(view, row, !options.condensed && !options.split); }, *block);
    row += rows_of(*block);
  }
  return overview;
}

void run(const DistanceArguments& arguments) {
  const std::string& output = arguments.run.output;
  if (!arguments.input.select.weights.empty() && !arguments.input.standardize && !arguments.input.aceclus)
    throw UsageError("distances do not depend on --weights; give --exclude to leave that column out");
  Session session("distance", arguments.run);
  session.check_outputs({output}, {arguments.input.path, arguments.input.second_path});
  const Dataset& data = session.read(arguments.input);
  DistanceOptions options = arguments.distance;
  options.split = session.first_table_rows();

  std::optional<DistanceStream> stream;
  Overview overview;
  session.compute([&] {
    stream.emplace(session.context(), data.pairs(), options);
    if (output.empty() || !is_first_rank()) overview = overview_of(*stream, data);
  });
  const double before = stream->compute_seconds();
  session.write(output, [&] { write_distances(session.context(), output, data, *stream); });
  const double while_writing = stream->compute_seconds() - before;
  session.count_seconds(0, while_writing, -while_writing);

  const auto json = [&] {
    Json own{{"metric", data.metric.name()},
             {"shape", options.condensed ? Json{stream->rows()} : Json{stream->rows(), stream->cols()}}};
    if (overview.count > 0)
      own.update({{"min", overview.least}, {"mean", overview.sum / overview.count}, {"max", overview.most}});
    return own;
  };
  session.finish(stream->device(), json, [&] {
    std::string text = fmt::format("{} ({}) of {}\n\n", options.as_similarity ? "Similarities" : "Distances",
                                   data.metric.name(), session.shape());
    if (!output.empty())
      return text + fmt::format("Wrote {} x {} values to {}\n", with_commas(stream->rows()),
                                with_commas(stream->cols()), output);
    if (!overview.cells.empty()) text += aligned(overview.cells) + "\n";
    if (overview.count == 0) return text;
    return text + fmt::format("Least {:.6g}, mean {:.6g}, greatest {:.6g}; give -o FILE for all of them\n",
                              overview.least, overview.sum / overview.count, overview.most);
  });
}

}  // namespace

void add_distance(CLI::App& app) {
  const auto arguments = std::make_shared<DistanceArguments>();
  CLI::App& command = *app.add_subcommand("distance", "Compute the distance between every two rows");
  add_input_options(command, arguments->input);
  command
      .add_option("OTHER,--to", arguments->input.second_path,
                  "A second table: the distances from INPUT's rows to its rows")
      ->type_name("FILE");
  command.add_flag("--condensed", arguments->distance.condensed,
                   "Only the upper triangle, as SciPy's vector");
  command.add_flag("--as-similarity", arguments->distance.as_similarity,
                   "A coefficient's s, and otherwise 1 / (1 + d)");
  add_run_options(command, arguments->run, "The matrix, as .npy or as text with the rows' names");
  command.footer(
      "Examples:\n  botrys distance states.csv --metric gower -o d.csv\n  botrys distance iris.csv "
      "--condensed -o d.npy");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
