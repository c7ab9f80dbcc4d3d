// Seeded matrices for tests.
#pragma once

#include <botrys/view.h>

#include <string>
#include <vector>

namespace botrys::test {

/// A row-major matrix that is seen in either precision, with the same values in `values`.
class Sample {
 public:
  Sample(std::vector<double> data, Index columns, bool single = false);

  AnyMatrixView view() const;
  const double* row(Index r) const { return &values[r * cols]; }

  /// The first k distinct rows.
  Sample first_distinct(Index k) const;

  std::vector<double> values;
  Index rows, cols;

 private:
  std::vector<float> floats_;
};

enum class Kind {
  uniform,
  blobs,
  lattice,   ///< Small integers: duplicates and exact ties.
  offset,    ///< Far from the origin.
  tight,     ///< Groups a million times narrower than the gaps between them.
  wild,      ///< Columns of unlike scales, and a few huge cells.
  tiny,      ///< Near 1e-30.
  near_tie,  ///< Within a few units in the last place of the plane between the first two rows.
};
inline constexpr int kKinds = 8;

Sample make_sample(Kind kind, Index rows, Index cols, bool single, unsigned seed);

/// Some are zero, and they span many magnitudes.
std::vector<double> make_weights(Index rows, unsigned seed);

}  // namespace botrys::test
