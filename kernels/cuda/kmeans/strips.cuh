// A copy of the data in which each strip of 32 rows is column-major, so that a lane can walk its own row and
// the warp still reads whole lines.
#pragma once

#include "kernels/cuda/runtime.cuh"
#include "kernels/cuda/warp.cuh"
#include "kernels/math/row_matrix.h"

namespace botrys::kernels::cuda {

template <class Element, class Out, class Convert>
__global__ void __launch_bounds__(kBlockRows)
    fill_strips(RowMatrix values, Index rows, Convert convert, Out* strips) {
  __shared__ Out tiles[kBlockRows / kWarp][kStripTile];
  const Index first = Index{blockIdx.x} * kBlockRows + warp_id() * kWarp;
  const auto cols = static_cast<int>(values.column_count);
  turn_strip(
      tiles[warp_id()], cols,
      [&](int r, int c) {
        return first + r < rows ? convert(values.load<Element>(first + r, c), c) : Out{0};
      },
      [&](int c, Out value) { strips[first * cols + c * kWarp + lane_id()] = value; });
}

/// Rows of zeros fill the last block of 256. `convert(value, column)` gives an `Out`.
template <class Out, class Convert>
void enqueue_strips(const Queue& queue, const RowMatrix& values, Index rows, Convert convert, Out* strips) {
  visit_element_type(values.type, [&]<class Element>(Element) {
    if constexpr (std::is_same_v<Out, decltype(convert(RealType<Element>{}, 0))>) {
      queue.launch(fill_strips<Element, Out, Convert>, ceil_div(rows, kBlockRows), kBlockRows, 0, values,
                   rows, convert, strips);
    }
  });
}

}  // namespace botrys::kernels::cuda
