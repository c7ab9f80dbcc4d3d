#include <botrys/dataset.h>

#include "host/io/named_table.h"
#include "host/io/pair_table.h"
#include "host/io/totals.h"
#include "host/matrices.h"
#include "host/prepare/encoding.h"
#include "host/prepare/groups.h"
#include "host/prepare/inspection.h"
#include "host/prepare/lazy.h"
#include "host/prepare/missing.h"
#include "host/text.h"

namespace botrys {
namespace {

using Structure = SelectOptions::Structure;

void reject_pair_matrix(const Dataset& dataset) {
  std::vector<Index> interval_columns;
  for (Index c = 0; c < dataset.values.cols(); ++c) {
    if (dataset.kinds[c] == ColumnKind::interval) interval_columns.push_back(c);
  }
  for (const auto& [diagonal, what] : {std::pair(0.0, "distances"), {1.0, "similarities"}}) {
    if (!looks_like_pairs(dataset.values, interval_columns, diagonal)) continue;
    throw InputError(fmt::format("{0} looks like a matrix of {1}; give --{1}, or --coordinates if it is not",
                                 dataset.table->source(), what));
  }
}

// The chosen columns whose cells are parsed as numbers.
std::vector<Index> list_numeric_columns(const Table& table, const ColumnChoice& choice) {
  std::vector<Index> columns;
  for (std::size_t i = 0; i < choice.values.size(); ++i) {
    if (choice.types[i].kind != ColumnType::Kind::nominal &&
        table.columns()[choice.values[i]].content == Column::Content::numbers)
      columns.push_back(choice.values[i]);
  }
  if (choice.weights) columns.push_back(*choice.weights);
  return columns;
}

void describe_columns(Dataset& dataset, const ColumnChoice& choice, const SelectOptions& options) {
  const Table& table = *dataset.table;
  for (std::size_t i = 0; i < choice.values.size(); ++i) {
    const ColumnType::Kind kind = choice.types[i].kind;
    dataset.names.push_back(table.columns()[choice.values[i]].name);
    dataset.kinds.push_back(kind_of(kind));
    dataset.recipe.columns.push_back({dataset.names.back(), choice.values[i], kind});
  }
  dataset.recipe.has_header = table.has_header();
  dataset.recipe.width = std::ssize(table.columns());
  dataset.recipe.decimal_comma = table.decimal() == ',';
  dataset.recipe.missing = options.missing;
  if (choice.id) dataset.recipe.id = table.columns()[*choice.id].name;
  for (const auto& [name, weight] : options.column_weights) {
    const auto c = std::find(choice.values.begin(), choice.values.end(), table.find(name));
    if (c == choice.values.end())
      throw UsageError(fmt::format("cannot weight {}: it is not among the columns in use", quote(name)));
    dataset.column_weights.resize(choice.values.size(), 1);
    dataset.column_weights[c - choice.values.begin()] = weight;
  }
}

Dataset load_pairs(Context& context, const std::string& path, const ReadOptions& read,
                   const SelectOptions& options) {
  if (!options.columns.empty() || !options.exclude.empty() || !options.weights.empty() ||
      !options.types.empty() || !options.column_weights.empty() || !options.id.empty() ||
      (options.missing != Missing::automatic && options.missing != Missing::error) ||
      options.metric.kind != Metric::Kind::euclidean) {
    throw UsageError(
        "a table of distances or similarities has no columns to choose, type, weight or fill, and needs no "
        "metric");
  }
  const bool similar = options.structure == Structure::similarities;
  PairTable pairs = read_pair_table(context, path, read, options.precision, similar ? 1 : 0);
  Dataset dataset;
  dataset.table = pairs.names;
  dataset.id_column = 0;
  dataset.metric = {Metric::Kind::given};
  dataset.values = pairs.values;
  for (Index r = 0; r < dataset.table->rows(); ++r) dataset.names.push_back(dataset.row_name(r));
  try {
    if (similar) dataset.values = distances_from_similarities(context, pairs.values.view);
  } catch (const CellError& error) {
    throw InputError(dataset.explain(error));
  }
  if (!options.group.empty())
    throw InputError(fmt::format("there is no file {}, and a table of distances has no column of labels",
                                 quote(options.group)));
  read_whole_groups(context, dataset, options.group_table);
  return dataset;
}

}  // namespace

Rows Dataset::as_rows() const {
  Rows rows(values.view);
  rows.reader = reader;
  rows.compact = compact;
  rows.common = true;
  return rows;
}

std::string Dataset::row_name(Index row) const {
  if (!id_column) return std::to_string(table->number_in_file(table_row(row)));
  RowText text;
  table->text(table_row(row), text);
  return std::string(text.cells[*id_column]);
}

std::string Dataset::explain(const CellError& error) const {
  const bool condensed = metric.kind == Metric::Kind::given && values.rows() != values.cols();
  if (condensed) return fmt::format("{}, value {}: {}", table->source(), error.row(), error.reason());
  // The cells of an array that stays in its file are first seen by the method.
  if (reader && error.row() >= 0) {
    const bool in_weights = error.column() < 0 && weights_column && std::isnan(weights[error.row()]);
    if (in_weights || (error.column() >= 0 && std::isnan(reader(error.row(), 1).at(0, error.column())))) {
      const Index place = in_weights ? *weights_column : columns[error.column()];
      return Gaps{.can_fill = true, .first_place = table->place(table_row(error.row()), place)}.refusal();
    }
  }
  const std::string column = error.column() < 0 ? "" : ", column " + quote(names[error.column()]);
  return fmt::format("{}{}: {}", error.row() < 0 ? table->source() : table->place(table_row(error.row())),
                     column, error.reason());
}

std::string Dataset::explain(const PairError& error) const {
  return fmt::format("{} and {} have no column in common, so they have no distance",
                     table->place(table_row(error.first)), table->place(table_row(error.second)));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is public.
Dataset select(Context& context, std::shared_ptr<const Table> table, const SelectOptions& options) {
  const Runtime::CallScope scope(context.runtime());
  if (options.structure > Structure::coordinates)
    throw UsageError("use load() for a table of distances or similarities");
  if (!options.column_weights.empty() && options.metric.kind != Metric::Kind::gower)
    throw UsageError("column weights are for the metric gower");
  Runtime& runtime = context.runtime();
  const ColumnChoice choice = choose_columns(runtime, *table, options);
  Dataset dataset;
  dataset.table = resolve_table(context, table, list_numeric_columns(*table, choice));
  dataset.metric = options.metric;
  dataset.columns = choice.values;
  dataset.id_column = choice.id;
  dataset.weights_column = choice.weights;
  describe_columns(dataset, choice, options);
  if (select_lazily(context, dataset, choice, options)) {
    inspect_dataset(context, dataset);
    return dataset;
  }
  dataset.values = encode_columns(context, *dataset.table, choice, options.precision, dataset.recipe.columns);
  dataset.recipe.precision = precision_of(dataset.values.view);
  if (options.structure == Structure::automatic) reject_pair_matrix(dataset);
  if (choice.weights) {
    const Matrix weights = dataset.table->numbers(context, {&*choice.weights, 1}, Precision::float64);
    const double* values = std::get<MatrixView<double>>(weights.view).data;
    dataset.weights.assign(values, values + weights.rows());
  }
  read_groups(context, dataset, choice.group, options);

  try {
    resolve_missing(runtime, dataset, choice.group, options.missing);
  } catch (const CellError& error) {
    throw InputError(dataset.explain(error));
  }
  drop_unused_groups(dataset);
  inspect_dataset(context, dataset);
  return dataset;
}

Dataset load(Context& context, const std::string& path, const ReadOptions& read,
             const SelectOptions& options) {
  if (options.structure > Structure::coordinates) return load_pairs(context, path, read, options);
  std::shared_ptr<const Table> table = Table::open(context, path, read);
  if (table->delimiter() == 0 && (read.delimiter || read.decimal || read.header.value_or(false) ||
                                  read.skip || read.skip_footer || !read.encoding.empty()))
    throw UsageError(
        fmt::format("{} is an array, so it has no delimiter, decimal mark, header, encoding or lines to skip",
                    table->source()));
  Dataset dataset = select(context, std::move(table), options);
  dataset.recipe.na = read.na;
  return dataset;
}

Dataset numbered_rows(const std::string& source, Index rows) {
  std::vector<std::string> numbers;
  numbers.reserve(rows);
  for (Index r = 0; r < rows; ++r) numbers.push_back(std::to_string(r));
  Dataset dataset;
  dataset.table = table_of_names(source, "leaf", std::move(numbers));
  dataset.values.view = row_major<double>(nullptr, rows, 0);
  return dataset;
}

Matrix select_like(Context& context, const Table& table, const Dataset& like) {
  std::vector<Index> columns;
  if (table.has_header() && like.table->has_header()) {
    for (const std::string& name : like.names) columns.push_back(table.find(name));
  } else {
    for (Index c = table.has_header() && !table.columns()[0].named ? 1 : 0; c < std::ssize(table.columns());
         ++c)
      columns.push_back(c);
  }
  if (columns.size() != like.names.size()) {
    throw InputError(fmt::format("{} has {}, but {} are clustered", table.source(),
                                 counted(std::ssize(columns), "column"), like.names.size()));
  }
  Matrix matrix = table.numbers(context, columns, Precision::float64);
  for (Index r = 0; r < matrix.rows(); ++r) {
    for (Index c = 0; c < matrix.cols(); ++c) {
      if (!std::isfinite(matrix.at(r, c)))
        throw InputError(table.place(r, columns[c]) + ": the value is missing or infinite");
    }
  }
  return matrix;
}

}  // namespace botrys
