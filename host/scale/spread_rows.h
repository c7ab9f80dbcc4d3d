// The rows of a job, wherever they are: in memory, on a GPU or behind a reader, and on one rank or several.
// Rows are numbered across the ranks. Each rank's share is whole blocks of kernels::kBlockRows, so that sums
// over blocks do not depend on the ranks.
#pragma once

#include <botrys/rows.h>

#include "host/runtime.h"
#include "kernels/cpu/magnitudes.h"

namespace botrys {

class SpreadRows {
 public:
  /// Some rows of this rank that lie together.
  struct Piece {
    Index first = 0, count = 0;
    Rows::Reader read{};
    std::optional<Matrix> held{};  ///< Row-major, if they are in host memory.

    /// The rows as they are stored: on the GPU `device()`, or else compact in host memory.
    std::optional<kernels::RowMatrix> stored{};
    std::shared_ptr<const void> packed_rows{};  ///< Own the memory behind `stored`, if the caller does not.
    std::shared_ptr<const void> unit_scales{};
  };
  using Visit = std::function<void(Index first, const Matrix& block)>;

  /// This and every call that is marked "together" is made by all ranks.
  SpreadRows(Runtime& runtime, const Rows& given);

  Runtime& runtime() const { return runtime_; }
  const Team& team() const { return team_; }
  Index rows() const { return starts_.back(); }
  Index cols() const { return cols_; }
  Precision precision() const { return precision_; }
  Index row_bytes() const { return cols_ * (precision_ == Precision::float32 ? 4 : 8); }
  int device() const { return device_; }

  /// This rank's share.
  Index first() const { return starts_[team_.rank()]; }
  Index count() const { return starts_[team_.rank() + 1] - first(); }
  const std::vector<Piece>& pieces() const { return pieces_; }

  /// The host memory that the rows take now, and that they would after hold().
  Index bytes() const;
  Index bytes_if_held() const;

  /// Reads the share into memory.
  void hold();

  /// As hold() and bytes_if_held(), but compact rows in host memory stay as they are stored.
  void hold_unless_compact();
  Index get_bytes_unless_compact() const;

  /// Compact rows of a mapped file are no longer read in place, but through its reader.
  void release_mapped_rows();

  /// Whether this process has all rows, and they are stored on a GPU.
  bool is_on_device() const {
    return team_.size() == 1 && device_ >= 0 && !pieces_.empty() && pieces_[0].stored;
  }

  /// Makes a strided view of GPU memory `stored`, by a copy on that GPU, if it fits.
  void pack_on_device();

  /// From now on every row has unit length. Stored rows are scaled as they are read. The values must be
  /// finite. Throws CellError for a row of zeros, here or when it is next read.
  void scale_to_unit_length();

  /// From now on, every block goes through `step`, which gives rows of this precision.
  void transform(Precision precision, const std::function<Matrix(const AnyMatrixView&)>& step);

  /// Rows that pass by come in blocks of about so many bytes.
  Index block_rows(Index most_bytes = INT64_MAX) const;

  /// This rank's rows, in order. What is held comes whole, unless `most_rows` is given.
  void for_each_block(const Visit& visit, Index most_rows = 0) const;

  /// The same, on their way to a device: `stage(first, block, out)` writes a block's bytes and returns how
  /// many, and `use(first, count, bytes)` gets them there, while the next block is on its way.
  void convey(kernels::Conveyor& conveyor, Index most_rows,
              const std::function<Index(Index, const Matrix&, void*)>& stage,
              const std::function<void(Index, Index, const void*)>& use) const;

  /// Rows of this rank, within one piece.
  Matrix read(Index first, Index count) const;

  /// Rows of this rank, by ascending index.
  Matrix read_sorted(std::span<const Index> row_indices) const;

  /// Together: any rows, on all ranks.
  Matrix fetch(std::span<const Index> wanted) const;
  Matrix fetch_all() const;

  /// Together. It checks every value as check_values does.
  std::vector<kernels::Magnitudes> magnitudes() const;

  /// Together: a hash of the values and their order.
  std::size_t fingerprint() const;

  /// Together: each rank has filled in the items of its share, `width` for each row or for each block.
  template <class T>
  void share(T* items, Index width = 1) const {
    team_.fill(items, starts_, width * Index{sizeof(T)});
  }
  void share_blocks(void* items, Index bytes) const;

  /// Together: the weights of all rows from those of the caller's. `storage` may keep them.
  std::span<const double> all_weights(std::span<const double> given, std::vector<double>& storage) const;
  std::span<const Label> all_labels(std::span<const Label> given, std::vector<Label>& storage) const;

  /// From `width` items for each of all rows to those for the caller's.
  template <class T>
  void keep_callers(std::vector<T>& items, Index width = 1) const {
    if (given_starts_.empty() || items.empty()) return;
    items = std::vector<T>(items.begin() + given_starts_[team_.rank()] * width,
                           items.begin() + given_starts_[team_.rank() + 1] * width);
  }

 private:
  void join_shares(const Rows& given);
  Piece piece_of(const Rows& given, Index skipped, Index first, Index count) const;
  Matrix empty_rows(Index count, char*& bytes) const;
  bool is_compact_on_host(const Piece& piece) const { return device_ < 0 && piece.stored; }
  void copy_sorted_rows(std::span<const Index> row_indices, char* out) const;

  template <class T>
  std::span<const T> of_all(std::span<const T> given, std::vector<T>& storage, std::string_view what) const;

  /// An error about a row of a block gets the caller's number for it.
  void at_row(Index first, const std::function<void()>& work) const;

  Runtime& runtime_;
  Team team_;
  Index cols_, callers_bytes_ = 0;
  Precision precision_;
  int device_;
  TypedMatrixView given_view_;
  bool is_mapped_file_;
  std::vector<Index> starts_;
  std::vector<Index> given_starts_;  // Of the callers' shares; empty if each has all rows.
  std::vector<Piece> pieces_;
};

std::string streaming_notice(std::string_view device, Index block_rows);

inline const void* values_of(const Matrix& matrix) {
  return std::visit([](auto view) -> const void* { return view.data; }, matrix.view);
}

}  // namespace botrys
