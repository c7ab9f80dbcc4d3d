#include "host/scale/spread_rows.h"

#include <cstring>
#include <numeric>

#include "host/checks.h"
#include "host/matrices.h"
#include "host/scale/hash.h"
#include "host/text.h"
#include "kernels/block_sums.h"

namespace botrys {
namespace {

using kernels::kBlockRows;

Matrix part_of(const Matrix& matrix, Index first, Index count) {
  return {row_range(matrix.view, first, count), matrix.owner};
}

TypedMatrixView get_typed_view(const Rows& rows) { return rows.compact.value_or(make_typed_view(rows.view)); }

TypedMatrixView slice_rows(TypedMatrixView view, Index first_row, Index row_count) {
  view.data = static_cast<const char*>(view.data) +
              first_row * view.row_stride * kernels::get_element_bytes(view.type);
  view.rows = row_count;
  return view;
}

Matrix widen_rows(Runtime& runtime, const TypedMatrixView& view) {
  if (view.is_row_major()) return decode_matrix(runtime, {view.data, view.type, view.cols}, view.rows);
  return kernels::visit_element_type(view.type, [&]<class Element>(Element) {
    return build_rows<float>(runtime, view.rows, view.cols, [&](Index r, float* out) {
      const Element* row = static_cast<const Element*>(view.data) + r * view.row_stride;
      for (Index c = 0; c < view.cols; ++c)
        out[c] = static_cast<float>(kernels::to_real(row[c * view.col_stride]));
    });
  });
}

Matrix read_from(Runtime& runtime, const Rows& given, Index first, Index count) {
  const Index cols = cols_of(given.view);
  if (given.compact) {
    const TypedMatrixView view = slice_rows(*given.compact, first, count);
    if (given.device < 0) return widen_rows(runtime, view);
    const kernels::Buffer<char> bytes(count * cols * kernels::get_element_bytes(view.type));
    runtime.gpu(given.device).download(view, bytes.data());
    return decode_matrix(runtime, {bytes.data(), view.type, cols}, count);
  }
  if (given.device >= 0) {
    return with_precision(precision_of(given.view), [&]<class T>(T) {
      const MatrixBuilder<T> matrix(runtime, count, cols);
      runtime.gpu(given.device).download(make_typed_view(row_range(given.view, first, count)), matrix.row(0));
      return matrix.done();
    });
  }
  const Matrix block =
      given.reader ? given.reader(first, count) : Matrix{row_range(given.view, first, count), nullptr};
  if (block.rows() != count || block.cols() != cols || block.view.index() != given.view.index())
    throw UsageError("the reader gave rows of another shape or precision than it was asked for");
  Matrix rows = packed(runtime, block.view);
  if (!rows.owner) rows.owner = block.owner;
  return rows;
}

}  // namespace

std::string streaming_notice(std::string_view device, Index block_rows) {
  return fmt::format("the job does not fit in memory, so the rows stream through {} in blocks of {}", device,
                     block_rows);
}

Rows Rows::from_typed_view(const TypedMatrixView& matrix, int ordinal) {
  const bool is_compact = kernels::is_compact(matrix.type);
  const Precision precision = matrix.type == ElementType::float64 ? Precision::float64 : Precision::float32;
  Rows rows = with_precision(precision, [&]<class T>(T) {
    if (is_compact) return Rows(row_major<T>(nullptr, matrix.rows, matrix.cols));
    return Rows(MatrixView<T>{static_cast<const T*>(matrix.data), matrix.rows, matrix.cols, matrix.row_stride,
                              matrix.col_stride});
  });
  if (is_compact) rows.compact = matrix;
  rows.device = ordinal;
  return rows;
}

std::shared_ptr<void> copy_to_device(Context& context, int ordinal, const void* bytes, Index byte_count) {
  const Runtime::CallScope scope(context.runtime());
  const kernels::GpuBackend& gpu = context.runtime().gpu(ordinal);
  std::shared_ptr<void> copy = gpu.allocate(byte_count);
  gpu.upload(copy.get(), bytes, byte_count);
  return copy;
}

Matrix to_host(Context& context, const Rows& rows) {
  const Runtime::CallScope scope(context.runtime());
  return read_from(context.runtime(), rows, 0, rows_of(rows.view));
}

SpreadRows::SpreadRows(Runtime& runtime, const Rows& given)
    : runtime_(runtime),
      team_(runtime.team()),
      cols_(cols_of(given.view)),
      precision_(precision_of(given.view)),
      device_(given.device),
      given_view_(get_typed_view(given)),
      is_mapped_file_(given.reader && given.compact) {
  if (rows_of(given.view) < 0 || cols_ < 0) throw UsageError("the rows and columns cannot be fewer than 0");
  if (!given.reader && device_ < 0)
    callers_bytes_ = given_view_.rows * cols_ * kernels::get_element_bytes(given_view_.type);
  if (team_.size() > 1 && !given.common) {
    join_shares(given);
    return;
  }
  starts_ = team_.shares(rows_of(given.view), kBlockRows);
  if (count() > 0) pieces_.push_back(piece_of(given, first(), first(), count()));
}

SpreadRows::Piece SpreadRows::piece_of(const Rows& given, Index skipped, Index first, Index count) const {
  Rows source = given;
  if (is_mapped_file_) source.compact.reset();  // Unlike the mapping, the reader leaves no pages resident.
  Piece piece{first, count, [&runtime = runtime_, source, skipped](Index from, Index size) {
                return read_from(runtime, source, skipped + from, size);
              }};
  // A strided view too large to be packed at once is read as a file is.
  const TypedMatrixView view = get_typed_view(given);
  const bool in_place = view.is_row_major();
  const bool small = count * row_bytes() <= runtime_.memory_limit() / 4;
  if (in_place && (device_ >= 0 || given.compact)) {
    piece.stored = {slice_rows(view, skipped, count).data, view.type, cols_};
  } else if (given.reader ? small && team_.size() > 1 : device_ < 0 && (in_place || small)) {
    at_row(first, [&] { piece.held = piece.read(0, count); });
  }
  return piece;
}

// A block that several callers have rows of goes to the first of them, as a piece of its own.
void SpreadRows::join_shares(const Rows& given) {
  const Index own = rows_of(given.view);
  const std::vector<Index> shapes = team_.gather<Index>({{own, cols_, static_cast<Index>(precision_)}});
  starts_ = {0};
  for (auto shape = shapes.begin(); shape != shapes.end(); shape += 3) {
    if (starts_.back() == 0 && shape[0] > 0) cols_ = shape[1], precision_ = static_cast<Precision>(shape[2]);
    if (shape[0] > 0 && (shape[1] != cols_ || shape[2] != static_cast<Index>(precision_)))
      throw UsageError("the ranks' rows must have the same columns and precision");
    starts_.push_back(starts_.back() + shape[0]);
  }
  given_starts_ = starts_;
  const Index begin = first(), end = begin + own, split = end == rows() ? end : end / kBlockRows * kBlockRows;
  if (own > 0) pieces_ = {piece_of(given, 0, begin, own)};
  std::vector<Index> straddling;
  for (const Index start : given_starts_) {
    if (start % kBlockRows == 0 || start == rows() || (!straddling.empty() && straddling.back() >= start))
      continue;
    for (Index r = start / kBlockRows * kBlockRows;
         r < std::min(rows(), kernels::round_up(start, kBlockRows)); ++r)
      straddling.push_back(r);
  }
  const Matrix joined = fetch(straddling);
  for (Index& start : starts_) start = std::min(rows(), kernels::round_up(start, kBlockRows));

  std::vector<Piece> pieces;
  if (split > first()) {
    pieces.push_back(
        pieces_[0].held
            ? Piece{first(), split - first(), {}, part_of(*pieces_[0].held, first() - begin, split - first())}
            : piece_of(given, first() - begin, first(), split - first()));
  }
  if (const Index rest = first() + count() - std::max(split, first()); rest > 0)
    pieces.push_back(
        {split,
         rest,
         {},
         part_of(joined, std::ranges::lower_bound(straddling, split) - straddling.begin(), rest)});
  pieces_ = std::move(pieces);
}

void SpreadRows::at_row(Index first, const std::function<void()>& work) const {
  try {
    work();
  } catch (const CellError& error) {
    const Index before = given_starts_.empty() ? 0 : given_starts_[team_.rank()];
    throw CellError(error.row() < 0 ? -1 : first + error.row() - before, error.column(), error.reason());
  }
}

Index SpreadRows::bytes() const {
  Index sum = callers_bytes_;
  for (const Piece& piece : pieces_) sum += piece.held && piece.held->owner ? piece.count * row_bytes() : 0;
  return sum;
}

Index SpreadRows::bytes_if_held() const {
  Index sum = bytes();
  for (const Piece& piece : pieces_) sum += piece.held ? 0 : piece.count * row_bytes();
  return sum;
}

void SpreadRows::hold() {
  for (Piece& piece : pieces_) piece.held = read(piece.first, piece.count);
}

Index SpreadRows::get_bytes_unless_compact() const {
  Index sum = bytes();
  for (const Piece& piece : pieces_) {
    if (!is_compact_on_host(piece)) {
      sum += piece.held ? 0 : piece.count * row_bytes();
    } else if (is_mapped_file_) {
      sum += piece.count * cols_ * kernels::get_element_bytes(piece.stored->type);
    }
  }
  return sum;
}

void SpreadRows::hold_unless_compact() {
  for (Piece& piece : pieces_) {
    if (!is_compact_on_host(piece)) piece.held = read(piece.first, piece.count);
  }
}

void SpreadRows::release_mapped_rows() {
  if (!is_mapped_file_) return;
  for (Piece& piece : pieces_) piece.stored.reset();
}

void SpreadRows::pack_on_device() {
  if (device_ < 0 || team_.size() > 1 || pieces_.empty() || pieces_[0].stored) return;
  const kernels::GpuBackend& gpu = runtime_.gpu(device_);
  if (count() * cols_ * kernels::get_element_bytes(given_view_.type) > gpu.free_bytes() / 2) return;
  pieces_[0].packed_rows = gpu.pack_rows(given_view_);
  pieces_[0].stored = {pieces_[0].packed_rows.get(), given_view_.type, cols_};
}

void SpreadRows::scale_to_unit_length() {
  std::vector<std::optional<kernels::RowMatrix>> scaled_rows;
  for (Piece& piece : pieces_) {
    if (is_on_device()) {
      piece.unit_scales = runtime_.gpu(device_).compute_unit_scales(*piece.stored, piece.count);
    } else if (is_compact_on_host(piece)) {
      const auto scales = std::make_shared<kernels::Buffer<kernels::UnitScale>>(piece.count);
      kernels::compute_unit_scales(runtime_.pool(), *piece.stored, piece.count, scales->data());
      piece.unit_scales = std::shared_ptr<const void>(scales, scales->data());
    }
    scaled_rows.push_back(piece.unit_scales ? piece.stored : std::nullopt);
  }
  transform(precision_,
            [&runtime = runtime_](const AnyMatrixView& block) { return unit_rows(runtime, block); });
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    pieces_[i].stored = scaled_rows[i];
    if (scaled_rows[i])
      pieces_[i].stored->unit_scales = static_cast<const kernels::UnitScale*>(pieces_[i].unit_scales.get());
  }
}

