// A .npy array as a Table.
#include <botrys/error.h>

#include <array>
#include <cstring>

#include "host/io/cell.h"
#include "host/io/npy_format.h"
#include "host/io/tables.h"
#include "host/matrices.h"

namespace botrys {
namespace {

using kernels::BFloat16;
using kernels::Float16;

template <class Item>
auto load_item(const char* bytes, bool swapped) {
  std::array<char, sizeof(Item)> raw;
  std::memcpy(raw.data(), bytes, sizeof raw);
  if (swapped) std::reverse(raw.begin(), raw.end());
  Item item;
  std::memcpy(&item, raw.data(), sizeof item);
  if constexpr (std::is_class_v<Item>) {
    return kernels::to_real(item);
  } else {
    return +item;
  }
}

// Calls `f` with a value of the array's type.
template <class F>
auto with_item(const NpyHeader& header, const F& f) {
  const auto by_kind = [&](auto real, auto integer) {
    using Unsigned = std::make_unsigned_t<decltype(integer)>;
    return header.kind == 'f' ? f(real) : header.kind == 'i' ? f(integer) : f(Unsigned{});
  };
  if (header.kind == 'V') return f(BFloat16{});
  switch (header.item_bytes) {
    case 1: return by_kind(Float16{}, std::int8_t{});
    case 2: return by_kind(Float16{}, std::int16_t{});
    case 4: return by_kind(float{}, std::int32_t{});
    case 8: return by_kind(double{}, std::int64_t{});
    default: return f(0.0L);
  }
}

class NpyTable final : public Table {
 public:
  NpyTable(std::shared_ptr<const FileBytes> file, const std::string& source, const ReadOptions& options)
      : Table(source),
        file_(std::move(file)),
        header_(parse_npy_header(file_->bytes(), source)),
        data_(file_->bytes().substr(header_.data_offset)),
        missing_(options.na, '.') {
    if (data_.empty())
      throw InputError(
          fmt::format("{} is empty: it has {} rows and {} columns", source, header_.rows, header_.cols));
    if (header_.cols > kMaxColumns) {
      throw InputError(fmt::format("{} has {} columns; the limit is 1,000,000", source, header_.cols));
    }
    rows_ = header_.rows;
    if (header_.kind == 'V' || (header_.kind == 'f' && header_.item_bytes <= 4))
      missing_.add_rounded_codes(kernels::get_significand_bits(header_.kind == 'V' ? ElementType::bfloat16
                                                               : header_.item_bytes == 2
                                                                   ? ElementType::float16
                                                                   : ElementType::float32));
    expects_missing_ = missing_.has_codes();
    for (Index c = 0; c < header_.cols; ++c) columns_.push_back({fmt::format("x{}", c)});
  }

  void text(Index row, RowText& out) const override {
    constexpr Index kWidest = 32;
    out.storage.resize(header_.cols * kWidest);
    out.cells.clear();
    with_item(header_, [&]<class Item>(Item) {
      for (Index c = 0; c < header_.cols; ++c) {
        char* begin = &out.storage[c * kWidest];
        out.cells.emplace_back(
            begin,
            fmt::format_to_n(begin, kWidest, "{}", load_item<Item>(cell(row, c), header_.swapped)).out);
      }
    });
  }

  bool is_missing(std::string_view cell, bool /*among_numbers*/) const override {
    return missing_.matches(cell, true, '.');
  }

  Matrix numbers(Context& context, std::span<const Index> columns, Precision precision) const override {
    if (precision == Precision::automatic) {
      const bool narrow = header_.item_bytes <= (header_.kind == 'f' ? 4 : 2);
      precision = narrow ? Precision::float32 : Precision::float64;
    }
    return with_precision(precision, [&]<class T>(T) {
      if (const auto compact = get_compact_view(columns); compact && std::is_same_v<T, float>) {
        Matrix matrix = decode_matrix(context.runtime(), {compact->data, compact->type, header_.cols}, rows_);
        file_->release(data_);
        return matrix;
      }
      if (!is_ready<T>(columns)) {
        return with_item(header_,
                         [&]<class Item>(Item) { return convert<T, Item>(context.runtime(), columns); });
      }
      context.runtime().require_memory(std::ssize(data_), source_);
      context.runtime().pool().parallel_for(std::ssize(data_), 1 << 19, [&](Index begin, Index end, int) {
        file_->prefetch(data_.substr(begin, end - begin));
      });
      return Matrix{row_major(reinterpret_cast<const T*>(data_.data()), rows_, header_.cols), file_};
    });
  }

