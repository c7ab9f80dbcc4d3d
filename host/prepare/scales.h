// fit_scaling and apply_scaling for the library's own use.
#pragma once

#include <botrys/standardize.h>

#include "host/runtime.h"

namespace botrys {

Scaling fit_scales(Runtime& runtime, const AnyMatrixView& data, std::span<const ScaleMethod> methods,
                   std::span<const double> weights, std::span<const Label> groups);

Matrix apply_scales(Runtime& runtime, const AnyMatrixView& data, const Scaling& scaling,
                    std::span<const Label> groups, Direction direction);

}  // namespace botrys
