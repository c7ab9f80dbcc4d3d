#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct GenerateArguments {
  RunOptions run;
  GenerateOptions generate;
};

void run(GenerateArguments& arguments) {
  GenerateOptions& options = arguments.generate;
  std::string& path = arguments.run.output;
  if (path.empty()) path = "-";
  options.seed = arguments.run.seed;
  Session session("generate", arguments.run);
  session.check_outputs({path}, {});
  session.write(path, [&] { generate_file(session.context(), options, path); });
  const auto json = [&] {
    Json names = Json::array();
    for (Index c = 0; c < options.cols; ++c) names.push_back(fmt::format("x{}", c));
    return Json{{"rows", options.rows}, {"columns", names}, {"seed", options.seed}};
  };
  session.finish("cpu", json, [&] {
    return fmt::format("Wrote {} x {} values to {}\n", with_commas(options.rows), with_commas(options.cols),
                       path);
  });
}

}  // namespace

void add_generate(CLI::App& app) {
  using Shape = GenerateOptions::Shape;
  const auto arguments = std::make_shared<GenerateArguments>();
  GenerateOptions& options = arguments->generate;
  CLI::App& command = *app.add_subcommand("generate", "Make seeded test data");
  add_choice(command, "SHAPE", options.shape, {{"uniform", Shape::uniform}, {"blobs", Shape::blobs}},
             "The unit cube, or normal blobs with centres in [-10, 10]")
      ->required();
  add_count(command, "--rows", options.rows, 1, "Rows (1000)");
  add_count(command, "--cols", options.cols, 1, "Columns (5)");
  add_count(command, "-k", options.k, 1, "Blobs; row i belongs to blob i mod k (3)");
  command.add_option("--spread", options.spread, "The blobs' standard deviation (1)")->type_name("X");
  add_precision_option(command, options.precision, "Bits per value (32)");
  add_run_options(command, arguments->run, ".npy or delimited text (CSV on standard output)");
  command.footer("Example:\n  botrys generate uniform --rows 1000000 --cols 5 -o points.npy");
  command.callback([arguments, &command] {
    if (arguments->generate.shape == Shape::uniform && command.count("-k") + command.count("--spread") > 0)
      throw UsageError("-k and --spread apply to blobs, not to uniform");
    run(*arguments);
  });
}

}  // namespace botrys::cli
