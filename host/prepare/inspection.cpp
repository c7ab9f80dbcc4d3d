#include "host/prepare/inspection.h"

#include <numeric>
#include <set>

#include "host/matrices.h"
#include "host/pairs/validation.h"
#include "host/scale/spread_rows.h"
#include "host/shuffle.h"
#include "host/text.h"

namespace botrys {
namespace {

constexpr Index kMinInspectedRows = 8;

// Of a column's finite values in the sample.
struct ColumnProfile {
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  double inner_min = HUGE_VAL;  // Of the values other than `min`, and likewise `inner_max`.
  double inner_max = -HUGE_VAL;
  double count = 0;
  double min_count = 0;
  double max_count = 0;
  double shift = 0;
  double shifted_sum = 0;
  double shifted_squares = 0;

  void add(double value) {
    if (!(std::abs(value) < HUGE_VAL)) return;
    if (count++ == 0) shift = value;
    shifted_sum += value - shift;
    shifted_squares += (value - shift) * (value - shift);
    if (value > inner_min && value < inner_max) return;
    if (value < min) {
      inner_min = std::exchange(min, value);
      min_count = 0;
    }
    if (value > max) {
      inner_max = std::exchange(max, value);
      max_count = 0;
    }
    min_count += value == min ? 1 : 0;
    max_count += value == max ? 1 : 0;
    if (value > min) inner_min = std::min(inner_min, value);
    if (value < max) inner_max = std::max(inner_max, value);
  }

  double get_variance() const {
    return count > 0 ? shifted_squares / count - std::pow(shifted_sum / count, 2) : 0;
  }
};

// The sample's size keeps the inspection a small part of any fit, or of parsing the text.
std::vector<Index> choose_sample_rows(Index row_count, Index column_count, bool is_from_text) {
  const Index max_count = std::max<Index>(65536 / column_count, 32);
  const Index array_count = std::clamp<Index>(std::max<Index>(row_count / 64, 4096 / column_count), 32,
                                              std::min<Index>(max_count, 1000));
  return spread_sample(row_count, is_from_text ? max_count : array_count, kernels::RandomStream());
}

// account_no, CUSTOMERID or zipCode. Returns 2 for a name of codes, 1 for one of keys if its values are
// distinct, or 0.
int rate_identifier_name(std::string_view name) {
  std::size_t begin = name.size();
  while (begin > 0 && std::isalpha(static_cast<unsigned char>(name[begin - 1])) != 0) {
    --begin;
    if (begin > 0 && std::isupper(static_cast<unsigned char>(name[begin])) != 0 &&
        std::islower(static_cast<unsigned char>(name[begin - 1])) != 0)
      break;
  }
  const std::string word = lower_case(name.substr(begin));
  for (const char* code : {"zip", "code", "phone", "ssn", "sku", "isbn"}) {
    if (word.ends_with(code)) return 2;
  }
  for (const char* ordinary_ending : {"aid", "acid", "bid", "grid", "lid", "mid", "oid", "pid", "uid"}) {
    if (word.ends_with(ordinary_ending)) return 0;
  }
  return word.ends_with("id") || word.ends_with("number") || word == "no" || word == "nr" || word == "num" ||
                 word == "key" || word == "account"
             ? 1
             : 0;
}

class Inspector {
 public:
  Inspector(Context& context, const Rows& rows, const InspectOptions& options, bool is_from_text = false)
      : context_(context), options_(options), row_count_(rows_of(rows.view)), profiles_(cols_of(rows.view)) {
    const Runtime::Alone local_scope(context.runtime());
    sample_rows_ = choose_sample_rows(row_count_, std::ssize(profiles_), is_from_text);
    const bool is_plain = !rows.reader && !rows.compact && rows.device < 0;
    sample_ = is_plain ? rows_at(context.runtime(), rows.view, sample_rows_)
                       : SpreadRows(context.runtime(), rows).fetch(sample_rows_);
    std::visit(
        [&](auto view) {
          for (Index r = 0; r < view.rows; ++r) {
            for (Index c = 0; c < view.cols; ++c) profiles_[c].add(view(r, c));
          }
        },
        sample_.view);
  }

