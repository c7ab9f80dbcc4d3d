// The axes that several scatter matrices share.
#pragma once

#include "kernels/cpu/products.h"

namespace botrys::kernels {

/// Vectors are padded with zeros to `width`, a multiple of kProductLanes.
struct CommonAxes {
  Index k = 0, cols = 0, width = 0;
  double* axes = nullptr;    ///< cols vectors.
  double* images = nullptr;  ///< k x cols vectors: each scatter times each axis.
};

/// Turns every two axes in their plane, and their images with them, by the angle that minimizes the sum over
/// scatters and axes of precision x axis' x image. `precisions` is cols x k.
void sweep_axes(const CommonAxes& common, const double* precisions);

}  // namespace botrys::kernels
