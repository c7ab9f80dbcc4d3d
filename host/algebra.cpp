#include "host/algebra.h"

#include <botrys/error.h>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <future>
#include <numeric>
#include <optional>
#include <thread>

#include "kernels/cpu/thread_pool.h"
#include "kernels/random.h"

namespace botrys {
namespace {

using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const Dense> square(std::span<const double> values, Index size) {
  return {values.data(), size, size};
}
std::vector<double> flat(const Dense& matrix) { return {matrix.data(), matrix.data() + matrix.size()}; }

using Eigen::VectorXd;

// Eigen cannot be interrupted. For a matrix of `size` rows that takes long, `work` runs on a thread of its
// own while this one polls. If polling throws, the thread finishes alone, so `work` must own all of its data.
template <class Work>
auto run_interruptibly(Index size, Work work) {
  constexpr Index kMaxUninterruptedSize = 400;
  if (size <= kMaxUninterruptedSize) return work();
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
    kernels::call_poll_function();
  return result.get();
}

// Solves a symmetric tridiagonal system of magnitude about 1 in place, with partial pivoting. It may be
// singular.
void solve_tridiagonal(VectorXd diagonal, const VectorXd& beside, VectorXd& x) {
  const Index n = diagonal.size();
  VectorXd above = VectorXd::Zero(n), farther = VectorXd::Zero(n);
  above.head(n - 1) = beside;
  for (Index i = 0; i < n; ++i) {
    if (std::abs(diagonal[i]) < 0x1p-53) diagonal[i] = 0x1p-53;
    if (i + 1 == n) break;
    double below = beside[i];
    if (std::abs(below) > std::abs(diagonal[i])) {
      std::swap(diagonal[i], below), std::swap(above[i], diagonal[i + 1]);
      std::swap(farther[i], above[i + 1]), std::swap(x[i], x[i + 1]);
    }
    const double factor = below / diagonal[i];
    diagonal[i + 1] -= factor * above[i], above[i + 1] -= factor * farther[i], x[i + 1] -= factor * x[i];
  }
  double next = 0, after_next = 0;
  for (Index i = n - 1; i >= 0; --i) {
    x[i] = (x[i] - above[i] * next - farther[i] * after_next) / diagonal[i];
    after_next = next, next = x[i];
  }
}

// By inverse iteration, and orthogonal to `others`. None if it does not settle.
std::optional<VectorXd> vector_for(const VectorXd& diagonal, const VectorXd& beside, double value,
                                   const Eigen::MatrixXd& others) {
  const Index n = diagonal.size();
  VectorXd x(n);
  for (Index i = 0; i < n; ++i) x[i] = kernels::RandomStream().uniform(others.cols() * n + i) - 0.5;
  for (int step = 0; step < 3; ++step) {
    solve_tridiagonal(diagonal.array() - value, beside, x);
    for (int pass = 0; pass < 2; ++pass) {
      for (const auto& other : others.colwise()) x -= other.dot(x) * other;
    }
    x /= x.norm();
  }
  VectorXd residual = (diagonal.array() - value) * x.array();
  residual.head(n - 1) += beside.cwiseProduct(x.tail(n - 1));
  residual.tail(n - 1) += beside.cwiseProduct(x.head(n - 1));
  // The value's own error grows with n.
  return residual.norm() < 4e-15 * static_cast<double>(n) * std::abs(value) ? std::optional(x) : std::nullopt;
}

std::optional<Eigensystem> by_inverse_iteration(std::span<const double> symmetric, Index size, Index count) {
  const double unit = square(symmetric, size).cwiseAbs().maxCoeff();
  if (!(unit > 0 && unit < HUGE_VAL)) return std::nullopt;
  const Eigen::Tridiagonalization<Eigen::MatrixXd> reduced(Eigen::MatrixXd(square(symmetric, size) / unit));
  const VectorXd diagonal = reduced.diagonal(), beside = reduced.subDiagonal();
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  const VectorXd values =
      solver.computeFromTridiagonal(diagonal, beside, Eigen::EigenvaluesOnly).eigenvalues();
  Eigen::MatrixXd vectors(size, count);
  for (Index j = 0; j < count; ++j) {
    const auto vector = vector_for(diagonal, beside, values[size - 1 - j], vectors.rightCols(j));
    if (!vector) return std::nullopt;
    vectors.col(count - 1 - j) = *vector;
  }
  vectors = reduced.matrixQ() * vectors;
  return Eigensystem{flat(values * unit), flat(vectors)};
}

}  // namespace

// Gram-Schmidt in the inner product C: row i is what is left of column i after those before it.
std::vector<double> inverse_root(std::span<const double> covariance, Index size) {
  std::vector<double> rows(size * size);
  for (Index i = 0; i < size; ++i) {
    if (i % 16 == 15) kernels::call_poll_function();
    double *row = &rows[i * size], own = covariance[i * size + i];
    for (Index j = 0; j < i; ++j) {
      const double* before = &rows[j * size];
      const double shared = std::transform_reduce(before, before + j + 1, &covariance[i * size], 0.0);
      for (Index c = 0; c <= j; ++c) row[c] -= shared * before[c];
      own -= shared * shared;
    }
    if (!(own > 0 && own < HUGE_VAL)) return rows.resize(i * size), rows;
    row[i] = 1;
    const double scale = 1 / std::sqrt(own);
    for (Index c = 0; c <= i; ++c) row[c] *= scale;
  }
  return rows;
}

std::vector<double> whitening(std::span<const double> covariance, Index size) {
  const std::vector<double> rows = inverse_root(covariance, size);
  for (Index j = 0; j < size; ++j) {
    const Index at = j * size + j;
    if (at < std::ssize(rows) && rows[at] * rows[at] * covariance[at] < 1e12) continue;
    throw CellError(-1, j,
                    covariance[at] > 0
                        ? "it follows from the columns before it, so the covariance is singular"
                        : "it is constant, so the covariance is singular");
  }
  return transpose(rows, size);
}

bool is_nonnegative_definite(const AnyMatrixView& symmetric, double tolerance) {
  Dense matrix = std::visit(
      [](auto view) {
        return Dense(Dense::NullaryExpr(view.rows, view.cols,
                                        [view](Index r, Index c) { return double{view(r, c)}; }));
      },
      symmetric);
  matrix.diagonal().array() += tolerance;
  return run_interruptibly(rows_of(symmetric), [matrix = std::move(matrix)]() mutable {
    return Eigen::LLT<Eigen::Ref<Dense>>(matrix).info() == Eigen::Success;
  });
}

Eigensystem eigensystem(std::span<const double> symmetric, Index size) {
  return run_interruptibly(size, [matrix = Eigen::MatrixXd(square(symmetric, size))] {
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(matrix);
    return Eigensystem{{solver.eigenvalues().begin(), solver.eigenvalues().end()},
                       flat(solver.eigenvectors())};
  });
}

Eigensystem upper_eigensystem(std::span<const double> symmetric, Index size, Index count) {
  if (size >= 32 && 4 * count <= size) {
    auto found = run_interruptibly(size, [matrix = std::vector(symmetric.begin(), symmetric.end()), size,
                                          count] { return by_inverse_iteration(matrix, size, count); });
    if (found) return std::move(*found);
  }
  Eigensystem whole = eigensystem(symmetric, size);
  whole.vectors = flat(square(whole.vectors, size).rightCols(count));
  return whole;
}

std::vector<double> fix_signs(std::span<double> axes, Index count) {
  std::vector<double> signs(count);
  for (Index i = 0; i < std::ssize(axes); ++i) {
    if (std::abs(axes[i]) > std::abs(signs[i % count]) * (1 + 1e-9)) signs[i % count] = axes[i];
  }
  for (double& sign : signs) sign = sign < 0 ? -1 : 1;
  for (Index i = 0; i < std::ssize(axes); ++i) axes[i] *= signs[i % count];
  return signs;
}

std::vector<double> product(std::span<const double> a, std::span<const double> b, Index size) {
  return run_interruptibly(
      size, [left = Dense(square(a, size)), right = Dense(square(b, size))] { return flat(left * right); });
}

std::vector<double> transpose(std::span<const double> a, Index size) {
  return flat(square(a, size).transpose());
}

}  // namespace botrys
