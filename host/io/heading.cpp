#include "host/io/heading.h"

#include <botrys/error.h>
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "host/io/numeric_line.h"
#include "host/text.h"

namespace botrys {
namespace {

class HeadingReader {
 public:
  HeadingReader(std::string_view text, const Opening& opening, const ReadOptions& options,
                const std::string& source)
      : text_(text),
        dialect_(opening.dialect),
        records_(opening.records),
        width_(opening.width),
        begin_(opening.begin),
        options_(options),
        source_(source),
        missing_(options.na, options.decimal.value_or('.')) {}

  Heading read() {
    Heading heading;
    const Record* above = skip_titles(heading);
    Record first = records_.front();
    heading.body =
        above == nullptr ? begin_ : first.begin;  // Without a header, empty cells above it are rows.
    heading.has_header = options_.header ? *options_.header : is_header(heading);
    if (heading.has_header) heading.body = first.end;
    if (!heading.has_header && options_.header != false && above != nullptr && uncomment(*above, first)) {
      heading.has_header = true;
      heading.notices.clear();
    }
    if (heading.has_header) {
      name_columns(first, heading.columns);
    } else {
      heading.columns.resize(first.size());
    }
    for (Index c = 0; Column & column : heading.columns) {
      if (!column.named) column.name = fmt::format("x{}", c);
      ++c;
    }
    return heading;
  }

 private:
  [[noreturn]] void fail(const Record& record, std::string_view message) const {
    throw InputError(
        fmt::format("{}, line {}: {}", source_, line_at(text_, record.begin, dialect_), message));
  }

  bool is_word(const Field& field) const {
    return !missing_.among_numbers(field.text) && !looks_numeric(field.text);
  }
  // "25%" names a column, unless the cells below it have that unit too.
  bool is_name(const Field& field, Index column, std::size_t index) const {
    const std::string_view unit = find_unit(field.text);
    const auto has_same_unit = [&](const Record& record) {
      return column < record.size() && find_unit(record.fields[column].text) == unit;
    };
    return is_word(field) ||
           (!unit.empty() && std::ranges::none_of(records_.subspan(index + 1), has_same_unit));
  }
  Index words_in(const Record& record) const {
    return std::count_if(record.fields.begin(), record.fields.end(),
                         [&](const Field& f) { return is_word(f); });
  }

  // Whether most cells of a column, below the first record, are numbers.
  bool has_numbers_below(Index column, std::size_t first = 0) const {
    Index balance = 0, numbers = 0;
    for (const Record& record : records_.subspan(first + 1)) {
      if (column >= record.size() || missing_.among_numbers(record.fields[column].text)) continue;
      const bool number = looks_numeric(record.fields[column].text);
      balance += number ? 1 : -1;
      numbers += number ? 1 : 0;
    }
    return numbers > 0 && balance >= 0;
  }

  // Whether a record has the table's width, and words above all of its columns of numbers.
  bool is_plain_header(std::size_t index) const {
    const Record& record = records_[index];
    const Index shift = record.size() == width_ - 1 ? 1 : 0;
    if (record.size() + shift < width_ || record.filled() > width_) return false;
    Index above_numbers = 0;
    for (Index c = 0; c < record.filled(); ++c) {
      const Field& field = record.fields[c];
      if (field.text.empty() && c == 0) continue;
      if (!has_numbers_below(c + shift, index)) continue;
      if (!is_name(field, c + shift, index)) return false;
      ++above_numbers;
    }
    return above_numbers > 0 && record.filled() + shift >= usual_filled();
  }

  Index usual_filled() const {
    Index filled = 0;
    for (const Record& record : records_.last((records_.size() + 1) / 2)) {
      if (record.size() == width_) filled = std::max(filled, record.filled());
    }
    return filled;
  }

  // The first record that is no comment. A column may be named "#".
  std::size_t past_comments() const {
    const auto names_a_column = [&](std::size_t i) {
      return records_[i].fields[0].text == "#" && dialect_.delimiter != ' ' && is_plain_header(i);
    };
    std::size_t i = 0;
    while (i + 1 < records_.size() && records_[i].is_comment() && !names_a_column(i)) ++i;
    return i;
  }