void SpreadRows::transform(Precision precision, const std::function<Matrix(const AnyMatrixView&)>& step) {
  for (Piece& piece : pieces_) {
    piece.stored.reset();
    if (piece.held) {
      at_row(piece.first, [&] { piece.held = step(piece.held->view); });
    } else {
      piece.read = [step, before = piece.read](Index first, Index count) {
        return step(before(first, count).view);
      };
    }
  }
  precision_ = precision;
}

Index SpreadRows::block_rows(Index most_bytes) const {
  const Index bytes =
      std::min({most_bytes, runtime_.memory_limit() / 32, Index{4 << 20} * runtime_.pool().size()});
  return std::max<Index>(1, bytes / std::max<Index>(row_bytes(), 1) / kBlockRows) * kBlockRows;
}

Matrix SpreadRows::read(Index first, Index count) const {
  const Piece& piece = first < pieces_.back().first ? pieces_.front() : pieces_.back();
  if (piece.held) return part_of(*piece.held, first - piece.first, count);
  Matrix block;
  at_row(first, [&] { block = piece.read(first - piece.first, count); });
  return block;
}

void SpreadRows::for_each_block(const Visit& visit, Index most_rows) const {
  for (const Piece& piece : pieces_) {
    const Index step = most_rows > 0 ? most_rows
                       : piece.held  ? piece.count
                                     : block_rows(),
                end = piece.first + piece.count;
    for (Index first = piece.first; first < end; first += step)
      visit(first, read(first, std::min(step, end - first)));
  }
}

