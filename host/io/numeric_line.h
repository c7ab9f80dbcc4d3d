// A first line with numbers above columns of numbers: is it a row, or do the numbers name the columns?
#pragma once

#include "host/io/sniff.h"

namespace botrys {

enum class NumericLine { row, probably_row, unclear, names };

/// Judges the first of at least two records by those below it.
NumericLine judge_numeric_line(std::span<const Record> records);

/// Whether the record's numbers are years, or count from 0 or 1.
bool has_label_numbers(const Record& record);

}  // namespace botrys
