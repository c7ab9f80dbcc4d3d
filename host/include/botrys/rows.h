// Rows for the methods that need not hold them all: k-means, mixtures and fuzzy clusters.
#pragma once

#include <botrys/context.h>
#include <botrys/matrix.h>

namespace botrys {

struct Rows {
  /// Gives `count` rows from `first` on, the same at every call. It runs on the caller's thread.
  using Reader = std::function<Matrix(Index first, Index count)>;

  /// In host memory.
  Rows(const AnyMatrixView& matrix) : view(matrix) {}
  template <class T>
  Rows(const MatrixView<T>& matrix) : view(matrix) {}

  /// Read once if they fit in the memory limit, and otherwise block by block in every pass.
  Rows(Index rows, Index cols, Precision precision, Reader read) : reader(std::move(read)) {
    view = precision == Precision::float32 ? AnyMatrixView(row_major<float>(nullptr, rows, cols))
                                           : row_major<double>(nullptr, rows, cols);
  }

  /// In the memory of a GPU. They must be ready, or become so on the context's stream.
  static Rows on_device(const AnyMatrixView& matrix, int ordinal = 0) {
    Rows rows(matrix);
    rows.device = ordinal;
    return rows;
  }

  /// In any element type, in host memory or on the GPU `ordinal`. k-means reads 16-bit and 8-bit rows in
  /// place; other methods convert them to float32.
  static Rows from_typed_view(const TypedMatrixView& matrix, int ordinal = -1);

  AnyMatrixView view;  ///< With a reader or `compact`, only the shape and the precision.
  Reader reader{};
  int device = -1;

  /// Under a communicator, each rank passes its own rows, weights and labels, and gets results for those. If
  /// they are `common`, each passes and gets all, and reads only its share.
  bool common = false;

  std::optional<TypedMatrixView> compact{};  ///< The rows, if their elements have 16 or 8 bits.
};

/// Row-major. It is the rows themselves if they are that already, in host memory.
Matrix to_host(Context& context, const Rows& rows);

enum class ResultLocation {
  host,
  input,  ///< The memory of the GPU that has the input, if any does.
};

/// A copy of host memory on the GPU `ordinal`. It may outlive the context.
std::shared_ptr<void> copy_to_device(Context& context, int ordinal, const void* bytes, Index byte_count);

/// The rows of both, in the higher of their precisions.
Matrix stack(Context& context, const AnyMatrixView& top, const AnyMatrixView& bottom);

}  // namespace botrys
