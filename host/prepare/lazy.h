// A dataset whose values stay in the file until a method reads them, block by block or share by share.
#pragma once

#include "host/prepare/column_choice.h"

namespace botrys {

/// Sets the reader, the weights and the rows that are kept, and returns true: if it was allowed, the table
/// and the options permit it, and the memory or the ranks call for it. The context must outlive the dataset.
bool select_lazily(Context& context, Dataset& dataset, const ColumnChoice& choice,
                   const SelectOptions& options);

/// As fit_scaling, a few columns at a time.
Scaling fit_lazily(Context& context, const Dataset& dataset, std::span<const ScaleMethod> methods);

}  // namespace botrys