void SpreadRows::convey(kernels::Conveyor& conveyor, Index most_rows,
                        const std::function<Index(Index, const Matrix&, void*)>& stage,
                        const std::function<void(Index, Index, const void*)>& use) const {
  int slot = 0;
  Index sent_first = 0, sent_count = 0;
  const auto use_sent = [&] {
    if (sent_count > 0) use(sent_first, sent_count, conveyor.arrival(1 - slot));
  };
  for_each_block(
      [&](Index first, const Matrix& block) {
        conveyor.send(slot, stage(first, block, conveyor.stage(slot)));
        use_sent();
        sent_first = first, sent_count = block.rows(), slot = 1 - slot;
      },
      most_rows);
  use_sent();
}

Matrix SpreadRows::empty_rows(Index count, char*& bytes) const {
  return with_precision(precision_, [&]<class T>(T) {
    const MatrixBuilder<T> matrix(runtime_, count, cols_);
    bytes = reinterpret_cast<char*>(matrix.row(0));
    return matrix.done();
  });
}

// Nearby rows are read at once.
void SpreadRows::copy_sorted_rows(std::span<const Index> row_indices, char* out) const {
  const Index max_span = block_rows();
  const Index max_gap = std::max<Index>(1, (1 << 16) / std::max<Index>(row_bytes(), 1));
  const auto find_index = [&](Index row) {
    return std::ranges::lower_bound(row_indices, row) - row_indices.begin();
  };
  for (const Piece& piece : pieces_) {
    for (Index i = find_index(piece.first), stop = find_index(piece.first + piece.count); i < stop;) {
      const Index first_row = row_indices[i];
      Index end = i + 1;
      while (end < stop && row_indices[end] - first_row < max_span &&
             row_indices[end] - row_indices[end - 1] <= max_gap)
        ++end;
      const Matrix block = read(first_row, row_indices[end - 1] - first_row + 1);
      for (; i < end; ++i) {
        std::memcpy(out + i * row_bytes(),
                    static_cast<const char*>(values_of(block)) + (row_indices[i] - first_row) * row_bytes(),
                    row_bytes());
      }
    }
  }
}

