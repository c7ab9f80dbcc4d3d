#include "host/prepare/groups.h"

#include <fmt/format.h>

#include "host/labels.h"
#include "host/prepare/categories.h"
#include "host/prepare/row_keys.h"
#include "host/text.h"

namespace botrys {
namespace {

// Small whole numbers in an array need not be turned into text.
std::optional<Categories> numbered_labels(Context& context, const Table& table, Index column) {
  const Matrix matrix = table.numbers(context, {&column, 1}, Precision::float64);
  const std::span values(std::get<MatrixView<double>>(matrix.view).data, table.rows());
  Categories categories{{}, std::vector<Label>(values.size()), true};
  std::vector<Label> codes(1 << 16, -1);
  for (std::size_t r = 0; r < values.size(); ++r) {
    if (!(values[r] >= -1 && values[r] < 0xffff) ||
        values[r] != static_cast<double>(static_cast<Label>(values[r])))
      return std::nullopt;
    codes[categories.codes[r] = static_cast<Label>(values[r]) + 1] = 0;
  }
  codes[0] = -1;
  for (Label value = 0; value < 0xffff; ++value) {
    if (codes[value + 1] < 0) continue;
    codes[value + 1] = static_cast<Label>(categories.names.size());
    categories.names.push_back(std::to_string(value));
  }
  for (Label& code : categories.codes) code = codes[code];
  return categories;
}

// Labels go by position, so a file that also has the rows' names must have them in the same order.
void check_same_rows(const Dataset& dataset, const Table& labels, Index label_column_index) {
  if (const auto key = find_shared_key(*dataset.table, labels, label_column_index);
      key && !key->has_same_order && key->first_column != dataset.id_column) {
    throw InputError(fmt::format(
        "{} and {} have the values of {} in another order; put both files in the same order",
        dataset.table->source(), labels.source(), quote(labels.columns()[key->second_column].name)));
  }
  if (!dataset.id_column || !labels.has_header()) return;
  const Column& id = dataset.table->columns()[*dataset.id_column];
  const auto& columns = labels.columns();
  const auto twin = std::find_if(columns.begin(), columns.end(), [&](const Column& c) {
    return c.named && equal_ignoring_case(c.name, id.name);
  });
  RowText ours, theirs;
  for (Index r = 0; r < labels.rows() && twin != columns.end(); ++r) {
    dataset.table->text(r, ours);
    labels.text(r, theirs);
    const std::string_view wanted = without_guard(ours.cells[*dataset.id_column]),
                           found = without_guard(theirs.cells[twin - columns.begin()]);
    if (wanted == found) continue;
    throw InputError(
        fmt::format("{}: this label is for {}, but the row is {}; put both files in the same order",
                    labels.place(r), quote(found), quote(wanted)));
  }
}

}  // namespace

Index label_column(const Table& table) {
  const std::vector<Column>& columns = table.columns();
  if (columns.size() == 1 || (columns.size() == 2 && table.has_header() && !columns[0].named))
    return std::ssize(columns) - 1;
  for (const char* name : {"cluster", "label", "labels"}) {
    const auto found = std::find_if(columns.begin(), columns.end(),
                                    [&](const Column& c) { return equal_ignoring_case(c.name, name); });
    if (found != columns.end()) return found - columns.begin();
  }
  throw InputError(fmt::format("{} must have one column, or one named 'cluster' or 'label'", table.source()));
}

bool has_later_labels(const Table& table, Index column) {
  return equal_ignoring_case(table.columns()[column].name, "cluster") &&
         std::ranges::count(table.columns(), "cluster_2", &Column::name) > 0;
}

Categories read_labels(Context& context, const Table& source, Index column) {
  const bool is_array = source.delimiter() == 0 && !source.has_header();
  std::optional<Categories> numbered = is_array ? numbered_labels(context, source, column) : std::nullopt;
  Categories categories =
      std::move(numbered ? *numbered : read_categories(context.runtime(), source, {&column, 1})[0]);
  if (categories.names.empty()) throw InputError(fmt::format("{}: every label is missing", source.source()));
  // In an array of labels, -1 marks a dropped row.
  const auto none =
      std::find(categories.names.begin(), categories.names.end(), "-1") - categories.names.begin();
  if (is_array && !numbered)
    std::replace(categories.codes.begin(), categories.codes.end(), static_cast<Label>(none), -1);
  return categories;
}

void read_groups(Context& context, Dataset& dataset, std::optional<Index> column,
                 const SelectOptions& options) {
  if (!column && !options.group_table) return;
  const Table& source = column ? *dataset.table : *options.group_table;
  if (!column) column = label_column(source);
  if (source.rows() != dataset.table->rows()) {
    throw InputError(fmt::format("{} has {}, but {} has {}; a header must be a word, such as cluster",
                                 source.source(), counted(source.rows(), "label"), dataset.table->source(),
                                 counted(dataset.table->rows(), "row")));
  }
  if (options.group_table) check_same_rows(dataset, source, *column);
  if (options.group_table && has_later_labels(source, *column))
    context.runtime().notice(
        fmt::format("the labels are the column 'cluster' of {}, not its later 'cluster_2'", source.source()));
  Categories categories = read_labels(context, source, *column);
  dataset.groups = std::move(categories.codes);
  dataset.group_names = std::move(categories.names);
  dataset.group_column = source.columns()[*column].name;
}

void read_whole_groups(Context& context, Dataset& dataset, const std::shared_ptr<const Table>& labels) {
  read_groups(context, dataset, std::nullopt, {.group_table = labels});
  const auto unlabelled = std::find(dataset.groups.begin(), dataset.groups.end(), -1);
  if (unlabelled != dataset.groups.end())
    throw InputError(labels->place(unlabelled - dataset.groups.begin()) + ": the label is missing");
}

void drop_unused_groups(Dataset& dataset) {
  const std::vector<Index> sizes = cluster_sizes(dataset.groups, std::ssize(dataset.group_names));
  std::vector<Label> numbers;
  std::vector<std::string> names;
  for (std::size_t j = 0; j < sizes.size(); ++j) {
    numbers.push_back(static_cast<Label>(names.size()));
    if (sizes[j] > 0) names.push_back(std::move(dataset.group_names[j]));
  }
  for (Label& group : dataset.groups) group = numbers[group];
  dataset.group_names = std::move(names);
}

}  // namespace botrys
