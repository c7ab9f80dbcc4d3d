// The three projections. Their options are checked, and their values are not.
#pragma once

#include <botrys/project.h>

#include "host/runtime.h"

namespace botrys {

Projection principal_components(Runtime& runtime, const AnyMatrixView& data, const ProjectOptions& options);
Projection canonical_discriminants(Runtime& runtime, const AnyMatrixView& data,
                                   const ProjectOptions& options);
Projection classical_scaling(Runtime& runtime, const PairData& data, const ProjectOptions& options);

}  // namespace botrys
