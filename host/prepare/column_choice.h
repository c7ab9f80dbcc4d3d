// Decides which columns of a table a method gets.
#pragma once

#include <botrys/dataset.h>

#include "host/runtime.h"

namespace botrys {

struct ColumnChoice {
  std::vector<Index> values;
  std::vector<ColumnType> types;  ///< Of each of `values`.
  std::optional<Index> id, weights, group;
};

/// Whether the cells are distinct and have no fractions, in the first 1,000 rows and 1,000 from all over the
/// table.
bool has_identifier_values(const Table& table, Index column);

/// The column that plainly names the rows, if there is one beside `other`.
std::optional<Index> identifier_column(const Table& table, Index other);

/// Gives a notice for whatever it leaves out unasked.
ColumnChoice choose_columns(const Runtime& runtime, const Table& table, const SelectOptions& options);

}  // namespace botrys
