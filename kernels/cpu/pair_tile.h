// The metric half of the CPU's pairs engine.
#pragma once

#include "kernels/pairs.h"

namespace botrys::kernels {

/// The distances from the points of panel `own`, which lie across lanes, to points begin .. end of panel
/// `other`. That to point j is at out[j * kPanel]. `out` is aligned and holds a whole tile, which stays in
/// L1.
template <class T>
using PairTile = void (*)(const PairMetric& metric, const PairPoints<T>& points, const T* own, const T* other,
                          int begin, int end, T* out);

template <class T>
struct alignas(64) DistanceTile {
  T at[kPanel][kPanel];
};

PairTile<float> pair_tile(float);
PairTile<double> pair_tile(double);

}  // namespace botrys::kernels
