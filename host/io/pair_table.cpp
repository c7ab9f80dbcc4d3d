#include "host/io/pair_table.h"

#include <botrys/distance.h>

#include <numeric>

#include "host/io/cell.h"
#include "host/io/named_table.h"
#include "host/io/npy_format.h"
#include "host/io/row_index.h"
#include "host/io/sniff.h"
#include "host/io/tables.h"
#include "host/matrices.h"
#include "host/pairs/validation.h"
#include "host/text.h"

namespace botrys {
namespace {

std::vector<std::string> numbered(Index count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (Index i = 0; i < count; ++i) names.push_back(std::to_string(i));
  return names;
}

PairTable from_array(Context& context, const Table& table, Precision precision, double diagonal) {
  std::vector<Index> columns(table.columns().size());
  std::iota(columns.begin(), columns.end(), 0);
  Matrix values = table.numbers(context, columns, precision);
  const Index size = PairData{values.view, {Metric::Kind::given}}.points();
  if (diagonal != 0 && values.cols() != size) {
    values = std::visit(
        [&]<class T>(MatrixView<T> view) {
          const kernels::StoredMatrix<T> stored{view.data, size, true};
          return build_rows<T>(context.runtime(), size, size, [&](Index r, T* out) {
            for (Index c = 0; c < size; ++c) out[c] = r == c ? static_cast<T>(diagonal) : stored.at(r, c);
          });
        },
        values.view);
  }
  return {values, table_of_names(table.source(), "name", numbered(size))};
}

// The last line is the one that is full in every layout, so it tells the size. The lines above the rows are
// then the header and any titles.
class PairText {
 public:
  PairText(Runtime& runtime, const FileBytes& file, const std::string& source, const ReadOptions& options,
           double diagonal)
      : runtime_(runtime),
        text_(file.bytes()),
        source_(source),
        diagonal_(diagonal),
        missing_(options.na, '.') {
    const Opening opening = sniff(text_, options, source);
    dialect_ = opening.dialect;
    offsets_ = index_rows(runtime, file, {dialect_, opening.records[0].begin}, source);
    DecimalVotes votes;
    for (const Record& record : opening.records) {
      for (const Field& field : record.fields) votes.count(field.text, dialect_.delimiter);
    }
    if (const auto doubt = votes.doubt(); doubt && !options.decimal)
      throw InputError(fmt::format("{}: {}", source, *doubt));
    decimal_ = options.decimal.value_or(votes.mark());
    for (const bool named : {false, true}) {
      if (fits(named, true) || fits(named, false)) return;
    }
    throw InputError(
        fmt::format("{} is not a square or triangular table of {}: its first or last row is not all numbers, "
                    "is of another length, or lacks the diagonal's {}",
                    source, diagonal == 0 ? "distances" : "similarities", diagonal));
  }

  template <class T>
  PairTable read() const {
    const MatrixBuilder<T> matrix(runtime_, size_, size_);
    std::vector<std::string> names = numbered(size_);
    if (first_ > 0) name_from_header(names);
    const Index absent = size_ - (lines() - first_);
    std::fill_n(matrix.row(0), absent * size_, kMissing<T>);
    runtime_.pool().parallel_for(size_ - absent, kernels::grain_for(8 * size_),
                                 [&](Index begin, Index end, int) {
                                   for (Index i = begin; i < end; ++i)
                                     read_row(first_ + i, matrix.row(absent + i), names[absent + i]);
                                 });
    // A lower triangle may be filled up with zeros.
    bool padded = size_ > 2;
    for (Index r = 0; r < size_ && padded; ++r)
      padded = std::all_of(matrix.row(r) + r + 1, matrix.row(r + 1), [](T v) { return v == 0; });
    for (Index r = 0; r < size_; ++r) {
      if (padded) std::fill(matrix.row(r) + r + 1, matrix.row(r + 1), kMissing<T>);
      if (std::isnan(matrix.row(r)[r])) matrix.row(r)[r] = static_cast<T>(diagonal_);
      for (Index c = 0; c < r; ++c) {
        T &lower = matrix.row(r)[c], &upper = matrix.row(c)[r];
        if (std::isnan(lower) || std::isnan(upper)) lower = upper = std::fmax(lower, upper);
      }
    }
    return {matrix.done(), table_of_names(source_, "name", std::move(names))};
  }

 private:
  Index lines() const { return offsets_.size() - 1; }

  // Without the empty fields at the end.
  std::vector<Field> fields(Index line) const {
    FieldReader reader(text_.data() + offsets_[line], text_.data() + offsets_[line + 1], dialect_);
    Record record;
    while (!reader.done()) record.fields.push_back(reader.next());
    record.fields.resize(record.filled());
    return std::move(record.fields);
  }

  bool is_value(const Field& field) const {
    return parse_number(field.text, decimal_) || missing_.among_numbers(field.text);
  }

