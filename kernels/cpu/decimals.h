// Reads delimited text with SIMD: finds the bytes that part it, and converts rows of decimal numbers.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

/// A list of marks needs room for this many more than the text has bytes.
inline constexpr Index kSpareMarks = 32;

struct MarkCounts {
  Index all = 0, newlines = 0, quotes = 0;
};

/// Lists the place of every `newline` and double quote in less than 2 GB of text.
MarkCounts list_line_marks(std::string_view text, char newline, std::int32_t* marks);

/// The bytes that must be readable before and after the rows.
inline constexpr Index kDecimalMargin = 64;

/// The parser is fastest on about so many bytes at a time, which stay in L1.
inline constexpr Index kDecimalSlabBytes = 8192;

struct DecimalLayout {
  std::vector<char> wanted;  ///< For each field of a row: 1 to convert it, or else 0.
  char delimiter = ',', point = '.';
};

/// Keeps the scratch space of one thread.
class DecimalParser {
 public:
  virtual ~DecimalParser() = default;

  /// Row i is at text + offsets[i] .. offsets[i + 1], and its wanted fields go to `out`, correctly rounded.
  /// An empty one is NaN. Returns the rows that are anything but plain, rising; their part of `out` is
  /// undefined.
  virtual std::span<const Index> parse(const char* text, std::span<const Index> offsets, double* out) = 0;
};

/// Null if the CPU has no SIMD for it. The layout must outlive the parser.
std::unique_ptr<DecimalParser> make_decimal_parser(const DecimalLayout& layout);

}  // namespace botrys::kernels
