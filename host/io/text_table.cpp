// Delimited text as a Table. The text stays mapped, and each row is found through an index of offsets.
#include <botrys/error.h>
#include <fast_float/fast_float.h>

#include "host/io/column_sample.h"
#include "host/io/heading.h"
#include "host/io/row_index.h"
#include "host/io/tables.h"
#include "host/io/totals.h"
#include "host/matrices.h"
#include "host/text.h"
#include "kernels/cpu/decimals.h"

namespace botrys {
namespace {

void check(const ReadOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',')
    throw UsageError("the decimal mark must be . or ,");
  if (options.delimiter && (std::strchr("\"\r\n.+-", *options.delimiter) != nullptr ||
                            std::isalnum(static_cast<unsigned char>(*options.delimiter)) != 0)) {
    throw UsageError(fmt::format("{} cannot be the delimiter", quote(std::string(1, *options.delimiter))));
  }
  if (options.skip && *options.skip < 0) throw UsageError("the number of lines to skip must not be negative");
  if (options.skip_footer.value_or(0) < 0)
    throw UsageError(fmt::format("skip_footer must be >= 0, got {}", *options.skip_footer));
}

// Returns whether all values fit.
bool narrow(std::span<const double> values, float* out) {
  double misfits = 0;
  for (const double value : values) {
    misfits = std::abs(value) > std::numeric_limits<float>::max() ? 1 : misfits;
    *out++ = static_cast<float>(value);
  }
  return misfits == 0;
}

class TextTable final : public Table {
 public:
  TextTable(Runtime& runtime, std::shared_ptr<const FileBytes> file, const std::string& source,
            const ReadOptions& options, TextSoFar& so_far)
      : Table(source),
        file_(std::move(file)),
        text_(file_->bytes()),
        options_(std::make_shared<const ReadOptions>(options)),
        missing_(options.na, options.decimal.value_or('.'), options.has_default_na),
        lines_before_(so_far.lines) {
    check(options);
    Heading heading{so_far.columns, so_far.has_header, 0, {}};
    if (heading.columns.empty()) {
      const Opening opening = sniff(text_, options, source);
      heading = read_heading(text_, opening, options, source);
      so_far.dialect = opening.dialect;
    }
    dialect_ = so_far.dialect;
    delimiter_ = dialect_.delimiter;
    columns_ = std::move(heading.columns);
    has_header_ = so_far.has_header = heading.has_header;
    expects_missing_ = true;
    index_ = std::make_shared<kernels::Buffer<Index>>(index_rows(runtime, *file_,
                                                                 {.dialect = dialect_,
                                                                  .begin = heading.body,
                                                                  .column_count = std::ssize(columns_),
                                                                  .has_more_text = so_far.goes_on,
                                                                  .lines_before = so_far.lines},
                                                                 source));
    offsets_ = index_->data();
    first_row_ = so_far.rows;
    rows_ = index_->size() - 1;
    const Index comment_count = remove_footer(so_far.goes_on);
    if (comment_count > 0 && !so_far.goes_on)
      heading.notices.push_back(
          fmt::format("skipped {} below the table", counted(comment_count, "comment line")));
    may_end_with_totals_ = !so_far.goes_on && !options.skip_footer;
    if (first_row_ + rows_ == 0 && !so_far.goes_on)
      throw InputError(fmt::format("{} has a header and 0 rows", source));
    if (rows_ > 0) sample_columns(so_far.votes);
    if (first_row_ == 0 && has_unexpected_inherited_mark())
      heading.notices.push_back(fmt::format(
          "took '{}' as the decimal mark, as in the fit's table; give --decimal if it is not", decimal_));
    so_far.columns = columns_;
    so_far.rows += rows_;
    so_far.taken = offsets_[rows_];
    if (so_far.goes_on) so_far.lines += line_at(text_, so_far.taken, dialect_) - 1;
    for (const std::string& notice : heading.notices) runtime.notice(fmt::format("{}: {}", source, notice));
  }

