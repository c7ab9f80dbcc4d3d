#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct PredictArguments {
  RunOptions run;
  std::string model, input;
  PredictFileOptions predict;
};

void run(PredictArguments& arguments) {
  PredictFileOptions& options = arguments.predict;
  options.labels = arguments.run.output;
  if (arguments.model == "-" && arguments.input == "-")
    throw UsageError("MODEL and INPUT cannot share standard input");
  Session session("predict", arguments.run);
  session.check_outputs({options.labels, options.memberships, options.scores},
                        {arguments.model, arguments.input});
  Model model;
  session.read_other([&] { model = load_model(session.context(), arguments.model); });
  PredictFileResult result;
  const auto work = [&] { result = predict_file(session.context(), model, arguments.input, options); };
  session.stream({options.labels, options.memberships, options.scores}, work);
  session.count_seconds(result.read_seconds, result.compute_seconds, result.write_seconds);

  const auto json = [&] {
    Json names = Json::array();
    for (const ColumnRecipe& column : model.recipe.columns) names.push_back(column.name);
    return Json{{"rows", result.rows},
                {"rows_dropped", result.rows_dropped},
                {"columns", names},
                {"method", model.method_name()},
                {"k", model.k},
                {"sizes", result.sizes},
                {"unseen_categories", result.unseen}};
  };
  session.finish(result.device, json, [&] {
    std::vector<std::vector<std::string>> rows{{"cluster", "size"}};
    for (Index j = 0; j < model.k; ++j) rows.push_back({std::to_string(j), with_commas(result.sizes[j])});
    return fmt::format(
        "Assigned {} row{}{} by a {} model, k = {}\n\n{}\n", with_commas(result.rows),
        result.rows == 1 ? "" : "s",
        result.rows_dropped > 0 ? fmt::format(" ({} dropped)", with_commas(result.rows_dropped)) : "",
        model.method_name(), model.k, abridged(rows));
  });
}

}  // namespace

void add_predict(CLI::App& app) {
  const auto arguments = std::make_shared<PredictArguments>();
  PredictFileOptions& options = arguments->predict;
  CLI::App& command = *app.add_subcommand("predict", "Assign new rows to the clusters of a saved model");
  command.add_option("MODEL", arguments->model, "A file from --save-model")->type_name("")->required();
  command.add_option("INPUT", arguments->input, "Delimited text, a .npy array, or - for standard input")
      ->type_name("")
      ->required();
  command.add_option("--memberships", options.memberships, "Write each row's k memberships (gmm and fuzzy)")
      ->type_name("FILE");
  command
      .add_option("--scores", options.scores, "Write each row's cluster, uncertainty and log-density (gmm)")
      ->type_name("FILE");
  command.add_option("--id", options.id, "The column that names the rows (as in the fit)")->type_name("NAME");
  add_choice(command, "--missing", options.missing, {{"drop", Missing::drop}, {"error", Missing::error}},
             "Rows with missing cells (as in the fit)");
  add_read_options(command, options.read);
  add_run_options(command, arguments->run, "The input's rows with a cluster column; .npy: the labels alone");
  command.footer(
      "Examples:\n  botrys kmeans iris.csv -k 3 --standardize std --save-model iris.json\n"
      "  botrys predict iris.json iris.csv -o clustered.csv");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
