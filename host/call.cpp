#include "host/call.h"

#include <cstring>

#include "kernels/math/row_matrix.h"

namespace botrys {
namespace {

constexpr Index kWatchedElementCount = 64;

// A hash of `count` elements, whose rows are evenly spaced and whose columns cycle.
std::uint64_t hash_elements(const TypedMatrixView& view, Index count) {
  const Index element_bytes = kernels::get_element_bytes(view.type);
  const Index row_step = std::max<Index>(1, view.rows / count);
  std::uint64_t hash = 0;
  for (Index row = 0, column = 0; row < view.rows;
       row += row_step, column = column + 1 < view.cols ? column + 1 : 0) {
    const char* element = static_cast<const char*>(view.data) +
                          (row * view.row_stride + column * view.col_stride) * element_bytes;
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, element_bytes);
    hash = hash * 0x9e3779b97f4a7c15 + bits;
    hash ^= hash >> 32;
  }
  return hash;
}

}  // namespace

std::shared_ptr<const void> watch_rows(const Runtime& runtime, const Rows& rows) {
  const TypedMatrixView view = rows.compact.value_or(make_typed_view(rows.view));
  if (rows.reader || rows.device >= 0 || view.data == nullptr || view.rows < 1 || view.cols < 1)
    return nullptr;
  const Index count = std::clamp<Index>(view.rows / 16, 4, kWatchedElementCount);
  return runtime.watch_input([view, count, expected = hash_elements(view, count)] {
    if (hash_elements(view, count) != expected)
      throw InputError("the input's values changed during the call; do not write to them meanwhile");
  });
}

void require_same_on_all_ranks(const Runtime& runtime, const AnyMatrixView& values) {
  if (runtime.team().size() == 1) return;
  const TypedMatrixView view = make_typed_view(values);
  std::uint64_t hash = 0;
  for (Index column = 0; column < view.cols && view.rows > 0; ++column) {
    TypedMatrixView one_column = view;
    one_column.data = static_cast<const char*>(view.data) +
                      column * view.col_stride * kernels::get_element_bytes(view.type);
    one_column.cols = 1;
    hash = hash * 31 + hash_elements(one_column, 4096);
  }
  const std::vector<std::uint64_t> hashes = runtime.team().gather<std::uint64_t>({{hash}});
  if (std::ranges::count(hashes, hash) != std::ssize(hashes))
    throw InputError("the ranks were given different rows; each must pass all rows");
}

}  // namespace botrys
