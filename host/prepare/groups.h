// The groups of a dataset's rows: labels to judge, or groups to standardize by.
#pragma once

#include "host/prepare/categories.h"
#include "host/prepare/column_choice.h"

namespace botrys {

/// Its only column beside row names, or else the one named as labels are. Throws InputError.
Index label_column(const Table& table);

/// Whether a later clustering has added `cluster_2` beside this column.
bool has_later_labels(const Table& table, Index column);

Categories read_labels(Context& context, const Table& source, Index column);

/// Gives each row of the table its group, or -1, from the chosen column or from the options' other table.
void read_groups(Context& context, Dataset& dataset, std::optional<Index> column,
                 const SelectOptions& options);

/// For a dataset that can drop no row: every row must have a label in the table, unless that is null.
void read_whole_groups(Context& context, Dataset& dataset, const std::shared_ptr<const Table>& labels);

/// Takes out the names that no row has any more.
void drop_unused_groups(Dataset& dataset);

}  // namespace botrys
