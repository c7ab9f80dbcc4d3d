// The header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <botrys/view.h>

#include <span>
#include <string>
#include <string_view>

namespace botrys {

struct NpyHeader {
  char kind = 'f';  ///< 'f', 'i', 'u' or 'b', as NumPy has them, or 'V' for bfloat16.
  Index item_bytes = 0;
  bool swapped = false;  ///< Not in this machine's byte order.
  bool fortran_order = false;
  Index rows = 0, cols = 0;  ///< A 1-D array is one column.
  Index data_offset = 0;
};

bool is_npy(std::string_view bytes);

/// Checks that all of the data is there. `source` names the file in messages.
NpyHeader parse_npy_header(std::string_view bytes, const std::string& source);

/// For a C-ordered array of a type such as "f4".
std::string format_npy_header(std::string_view type, std::span<const Index> shape);

}  // namespace botrys