  void text(Index row, RowText& out) const override {
    out.cells.clear();
    out.storage.clear();
    out.storage.reserve(
        std::min<std::size_t>(offsets_[row + 1] - offsets_[row], kMaxRecordBytes));  // It must not move.
    FieldReader fields = reader(row);
    while (!fields.done() && out.cells.size() < columns_.size()) {
      Field field = fields.next();
      if (field.quoted && out.keeps_quoted_spaces) field.text = field.quoted_text;
      out.cells.push_back(unescaped(field, out.storage));
    }
    check_width(row, fields, std::ssize(out.cells));
    out.cells.resize(columns_.size());
  }

  bool is_missing(std::string_view cell, bool among_numbers) const override {
    return missing_.matches(cell, among_numbers, decimal_);
  }

  Matrix numbers(Context& context, std::span<const Index> columns, Precision precision) const override {
    if (const auto resolved = resolve_decimal_mark(columns))
      return resolved->numbers(context, columns, precision);
    std::vector<Index> targets(columns_.size(), -1);
    kernels::DecimalLayout layout{std::vector<char>(columns_.size()), delimiter_, decimal_};
    for (Index i = 0; i < std::ssize(columns); ++i) {
      targets[columns[i]] = i;
      layout.wanted[columns[i]] = 1;
    }
    const bool in_order =
        std::adjacent_find(columns.begin(), columns.end(), std::greater_equal<>()) == columns.end();
    // Between spaces, only a number shows that the fields were parted as they should be.
    const bool plain = in_order && !columns.empty() && parses_in_place() && dialect_.newline == '\n' &&
                       (delimiter_ != ' ' || columns.size() == columns_.size());
    std::vector<std::unique_ptr<kernels::DecimalParser>> parsers(context.threads());
    return with_precision(precision, [&]<class T>(T) {
      Runtime& runtime = context.runtime();
      const MatrixBuilder<T> matrix(runtime, rows_, std::ssize(columns));
      // Large pieces keep two threads from clearing the same new huge page.
      const Index bytes = bytes_of(0, rows_),
                  piece = std::clamp<Index>(bytes / 8 / context.threads(), 1 << 19, 4 << 20);
      const Index grain = std::max<Index>(1, rows_ / (1 + bytes / piece));
      runtime.pool().parallel_for(rows_, grain, [&](Index begin, Index end, int worker) {
        if (worker == 0) runtime.progress("reading", static_cast<double>(begin), static_cast<double>(rows_));
        file_->prefetch(bytes_of_rows(begin, end));
        if (plain && !parsers[worker]) parsers[worker] = kernels::make_decimal_parser(layout);
        parse_rows(begin, end, targets, parsers[worker].get(), matrix);
        release(begin, end);
      });
      return matrix.done();
    });
  }

  std::shared_ptr<const Table> part(Index first, Index count) const override {
    auto some = std::make_shared<TextTable>(*this);
    some->offsets_ += first, some->first_row_ += first, some->rows_ = count;
    some->may_end_with_totals_ = false;
    return some;
  }

  std::shared_ptr<const Table> resolve_decimal_mark(std::span<const Index> columns) const override {
    if (is_decimal_resolved_ || options_->decimal || !samples_) return nullptr;
    auto resolved = std::make_shared<TextTable>(*this);
    resolved->set_decimal_mark(columns, true);
    resolved->is_decimal_resolved_ = true;
    return resolved;
  }

  bool may_end_with_totals() const override { return may_end_with_totals_; }

  void release(Index begin, Index end) const override { file_->release(bytes_of_rows(begin, end)); }

 private:
  Index bytes_of(Index begin, Index end) const { return offsets_[end] - offsets_[begin]; }
  std::string_view bytes_of_rows(Index begin, Index end) const {
    return text_.substr(offsets_[begin], bytes_of(begin, end));
  }

  std::string row_name(Index row) const override {
    return fmt::format("line {}", lines_before_ + line_at(text_, offsets_[row], dialect_));
  }

  FieldReader reader(Index row) const {
    return {text_.data() + offsets_[row], text_.data() + offsets_[row + 1], dialect_};
  }

  Index width_of(Index row) const {
    Index count = 0;
    for (FieldReader fields = reader(row); !fields.done(); fields.next()) ++count;
    return count;
  }