  // `code_columns` are known to hold codes.
  void check_values(std::span<const Index> columns, const std::set<Index>& code_columns) const {
    std::vector<std::string> identifier_names;
    std::vector<std::string> coded_names;
    std::optional<double> first_code;
    for (const Index c : columns) {
      if (code_columns.contains(c) || is_identifier(c)) identifier_names.push_back(get_name(c));
      const std::optional<double> code = find_missing_code(c);
      if (!first_code) first_code = code;
      if (code && code == first_code) coded_names.push_back(get_name(c));
    }
    if (!identifier_names.empty()) {
      context_.report_notice(fmt::format(
          "used as a measurement, but looks like an identifier or a code: {}; {}",
          quote_list(identifier_names),
          options_.names_flags ? "give --id or --exclude if it is one" : "leave it out if it is one"));
    }
    if (first_code) {
      context_.report_notice(fmt::format(
          "{0:.7g} recurs far outside the other values of {1}; if it marks a missing cell, {2}", *first_code,
          quote_list(coded_names),
          options_.names_flags ? fmt::format("give --na={:.10g}", *first_code) : "drop or fill those cells"));
    }
  }

  void check_scales() const {
    std::vector<double> variances(profiles_.size());
    std::ranges::transform(profiles_, variances.begin(), &ColumnProfile::get_variance);
    const auto largest = std::ranges::max_element(variances);
    const double total = std::accumulate(variances.begin(), variances.end(), 0.0);
    if (!(*largest > 0.99 * total && *largest < total)) return;
    context_.report_notice(fmt::format(
        "{} holds over 99% of the variance, so the other columns barely count; if their units differ, {}",
        quote(get_name(largest - variances.begin())),
        options_.names_flags ? "give --standardize std" : "standardize them"));
  }

 private:
  std::string get_name(Index column) const {
    return options_.names.empty() ? fmt::format("x{}", column) : options_.names[column];
  }

  Index count_distinct_values(Index column) const {
    std::vector<double> values;
    for (Index r = 0; r < sample_.rows(); ++r) {
      if (std::isfinite(sample_.at(r, column))) values.push_back(sample_.at(r, column));
    }
    std::ranges::sort(values);
    return std::unique(values.begin(), values.end()) - values.begin();
  }

  // Integers under the name of a code; or distinct ones under the name of a key, or that number the rows.
  bool is_identifier(Index column) const {
    const ColumnProfile& profile = profiles_[column];
    for (Index r = 0; r < sample_.rows(); ++r) {
      const double value = sample_.at(r, column);
      if (value != std::floor(value) && !std::isnan(value)) return false;
    }
    const int name_rating = options_.names.empty() ? 0 : rate_identifier_name(options_.names[column]);
    const double range_per_row = (profile.max - profile.min + 1) / static_cast<double>(row_count_);
    const bool starts_as_id = profile.min <= 1 || profile.min >= 10000;  // Unlike years or ages.
    const bool is_sequence = row_count_ >= 20 && starts_as_id && range_per_row > 0.8 && range_per_row <= 1.1;
    return name_rating == 2 || ((name_rating == 1 || is_sequence) &&
                                static_cast<double>(count_distinct_values(column)) == profile.count);
  }

  // An extreme value that recurs, and is farther from the other values than twice their range, or is
  // the only negative one and stands apart.
  std::optional<double> find_missing_code(Index column) const {
    const ColumnProfile& p = profiles_[column];
    const bool is_lone_negative = p.min <= -9 && p.inner_min >= 0 && p.min_count >= 3;
    const bool is_low_code =
        p.min_count >= 2 && p.inner_min - p.min > (is_lone_negative ? 0.1 : 2) * (p.max - p.inner_min);
    const bool is_high_code = p.max_count >= 2 && p.max - p.inner_max > 2 * (p.inner_max - p.min);
    if (!(p.inner_min < p.inner_max) || (!is_low_code && !is_high_code) || count_distinct_values(column) < 5)
      return std::nullopt;
    return is_low_code ? p.min : p.max;
  }

