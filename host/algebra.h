// Small dense algebra on the host. Matrices are square, row-major and in double precision.
#pragma once

#include <botrys/matrix.h>

#include <span>
#include <vector>

namespace botrys {

/// The inverse of the lower Cholesky factor. Its rows stop before the first column that has no variance of
/// its own.
std::vector<double> inverse_root(std::span<const double> covariance, Index size);

/// W with W' C W = I. Throws CellError at a column that is constant or follows from those before it.
std::vector<double> whitening(std::span<const double> covariance, Index size);

/// Whether no eigenvalue is below -tolerance.
bool is_nonnegative_definite(const AnyMatrixView& symmetric, double tolerance);

struct Eigensystem {
  std::vector<double> values;   ///< Rising.
  std::vector<double> vectors;  ///< In columns.
};
Eigensystem eigensystem(std::span<const double> symmetric, Index size);

/// All values, but only the last `count` vectors, which is several times faster if those are few.
Eigensystem upper_eigensystem(std::span<const double> symmetric, Index size, Index count);

/// Makes the largest value in each of `count` columns positive. Returns each column's factor.
std::vector<double> fix_signs(std::span<double> axes, Index count);

std::vector<double> product(std::span<const double> a, std::span<const double> b, Index size);
std::vector<double> transpose(std::span<const double> a, Index size);

/// W' C W.
inline std::vector<double> congruent(std::span<const double> c, std::span<const double> w, Index size) {
  return product(transpose(w, size), product(c, w, size), size);
}

}  // namespace botrys