Matrix SpreadRows::read_sorted(std::span<const Index> row_indices) const {
  if (team_.size() == 1) return fetch(row_indices);
  char* bytes = nullptr;
  Matrix rows = empty_rows(std::ssize(row_indices), bytes);
  copy_sorted_rows(row_indices, bytes);
  return rows;
}

// In rising order, each rank's rows lie together, and near ones can be read at once.
Matrix SpreadRows::fetch(std::span<const Index> wanted) const {
  if (team_.size() == 1 && !pieces_.empty() && pieces_[0].held)
    return rows_at(runtime_, pieces_[0].held->view, wanted);
  char* bytes = nullptr;
  if (team_.size() == 1 && !pieces_.empty() && is_compact_on_host(pieces_[0])) {
    return build_rows<float>(runtime_, std::ssize(wanted), cols_, [&](Index i, float* out) {
      kernels::decode_rows(*pieces_[0].stored, wanted[i], 1, out);
    });
  }
  if (is_on_device()) {
    Matrix found = empty_rows(std::ssize(wanted), bytes);
    runtime_.gpu(device_).gather(*pieces_[0].stored, wanted, bytes);
    return found;
  }
  std::vector<Index> sorted(wanted.begin(), wanted.end()), places(wanted.size()), parts;
  std::ranges::sort(sorted);
  const auto place_of = [&](Index row) { return std::ranges::lower_bound(sorted, row) - sorted.begin(); };
  std::ranges::transform(wanted, places.begin(), place_of);
  std::ranges::transform(starts_, std::back_inserter(parts), place_of);
  const Matrix found = empty_rows(std::ssize(sorted), bytes);
  copy_sorted_rows(sorted, bytes);
  team_.fill(bytes, parts, row_bytes());
  return rows_at(runtime_, found.view, places);
}

