// Turns the chosen columns into numbers, each by its type.
#pragma once

#include "host/prepare/column_choice.h"

namespace botrys {

/// A row for each row of the table, with NaN for a missing cell.
/// `recipes` has one for each chosen column, and learns its categories and ranks.
Matrix encode_columns(Context& context, const Table& table, const ColumnChoice& choice, Precision precision,
                      std::span<ColumnRecipe> recipes);

ColumnKind kind_of(ColumnType::Kind type);

/// The number for an ordinal level, or with no levels for a truth. Throws InputError, which names the row.
double level_value(const Table& table, Index column, std::span<const std::string> levels,
                   std::string_view word, const std::function<Index()>& row);

/// A cell's number after the checks of its type, and the logarithm of a ratio.
double typed_value(const Table& table, Index row, Index column, ColumnType::Kind type, double value);

/// 1 for words such as yes and true, and 0 for no and false.
std::optional<double> truth_of(std::string_view word);

}  // namespace botrys
