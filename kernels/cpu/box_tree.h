// Rows sorted along a Z-order curve and cut into nested boxes.
#pragma once

#include <vector>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/thread_pool.h"

namespace botrys::kernels {

struct BoxNode {
  std::uint32_t begin = 0, count = 0;           ///< Its rows, as positions in the sorted order.
  std::uint32_t first_child = 0, children = 0;  ///< A leaf has none.
};

/// A forest whose first `roots` nodes cover all rows. A child comes after its parent.
struct BoxTree {
  Buffer<std::uint32_t> order;  ///< The row at each position.
  std::vector<BoxNode> nodes;
  Index roots = 0;
};

/// Leaves have at most `leaf_rows` rows. It takes two or three passes of a radix sort.
template <class T>
BoxTree build_box_tree(ThreadPool& pool, MatrixView<T> points, Index leaf_rows);

}  // namespace botrys::kernels
