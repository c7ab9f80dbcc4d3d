#include "host/prepare/column_choice.h"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "host/prepare/encoding.h"
#include "host/shuffle.h"
#include "host/text.h"

namespace botrys {
namespace {

// id, customer_id, CustomerID, "Row ID", and the names that data frames give to their index.
bool is_identifier_name(std::string_view name) {
  constexpr std::array<std::string_view, 8> kNames{"id",        "index", "Unnamed: 0", "rownames",
                                                   "row.names", "rowid", "uuid",       "#"};
  if (std::any_of(kNames.begin(), kNames.end(), [&](auto known) { return equal_ignoring_case(name, known); }))
    return true;
  if (name.size() < 3 || !equal_ignoring_case(name.substr(name.size() - 2), "id")) return false;
  const auto before = static_cast<unsigned char>(name[name.size() - 3]);
  return std::string_view("_-. ").find(static_cast<char>(before)) != std::string_view::npos ||
         (std::islower(before) != 0 && name[name.size() - 2] == 'I');
}

}  // namespace

bool has_identifier_values(const Table& table, Index column) {
  constexpr Index kSample = 1000;
  std::set<Index> rows;
  for (Index i = 0; i < kSample; ++i)
    rows.insert({std::min(i, table.rows() - 1), i * table.rows() / kSample});
  const bool numeric = table.columns()[column].content == Column::Content::numbers;
  std::set<std::string, std::less<>> seen;
  RowText text;
  return std::all_of(rows.begin(), rows.end(), [&](Index row) {
    table.text(row, text);
    const std::string_view cell = text.cells[column];
    const std::size_t mark = cell.find(table.decimal());
    if (numeric && mark != std::string_view::npos &&
        cell.find_first_not_of('0', mark + 1) != std::string_view::npos)
      return false;
    return cell.empty() || seen.emplace(cell).second;
  });
}

namespace {

bool is_identifier(const Table& table, Index c) {
  const Column& column = table.columns()[c];
  if (!table.has_header() || column.content == Column::Content::empty || table.columns().size() == 1)
    return false;
  if (!column.named) return c == 0;
  const bool names = column.content == Column::Content::text && equal_ignoring_case(column.name, "name");
  return (names || is_identifier_name(column.name)) && has_identifier_values(table, c);
}

// Distinct text in the first column is as good a name as any.
bool starts_with_names(const Table& table) {
  return table.columns()[0].content == Column::Content::text && has_identifier_values(table, 0);
}

void report(const Runtime& runtime, std::span<const std::string> names, std::string_view kind,
            std::string_view advice = "") {
  if (names.empty()) return;
  runtime.notice(
      fmt::format("left out {}: {}{}", counted(std::ssize(names), kind), quote_list(names), advice));
}

// Judged on the first rows.
bool holds_truths(const Table& table, Index column) {
  RowText text;
  for (Index r = 0; r < std::min<Index>(table.rows(), 50); ++r) {
    table.text(r, text);
    if (!truth_of(text.cells[column]) && !table.is_missing(text.cells[column], false)) return false;
  }
  return true;
}

class Chooser {
 public:
  Chooser(const Runtime& runtime, const Table& table, const SelectOptions& options)
      : runtime_(runtime), table_(table), options_(options), spoken_for_(table.columns().size()) {
    for (const auto& [name, type] : options.types) types_[table.find(name)] = type;
    choice_.id = reserve(options.id);
    choice_.weights = reserve(options.weights);
    choice_.group = reserve(options.group);
    for (const std::string& name : options.exclude) reserve(name);
  }

  ColumnChoice choose() {
    take_named();
    for (Index c = 0; c < std::ssize(spoken_for_); ++c) {
      if (!spoken_for_[c]) consider(c);
    }
    if (choice_.values.empty()) {
      throw InputError(fmt::format(
          "{} has no column of numbers to use{}", table_.source(),
          words_.empty() ? "" : "; these hold text, which the metric gower can use: " + quote_list(words_)));
    }
    if (options_.columns.empty()) {
      report(runtime_, identifiers_, "identifier column", " (see --id and --columns)");
      report(runtime_, words_, "text column");
      report(runtime_, empties_, "empty column");
    }
    if (!categories_.empty())
      runtime_.notice(fmt::format("comparing as unordered categories: {}", quote_list(categories_)));
    const bool unused = std::find(choice_.values.begin(), choice_.values.end(), 0) == choice_.values.end() &&
                        choice_.group != 0;
    if (!choice_.id && unused && starts_with_names(table_)) choice_.id = 0;
    return std::move(choice_);
  }