  bool is_blank_row(Index row) const { return is_blank(bytes_of_rows(row, row + 1), dialect_); }

  bool is_comment(Index row) const {
    const std::string_view line = bytes_of_rows(row, row + 1);
    return line.starts_with("# ") || (line.starts_with('#') && width_of(row) < std::ssize(columns_));
  }

  // Removes the given footer, or else comments, and rows of empty cells around them. If more text follows, it
  // also holds back the rows that could be totals, and one before them. Returns the number of comments.
  Index remove_footer(bool has_more_text) {
    Index comment_count = 0;
    Index removable_count = options_->skip_footer.value_or(0) + (has_more_text ? kMaxSummaryRows + 1 : 0);
    for (; rows_ > 0; --rows_) {
      if (is_blank_row(rows_ - 1)) continue;
      if (!options_->skip_footer && is_comment(rows_ - 1)) {
        ++comment_count;
      } else if (removable_count-- == 0) {
        break;
      }
    }
    return comment_count;
  }

  // The option that would read a row of `field_count` fields, as the end of a message.
  std::string get_width_advice(Index row, Index field_count) const {
    constexpr Index kMaxFooterRows = 20;
    const bool is_short = field_count < std::ssize(columns_);
    if (row + 1 == rows_ && is_short && text_.back() != dialect_.newline)
      return "; is the file truncated? If the line is a note, give --skip-footer 1";
    if (row + 1 < rows_ && row < 2 && width_of(row + 1) == field_count + 1)
      return "; if it is a triangle of distances, give --distances";
    if (columns_.size() == 1 && field_count == 2 && delimiter_ == ',')
      return "; if the comma is a decimal mark, give --decimal ,";
    if (delimiter_ == '\t' && text_.substr(0, offsets_[row + 1]).find("\t\t") != std::string_view::npos)
      return "; if several tabs stand for one, give --delimiter space";
    if (const Index line_count = count_rows_to_end(row, kMaxFooterRows); is_short && line_count > 0)
      return fmt::format("; if the table ends above it, give --skip-footer {}", line_count);
    return "";
  }

  // The records with a cell from `row` to the end of the text; 0 if there are more than `max_count` records.
  Index count_rows_to_end(Index row, Index max_count) const {
    const Index record_count = index_->data() + index_->size() - 1 - (offsets_ + row);
    Index count = 0;
    for (Index i = 0; i < record_count && record_count <= max_count; ++i)
      count += is_blank_row(row + i) ? 0 : 1;
    return count;
  }

  // After `count` fields. Empty fields past the last column are harmless.
  void check_width(Index row, FieldReader& fields, Index count) const {
    for (Index extra = count; !fields.done();) {
      ++extra;
      if (!fields.next().text.empty()) count = extra;
    }
    if (count == std::ssize(columns_) || is_blank_row(row)) return;
    throw InputError(fmt::format("{}: the row has {}, but the {} has {}{}", place(row),
                                 counted(count, "field"), has_header_ ? "header" : "first row",
                                 columns_.size(), get_width_advice(row, count)));
  }

  // Looks at rows from all over the file, and at every row for a column in which those were all empty.
  void sample_columns(std::vector<DecimalVotes>& earlier_votes) {
    std::vector<ColumnSample> samples(columns_.size());
    const auto add_row = [&](Index row, Index max_cell_count) {
      FieldReader fields = reader(row);
      for (std::size_t c = 0; c < samples.size() && !fields.done(); ++c) {
        const std::string_view cell = fields.next().text;
        if (!cell.empty() && samples[c].number_count + samples[c].word_count < max_cell_count)
          samples[c].add(cell, row, missing_, delimiter_);
      }
    };
    const Index sampled = std::min(rows_, std::clamp<Index>(20000 / std::ssize(columns_), 20, 1000));
    for (Index i = 0; i < sampled; ++i) add_row(i * rows_ / sampled, sampled);
    if (sampled < rows_ &&
        std::ranges::count(samples, Column::Content::empty, &ColumnSample::get_content) > 0) {
      for (Index row = 0; row < rows_; ++row) add_row(row, 20);
    }
    earlier_votes.resize(samples.size());
    std::vector<Index> numeric_columns;
    for (Index c = 0; c < std::ssize(samples); ++c) {
      columns_[c].content = samples[c].get_content();
      earlier_votes[c].add(samples[c].votes);
      samples[c].votes = earlier_votes[c];
      if (columns_[c].content == Column::Content::numbers) numeric_columns.push_back(c);
    }
    // A delimiter at the end of every line makes no column.
    while (first_row_ == 0 && columns_.size() > 1 && !columns_.back().named &&
           columns_.back().content == Column::Content::empty && last_is_blank()) {
      columns_.pop_back();
    }
    samples_ = std::make_shared<const std::vector<ColumnSample>>(std::move(samples));
    set_decimal_mark(numeric_columns, false);
  }