  // The plain header among the lines of words from `first` on. With one column, or with spaces between the
  // fields, a title can look like one, so then it is the last that is no mistyped row.
  std::optional<std::size_t> find_plain_header(std::size_t first) const {
    constexpr std::size_t kMostTitles = 30;
    const auto begins_as_number = [](const Field& f) { return f.text.find_first_of("0123456789+-.") == 0; };
    std::optional<std::size_t> header;
    for (std::size_t i = first; i + 1 < records_.size() && i < first + kMostTitles; ++i) {
      const Record& record = records_[i];
      if (header && std::any_of(record.fields.begin(), record.fields.end(), begins_as_number)) break;
      if (is_plain_header(i)) {
        header = i;
        if (record.size() >= width_ && width_ > 1 && dialect_.delimiter != ' ') break;
      } else if (words_in(record) == 0 || is_row(i)) {
        break;
      }
    }
    return header;
  }

  // The first record from `first` on that is not a lone phrase above a wider table.
  std::size_t past_phrases(std::size_t first) const {
    const auto is_phrase = [&](const Record& r) {
      return r.filled() == 1 && is_word(r.fields[0]) &&
             (r.size() + 1 < width_ || (r.size() == width_ && has_numbers_below(0)));
    };
    while (first + 1 < records_.size() && usual_filled() > 1 && is_phrase(records_[first])) ++first;
    return first;
  }

  // Passes over comments and titles, and returns the last of them.
  const Record* skip_titles(Heading& heading) {
    if (options_.skip) return nullptr;
    const std::size_t first = past_comments();
    const std::size_t header = find_plain_header(first).value_or(past_phrases(first));
    if (header == 0) return nullptr;
    const Record* last = &records_[header - 1];
    heading.notices.push_back(
        fmt::format("skipped {} above the table", counted(static_cast<Index>(header), "line")));
    records_ = records_.subspan(header);
    return last;
  }

  // Whether a record fills the table's width and has a number in most columns of numbers.
  bool is_row(std::size_t index) const {
    const Record& record = records_[index];
    if (record.size() != width_ || record.filled() < usual_filled()) return false;
    Index balance = 0;
    for (Index c = 0; c < width_; ++c) {
      if (has_numbers_below(c, index)) balance += is_word(record.fields[c]) ? -1 : 1;
    }
    return balance > 0 || (balance == 0 && dialect_.delimiter != ' ');
  }

  // NumPy's savetxt writes the header as a comment.
  bool uncomment(const Record& comment, Record& header) const {
    Record names = comment;
    std::string_view& first = names.fields[0].text;
    if (!first.starts_with('#')) return false;
    first.remove_prefix(std::min(first.find_first_not_of("# "), first.size()));
    if (first.empty() && dialect_.delimiter == ' ') names.fields.erase(names.fields.begin());
    if (names.size() != width_ || words_in(names) != width_) return false;
    header = names;
    return true;
  }

