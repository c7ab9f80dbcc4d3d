// Writes a matrix block by block, as .npy or as text with a header.
#pragma once

#include <botrys/matrix.h>

#include "host/io/text_writer.h"

namespace botrys {

struct MatrixLayout {
  Index rows = 0;
  std::vector<std::string> column_names;
  Precision precision = Precision::float64;
  std::vector<std::string> row_names{};  ///< For text; none if empty.
  bool one_dimensional = false;          ///< For .npy, with one column.
};

class MatrixWriter {
 public:
  MatrixWriter(Runtime& runtime, const std::string& path, MatrixLayout layout);

  /// The next rows: row-major, and in the layout's precision.
  void write(const AnyMatrixView& block);
  void commit();

 private:
  Runtime& runtime_;
  std::string path_;
  OutputFile file_;
  bool binary_;
  TextStyle style_;
  MatrixLayout layout_;
  Index written_ = 0;
  Index escape_count_ = 0;
};

}  // namespace botrys