  // Whether `like` settled a mark that the delimiter speaks against.
  bool has_unexpected_inherited_mark() const {
    if (!samples_ || options_->decimal || !options_->like.decimal || (delimiter_ == ';') == (decimal_ == ','))
      return false;
    DecimalVotes votes;
    for (const ColumnSample& sample : *samples_) votes.add(sample.votes);
    return votes.doubt().has_value();
  }

  bool last_is_blank() const {
    FieldReader fields = reader(0);
    for (std::size_t c = 0; c + 1 < columns_.size() && !fields.done(); ++c) fields.next();
    return fields.done() || fields.next().text.empty();
  }

  // Between commas a point is rarely a digit separator, so there it needs the evidence of its own column.
  void set_decimal_mark(std::span<const Index> columns, bool rejects_ambiguity) {
    DecimalVotes votes;
    for (const Index c : columns) votes.add((*samples_)[c].votes);
    const auto get_ambiguity = [&](Index c) -> std::optional<std::string> {
      const DecimalVotes& column_votes = (*samples_)[c].votes;
      if (votes.doubt()) return column_votes.doubt();
      const std::string_view cell = column_votes.get_ambiguous_point_cell();
      if (votes.mark() == '.' || delimiter_ != ',' || cell.empty()) return std::nullopt;
      return fmt::format(
          "{} has a point, but another column has decimal commas; give --decimal , or leave that column out",
          quote(cell));
    };
    const auto ambiguous =
        std::ranges::find_if(columns, [&](Index c) { return get_ambiguity(c).has_value(); });
    const std::optional<char> default_mark =
        ambiguous != columns.end() ? options_->like.decimal : std::nullopt;
    if (ambiguous != columns.end() && !default_mark && rejects_ambiguity) {
      throw InputError(
          fmt::format("{}: {}", place(std::max<Index>((*samples_)[*ambiguous].ambiguous_row, 0), *ambiguous),
                      *get_ambiguity(*ambiguous)));
    }
    decimal_ = options_->decimal.value_or(default_mark.value_or(votes.mark()));
    missing_ = MissingSpellings(options_->na, decimal_, options_->has_default_na);
  }

  // Slabs that fit in L1 go through the SIMD parser, for as long as it takes any of their rows.
  template <class T>
  void parse_rows(Index begin, Index end, std::span<const Index> targets, kernels::DecimalParser* parser,
                  const MatrixBuilder<T>& matrix) const {
    const Index step = std::max<Index>(1, kernels::kDecimalSlabBytes * (end - begin) / bytes_of(begin, end));
    std::vector<double> wide;
    const auto one_by_one = [&](Index first, Index last) {
      for (Index row = first; row < last; ++row) parse_row(row, targets, matrix.row(row));
    };
    for (Index first = begin; first < end; first += step) {
      const Index last = std::min(first + step, end);
      __builtin_prefetch(&offsets_[std::min(last + step, end)]);
      if (parser == nullptr || offsets_[first] < kernels::kDecimalMargin ||
          offsets_[last] + kernels::kDecimalMargin > std::ssize(text_) ||
          bytes_of(first, last) > Index{kMaxRecordBytes}) {
        one_by_one(first, last);
        continue;
      }
      const std::span<const Index> offsets(&offsets_[first], last - first + 1);
      std::span<const Index> failed;
      if constexpr (std::is_same_v<T, double>) {
        failed = parser->parse(text_.data(), offsets, matrix.row(first));
      } else {
        wide.resize(matrix.row(last) - matrix.row(first));
        failed = parser->parse(text_.data(), offsets, wide.data());
        if (!narrow(wide, matrix.row(first))) one_by_one(first, last);
      }
      for (const Index i : failed) parse_row(first + i, targets, matrix.row(first + i));
      if (std::ssize(failed) == last - first) parser = nullptr;
    }
  }

