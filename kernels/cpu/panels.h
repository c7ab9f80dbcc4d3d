// Rows as the panels that the mixture engines read.
#pragma once

#include "kernels/mixtures.h"

namespace botrys::kernels {

/// At most kMixturePanel row-major rows become aligned columns of that height, which the last row fills.
void turn_panel(const float* rows, Index count, Index cols, float* out);
void turn_panel(const double* rows, Index count, Index cols, double* out);

}  // namespace botrys::kernels