Matrix SpreadRows::fetch_all() const {
  if (team_.size() == 1 && pieces_[0].held) return *pieces_[0].held;
  char* bytes = nullptr;
  Matrix all = empty_rows(rows(), bytes);
  for_each_block([&](Index first, const Matrix& block) {
    std::memcpy(bytes + first * row_bytes(), values_of(block), block.rows() * row_bytes());
  });
  share(bytes, row_bytes());
  return all;
}

std::vector<kernels::Magnitudes> SpreadRows::magnitudes() const {
  std::vector<kernels::Magnitudes> columns(cols_);
  const auto add = [&](std::span<const kernels::Magnitudes> more) {
    for (Index i = 0; i < std::ssize(more); ++i) {
      kernels::Magnitudes& column = columns[i % cols_];
      column = {std::min(column.smallest, more[i].smallest), std::max(column.largest, more[i].largest)};
    }
  };
  const auto add_block = [&](Index first, const Matrix& block) {
    at_row(first, [&] { add(checked_magnitudes(runtime_, block)); });
  };
  const bool is_stored = is_on_device() || (pieces_.size() == 1 && is_compact_on_host(pieces_[0]));
  if (is_stored) {
    add(is_on_device() ? runtime_.gpu(device_).magnitudes(*pieces_[0].stored, count())
                       : kernels::column_magnitudes(runtime_.pool(), *pieces_[0].stored, count()));
  }
  // Only the pass over blocks names an invalid value.
  if (!is_stored || std::ranges::any_of(columns, [](auto m) { return m.largest > kLargestValue; }))
    for_each_block(add_block);
  if (team_.size() > 1) add(team_.gather<kernels::Magnitudes>(columns));
  return columns;
}

std::size_t SpreadRows::fingerprint() const {
  std::vector<std::size_t> hashes(kernels::ceil_div(rows(), kBlockRows));
  for_each_block([&](Index first, const Matrix& block) {
    const std::string_view bytes(static_cast<const char*>(values_of(block)), block.rows() * row_bytes());
    runtime_.pool().parallel_for(block.rows(), kBlockRows * kernels::grain_for(kBlockRows * cols_),
                                 [&](Index begin, Index end, int) {
                                   for (Index r = begin; r < end; r += kBlockRows)
                                     hashes[(first + r) / kBlockRows] =
                                         hash_of(bytes.substr(r * row_bytes(), kBlockRows * row_bytes()));
                                 });
  });
  share_blocks(hashes.data(), sizeof(std::size_t));
  return hash_of(hashes, rows(), row_bytes());
}

void SpreadRows::share_blocks(void* items, Index bytes) const {
  if (team_.size() == 1) return;
  std::vector<Index> starts = starts_;
  for (Index& start : starts) start = kernels::ceil_div(start, kBlockRows);
  team_.fill(items, starts, bytes);
}

template <class T>
std::span<const T> SpreadRows::of_all(std::span<const T> given, std::vector<T>& storage,
                                      std::string_view what) const {
  const Index begin = given_starts_.empty() ? 0 : given_starts_[team_.rank()],
              end = given_starts_.empty() ? rows() : given_starts_[team_.rank() + 1];
  Index any = std::ssize(given);
  if (!given_starts_.empty()) team_.add_up(std::span(&any, 1));
  if (any > 0 && std::ssize(given) != end - begin)
    throw UsageError(fmt::format("{} {} for {} rows", given.size(), what, end - begin));
  if (any == 0 || given_starts_.empty()) return given;
  storage.resize(rows());
  std::ranges::copy(given, storage.begin() + begin);
  team_.fill(storage.data(), given_starts_, sizeof(T));
  return storage;
}

std::span<const double> SpreadRows::all_weights(std::span<const double> given,
                                                std::vector<double>& storage) const {
  return of_all(given, storage, "weights");
}

std::span<const Label> SpreadRows::all_labels(std::span<const Label> given,
                                              std::vector<Label>& storage) const {
  return of_all(given, storage, "labels");
}

}  // namespace botrys