  Context& context_;
  const InspectOptions& options_;
  Index row_count_;
  std::vector<Index> sample_rows_;
  Matrix sample_;
  std::vector<ColumnProfile> profiles_;
};

bool depends_on_units(const Metric& metric) {
  using enum Metric::Kind;
  return metric.kind == euclidean || metric.kind == sqeuclidean || metric.kind == manhattan ||
         metric.kind == chebyshev || metric.kind == minkowski;
}

// Cells such as 02134, in a table of text.
std::set<Index> find_zero_padded_columns(const Dataset& dataset, std::span<const Index> columns,
                                         std::span<const Index> rows) {
  std::set<Index> padded_columns;
  RowText text;
  for (const Index row : dataset.table->delimiter() != 0 ? rows : std::span<const Index>()) {
    dataset.table->text(dataset.table_row(row), text);
    for (const Index c : columns) {
      const std::string_view cell = text.cells[dataset.columns[c]];
      if (cell.size() >= 4 && cell[0] == '0' &&
          cell.find_first_not_of("0123456789") == std::string_view::npos)
        padded_columns.insert(c);
    }
  }
  return padded_columns;
}

}  // namespace

bool looks_like_pairs(const Matrix& values, std::span<const Index> columns, double diagonal) {
  const Index size = values.rows();
  if (size < 3 || std::ssize(columns) != size) return false;
  const auto get_value = [&](Index r, Index c) { return values.at(r, columns[c]); };
  double max_abs = 0;
  bool is_binary = true;  // Then it may as well be a table of presence and absence.
  for (Index r = 0; r < size; ++r) {
    if (!(std::abs(get_value(r, r) - diagonal) <= kPairRounding)) return false;
    for (Index c = 0; c < r; ++c) {
      const double value = get_value(r, c);
      const bool is_in_range = diagonal == 0 ? value >= -kPairRounding : std::abs(value) <= 1 + kPairRounding;
      if (!is_in_range || std::abs(value - get_value(c, r)) > kPairRounding * (1 + std::abs(value)))
        return false;
      is_binary = is_binary && (value == 0 || value == 1);
      max_abs = std::max(max_abs, std::abs(value));
    }
  }
  return !is_binary && (max_abs > 100 * kPairRounding || get_value(1, 1) == diagonal);
}

void inspect_dataset(Context& context, const Dataset& dataset) {
  std::vector<Index> columns;
  for (Index c = 0; c < std::ssize(dataset.recipe.columns); ++c) {
    if (dataset.recipe.columns[c].type == ColumnType::Kind::interval) columns.push_back(c);
  }
  if (columns.empty() || dataset.metric.kind > Metric::Kind::gower) return;
  const InspectOptions options{
      .names = dataset.names, .names_flags = dataset.table->delimiter() != 0 || !dataset.table->has_header()};
  const Inspector inspector(context, dataset.as_rows(), options, dataset.table->delimiter() != 0);
  inspector.check_values(columns,
                         find_zero_padded_columns(dataset, columns, evenly_spaced(dataset.rows(), 200)));
}

void inspect_rows(Context& context, const Rows& rows, const InspectOptions& options) {
  const Runtime::CallScope scope(context.runtime());
  std::vector<Index> columns(std::max<Index>(cols_of(rows.view), 0));
  std::iota(columns.begin(), columns.end(), 0);
  if (!options.names.empty() && options.names.size() != columns.size())
    throw UsageError(fmt::format("names must have {} items, got {}", columns.size(), options.names.size()));
  const bool checks_scales = options.checks_scales && depends_on_units(options.metric) && columns.size() > 1;
  if (columns.empty() || options.metric.kind > Metric::Kind::gower ||
      (!options.checks_values && !checks_scales))
    return;
  if (options.checks_values && !rows.reader && !rows.compact && rows.device < 0 &&
      looks_like_pairs({rows.view, nullptr}, columns, 0))
    return context.report_notice(
        "the input looks like a square matrix of distances, but is used as coordinates");
  if (rows_of(rows.view) < kMinInspectedRows) return;
  const Inspector inspector(context, rows, options);
  if (options.checks_values) inspector.check_values(columns, {});
  if (checks_scales) inspector.check_scales();
}

}  // namespace botrys
