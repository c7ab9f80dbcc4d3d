#include "host/io/result_writer.h"
#include "host/models/predict.h"
#include "host/prepare/follower.h"
#include "host/stopwatch.h"

namespace botrys {
namespace {

// A block's values may take 8 times its bytes, and its memberships more.
Index block_bytes(const Runtime& runtime, const Model& model, bool memberships) {
  const Index most = std::min<Index>(4 << 20, runtime.memory_limit() / 64);
  return std::max<Index>(1 << 14, memberships ? std::min(most, 2 * most * model.cols / model.k) : most);
}

void check(const Model& model, const PredictFileOptions& options) {
  check_prediction(model, !options.memberships.empty());
  if (model.recipe.columns.empty()) throw UsageError("the model has no recipe for reading a table");
  if (!options.scores.empty() && model.method != Model::Method::gmm)
    throw UsageError("only a gmm model gives scores");
  if (options.missing && options.missing != Missing::drop && options.missing != Missing::error)
    throw UsageError("only drop or error can replace the model's rule for missing cells");
}

void predict_block(Runtime& runtime, const Model& model, const Dataset& dataset, bool memberships,
                   Prediction& out) {
  try {
    predict_rows(runtime, model, dataset.values.view, memberships, out);
  } catch (const CellError& error) {
    throw InputError(dataset.explain(error));
  }
}

}  // namespace

Prediction predict(Context& context, const Model& model, std::shared_ptr<const Table> table) {
  const Runtime::CallScope scope(context.runtime());
  check(model, {});
  RecipeFollower follower(context, model.recipe, model.metric, model.recipe.missing, *table, "");
  const Dataset dataset = follower.follow(std::move(table));
  Prediction found{{}, "cpu"};
  predict_block(context.runtime(), model, dataset, false, found);
  follower.report();
  Prediction all{{std::vector<Label>(dataset.table->rows(), -1), {}, {}, {}}, found.device};
  for (Index r = 0; r < dataset.rows(); ++r) all.labels[dataset.table_row(r)] = found.labels[r];
  return all;
}

PredictFileResult predict_file(Context& context, const Model& model, const std::string& path,
                               const PredictFileOptions& options) {
  const Runtime::CallScope scope(context.runtime());
  check(model, options);
  Runtime& runtime = context.runtime();
  Stopwatch watch;
  ReadOptions read = options.read;
  read.na.insert(read.na.end(), model.recipe.na.begin(), model.recipe.na.end());
  read.like = {{}, model.recipe.has_header, model.recipe.decimal_comma ? ',' : '.'};
  for (const ColumnRecipe& column : model.recipe.columns) read.like.names.push_back(column.name);
  TableStream stream(context, path, read, block_bytes(runtime, model, !options.memberships.empty()));
  std::shared_ptr<const Table> table = stream.next();
  RecipeFollower follower(context, model.recipe, model.metric, options.missing.value_or(model.recipe.missing),
                          *table, options.id);
  const auto open = [&](const std::string& name) {
    return name.empty() ? nullptr : std::make_unique<ResultWriter>(runtime, name);
  };
  const auto labels = open(options.labels), memberships = open(options.memberships),
             scores = open(options.scores);

  PredictFileResult result{.sizes = std::vector<Index>(model.k)};
  Prediction block{{}, "cpu"};
  for (const Runtime::Stage stage(runtime, "predicting", [&] { return stream.share_read(); }); table;
       table = stream.next()) {
    runtime.progress("", 0, 0);
    const Dataset dataset = follower.follow(std::move(table));
    result.read_seconds += watch.lap();
    predict_block(runtime, model, dataset, memberships != nullptr, block);
    for (const Label label : block.labels) ++result.sizes[label];
    result.rows += dataset.rows();
    result.rows_dropped += dataset.rows_dropped();
    result.compute_seconds += watch.lap();
    if (labels) labels->labels(dataset, block.labels);
    if (memberships) memberships->memberships(dataset, block.memberships, model.k);
    if (scores) scores->scores(dataset, block);
    result.write_seconds += watch.lap();
  }
  for (ResultWriter* writer : {labels.get(), memberships.get(), scores.get()}) {
    if (writer != nullptr) writer->commit();
  }
  result.write_seconds += watch.lap();
  follower.report();
  result.unseen = follower.unseen();
  result.device = block.device;
  return result;
}

}  // namespace botrys
