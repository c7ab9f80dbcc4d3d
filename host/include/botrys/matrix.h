// A matrix together with whatever keeps its memory alive.
#pragma once

#include <botrys/view.h>

#include <memory>
#include <vector>

namespace botrys {

enum class Precision { automatic, float32, float64 };

struct Matrix {
  AnyMatrixView view;
  std::shared_ptr<const void> owner;

  Index rows() const { return rows_of(view); }
  Index cols() const { return cols_of(view); }
  double at(Index row, Index col) const {
    return std::visit([&](const auto& v) { return static_cast<double>(v(row, col)); }, view);
  }
};

/// How the kernels of a mixture or of fuzzy clusters hold the rows. Later rows are held alike, so that a
/// row's result never changes.
struct RowFrame {
  Precision precision = Precision::float64;
  std::vector<double> origin{};  ///< Taken from each row.
};

}  // namespace botrys
