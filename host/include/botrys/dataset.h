// The rows and columns of a table that a method will see, as numbers.
#pragma once

#include <botrys/aceclus.h>
#include <botrys/distance.h>
#include <botrys/rows.h>
#include <botrys/standardize.h>
#include <botrys/table.h>

#include <cmath>

namespace botrys {

enum class Missing {
  automatic,  ///< Pairwise for Gower; otherwise drop the rows of a text table, and refuse NaN in an array.
  drop,
  error,
  mean,  ///< A category's is its most frequent one, here and for the median.
  median,
  pairwise,  ///< Keep NaN, and drop only rows with no value at all.
};

struct ColumnType {
  enum class Kind { interval, ratio, rank, ordinal, nominal, asymmetric };
  Kind kind = Kind::interval;
  std::vector<std::string> levels{};  ///< Of an ordinal column, the lowest first.

  /// From a name such as "ratio" or "ordinal:low,mid,high".
  static ColumnType parse(std::string_view text);
  std::string_view name() const;
};

/// A setting for the column of this name.
template <class T>
using ByColumn = std::vector<std::pair<std::string, T>>;

struct SelectOptions {
  std::vector<std::string> columns{};  ///< Empty: every column that the metric can use.
  std::vector<std::string> exclude{};
  std::string id{};
  std::string weights{};
  Missing missing = Missing::automatic;
  Precision precision = Precision::automatic;
  Metric metric{};
  ByColumn<ColumnType> types{};
  ByColumn<double> column_weights{};

  /// The column that groups the rows, or a table with a row for each row. A row without a group is dropped.
  std::string group{};
  std::shared_ptr<const Table> group_table{};

  /// A table that looks like a matrix of distances is refused unless its structure is given.
  enum class Structure { automatic, coordinates, distances, similarities };
  Structure structure = Structure::automatic;

  /// The caller needs only Dataset::as_rows(), and all ranks select together. Plain measurements may then
  /// stay in the file.
  bool lazy = false;
};

/// How one column's cells became numbers.
struct ColumnRecipe {
  std::string name;
  Index position = 0;  ///< In the table.
  ColumnType::Kind type = ColumnType::Kind::interval;
  std::vector<std::string> categories{};  ///< Nominal ones count from 0, and ordinal levels from 1.
  bool numeric = false;                   ///< The categories are numbers, so 1 and 1.0 are the same.
  std::vector<double> values{}, ranks{};  ///< Of a ranked column: each distinct value, rising, and its rank.
  double fill = NAN;                      ///< What takes the place of a missing cell, if anything.
  ColumnScale scale{};
};

/// Everything between a table and the values that a method sees, so that later rows can go the same way.
struct Recipe {
  std::vector<ColumnRecipe> columns{};  ///< Empty for a table of distances and for a transposed one.
  bool has_header = false;
  Index width = 0;  ///< Of the table.
  std::string id{};
  std::vector<std::string> na{};
  Missing missing = Missing::automatic;
  Precision precision = Precision::float64;
  bool decimal_comma = false;
  std::vector<double> aceclus_means{}, aceclus_coefficients{};

  /// Whether a row of the chosen columns, in the table's order, is already what a method sees.
  bool is_identity() const;
};

struct Dataset {
  std::shared_ptr<const Table> table;
  Matrix values;
  Rows::Reader reader;  ///< If it is lazy. `values` then has only the shape, and the context must outlive it.
  Metric metric;
  std::vector<std::string> names;  ///< Of the columns of `values`.
  std::vector<ColumnKind> kinds;
  std::vector<double> column_weights;
  std::vector<Index> columns;  ///< The table's column behind each; empty if they are new.
  std::vector<Index> kept;     ///< The table's row behind each row; empty if none was dropped.
  std::vector<double> weights;
  std::optional<Index> id_column, weights_column;
  Recipe recipe;

  std::vector<Label> groups;  ///< Each row's place in `group_names`, which are sorted.
  std::vector<std::string> group_names;
  std::string group_column;

  std::optional<TypedMatrixView>
      compact{};  ///< If it is lazy, and `reader` only widens these rows of the table.

  /// All rows, which every rank has in common.
  Rows as_rows() const;

  PairData pairs() const { return {values.view, metric, kinds, column_weights}; }
  Index rows() const { return pairs().points(); }
  Index table_row(Index row) const { return kept.empty() ? row : kept[row]; }
  Index rows_dropped() const { return table->rows() - rows(); }

  /// A row's identifier, or else its number in the table.
  std::string row_name(Index row) const;

  /// The message of an error about `values`, with its place in the file.
  std::string explain(const CellError& error) const;
  std::string explain(const PairError& error) const;
};

/// Reports what it leaves out through the context's notices.
Dataset select(Context& context, std::shared_ptr<const Table> table, const SelectOptions& options = {});

/// Opens and selects. It also reads tables of distances or similarities: square, triangular or condensed.
Dataset load(Context& context, const std::string& path, const ReadOptions& read = {},
             const SelectOptions& options = {});

/// Rows that have nothing but their numbers, in a column `leaf`, for writing results that came without a
/// table.
Dataset numbered_rows(const std::string& source, Index rows);

/// The rows of `first` and then those of `second`, whose columns match by name.
std::shared_ptr<const Table> stack(std::shared_ptr<const Table> first, std::shared_ptr<const Table> second);

/// The rows of another table, such as a file of centres, in the columns of `like`: by name if it has a
/// header, and otherwise by position.
Matrix select_like(Context& context, const Table& table, const Dataset& like);

struct StandardizeOptions {
  ScaleMethod method{ScaleMethod::Kind::none};
  ByColumn<ScaleMethod> by_column{};
  bool by_group = false;
  Direction direction = Direction::forward;  ///< The inverse needs `in`.
};

/// Standardizes the interval columns in place.
Scaling standardize(Context& context, Dataset& dataset, const StandardizeOptions& options);

/// Replaces the columns by their ACECLUS scores, can1, can2, ...
AceclusResult replace_by_aceclus(Context& context, Dataset& dataset, AceclusOptions options);

/// The columns as rows, in a new table whose column `variable` names them. `labels` is null, or gives
/// each its group.
Dataset transposed(Context& context, const Dataset& dataset,
                   const std::shared_ptr<const Table>& labels = nullptr);

}  // namespace botrys
