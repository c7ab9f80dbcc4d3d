// The distinct values of columns.
#pragma once

#include <botrys/table.h>

#include "host/runtime.h"

namespace botrys {

inline constexpr Index kMaxCategories = 10'000'000;

struct Categories {
  std::vector<std::string> names;  ///< Sorted, by value if all are numbers. 1 and 1.0 are one category.
  std::vector<Label> codes;        ///< Each row's place in `names`; -1 if its cell is missing.
  bool numeric = false;            ///< Every name passes parse_canonical_number.
};

/// One parallel pass over the table's text.
std::vector<Categories> read_categories(Runtime& runtime, const Table& table, std::span<const Index> columns);

}  // namespace botrys
