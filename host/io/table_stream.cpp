#include <botrys/table.h>

#include "host/io/tables.h"

namespace botrys {

class TableStream::State {
 public:
  State(Runtime& runtime, const std::string& path, ReadOptions options, Index block_bytes)
      : runtime_(runtime),
        source_(source_name(path)),
        options_(std::move(options)),
        block_bytes_(std::max<Index>(block_bytes, 1)),
        reader_(runtime, path) {
    constexpr std::size_t kOpening = 1 << 16;
    std::string opening;
    so_far_.goes_on = reader_.append(opening, kOpening);
    if (is_array_file(opening, path)) {
      const auto file = std::make_shared<FileBytes>(reader_, std::move(opening));
      array_ = open_npy_table(file, source_, options_);
      array_block_ = std::max<Index>(1, block_bytes_ / (std::ssize(file->bytes()) / array_->rows()));
      return;
    }
    if (!options_.encoding.empty()) converter_.emplace(options_.encoding, source_);
    read_ = std::ssize(opening);
    text_ = converter_ ? converter_->convert(opening, !so_far_.goes_on) : std::move(opening);
  }

  std::shared_ptr<const Table> next() {
    if (array_) return next_of_array();
    for (Index wanted = block_bytes_; so_far_.goes_on || !text_.empty() || so_far_.rows == 0; wanted *= 2) {
      if (auto table = next_of_text(wanted); table && table->rows() > 0) return table;
    }
    return nullptr;
  }

  double share_read() const {
    if (array_) return static_cast<double>(so_far_.rows) / static_cast<double>(array_->rows());
    return reader_.mappable_size() > 0
               ? static_cast<double>(read_) / static_cast<double>(reader_.mappable_size())
               : 0;
  }

 private:
  std::shared_ptr<const Table> next_of_array() {
    array_->release(std::max<Index>(0, so_far_.rows - array_block_), so_far_.rows);
    const Index count = std::min(array_->rows() - so_far_.rows, array_block_);
    so_far_.rows += count;
    return count > 0 ? array_->part(so_far_.rows - count, count) : nullptr;
  }

  // Null if no line has ended yet.
  std::shared_ptr<const Table> next_of_text(Index wanted) {
    if (so_far_.goes_on) {
      std::string raw;
      so_far_.goes_on =
          reader_.append(converter_ ? raw : text_, std::min<std::size_t>(wanted, kMaxRecordBytes));
      if (converter_) text_ += converter_->convert(raw, !so_far_.goes_on);
      read_ = std::min(read_ + wanted, reader_.mappable_size());
    }
    const char newline = !so_far_.columns.empty()                ? so_far_.dialect.newline
                         : text_.find('\n') != std::string::npos ? '\n'
                                                                 : '\r';
    std::size_t whole = so_far_.goes_on ? text_.rfind(newline) + 1 : text_.size();
    if (whole == 0 && so_far_.goes_on && text_.size() <= kMaxRecordBytes) return nullptr;
    if (whole == 0) whole = text_.size();  // The reader names the fault.

    std::string rest = text_.substr(whole);
    text_.resize(whole);
    const auto block = std::make_shared<FileBytes>(std::move(text_));
    auto table = open_text_table(runtime_, block, source_, options_, &so_far_);
    text_ = std::string(block->bytes().substr(so_far_.taken)) + rest;
    return table;
  }

  Runtime& runtime_;
  std::string source_;
  ReadOptions options_;
  Index block_bytes_, read_ = 0;
  FileReader reader_;
  std::shared_ptr<const Table> array_;
  Index array_block_ = 0;  // In rows.
  std::optional<Utf8Converter> converter_;
  std::string text_;  // Read, and in no table yet.
  TextSoFar so_far_;
};

TableStream::TableStream(Context& context, const std::string& path, const ReadOptions& options,
                         Index block_bytes)
    : state_(std::make_unique<State>(context.runtime(), path, options, block_bytes)) {}
TableStream::~TableStream() = default;

std::shared_ptr<const Table> TableStream::next() { return state_->next(); }
double TableStream::share_read() const { return state_->share_read(); }

}  // namespace botrys
