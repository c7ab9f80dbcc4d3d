#include "host/prepare/lazy.h"

#include "host/matrices.h"
#include "host/prepare/missing.h"
#include "host/scale/spread_rows.h"

namespace botrys {
namespace {

// Whole rows of some columns of a table, or those that are kept. What it read may leave memory once it is
// dropped.
Rows rows_in(Context& context, const Dataset& dataset, std::vector<Index> columns, Precision precision) {
  const auto kept = std::make_shared<const std::vector<Index>>(dataset.kept);
  const Index rows = kept->empty() ? dataset.table->rows() : std::ssize(*kept), cols = std::ssize(columns);
  Rows result(rows, cols, precision,
              [&context, table = dataset.table, kept, columns = std::move(columns), precision](Index first,
                                                                                               Index count) {
                const Index begin = kept->empty() ? first : (*kept)[first],
                            end = kept->empty() ? first + count : (*kept)[first + count - 1] + 1;
                const auto part = table->part(begin, end - begin);
                Matrix values = part->numbers(context, columns, precision);
                values.owner = std::shared_ptr<const void>(
                    part.get(),
                    [part, owner = values.owner](const void*) { part->release(0, part->rows()); });
                if (end - begin == count) return values;
                std::vector<Index> places(kept->begin() + first, kept->begin() + first + count);
                for (Index& place : places) place -= begin;
                return rows_at(context.runtime(), values.view, places);
              });
  result.common = true;
  return result;
}

std::optional<Index> first_gap(const Matrix& block, Index row) {
  for (Index c = 0; c < block.cols(); ++c) {
    if (std::isnan(block.at(row, c))) return c;
  }
  return std::nullopt;
}

// Each rank looks at its share. If that is held and no row is dropped, the reader keeps it, so it is read
// once.
void drop_gaps(Runtime& runtime, Dataset& dataset, const Rows& all, Missing policy) {
  const Table& table = *dataset.table;
  const SpreadRows spread(runtime, all);
  std::vector<char> faulty(table.rows());
  std::vector<Index> missing_counts(spread.cols());
  spread.for_each_block([&](Index first, const Matrix& block) {
    const bool suspect = any_not_finite(runtime, block.view);
    for (Index r = 0; r < block.rows() && suspect; ++r) {
      for (Index c = 0; c < block.cols(); ++c) {
        if (!std::isnan(block.at(r, c))) continue;
        faulty[first + r] = 1;
        ++missing_counts[c];
      }
    }
  });
  spread.share(faulty.data());
  runtime.team().add_up(missing_counts);
  for (Index r = 0; r < std::ssize(dataset.weights); ++r)
    faulty[r] = std::isnan(dataset.weights[r]) ? 1 : faulty[r];
  Gaps gaps{.can_fill = true,
            .rows = table.rows(),
            .dropped = std::ranges::count(faulty, 1),
            .column_names = dataset.names,
            .missing_counts = missing_counts};
  if (gaps.dropped == 0 && spread.count() > 0 && spread.pieces()[0].held) {
    dataset.reader = [piece = spread.pieces()[0], read = all.reader](Index first, Index count) {
      const bool inside = first >= piece.first && first + count <= piece.first + piece.count;
      return inside ? Matrix{row_range(piece.held->view, first - piece.first, count), piece.held->owner}
                    : read(first, count);
    };
  }
  if (gaps.dropped == 0) return;
  const Index first = std::ranges::find(faulty, 1) - faulty.begin();
  const std::optional<Index> gap = first_gap(all.reader(first, 1), 0);
  gaps.first_place = table.place(first, gap ? dataset.columns[*gap] : *dataset.weights_column);
  if (policy == Missing::error) throw InputError(gaps.refusal());
  gaps.require_rows();
  gaps.report(runtime, policy);
  for (Index r = 0; r < table.rows(); ++r) {
    if (faulty[r] != 0) continue;
    if (!dataset.weights.empty()) dataset.weights[dataset.kept.size()] = dataset.weights[r];
    dataset.kept.push_back(r);
  }
  dataset.weights.resize(dataset.weights.empty() ? 0 : dataset.kept.size());
}

}  // namespace

bool select_lazily(Context& context, Dataset& dataset, const ColumnChoice& choice,
                   const SelectOptions& options) {
  const Table& table = *dataset.table;
  const Index cols = std::ssize(choice.values);
  const bool plain =
      std::ranges::count(choice.types, ColumnType::Kind::interval, &ColumnType::kind) == cols &&
      options.missing <= Missing::error && !choice.group && !options.group_table && table.rows() != cols;
  const auto first_row = options.lazy && plain ? table.part(0, 1) : nullptr;
  if (!first_row) return false;
  const Matrix sample = first_row->numbers(context, choice.values, options.precision);
  const bool is_float32 = precision_of(sample.view) == Precision::float32;
  const auto compact = is_float32 ? table.get_compact_view(choice.values) : std::nullopt;
  if (!compact && context.runtime().team().size() == 1 &&
      table.rows() * bytes_of(sample.view) <= context.memory_limit() / 3)
    return false;

  const Precision precision = dataset.recipe.precision = precision_of(sample.view);
  if (dataset.weights_column) {
    const Matrix weights = SpreadRows(context.runtime(), rows_in(context, dataset, {*dataset.weights_column},
                                                                 Precision::float64))
                               .fetch_all();
    dataset.weights.assign(static_cast<const double*>(values_of(weights)),
                           static_cast<const double*>(values_of(weights)) + weights.rows());
  }
  Rows rows = rows_in(context, dataset, dataset.columns, precision);
  // In an array the method itself refuses NaN, which saves a pass.
  if (options.missing != Missing::automatic || table.expects_missing())
    drop_gaps(context.runtime(), dataset, rows, options.missing);
  if (!dataset.kept.empty()) rows = rows_in(context, dataset, dataset.columns, precision);
  dataset.values = {rows.view, nullptr};
  if (!dataset.reader) dataset.reader = rows.reader;
  // Rows that are read in place stay in memory, so those of a larger file go through the reader.
  if (compact && dataset.kept.empty() &&
      compact->rows * cols * kernels::get_element_bytes(compact->type) / context.runtime().team().size() <=
          context.memory_limit() / 2)
    dataset.compact = compact;
  return true;
}

Scaling fit_lazily(Context& context, const Dataset& dataset, std::span<const ScaleMethod> methods) {
  const Index cols = dataset.values.cols();
  const std::vector<Index> limits = context.runtime().team().gather<Index>({{context.memory_limit()}});
  const Index step = std::clamp<Index>(std::ranges::min(limits) / 32 / dataset.rows(), 1,
                                       kernels::ceil_div(cols, std::ssize(limits)));
  Scaling scaling{cols, {}};
  for (Index first = 0; first < cols; first += step) {
    const auto some = std::span(dataset.columns).subspan(first, std::min(step, cols - first));
    const auto fitted = [](const ScaleMethod& method) {
      return method.kind != ScaleMethod::Kind::none && method.kind != ScaleMethod::Kind::in;
    };
    scaling.scales.resize(first + std::ssize(some));
    if (std::ranges::none_of(methods.subspan(first, some.size()), fitted)) continue;
    const Matrix values = SpreadRows(context.runtime(), rows_in(context, dataset, {some.begin(), some.end()},
                                                                dataset.recipe.precision))
                              .fetch_all();
    try {
      std::ranges::copy(
          fit_scaling(context, values.view, methods.subspan(first, some.size()), dataset.weights).scales,
          scaling.scales.begin() + first);
    } catch (const CellError& error) {
      throw CellError(error.row(), error.column() < 0 ? -1 : first + error.column(), error.reason());
    }
  }
  return scaling;
}

}  // namespace botrys
