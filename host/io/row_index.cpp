// Each piece of the file is scanned on the guess that its first line break is outside quotes. The guess is
// right if the piece before it ends there; otherwise the piece is scanned again.
#include "host/io/row_index.h"

#include <botrys/error.h>
#include <fmt/format.h>

#include "kernels/cpu/decimals.h"

namespace botrys {
namespace {

constexpr Index kPieceBytes = 1 << 20, kBlockBytes = 16384;

// Past this, or a quarter of the memory limit, text leaves memory as soon as it is scanned.
constexpr Index kResidentBytes = 128 << 20;

struct Piece {
  Index begin = 0, end = 0;
  std::vector<std::uint32_t> rows;  // From `begin`.
  const char* problem = nullptr;    // With the record at `end`.
  Index first_swallowing_row = -1;  // The offset of a record whose lines each look like a row.
};

Index find(std::string_view text, char c, Index from, Index limit) {
  const void* found = std::memchr(text.data() + from, c, static_cast<std::size_t>(limit - from));
  return found != nullptr ? static_cast<const char*>(found) - text.data() : limit;
}

class Scanner {
 public:
  Scanner(std::string_view text, const RowScan& scan, Index begin)
      : text_(text),
        dialect_(scan.dialect),
        column_count_(scan.column_count),
        piece_{.begin = begin, .end = begin, .rows = {}} {}

  // The records that begin before `limit`.
  Piece scan(Index limit) {
    piece_.rows.reserve(static_cast<std::size_t>(std::max<Index>(limit - piece_.begin, 0) / 32));
    while (piece_.end < limit && piece_.problem == nullptr) {
      const Index from = piece_.end;
      take_lines(std::min(limit, from + kBlockBytes));
      if (piece_.end == from) take_record();
    }
    return std::move(piece_);
  }

 private:
  [[gnu::noinline]] bool is_row(std::string_view record) const {
    return !(column_count_ > 0 ? is_empty_line(record, dialect_) : is_blank(record, dialect_));
  }

  [[gnu::always_inline]] void take(Index begin, Index end) {
    const bool number = text_[begin] >= '-' && text_[begin] <= '9' && text_[begin] != dialect_.delimiter;
    if (number || is_row(text_.substr(begin, end - begin)))
      piece_.rows.push_back(static_cast<std::uint32_t>(begin - piece_.begin));
  }

  // Those that end before `limit`. A line is a record if its quotes come in pairs, and each pair opens a
  // field or follows another pair.
  void take_lines(Index limit) {
    const Index from = piece_.end;
    const auto found =
        kernels::list_line_marks(text_.substr(from, limit - from), dialect_.newline, marks_.data());
    Index begin = from;
    bool open = false, doubtful = false;
    for (const std::int32_t mark : marks_.span().first(found.all)) {
      const Index at = from + mark;
      if (at < begin) continue;
      if (found.quotes > 0 && text_[at] == '"') {
        open = !open;
        doubtful |= open && at > begin && text_[at - 1] != dialect_.delimiter && text_[at - 1] != '"';
      } else if (open || doubtful) {
        piece_.end = begin;
        take_record();
        if (piece_.problem != nullptr) return;
        begin = piece_.end, open = doubtful = false;
      } else {
        take(begin, at + 1);
        begin = at + 1;
      }
    }
    piece_.end = begin;
  }

  // Whether the record has several lines, each with the table's number of delimiters.
  bool consists_of_rows(std::string_view record) const {
    Index line_count = 0;
    for (; !record.empty(); ++line_count) {
      const std::string_view line = record.substr(0, record.find(dialect_.newline));
      if (std::ranges::count(line, dialect_.delimiter) + 1 != column_count_) return false;
      record.remove_prefix(std::min(line.size() + 1, record.size()));
    }
    return line_count > 1 && column_count_ > 1;
  }

