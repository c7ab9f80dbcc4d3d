#include "host/prepare/encoding.h"

#include <map>

#include "host/io/cell.h"
#include "host/matrices.h"
#include "host/prepare/categories.h"
#include "host/text.h"

namespace botrys {
namespace {

using Kind = ColumnType::Kind;

constexpr std::array<std::string_view, 6> kNames{"interval", "ratio",   "rank",
                                                 "ordinal",  "nominal", "asymmetric"};

bool is_coded(const Table& table, Index column, const ColumnType& type) {
  const bool text = table.columns()[column].content == Column::Content::text;
  return type.kind == Kind::nominal || (type.kind == Kind::ordinal && (text || !type.levels.empty())) ||
         (type.kind == Kind::asymmetric && text);
}

void mention_case_twins(const Runtime& runtime, const std::string& column, const Categories& categories) {
  std::map<std::string, const std::string*> seen;
  for (const std::string& name :
       std::span(categories.names).first(std::min<std::size_t>(categories.names.size(), 1000))) {
    const auto [first, is_new] = seen.emplace(lower_case(name), &name);
    if (is_new) continue;
    return runtime.notice(
        fmt::format("in {}, {} and {} differ only in letter case, and count as two categories", quote(column),
                    quote(*first->second), quote(name)));
  }
}

// The number that stands for each category.
std::vector<double> category_values(const Table& table, Index column, const ColumnType& type,
                                    const Categories& categories) {
  if (type.kind == Kind::ordinal && type.levels.empty()) {
    throw UsageError(
        fmt::format("the column {} holds text, so give its order, as in ordinal:low,mid,high; it has {}",
                    quote(table.columns()[column].name), quote_list(categories.names)));
  }
  std::vector<double> values;
  for (const std::string& name : categories.names) {
    const auto code = static_cast<Label>(values.size());
    const auto first_row = [&] {
      return std::ranges::find(categories.codes, code) - categories.codes.begin();
    };
    values.push_back(type.kind == Kind::nominal ? code
                                                : level_value(table, column, type.levels, name, first_row));
  }
  return values;
}

// Ties share their mean rank; or in an ordinal column, distinct values count 1, 2, 3, ...
void rank(std::vector<double>& values, ColumnRecipe& recipe) {
  std::vector<std::pair<double, Index>> sorted;
  sorted.reserve(values.size());
  for (Index r = 0; r < std::ssize(values); ++r) {
    if (!std::isnan(values[r])) sorted.emplace_back(values[r], r);
  }
  std::sort(sorted.begin(), sorted.end());
  Index distinct_count = 0;
  for (std::size_t i = 0; i < sorted.size(); ++i)
    distinct_count += i == 0 || sorted[i - 1].first != sorted[i].first ? 1 : 0;
  recipe.values.reserve(distinct_count);
  recipe.ranks.reserve(distinct_count);
  for (Index begin = 0, end = 0; begin < std::ssize(sorted); begin = end) {
    while (end < std::ssize(sorted) && sorted[end].first == sorted[begin].first) ++end;
    recipe.values.push_back(sorted[begin].first);
    recipe.ranks.push_back(recipe.type == Kind::ordinal ? static_cast<double>(recipe.values.size())
                                                        : static_cast<double>(begin + end + 1) / 2);
    for (Index i = begin; i < end; ++i) values[sorted[i].second] = recipe.ranks.back();
  }
}

}  // namespace

ColumnType ColumnType::parse(std::string_view text) {
  const auto [index, argument] = parse_choice(text, kNames, "type");
  ColumnType type{static_cast<Kind>(index)};
  if (argument && type.kind != Kind::ordinal) throw UsageError("only the type ordinal takes levels");
  for (std::string_view rest = argument.value_or(""); !rest.empty();) {
    type.levels.emplace_back(rest.substr(0, rest.find(',')));
    rest.remove_prefix(std::min(rest.size(), type.levels.back().size() + 1));
    if (std::count(type.levels.begin(), type.levels.end(), type.levels.back()) > 1)
      throw UsageError(fmt::format("the level {} comes twice", quote(type.levels.back())));
  }
  return type;
}

std::string_view ColumnType::name() const { return kNames.at(static_cast<std::size_t>(kind)); }

ColumnKind kind_of(Kind type) {
  return type == Kind::nominal      ? ColumnKind::nominal
         : type == Kind::asymmetric ? ColumnKind::asymmetric
                                    : ColumnKind::interval;
}

double level_value(const Table& table, Index column, std::span<const std::string> levels,
                   std::string_view word, const std::function<Index()>& row) {
  auto level = std::ranges::find(levels, word);
  if (level == levels.end())
    level = std::ranges::find_if(levels, [&](auto& l) { return equal_ignoring_case(l, word); });
  if (level != levels.end()) return static_cast<double>(level - levels.begin() + 1);
  if (const auto truth = truth_of(word); truth && levels.empty()) return *truth;
  throw InputError(fmt::format(
      "{}: {} is not {}", table.place(row(), column), quote(word),
      levels.empty() ? "0, 1, yes, no, true or false" : "among the levels " + quote_list(levels)));
}

double typed_value(const Table& table, Index row, Index column, Kind type, double value) {
  const auto refuse = [&](std::string_view rule) {
    throw InputError(fmt::format("{}: {}, not {}", table.place(row, column), rule, value));
  };
  if (std::isinf(value)) refuse("a value must be finite");
  if (type == Kind::asymmetric && value != 0 && value != 1 && !std::isnan(value))
    refuse("this column takes only 0 and 1");
  if (type == Kind::ratio && value <= 0) refuse("a ratio column must be positive");
  return type == Kind::ratio ? std::log(value) : value;
}

std::optional<double> truth_of(std::string_view word) {
  constexpr std::array<std::string_view, 12> kWords{"0", "1", "no", "yes", "false",  "true",
                                                    "n", "y", "f",  "t",   "absent", "present"};
  const auto* found = std::find_if(kWords.begin(), kWords.end(),
                                   [&](auto known) { return equal_ignoring_case(word, known); });
  return found == kWords.end() ? std::nullopt : std::optional<double>((found - kWords.begin()) % 2);
}

Matrix encode_columns(Context& context, const Table& table, const ColumnChoice& choice, Precision precision,
                      std::span<ColumnRecipe> recipes) {
  Runtime& runtime = context.runtime();
  const Index cols = std::ssize(choice.values);
  std::vector<Index> numeric, coded, places;
  for (Index i = 0; i < cols; ++i) {
    std::vector<Index>& list = is_coded(table, choice.values[i], choice.types[i]) ? coded : numeric;
    places.push_back(std::ssize(list));
    list.push_back(choice.values[i]);
  }
  const auto plain = [](const ColumnType& type) { return type.kind == Kind::interval; };
  if (std::all_of(choice.types.begin(), choice.types.end(), plain))
    return table.numbers(context, numeric, precision);

  // A ranked column keeps up to 16 bytes a row in its recipe, and takes 16 more while it is sorted.
  const Index ranked_count =
      std::ranges::count_if(choice.types, [](const ColumnType& type) { return type.kind == Kind::rank; });
  const Index value_bytes = precision == Precision::float32 ? 4 : 8;
  const Index worker_count =
      std::min<Index>(runtime.pool().size(), kernels::ceil_div(cols, 64 / value_bytes));
  runtime.require_memory(
      table.rows() * (8 + value_bytes * (cols + std::ssize(numeric)) + 4 * std::ssize(coded) +
                      16 * ranked_count + worker_count * (ranked_count > 0 ? 24 : 8)),
      fmt::format("coding {} x {} cells", table.rows(), cols));
  const Matrix numbers = table.numbers(context, numeric, precision);
  const std::vector<Categories> categories = read_categories(runtime, table, coded);
  for (Index i = 0; i < cols; ++i) {
    if (choice.types[i].kind == Kind::nominal)
      mention_case_twins(runtime, table.columns()[choice.values[i]].name, categories[places[i]]);
  }
  return with_precision(precision_of(numbers.view), [&]<class T>(T) {
    const MatrixBuilder<T> matrix(runtime, table.rows(), cols);
    runtime.pool().parallel_for(cols, 64 / sizeof(T), [&](Index begin, Index end, int) {
      std::vector<double> values(table.rows());
      for (Index i = begin; i < end; ++i) {
        if (is_coded(table, choice.values[i], choice.types[i])) {
          const Categories& column = categories[places[i]];
          const std::vector<double> by_code =
              category_values(table, choice.values[i], choice.types[i], column);
          std::transform(column.codes.begin(), column.codes.end(), values.begin(),
                         [&](Label code) { return code < 0 ? kMissing<double> : by_code[code]; });
          recipes[i].categories = recipes[i].type == Kind::nominal ? column.names : choice.types[i].levels;
          recipes[i].numeric = recipes[i].type == Kind::nominal && column.numeric;
          if (recipes[i].numeric && table.decimal() != '.') {
            for (std::string& name : recipes[i].categories)
              name = fmt::format("{}", *parse_number(name, table.decimal()));
          }
        } else {
          const Kind type = recipes[i].type;
          for (Index r = 0; r < table.rows(); ++r)
            values[r] = typed_value(table, r, choice.values[i], type, numbers.at(r, places[i]));
          if (type == Kind::rank || type == Kind::ordinal) rank(values, recipes[i]);
        }
        for (Index r = 0; r < table.rows(); ++r) matrix.row(r)[i] = static_cast<T>(values[r]);
      }
    });
    return matrix.done();
  });
}

}  // namespace botrys