  std::optional<TypedMatrixView> get_compact_view(std::span<const Index> columns) const override {
    if (!is_in_place(columns) || header_.kind == 'b') return std::nullopt;
    TypedMatrixView view{
        .data = data_.data(), .rows = rows_, .cols = header_.cols, .row_stride = header_.cols};
    if (header_.item_bytes == 1) {
      view.type = header_.kind == 'i' ? ElementType::int8 : ElementType::uint8;
    } else if (header_.item_bytes == 2 && (header_.kind == 'f' || header_.kind == 'V')) {
      view.type = header_.kind == 'f' ? ElementType::float16 : ElementType::bfloat16;
    } else {
      return std::nullopt;
    }
    return view;
  }

  std::shared_ptr<const Table> part(Index first, Index count) const override {
    auto some = std::make_shared<NpyTable>(*this);
    some->first_row_ += first, some->rows_ = count;
    if (is_by_rows()) some->data_ = bytes_of_rows(first, first + count);
    return some;
  }

  // The system maps pages around those that are read, so more is released than was asked for.
  void release(Index begin, Index end) const override {
    constexpr Index kAround = 2 << 20;
    const std::string_view own = is_by_rows() ? bytes_of_rows(begin, end) : data_, all = file_->bytes();
    const Index from = std::max<Index>(0, own.data() - all.data() - kAround);
    file_->release(all.substr(from, own.size() + 2 * kAround));
  }

 private:
  bool is_by_rows() const { return !header_.fortran_order || header_.cols == 1; }

  std::string_view bytes_of_rows(Index begin, Index end) const {
    const Index row_bytes = header_.cols * header_.item_bytes;
    return data_.substr(begin * row_bytes, (end - begin) * row_bytes);
  }

  const char* cell(Index row, Index col) const {
    return data_.data() + (is_by_rows() ? row * header_.cols + col : col * header_.rows + first_row_ + row) *
                              header_.item_bytes;
  }

  // Whether the file's bytes are the requested columns, row-major, aligned and in native byte order.
  bool is_in_place(std::span<const Index> columns) const {
    return !header_.swapped && !missing_.has_codes() && is_by_rows() && std::ssize(columns) == header_.cols &&
           std::is_sorted(columns.begin(), columns.end()) &&
           reinterpret_cast<std::uintptr_t>(data_.data()) % header_.item_bytes == 0;
  }

  template <class T>
  bool is_ready(std::span<const Index> columns) const {
    return header_.kind == 'f' && header_.item_bytes == sizeof(T) && is_in_place(columns);
  }

  template <class T, class Item>
  Matrix convert(Runtime& runtime, std::span<const Index> columns) const {
    Matrix matrix = build_rows<T>(runtime, rows_, std::ssize(columns), [&](Index r, T* out) {
      for (const Index c : columns) {
        const auto item = load_item<Item>(cell(r, c), header_.swapped);
        const T value = missing_.is_code(static_cast<double>(item)) ? kMissing<T> : static_cast<T>(item);
        if (sizeof(Item) > sizeof(T) && std::isinf(value) && !std::isinf(item)) {
          throw InputError(fmt::format("{}: {} does not fit in {} bits", place(r, c), item, 8 * sizeof(T)));
        }
        *out++ = value;
      }
    });
    file_->release(data_);
    return matrix;
  }

  std::shared_ptr<const FileBytes> file_;
  NpyHeader header_;
  std::string_view data_;  // The rows of a C-ordered array, and otherwise all of it.
  MissingSpellings missing_;
};

}  // namespace

std::shared_ptr<Table> open_npy_table(std::shared_ptr<const FileBytes> file, const std::string& source,
                                      const ReadOptions& options) {
  return std::make_shared<NpyTable>(std::move(file), source, options);
}

}  // namespace botrys
