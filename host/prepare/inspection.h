// The checks behind <botrys/inspect.h> that select() shares.
#pragma once

#include <botrys/inspect.h>

namespace botrys {

/// Whether `columns` of `values` are a square, symmetric matrix of distances (`diagonal` 0) or of
/// similarities
/// (`diagonal` 1), up to rounding.
bool looks_like_pairs(const Matrix& values, std::span<const Index> columns, double diagonal);

/// Gives the notices about the values of the dataset's interval columns.
void inspect_dataset(Context& context, const Dataset& dataset);

}  // namespace botrys