 private:
  std::optional<Index> reserve(const std::string& name) {
    if (name.empty()) return std::nullopt;
    const Index c = table_.find(name);
    spoken_for_[c] = true;
    return c;
  }

  ColumnType type_of(Index c) const {
    if (types_.contains(c)) return types_.at(c);
    if (table_.columns()[c].content != Column::Content::text) return {ColumnType::Kind::interval};
    return {options_.metric.is_asymmetric() && holds_truths(table_, c) ? ColumnType::Kind::asymmetric
                                                                       : ColumnType::Kind::nominal};
  }

  bool is_usable(const ColumnType& type) const {
    return type.kind != ColumnType::Kind::nominal || options_.metric.takes_categories();
  }

  // As a category, a column of distinct names would add the same to every distance.
  bool holds_distinct_names(Index c, const ColumnType& type) const {
    constexpr Index kMinRows = 6;
    if (type.kind != ColumnType::Kind::nominal || !is_usable(type) || table_.rows() < kMinRows ||
        table_.columns().size() == 1)
      return false;
    RowText text;
    for (const Index row : evenly_spaced(table_.rows(), kMinRows)) {
      table_.text(row, text);
      if (text.cells[c].empty()) return false;
    }
    return has_identifier_values(table_, c);
  }

  void take(Index c, const ColumnType& type) {
    table_.require(c);
    choice_.values.push_back(c);
    choice_.types.push_back(type);
    if (type.kind == ColumnType::Kind::nominal && !types_.contains(c))
      categories_.push_back(table_.columns()[c].name);
  }

  void take_named() {
    std::set<Index> chosen;
    for (const std::string& name : options_.columns) {
      const Index c = table_.find(name);
      if (!chosen.insert(c).second)
        throw UsageError(fmt::format("the column {} is chosen twice", quote(name)));
      if (c == choice_.id || c == choice_.weights || c == choice_.group) {
        throw UsageError(fmt::format(
            "the column {} cannot be both a variable and the identifier, weights or labels", quote(name)));
      }
      const ColumnType type = type_of(c);
      if (!is_usable(type) && types_.contains(c))
        throw UsageError(fmt::format("the nominal column {} needs a metric such as gower", quote(name)));
      if (!spoken_for_[c] && holds_distinct_names(c, type))
        runtime_.notice(fmt::format(
            "every row has another category in {}, so it adds the same to every distance; leave it out",
            quote(name)));
      // Text that is asked for as numbers fails at its first cell.
      if (!spoken_for_[c]) take(c, is_usable(type) ? type : ColumnType{});
      spoken_for_[c] = true;
    }
  }

  void consider(Index c) {
    const Column& column = table_.columns()[c];
    if (!types_.contains(c) && (is_identifier(table_, c) || holds_distinct_names(c, type_of(c)))) {
      choice_.id = choice_.id.value_or(c);
      return identifiers_.push_back(column.name);
    }
    if (column.content == Column::Content::empty) return empties_.push_back(column.name);
    const ColumnType type = type_of(c);
    if (!is_usable(type)) return words_.push_back(column.name);
    if (!options_.columns.empty()) return;
    take(c, type);
    const bool is_result =
        column.name == "cluster" || column.name == "neighbor" || column.name == "silhouette";
    if (!types_.contains(c) && (is_result || is_identifier_name(column.name))) {
      runtime_.notice(
          fmt::format("using {} as a variable; give --exclude if it is a label", quote(column.name)));
    }
  }

  const Runtime& runtime_;
  const Table& table_;
  const SelectOptions& options_;
  std::vector<bool> spoken_for_;
  std::map<Index, ColumnType> types_;
  std::vector<std::string> identifiers_, words_, empties_, categories_;
  ColumnChoice choice_;
};

}  // namespace

std::optional<Index> identifier_column(const Table& table, Index other) {
  for (Index c = 0; c < std::ssize(table.columns()); ++c) {
    if (c != other && is_identifier(table, c)) return c;
  }
  return other != 0 && starts_with_names(table) ? std::optional<Index>(0) : std::nullopt;
}

ColumnChoice choose_columns(const Runtime& runtime, const Table& table, const SelectOptions& options) {
  return Chooser(runtime, table, options).choose();
}

}  // namespace botrys