  template <class T>
  void parse_row(Index row, std::span<const Index> targets, T* out) const {
    FieldReader fields = reader(row);
    Index c = 0;
    for (; c < std::ssize(targets) && !fields.done(); ++c) {
      if (targets[c] < 0) {
        fields.next();
      } else {
        out[targets[c]] = parse_field<T>(fields, row, c);
      }
    }
    if (c < std::ssize(targets) || !fields.done()) check_width(row, fields, c);
    for (; c < std::ssize(targets); ++c) {  // Only a row of empty cells may be short.
      if (targets[c] >= 0) out[targets[c]] = kMissing<T>;
    }
  }

  bool parses_in_place() const { return decimal_ != delimiter_ && !missing_.has_codes(); }

  template <class T>
  T parse_field(FieldReader& fields, Index row, Index column) const {
    double value = 0;
    fields.skip_padding();
    const auto [stop, error] = fast_float::from_chars_advanced(
        fields.position(), text_.data() + offsets_[row + 1], value,
        fast_float::parse_options(fast_float::chars_format::general, decimal_));
    const bool plain =
        parses_in_place() && error == std::errc() && std::abs(value) <= std::numeric_limits<T>::max();
    return plain && fields.take_if_ends_at(stop) ? static_cast<T>(value) : parse_cell<T>(fields, row, column);
  }

  template <class T>
  [[gnu::noinline]] T parse_cell(FieldReader& fields, Index row, Index column) const {
    const std::string_view cell = fields.next().text;
    const std::optional<double> value = parse_number(cell, decimal_);
    if (value ? std::isnan(*value) || missing_.is_code(*value) : missing_.among_numbers(cell))
      return kMissing<T>;
    const bool has_column_unit = (*samples_)[column].accepts_unit(find_unit(cell));
    if (value && has_column_unit && std::abs(*value) <= std::numeric_limits<T>::max())
      return static_cast<T>(*value);
    if (is_blank_row(row)) return kMissing<T>;

    RowText cells;
    text(row, cells);  // A ragged row is the likelier cause.
    std::string reason =
        fmt::format("is not a number; if the column holds codes, give --exclude {0} or --type {0}=nominal",
                    quote(columns_[column].name));
    if (value && !has_column_unit) {
      reason = "has another unit than the other cells of its column";
    } else if (value) {
      reason = std::isinf(*value) ? "is infinite" : "does not fit in 32 bits";
    } else if (looks_numeric(cell)) {
      reason = fmt::format("is not a number where the decimal mark is '{}' (see --decimal)", decimal_);
    } else if (row + 1 == rows_ && may_end_with_totals_) {
      reason += "; if the line is a note, --skip-footer 1";
    }
    throw InputError(fmt::format("{}: {} {}", place(row, column), quote(cell), reason));
  }

  std::shared_ptr<const FileBytes> file_;
  std::string_view text_;
  Dialect dialect_;
  std::shared_ptr<const ReadOptions> options_;
  MissingSpellings missing_;
  Index lines_before_;
  std::shared_ptr<const kernels::Buffer<Index>> index_;
  const Index* offsets_ = nullptr;
  std::shared_ptr<const std::vector<ColumnSample>> samples_;
  bool is_decimal_resolved_ = false;
  bool may_end_with_totals_ = false;
};

}  // namespace

std::shared_ptr<Table> open_text_table(Runtime& runtime, std::shared_ptr<const FileBytes> file,
                                       const std::string& source, const ReadOptions& options,
                                       TextSoFar* so_far) {
  TextSoFar none;
  return std::make_shared<TextTable>(runtime, std::move(file), source, options,
                                     so_far != nullptr ? *so_far : none);
}

}  // namespace botrys
