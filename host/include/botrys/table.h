// A file of rows and named columns: delimited text or a .npy array. docs/input.md gives the rules.
#pragma once

#include <botrys/context.h>
#include <botrys/matrix.h>

#include <optional>
#include <span>

namespace botrys {

/// Each option that is left unset is detected.
struct ReadOptions {
  std::optional<char> delimiter{};  ///< A space stands for any run of spaces and tabs.
  std::optional<char> decimal{};
  std::optional<bool> header{};
  std::optional<Index> skip{};    ///< Lines before the header.
  std::string encoding{};         ///< A name that iconv knows; empty for UTF-8.
  std::vector<std::string> na{};  ///< Further spellings of a missing cell.

  /// What an earlier table of the same kind had. It settles only what this one leaves in doubt.
  struct Like {
    std::vector<std::string> names{};  ///< A first line that has them all is a header.
    bool has_header = true;
    std::optional<char> decimal{};
  };
  Like like{};

  std::optional<Index> skip_footer{};  ///< Lines after the last row, not counting empty ones.
  bool has_default_na = true;  ///< If false, only an empty cell and `na` are missing among categories.
};

struct Column {
  enum class Content { numbers, text, empty };
  std::string name;
  Content content = Content::numbers;
  bool named = false;  ///< If false, the file gave no name, and it is x0, x1, ...
};

/// The cells of one row. They last until the object is used again.
struct RowText {
  std::vector<std::string_view> cells;
  std::string storage;
  bool keeps_quoted_spaces = false;  ///< Set by the caller: leading and trailing spaces inside quotes stay.
};

class Table {
 public:
  /// "-" is standard input. A regular file is mapped. If it changes while the table is open, the context's
  /// calls throw InputError.
  static std::shared_ptr<Table> open(Context& context, const std::string& path,
                                     const ReadOptions& options = {});

  virtual ~Table() = default;

  const std::string& source() const { return source_; }
  const std::vector<Column>& columns() const { return columns_; }
  Index rows() const { return rows_; }
  bool has_header() const { return has_header_; }

  /// False for an array with no code for a missing cell, in which NaN is more likely a fault.
  bool expects_missing() const { return expects_missing_; }

  /// How the text was written; a delimiter of 0 means an array.
  char delimiter() const { return delimiter_; }
  char decimal() const { return decimal_; }

  /// The column with this name, in any letter case if that is unambiguous. Throws InputError.
  Index find(std::string_view name) const;

  /// The file, line and column for a message. A negative column is left out.
  virtual std::string place(Index row, Index column) const;
  std::string place(Index row) const { return place(row, -1); }

  /// A row's number in the file that it came from.
  virtual Index number_in_file(Index row) const { return first_row_ + row; }

  /// Throws InputError if some of the table's rows lack this column.
  virtual void require(Index /*column*/) const {}

  /// Fewer spellings mean a missing cell among categories than among numbers.
  virtual bool is_missing(std::string_view cell, bool among_numbers) const = 0;

  /// A row's cells as the file has them, without quotes. Safe to call from several threads.
  virtual void text(Index row, RowText& out) const = 0;

  /// These columns as a row-major matrix, with NaN for a missing cell. It is the file's own memory if
  /// possible.
  virtual Matrix numbers(Context& context, std::span<const Index> columns, Precision precision) const = 0;

  /// These columns as the file stores them, if that is row-major in a 16-bit or 8-bit type.
  virtual std::optional<TypedMatrixView> get_compact_view(std::span<const Index> /*columns*/) const {
    return std::nullopt;
  }

  /// Some of the rows as a table of their own, at no cost; null if this kind of table has no such parts.
  virtual std::shared_ptr<const Table> part(Index /*first*/, Index /*count*/) const { return nullptr; }

  /// A table of the same rows whose decimal mark follows from these numeric columns alone; null if this one
  /// serves. Throws InputError if they leave the mark ambiguous.
  virtual std::shared_ptr<const Table> resolve_decimal_mark(std::span<const Index> /*columns*/) const {
    return nullptr;
  }

  /// Whether these are the last rows of a text file whose footer was not given.
  virtual bool may_end_with_totals() const { return false; }

  /// Hints that these rows will not be read for a while, so their text may leave memory.
  virtual void release(Index /*begin*/, Index /*end*/) const {}

 protected:
  explicit Table(std::string source) : source_(std::move(source)) {}

  /// "line 7" or "row 5".
  virtual std::string row_name(Index row) const;

  std::string source_;
  std::vector<Column> columns_;
  Index rows_ = 0, first_row_ = 0;
  bool has_header_ = false, expects_missing_ = false;
  char delimiter_ = 0, decimal_ = '.';
};

struct MemoryColumn {
  std::string name;
  std::vector<double> values;             ///< NaN is a missing cell.
  std::vector<std::string> categories{};  ///< If there are any, each value is a place among them.
};

/// `source` names it in messages.
std::shared_ptr<const Table> make_table(std::string source, std::vector<MemoryColumn> columns);

/// A file as a run of tables, each some of its rows, so that it may be larger than memory. Only an array
/// from a pipe is held whole.
class TableStream {
 public:
  /// Each table takes about `block_bytes` of the file.
  TableStream(Context& context, const std::string& path, const ReadOptions& options = {},
              Index block_bytes = 4 << 20);
  ~TableStream();

  /// Null after the last.
  std::shared_ptr<const Table> next();

  /// The share of the file that has been read; 0 for a pipe.
  double share_read() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace botrys
