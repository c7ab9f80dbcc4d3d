// What some cells of a text column say about its content, its unit and the decimal mark.
#pragma once

#include <botrys/table.h>

#include "host/io/cell.h"

namespace botrys {

struct ColumnSample {
  Index number_count = 0;
  Index word_count = 0;
  DecimalVotes votes;
  Index ambiguous_row = -1;      ///< Of the first cell whose value depends on the decimal mark.
  std::string unit;              ///< Of the first number that has one.
  bool has_bare_number = false;  ///< Other than 0.

  /// `cell` is not empty.
  void add(std::string_view cell, Index row, const MissingSpellings& missing, char delimiter) {
    const bool ends_in_digit = cell.back() >= '0' && cell.back() <= '9';
    if (!ends_in_digit && missing.among_numbers(cell)) return;
    if (!votes.count(cell, delimiter)) {
      ++word_count;
      return;
    }
    ++number_count;
    if (ambiguous_row < 0 && (votes.doubt() || !votes.get_ambiguous_point_cell().empty()))
      ambiguous_row = row;
    const std::string_view cell_unit = find_unit(cell);
    if (unit.empty()) unit = cell_unit;
    has_bare_number = has_bare_number || (cell_unit.empty() && cell != "0");
  }

  Column::Content get_content() const {
    if (number_count + word_count == 0) return Column::Content::empty;
    return number_count >= word_count ? Column::Content::numbers : Column::Content::text;
  }

  /// 0.5 beside 10% could be either 50% or 0.5%, so percentages cannot stand among bare numbers.
  bool accepts_unit(std::string_view cell_unit) const {
    return cell_unit.empty() || (cell_unit == unit && !(unit == "%" && has_bare_number));
  }
};

}  // namespace botrys
