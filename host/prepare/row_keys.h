// Columns by which the rows of two tables can be matched.
#pragma once

#include <botrys/table.h>

namespace botrys {

struct SharedKey {
  Index first_column;
  Index second_column;
  bool has_same_order;
};

/// Whether both columns have the same cells, in any order. The tables have the same number of rows.
bool have_same_cells(const Table& first, Index first_column, const Table& second, Index second_column);

/// A column of one name that has the same distinct cells in both tables, other than `second_label_column`.
/// One whose order differs comes first, because row numbers are in order in any file.
std::optional<SharedKey> find_shared_key(const Table& first, const Table& second, Index second_label_column);

}  // namespace botrys
