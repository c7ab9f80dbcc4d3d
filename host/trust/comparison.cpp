// Labels from two tables, row by row.
#include <botrys/compare.h>

#include <unordered_map>

#include "host/io/matrix_writer.h"
#include "host/matrices.h"
#include "host/prepare/column_choice.h"
#include "host/prepare/groups.h"
#include "host/prepare/row_keys.h"
#include "host/text.h"

namespace botrys {
namespace {

struct Side {
  Side(Context& context, const LabelSource& source)
      : table(*source.table),
        column(source.column.empty() ? label_column(table) : table.find(source.column)),
        labels(read_labels(context, table, column)) {
    if (source.column.empty() && has_later_labels(table, column))
      throw InputError(fmt::format("{0} has both 'cluster' and 'cluster_2'; name one, as in {0}:cluster_2",
                                   table.source()));
  }

  const Table& table;
  Index column;
  Categories labels;
  std::optional<Index> id;
};

std::string_view id_of(const Side& side, Index row, RowText& text) {
  side.table.text(row, text);
  return without_guard(text.cells[*side.id]);
}

// R counts its unnamed row numbers from 1 and pandas from 0, so those that only count are no identifiers.
bool only_counts(const Side& side) {
  if (side.table.columns()[*side.id].named) return false;
  RowText text;
  const Index first = id_of(side, 0, text) == "1" ? 1 : 0;
  for (Index r = 0; r < side.table.rows(); ++r) {
    if (id_of(side, r, text) != std::to_string(first + r)) return false;
  }
  return true;
}

// Whether both have the very same identifiers, in any order. Numbers that only count the rows prove nothing.
bool share_values(const Side& a, const Side& b) {
  if (a.table.rows() != b.table.rows() || only_counts(a) || only_counts(b)) return false;
  return have_same_cells(a.table, *a.id, b.table, *b.id);
}

void find_identifiers(const Runtime& runtime, Side& a, Side& b, const std::string& id) {
  if (!id.empty()) {
    a.id = a.table.find(id), b.id = b.table.find(id);
    return;
  }
  a.id = identifier_column(a.table, a.column), b.id = identifier_column(b.table, b.column);
  const auto name = [](const Side& side) {
    const Column& column = side.table.columns()[*side.id];
    return column.named ? column.name : "";
  };
  const bool has_identifiers = a.id && b.id && (equal_ignoring_case(name(a), name(b)) || share_values(a, b));
  if (has_identifiers && !(only_counts(a) && only_counts(b))) return;
  const std::string reason =
      a.id && b.id && !has_identifiers
          ? fmt::format("the identifiers {} and {} differ", quote(name(a)), quote(name(b)))
          : "the files share no identifier";
  a.id = b.id = std::nullopt;
  if (const auto key = find_shared_key(a.table, b.table, b.column)) {
    a.id = key->first_column;
    b.id = key->second_column;
  } else if (a.table.rows() == b.table.rows()) {
    runtime.notice(fmt::format("{}, so rows are matched by position", reason));
  }
}

bool in_same_order(const Side& a, const Side& b) {
  if (a.table.rows() != b.table.rows()) return false;
  RowText ours, theirs;
  for (Index r = 0; r < a.table.rows(); ++r) {
    if (id_of(a, r, ours) != id_of(b, r, theirs)) return only_counts(a) && only_counts(b);
  }
  return true;
}

// Puts the second's labels in the order of the first's rows. Returns how many rows only the second has.
Index join(const Runtime& runtime, const Side& a, Side& b) {
  RowText text;
  const auto repeated = [&](const Side& side, Index row) {
    return InputError(fmt::format("{}: {} comes twice, so the rows cannot be matched",
                                  side.table.place(row, *side.id), quote(id_of(side, row, text))));
  };
  runtime.require_memory(120 * a.table.rows(), "matching the rows by their identifiers");
  std::unordered_map<std::string, Index> rows;
  for (Index r = 0; r < a.table.rows(); ++r) {
    const std::string_view id = id_of(a, r, text);
    if (!id.empty() && !rows.emplace(id, r).second) throw repeated(a, r);
  }
  std::vector<Label> moved(a.table.rows(), -1);
  Index matched = 0;
  for (Index r = 0; r < b.table.rows(); ++r) {
    const auto found = rows.find(std::string(id_of(b, r, text)));
    if (found == rows.end()) continue;
    if (found->second < 0) throw repeated(b, r);
    moved[std::exchange(found->second, -1)] = b.labels.codes[r];
    ++matched;
  }
  const std::string name = quote(a.table.columns()[*a.id].name);
  if (matched == 0)
    throw InputError(
        fmt::format("{} and {} have no value of {} in common", a.table.source(), b.table.source(), name));
  runtime.notice(fmt::format("matched {} by {}", counted(matched, "row"), name));
  b.labels.codes = std::move(moved);
  return b.table.rows() - matched;
}

// Leaves out the labels that no row has, and numbers the rest anew.
void drop_unused(std::vector<Index>& sizes, std::vector<std::string>& names, std::span<Agreement::Cell> cells,
                 Label Agreement::Cell::*side) {
  std::vector<Label> numbers;
  std::vector<std::string> kept;
  for (std::size_t j = 0; j < sizes.size(); ++j) {
    numbers.push_back(static_cast<Label>(kept.size()));
    if (sizes[j] > 0) kept.push_back(std::move(names[j]));
  }
  for (Agreement::Cell& cell : cells) cell.*side = numbers[cell.*side];
  std::erase(sizes, 0);
  names = std::move(kept);
}

}  // namespace

Comparison compare(Context& context, const LabelSource& first, const LabelSource& second,
                   const std::string& id) {
  Side a(context, first), b(context, second);
  if (first.table != second.table) find_identifiers(context.runtime(), a, b, id);
  const Index extra = a.id && !in_same_order(a, b) ? join(context.runtime(), a, b) : 0;
  if (a.labels.codes.size() != b.labels.codes.size()) {
    throw InputError(fmt::format("{} has {}, but {} has {}; a header must be a word, such as cluster",
                                 a.table.source(), counted(a.table.rows(), "label"), b.table.source(),
                                 b.table.rows()));
  }
  // For each row: the index and the code in both tables, a sort key and a cell. For each label: its name,
  // twice.
  const Index label_count = std::ssize(a.labels.names) + std::ssize(b.labels.names);
  context.runtime().require_memory(32 * a.table.rows() + 128 * label_count,
                                   fmt::format("comparing {} labels", label_count));
  Comparison result{compare(a.labels.codes, b.labels.codes), a.table.columns()[a.column].name,
                    b.table.columns()[b.column].name, std::move(a.labels.names), std::move(b.labels.names)};
  drop_unused(result.first_sizes, result.first_names, result.cells, &Agreement::Cell::first);
  drop_unused(result.second_sizes, result.second_names, result.cells, &Agreement::Cell::second);
  result.rows_dropped = a.table.rows() + extra - result.rows;
  if (result.rows_dropped > 0)
    context.runtime().notice(
        fmt::format("dropped {} without a label in both", counted(result.rows_dropped, "row")));
  return result;
}

void write_comparison(Context& context, const std::string& path, const Comparison& comparison) {
  const Index height = std::ssize(comparison.first_names), width = std::ssize(comparison.second_names);
  const MatrixBuilder<double> table(context.runtime(), height, width);
  std::fill_n(table.row(0), height * width, 0);
  for (const Agreement::Cell& cell : comparison.cells)
    table.row(cell.first)[cell.second] = static_cast<double>(cell.rows);
  MatrixWriter writer(context.runtime(), path,
                      {height, comparison.second_names, Precision::float64, comparison.first_names});
  writer.write(table.done().view);
  writer.commit();
}

}  // namespace botrys
