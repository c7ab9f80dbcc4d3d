// Tables of distances or similarities: square, triangular or condensed, with or without names.
#pragma once

#include <botrys/table.h>

namespace botrys {

struct PairTable {
  Matrix values;  ///< Square; or condensed, if it came as a 1-D array of distances.
  std::shared_ptr<const Table> names;
};

/// `diagonal` is what a row has with itself: 0 or 1. An empty cell takes its value from across the diagonal.
PairTable read_pair_table(Context& context, const std::string& path, const ReadOptions& options,
                          Precision precision, double diagonal);

}  // namespace botrys
