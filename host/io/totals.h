// The parts of reading text that depend on which columns are used: the decimal mark, and rows of totals.
#pragma once

#include <botrys/table.h>

#include <cmath>

namespace botrys {

/// The most rows of sums or means at the end of a table.
inline constexpr Index kMaxSummaryRows = 6;

/// Of the cells that are not missing.
struct ColumnSum {
  double sum = 0;
  double count = 0;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
};

/// `sums` has an item for each column of `values`.
void add_column_sums(const Matrix& values, std::span<ColumnSum> sums);

/// `table` without its last rows if they hold the sums or means of all its numeric columns.
std::shared_ptr<const Table> remove_totals(Context& context, std::shared_ptr<const Table> table);

/// `table` with the decimal mark of the numeric `columns`, and without last rows that hold their sums or
/// means. `earlier_sums` is empty, or has their sums over the file's earlier blocks. Throws InputError if
/// either is ambiguous.
std::shared_ptr<const Table> resolve_table(Context& context, std::shared_ptr<const Table> table,
                                           std::span<const Index> columns,
                                           std::span<const ColumnSum> earlier_sums = {});

}  // namespace botrys