  bool is_header(Heading& heading) const {
    const Record& first = records_[0];
    const auto named = [&](const std::string& name) {
      return std::ranges::count(first.fields, name, &Field::text) > 0;
    };
    if (!options_.like.names.empty() && std::ranges::all_of(options_.like.names, named)) return true;
    if (records_.size() == 1 && !options_.like.has_header) return false;
    if (records_.size() == 1) return words_in(first) == first.filled() && first.filled() > 0;
    const Index shift = first.size() == width_ - 1 ? 1 : 0;
    Index numbers = 0, numeric_columns = 0;
    const Field* word = nullptr;
    for (Index c = 0; c < first.size(); ++c) {
      if (!has_numbers_below(c + shift)) continue;
      ++numeric_columns;
      if (is_name(first.fields[c], c + shift, 0)) {
        word = &first.fields[c];
      } else if (looks_numeric(first.fields[c].text) && !first.fields[c].quoted) {
        ++numbers;
      }
    }
    if (word == nullptr && !options_.like.has_header) return false;
    if (numeric_columns == 0) return words_in(first) > 0 && is_header_of_words(heading);
    // A data frame of text alone has an empty corner above its row numbers.
    if (numeric_columns == 1 && has_numbers_below(0) && first.fields[0].text.empty() && words_in(first) > 0)
      return first.fields[0].quoted || records_[1].fields[0].text == "0" || is_header_of_words(heading);
    const NumericLine line = judge_numeric_line(records_);
    if (word == nullptr) {
      if (line == NumericLine::unclear)
        fail(first,
             "these numbers are unlike the rows below; give --header if they name the columns, or "
             "--no-header");
      if (line == NumericLine::names)
        heading.notices.emplace_back(
            "took the numbers on the first line as column names; give --no-header if they are data");
      if (line == NumericLine::probably_row)
        heading.notices.emplace_back("took the first line as a row; give --header if it numbers the columns");
      return line == NumericLine::names;
    }
    if (numbers == 0 || has_label_numbers(first)) return true;
    fail(first,
         fmt::format(
             "{} stands among numbers; fix it if this is a row, or give --header if it names the columns",
             quote(word->text)));
  }

  // In a table of words, the cells of a row recur in their columns, and the cells of a header do not.
  bool is_header_of_words(Heading& heading) const {
    const Record& first = records_[0];
    Index filled_count = 0;
    Index recurring_count = 0;
    for (Index c = 0; c < first.size(); ++c) {
      const std::string_view cell = first.fields[c].text;
      if (cell.empty()) continue;
      const auto repeats_cell = [&](const Record& record) {
        return record.size() == first.size() && record.fields[c].text == cell;
      };
      ++filled_count;
      recurring_count += std::ranges::any_of(records_.subspan(1), repeats_cell) ? 1 : 0;
    }
    if (recurring_count == 0) return true;
    if (recurring_count < filled_count)
      fail(first,
           "some of these cells recur below and some do not; give --header if they name the columns, or "
           "--no-header");
    if (filled_count > 1)
      heading.notices.emplace_back("took the first line as a row; give --header if it names the columns");
    return false;
  }

  // R's write.table gives no name to the column of row names.
  bool has_row_names(const Record& header) const {
    if (header.size() != width_ - 1 || usual_filled() < width_) return false;
    // The extra field may instead come from a padding tab in each row.
    const auto has_empty_field = [](const Record& record) {
      return std::ranges::any_of(record.fields, &std::string_view::empty, &Field::text);
    };
    if (dialect_.delimiter == '\t' && std::ranges::all_of(records_.subspan(1), has_empty_field)) return false;
    std::set<std::string_view> seen;
    bool named = true, counting = true;
    for (const Record& record : records_.subspan(1)) {
      const Field& name = record.fields[0];
      if (!seen.insert(name.text).second) return false;
      named = named && (name.quoted || !looks_numeric(name.text));
      counting = counting && name.text.find_first_not_of("0123456789") == std::string_view::npos;
    }
    return named || (counting && (width_ > 2 || dialect_.delimiter != ','));
  }

  void name_columns(const Record& header, std::vector<Column>& columns) const {
    if (has_row_names(header)) columns.emplace_back();
    for (const Field& field :
         std::span(header.fields).first(std::max(header.filled(), std::min(header.size(), width_)))) {
      if (!is_utf8(field.text))
        fail(header, "the text is not UTF-8; name its encoding, as in --encoding windows-1252");
      std::string storage;
      columns.push_back(
          {std::string(unescaped(field, storage)), Column::Content::numbers, !field.text.empty()});
    }
  }

  std::string_view text_;
  Dialect dialect_;
  std::span<const Record> records_;
  Index width_;
  Index begin_;
  const ReadOptions& options_;
  const std::string& source_;
  MissingSpellings missing_;
};

}  // namespace

Heading read_heading(std::string_view text, const Opening& opening, const ReadOptions& options,
                     const std::string& source) {
  return HeadingReader(text, opening, options, source).read();
}

}  // namespace botrys
