#include "host/prepare/follower.h"

#include "host/io/cell.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/prepare/encoding.h"
#include "host/prepare/scales.h"
#include "host/shuffle.h"
#include "host/text.h"

namespace botrys {
namespace {

using Type = ColumnType::Kind;

bool has_column(const Table& table, std::string_view name) {
  return std::ranges::any_of(
      table.columns(), [&](const Column& c) { return equal_ignoring_case(without_guard(c.name), name); });
}

// Between the fit's values a rank is interpolated, and beyond them it is the first or the last.
double rank_of(const ColumnRecipe& column, double value) {
  if (std::isnan(value) || column.values.empty()) return kMissing<double>;
  const Index above = std::ranges::upper_bound(column.values, value) - column.values.begin();
  if (above == 0 || above == std::ssize(column.values))
    return above == 0 ? column.ranks.front() : column.ranks.back();
  return std::lerp(column.ranks[above - 1], column.ranks[above],
                   (value - column.values[above - 1]) / (column.values[above] - column.values[above - 1]));
}

}  // namespace

RecipeFollower::RecipeFollower(Context& context, const Recipe& recipe, Metric metric, Missing missing,
                               const Table& first, const std::string& id)
    : context_(context), recipe_(recipe), metric_(metric), missing_(missing) {
  match_columns(first);
  if (!id.empty() || (!recipe.id.empty() && first.has_header() && has_column(first, recipe.id)))
    id_column_ = first.find(id.empty() ? recipe.id : id);
  for (Index i = 0; i < std::ssize(recipe.columns); ++i) {
    const ColumnRecipe& column = recipe.columns[i];
    // A model that was fitted to an array has codes, and no words for them.
    if (column.categories.empty() && column.type != Type::asymmetric) {
      numeric_.push_back(i);
      continue;
    }
    Coder& coder = coders_.emplace_back(Coder{i, {}, {}, {}});
    for (double value = column.type == Type::ordinal ? 1 : 0; const std::string& name : column.categories) {
      coder.exact.emplace(name, value);
      if (const auto [twin, is_new] = coder.folded.emplace(lower_case(name), value); !is_new)
        twin->second = NAN;
      if (column.numeric) coder.by_value.emplace(*parse_number(name, '.'), value);
      ++value;
    }
  }
}

void RecipeFollower::match_columns(const Table& table) {
  const auto present = [&](const ColumnRecipe& column) {
    return has_column(table, without_guard(column.name));
  };
  const Index width = std::ssize(table.columns()), cols = std::ssize(recipe_.columns);
  const bool by_name =
      table.has_header() && (recipe_.has_header || std::ranges::any_of(recipe_.columns, present));
  if (!by_name && width != recipe_.width && width != cols) {
    throw InputError(fmt::format("{} has {}, but the model takes {}{}, which {} no names to match",
                                 table.source(), counted(width, "column"), cols,
                                 cols == recipe_.width ? "" : fmt::format(" of {}", recipe_.width),
                                 cols == 1 ? "has" : "have"));
  }
  std::vector<std::string> names, lacking;
  for (const ColumnRecipe& column : recipe_.columns) {
    names.push_back(column.name);
    if (by_name && !present(column)) lacking.push_back(column.name);
  }
  if (!lacking.empty()) {
    throw InputError(fmt::format("{} lacks {} that the model needs: {}", table.source(),
                                 counted(std::ssize(lacking), "column"), quote_list(lacking)));
  }
  const bool in_place = by_name && width == recipe_.width &&
                        std::ranges::equal(names, recipe_.columns, {}, {}, [&](const ColumnRecipe& own) {
                          return table.columns()[own.position].name;
                        });
  // With only the model's columns, they are in the order that the fit's table had.
  std::vector<Index> positions;
  positions.reserve(recipe_.columns.size());
  for (const ColumnRecipe& column : recipe_.columns) positions.push_back(column.position);
  std::ranges::sort(positions);
  for (const ColumnRecipe& column : recipe_.columns) {
    columns_.push_back(by_name && !in_place ? table.find(without_guard(column.name))
                       : width == recipe_.width
                           ? column.position
                           : std::ranges::lower_bound(positions, column.position) - positions.begin());
  }
  if (table.has_header() == recipe_.has_header || by_name) return;
  std::vector<std::string> ordered(width);
  for (Index i = 0; i < cols; ++i) ordered[columns_[i]] = names[i];
  std::erase(ordered, "");
  context_.runtime().notice(
      fmt::format("{} has no column names, so the columns of {} are taken by position, as {}",
                  table.has_header() ? "the model" : "the input", table.source(), quote_list(ordered)));
}

double RecipeFollower::code(const Coder& coder, const Table& table, Index row, std::string_view cell) const {
  const ColumnRecipe& column = recipe_.columns[coder.place];
  if (const auto found = coder.exact.find(cell); found != coder.exact.end()) return found->second;
  if (table.is_missing(cell, column.numeric || column.type == Type::asymmetric)) return kMissing<double>;
  const std::optional<double> number = parse_number(cell, table.decimal());
  if (column.type == Type::asymmetric && number)
    return typed_value(table, row, columns_[coder.place], column.type, *number);
  if (column.type != Type::nominal) {
    if (parse_number(column.categories.empty() ? "" : column.categories[0], '.') &&
        table.is_missing(cell, true))
      return kMissing<double>;
    return level_value(table, columns_[coder.place], column.categories, cell, [&] { return row; });
  }
  const std::optional<double> canonical_number = parse_canonical_number(cell, table.decimal());
  if (const auto found = coder.by_value.find(canonical_number.value_or(0));
      canonical_number && found != coder.by_value.end())
    return found->second;
  if (std::ranges::any_of(cell, [](char c) { return (c & 0x80) != 0; }) && !is_utf8(cell))
    throw InputError(table.place(row, columns_[coder.place]) +
                     ": the text is not UTF-8; name its encoding, as in --encoding windows-1252");
  const auto found = coder.folded.find(lower_case(without_guard(cell)));
  return found != coder.folded.end() && !std::isnan(found->second)
             ? found->second
             : static_cast<double>(column.categories.size());
}

std::vector<Index> RecipeFollower::get_numeric_sources() const { return items_at<Index>(columns_, numeric_); }

Matrix RecipeFollower::encode(const Table& table) {
  const std::vector<Index> sources = get_numeric_sources();
  Matrix numbers = table.numbers(context_, sources, recipe_.precision);
  column_sums_.resize(sources.size());
  if (table.delimiter() != 0) add_column_sums(numbers, column_sums_);
  if (std::ranges::all_of(recipe_.columns, [](const ColumnRecipe& c) { return c.type == Type::interval; }))
    return numbers;
  return with_precision(recipe_.precision, [&]<class T>(T) {
    const MatrixBuilder<T> matrix(context_.runtime(), table.rows(), std::ssize(columns_));
    context_.runtime().pool().parallel_for(table.rows(), 4096, [&](Index begin, Index end, int) {
      RowText text;
      for (Index r = begin; r < end; ++r) {
        for (Index i = 0; i < std::ssize(numeric_); ++i) {
          const ColumnRecipe& column = recipe_.columns[numeric_[i]];
          const double value = typed_value(table, r, sources[i], column.type, numbers.at(r, i));
          matrix.row(r)[numeric_[i]] = static_cast<T>(
              column.type == Type::rank || column.type == Type::ordinal ? rank_of(column, value) : value);
        }
        if (!coders_.empty()) table.text(r, text);
        for (const Coder& coder : coders_)
          matrix.row(r)[coder.place] =
              static_cast<T>(code(coder, table, r, text.cells[columns_[coder.place]]));
      }
    });
    return matrix.done();
  });
}

void RecipeFollower::count_unseen(const Table& table, const Matrix& values) {
  for (const Coder& coder : coders_) {
    const ColumnRecipe& column = recipe_.columns[coder.place];
    for (Index r = 0; r < table.rows() && column.type == Type::nominal; ++r) {
      if (values.at(r, coder.place) != static_cast<double>(column.categories.size()) || unseen_++ > 0)
        continue;
      RowText text;
      table.text(r, text);
      first_unseen_ = fmt::format("{} at {}", quote(text.cells[columns_[coder.place]]),
                                  table.place(r, columns_[coder.place]));
    }
  }
}

Dataset RecipeFollower::follow(std::shared_ptr<const Table> table) {
  Runtime& runtime = context_.runtime();
  Dataset dataset;
  const bool has_earlier_blocks = gaps_.rows > 0;
  dataset.table = resolve_table(context_, std::move(table), get_numeric_sources(),
                                has_earlier_blocks ? column_sums_ : std::span<const ColumnSum>());
  dataset.metric = metric_;
  dataset.columns = columns_;
  dataset.id_column = id_column_;
  Scaling scaling{std::ssize(columns_), {}};
  for (const ColumnRecipe& column : recipe_.columns) {
    dataset.names.push_back(column.name);
    scaling.scales.push_back(column.scale);
  }
  dataset.values = encode(*dataset.table);
  count_unseen(*dataset.table, dataset.values);
  close_gaps(runtime, dataset, recipe_.columns, std::nullopt, missing_, gaps_);
  try {
    if (!std::ranges::all_of(scaling.scales, &ColumnScale::is_identity))
      dataset.values = apply_scales(runtime, dataset.values.view, scaling, {}, Direction::forward);
  } catch (const CellError& error) {
    throw InputError(dataset.explain(error));
  }
  if (!recipe_.aceclus_means.empty())
    dataset.values = project_rows(runtime, dataset.values.view, recipe_.aceclus_means,
                                  recipe_.aceclus_coefficients, recipe_.precision);
  return dataset;
}

void RecipeFollower::report() const {
  gaps_.report(context_.runtime(), missing_);
  if (unseen_ == 0) return;
  context_.runtime().notice(fmt::format("an unseen category differs from every medoid; {} had one, first {}",
                                        counted(unseen_, "cell"), first_unseen_));
}

}  // namespace botrys
