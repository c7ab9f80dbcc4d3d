// What becomes of rows with missing cells, weights or groups.
#pragma once

#include <botrys/dataset.h>

#include "host/runtime.h"

namespace botrys {

/// A tally over one table or several.
struct Gaps {
  bool can_fill = false;  ///< For the advice in a message.
  Index rows = 0, dropped = 0, filled = 0;
  std::string first_place{};
  std::vector<std::string> column_names{};
  std::vector<Index> missing_counts{};  ///< By column, among the dropped rows.

  std::string refusal() const;
  void require_rows() const;
  void report(const Runtime& runtime, Missing policy) const;
};

/// Whether any value of a row-major matrix is NaN or infinite.
bool any_not_finite(Runtime& runtime, const AnyMatrixView& values);

/// Whether any value is NaN. Throws CellError for one that is out of range.
bool has_missing(Runtime& runtime, const AnyMatrixView& values);

/// Fills or drops, which may leave no row. `group` is the table's column of groups.
void close_gaps(Runtime& runtime, Dataset& dataset, std::span<const ColumnRecipe> columns,
                std::optional<Index> group, Missing policy, Gaps& gaps);

/// The same for a whole table, from which the recipe learns its fills. Gives notices, and throws if no row is
/// left.
void resolve_missing(Runtime& runtime, Dataset& dataset, std::optional<Index> group, Missing policy);

}  // namespace botrys
