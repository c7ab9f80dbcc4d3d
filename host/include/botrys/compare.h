// How far two labelings of the same rows agree. docs/trust.md defines the results.
#pragma once

#include <botrys/table.h>

namespace botrys {

struct Agreement {
  struct Cell {
    Label first = 0, second = 0;
    Index rows = 0;
  };
  std::vector<Cell> cells;  ///< Of the cross-table: those that have rows, in order.
  std::vector<Index> first_sizes, second_sizes;
  Index rows = 0;
  double adjusted_rand = 0;
  double normalized_mutual_information = 0;  ///< Over the mean of the two entropies.
};

/// Labels run from 0. A row with a negative label in either is left out.
Agreement compare(std::span<const Label> first, std::span<const Label> second);

struct LabelSource {
  std::shared_ptr<const Table> table;
  std::string column{};  ///< Empty: its only column, or the one named `cluster` or `label`.
};

struct Comparison : Agreement {
  std::string first_column, second_column;
  std::vector<std::string> first_names, second_names;
  Index rows_dropped = 0;
};

/// Rows match by the column `id`, or by an identifier that both tables have, or else by position.
Comparison compare(Context& context, const LabelSource& first, const LabelSource& second,
                   const std::string& id = {});

/// The cross-table, with a row for each of the first labels.
void write_comparison(Context& context, const std::string& path, const Comparison& comparison);

}  // namespace botrys