  // One of any length and with any quotes.
  void take_record() {
    const Index at = piece_.end, size = std::ssize(text_),
                reach = std::min<Index>(size, at + kMaxRecordBytes + 1);
    Index end = std::min(find(text_, dialect_.newline, at, reach) + 1, size);
    if (find(text_, '"', at, end) < end) {
      FieldReader fields(text_.data() + at, text_.data() + reach, dialect_);
      while (!fields.done()) fields.next();
      end = fields.position() - text_.data();
      if (fields.unclosed_quote())
        piece_.problem = "a quote opens here and never closes; is the file truncated?";
      if (fields.has_stray_quote())
        piece_.problem =
            "a quote opens a field here and is closed inside a field on a later line; remove the stray "
            "quote, or double it";
      if (piece_.first_swallowing_row < 0 && consists_of_rows(text_.substr(at, end - at)))
        piece_.first_swallowing_row = at;
    }
    if (piece_.problem == nullptr && end - at > static_cast<Index>(kMaxRecordBytes))
      piece_.problem = "the line is longer than the limit of 64 MiB";
    if (piece_.problem != nullptr) return;
    take(at, end);
    piece_.end = end;
  }

  std::string_view text_;
  Dialect dialect_;
  Index column_count_;
  Piece piece_;
  kernels::Buffer<std::int32_t> marks_{kBlockBytes + kernels::kSpareMarks};
};

}  // namespace

kernels::Buffer<Index> index_rows(Runtime& runtime, const FileBytes& file, const RowScan& scan,
                                  const std::string& source) {
  const Index begin = scan.begin;
  const Dialect dialect = scan.dialect;
  const std::string_view text = file.bytes();
  const Index size = std::ssize(text);
  std::vector<Piece> pieces(kernels::ceil_div(size - begin, kPieceBytes));
  const auto limit_of = [&](Index i) { return std::min(size, begin + (i + 1) * kPieceBytes); };
  runtime.pool().parallel_for(std::ssize(pieces), 1, [&](Index i, Index, int) {
    const Index from = begin + i * kPieceBytes;
    const std::string_view part = text.substr(from, kPieceBytes);
    file.prefetch(part);
    const Index first = i == 0 ? begin : find(text, dialect.newline, from - 1, limit_of(i)) + 1;
    pieces[i] = Scanner(text, scan, first).scan(limit_of(i));
    if (from > std::min(kResidentBytes, runtime.memory_limit() / 4)) file.release(part);
  });

  std::vector<Index> first_rows{0};
  Index end = size;
  for (Index i = 0; i < std::ssize(pieces); ++i) {
    if (i > 0 && pieces[i].begin != pieces[i - 1].end)
      pieces[i] = Scanner(text, scan, pieces[i - 1].end).scan(limit_of(i));
    const bool left_open =
        scan.has_more_text && pieces[i].problem != nullptr && size - pieces[i].end <= Index{kMaxRecordBytes};
    if (left_open) {
      pieces.resize(i + 1);
      end = pieces[i].end;
    } else if (pieces[i].problem != nullptr) {
      throw InputError(fmt::format("{}, line {}: {}", source,
                                   scan.lines_before + line_at(text, pieces[i].end, dialect),
                                   pieces[i].problem));
    }
    first_rows.push_back(first_rows.back() + std::ssize(pieces[i].rows));
  }
  if (const auto piece =
          std::ranges::find_if(pieces, [](const Piece& p) { return p.first_swallowing_row >= 0; });
      piece != pieces.end()) {
    runtime.notice(fmt::format(
        "{}, line {}: a quoted field spans lines that look like rows; remove its quotes if they are rows",
        source, scan.lines_before + line_at(text, piece->first_swallowing_row, dialect)));
  }
  runtime.require_memory(12 * first_rows.back(), fmt::format("the index of the rows of {}", source));
  kernels::Buffer<Index> offsets(first_rows.back() + 1);
  runtime.pool().parallel_for(std::ssize(pieces), 1, [&](Index i, Index, int) {
    Index row = first_rows[i];
    for (const std::uint32_t offset : pieces[i].rows) offsets[row++] = pieces[i].begin + offset;
  });
  offsets[first_rows.back()] = end;
  return offsets;
}

}  // namespace botrys
