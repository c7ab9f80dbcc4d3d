// The steps that change a dataset's values before a method sees them.
#include <botrys/dataset.h>

#include <map>

#include "host/io/named_table.h"
#include "host/matrices.h"
#include "host/prepare/groups.h"
#include "host/prepare/lazy.h"
#include "host/prepare/saved_scaling.h"
#include "host/text.h"

namespace botrys {
namespace {

void require_measurements(const Dataset& dataset, std::string_view step) {
  if (dataset.metric.kind == Metric::Kind::given)
    throw UsageError(fmt::format("{} needs coordinates, not distances", step));
}

void refuse_categories(const Dataset& dataset, const std::string& reason) {
  const auto category = std::ranges::find(dataset.kinds, ColumnKind::nominal);
  if (category != dataset.kinds.end()) throw CellError(-1, category - dataset.kinds.begin(), reason);
}

std::vector<ScaleMethod> methods_of(const Dataset& dataset, const StandardizeOptions& options) {
  std::vector<ScaleMethod> methods;
  methods.reserve(dataset.kinds.size());
  for (const ColumnKind kind : dataset.kinds)
    methods.push_back(kind == ColumnKind::interval ? options.method : ScaleMethod{ScaleMethod::Kind::none});
  for (const auto& [name, method] : options.by_column) {
    const auto c = std::find(dataset.columns.begin(), dataset.columns.end(), dataset.table->find(name)) -
                   dataset.columns.begin();
    if (c == std::ssize(dataset.columns) || dataset.kinds[c] != ColumnKind::interval) {
      throw UsageError(
          fmt::format("cannot standardize {}: it is not among the measurements in use", quote(name)));
    }
    methods[c] = method;
  }
  return methods;
}

}  // namespace

Scaling standardize(Context& context, Dataset& dataset, const StandardizeOptions& options) {
  require_measurements(dataset, "standardizing");
  const std::vector<ScaleMethod> methods = methods_of(dataset, options);
  const auto groups = options.by_group ? std::span<const Label>(dataset.groups) : std::span<const Label>();
  std::map<std::string, std::vector<Index>> saved;
  for (Index c = 0; c < std::ssize(methods); ++c) {
    if (methods[c].kind == ScaleMethod::Kind::in) {
      saved[methods[c].file].push_back(c);
    } else if (options.direction == Direction::inverse && methods[c].kind != ScaleMethod::Kind::none) {
      throw UsageError("the inverse needs saved statistics: give --method in:FILE");
    }
  }
  Scaling scaling = dataset.reader
                        ? fit_lazily(context, dataset, methods)
                        : fit_scaling(context, dataset.values.view, methods, dataset.weights, groups);
  for (const auto& [file, columns] : saved)
    read_scaling(context, file, dataset, columns, options.by_group, scaling);

  std::vector<std::string> flat;
  for (Index c = 0; c < scaling.cols; ++c) {
    bool degenerate = false;
    for (Index i = c; i < std::ssize(scaling.scales); i += scaling.cols)
      degenerate = degenerate || scaling.scales[i].degenerate;
    if (degenerate) flat.push_back(dataset.names[c]);
  }
  if (!flat.empty()) {
    context.runtime().notice(fmt::format("no positive scale for {}{} (is it constant?), so the scale is 1",
                                         quote_list(flat), options.by_group ? " in some group" : ""));
  }
  if (dataset.reader) {
    dataset.compact.reset();
    dataset.reader = [&context, read = dataset.reader, scaling, direction = options.direction](Index first,
                                                                                               Index count) {
      return apply_scaling(context, read(first, count).view, scaling, {}, direction);
    };
  } else {
    dataset.values = apply_scaling(context, dataset.values.view, scaling, groups, options.direction);
  }
  // A recipe holds one plain standardization, before any ACECLUS.
  std::vector<ColumnRecipe>& recipes = dataset.recipe.columns;
  if (options.by_group || options.direction == Direction::inverse || dataset.columns.empty() ||
      !std::ranges::all_of(recipes, &ColumnScale::is_identity, &ColumnRecipe::scale))
    recipes.clear();
  for (Index c = 0; c < std::ssize(recipes); ++c) recipes[c].scale = scaling.at(0, c);
  return scaling;
}

AceclusResult replace_by_aceclus(Context& context, Dataset& dataset, AceclusOptions options) {
  require_measurements(dataset, "ACECLUS");
  refuse_categories(dataset, "ACECLUS cannot use categories");
  options.weights = dataset.weights;
  AceclusResult result = aceclus(context, dataset.values.view, options);
  dataset.values = result.scores;
  if (dataset.columns.empty()) dataset.recipe.columns.clear();
  dataset.recipe.aceclus_means = result.means;
  dataset.recipe.aceclus_coefficients = result.coefficients;
  dataset.columns.clear();
  dataset.column_weights.clear();
  for (std::size_t c = 0; c < dataset.names.size(); ++c) {
    dataset.names[c] = fmt::format("can{}", c + 1);
    dataset.kinds[c] = ColumnKind::interval;
  }
  return result;
}

Dataset transposed(Context& context, const Dataset& dataset, const std::shared_ptr<const Table>& labels) {
  require_measurements(dataset, "transposing");
  refuse_categories(dataset, "a column of categories cannot be transposed");
  if (!dataset.weights.empty() || !dataset.column_weights.empty())
    throw UsageError("weights cannot go with transposing");
  Dataset turned;
  turned.metric = dataset.metric;
  turned.values = std::visit(
      [&]<class T>(MatrixView<T> v) {
        return copy_as<T>(context.runtime(),
                          MatrixView<T>{v.data, v.cols, v.rows, v.col_stride, v.row_stride});
      },
      dataset.values.view);
  for (Index r = 0; r < dataset.rows(); ++r) turned.names.push_back(dataset.row_name(r));
  turned.kinds.resize(turned.names.size());
  turned.table = table_of_names(dataset.table->source(), "variable", dataset.names);
  turned.id_column = 0;
  read_whole_groups(context, turned, labels);
  return turned;
}

}  // namespace botrys