  // Whether the rows can begin with a name or not, and end with the diagonal or just before it.
  bool fits(bool named, bool with_diagonal) {
    const std::vector<Field> last = fields(lines() - 1);
    const Index skip = named ? 1 : 0, values = std::ssize(last) - skip;
    if (values < 1 ||
        !std::all_of(last.begin() + skip, last.end(), [&](const Field& f) { return is_value(f); }))
      return false;
    size_ = with_diagonal ? values : values + 1;
    named_ = named;
    const auto ends_on_diagonal = [&](const std::vector<Field>& row) {
      return !row.empty() && std::abs(parse_number(row.back().text, decimal_).value_or(diagonal_) -
                                      diagonal_) <= kPairRounding;
    };
    if (with_diagonal && !ends_on_diagonal(last)) return false;
    for (const Index rows : {size_, size_ - 1}) {
      first_ = lines() - rows;
      if (first_ < 0 || rows < 1 || (with_diagonal && rows < size_)) continue;
      const std::vector<Field> top = fields(first_);
      const Index count = std::ssize(top) - skip;
      const bool numeric = count >= 0 && std::all_of(top.begin() + skip, top.end(),
                                                     [&](const Field& f) { return is_value(f); });
      // The first row is full, or is the tip of the triangle.
      const bool shaped = with_diagonal ? (count == size_ || (count == 1 && ends_on_diagonal(top))) &&
                                              !top[skip].text.empty() && ends_on_diagonal({top[skip]})
                                        : count == size_ - rows;
      const bool widens = with_diagonal || rows < 2 || std::ssize(fields(lines() - 2)) < std::ssize(last);
      if (numeric && shaped && widens && leaves_no_row_above(with_diagonal)) return true;
    }
    return false;
  }

  // Numbers may name the columns only right above a table that its diagonal vouches for, or after an empty
  // corner.
  bool leaves_no_row_above(bool with_diagonal) const {
    for (Index line = first_ - 1; line >= 0; --line) {
      const std::vector<Field> above = fields(line);
      const auto is_number = [&](const Field& f) { return !f.quoted && looks_numeric(f.text); };
      const bool is_header = line == first_ - 1 && !above.empty() &&
                             (with_diagonal || above[0].text.empty() || (named_ && above[0].text == "1"));
      if (!is_header && std::ssize(above) > (named_ ? 1 : 0) &&
          std::all_of(above.begin() + (named_ ? 1 : 0), above.end(), is_number))
        return false;
    }
    return true;
  }

  void name_from_header(std::vector<std::string>& names) const {
    std::vector<Field> header = fields(first_ - 1);
    // R prints a triangle with neither its first row nor its last column.
    const bool short_by_one = lines() - first_ < size_;
    const Index wanted = size_ - (short_by_one ? 1 : 0);
    if (std::ssize(header) == wanted + 1 && (named_ || header[0].text.empty())) header.erase(header.begin());
    for (Index i = 0; i < std::ssize(header) && std::ssize(header) >= wanted && std::ssize(header) <= size_;
         ++i)
      names[i] = text_of(header[i]);
  }

  static std::string text_of(const Field& field) {
    std::string storage;
    return std::string(unescaped(field, storage));
  }

  template <class T>
  void read_row(Index line, T* out, std::string& name) const {
    const std::vector<Field> row = fields(line);
    const auto fail = [&](const std::string& cause) {
      throw InputError(
          fmt::format("{}, line {}: {}", source_, line_at(text_, offsets_[line], dialect_), cause));
    };
    const Index skip = named_ && !row.empty() ? 1 : 0, count = std::ssize(row) - skip;
    if (count > size_)
      fail(fmt::format("the row has {}, but the table has {}", counted(count, "value"),
                       counted(size_, "row")));
    if (skip > 0) name = text_of(row[0]);
    std::fill_n(out, size_, kMissing<T>);
    for (Index c = 0; c < count; ++c) {
      const std::optional<double> value = parse_number(row[skip + c].text, decimal_);
      if (!value && !is_value(row[skip + c]))
        fail(fmt::format("{} in field {} is not a number", quote(row[skip + c].text), skip + c + 1));
      if (value) out[c] = static_cast<T>(*value);
    }
  }

  Runtime& runtime_;
  std::string_view text_;
  const std::string& source_;
  double diagonal_;
  MissingSpellings missing_;
  Dialect dialect_;
  char decimal_ = '.';
  kernels::Buffer<Index> offsets_;
  Index size_ = 0, first_ = 0;
  bool named_ = false;
};

}  // namespace

PairTable read_pair_table(Context& context, const std::string& path, const ReadOptions& options,
                          Precision precision, double diagonal) {
  const Input input = open_input(context.runtime(), path, options);
  if (input.is_array)
    return from_array(context, *open_npy_table(input.file, input.source, options), precision, diagonal);
  const Opening opening = sniff(input.file->bytes(), options, input.source);
  if (opening.width == 1 && opening.records.size() > 2) {  // A condensed matrix, one value a line.
    return from_array(context, *open_text_table(context.runtime(), input.file, input.source, options),
                      precision, diagonal);
  }
  const PairText text(context.runtime(), *input.file, input.source, options, diagonal);
  return with_precision(precision, [&]<class T>(T) { return text.read<T>(); });
}

}  // namespace botrys
