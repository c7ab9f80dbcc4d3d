// Standardizations that need only a column's moments and extremes, from one pass along the rows.
#pragma once

#include <botrys/standardize.h>

#include <optional>

#include "host/runtime.h"

namespace botrys {

/// As estimate_scale without weights, for each column. A column gets none if its method needs more, or if it
/// has missing cells or values whose squares might overflow or vanish, or a sum that cancels.
std::vector<std::optional<ColumnScale>> summarized_scales(Runtime& runtime, const AnyMatrixView& data,
                                                          std::span<const ScaleMethod> methods);

}  // namespace botrys
