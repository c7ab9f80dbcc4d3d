// Block Lanczos with full reorthogonalization (Golub and Underwood 1977).
#include "host/project/leading.h"

#include <numeric>

#include "host/algebra.h"
#include "host/moments.h"
#include "kernels/random.h"

namespace botrys {
namespace {

using Vector = std::vector<double>;

constexpr Index kMostSolvedWhole = 256, kMostReduced = 1024, kBlock = kLanczosBlock, kMostExtraVectors = 600;

// Up to so many vectors, a check costs less than a product.
constexpr Index kMostChecked = 96;

double dot(const Vector& a, const Vector& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add_scaled(Vector& sum, double factor, const Vector& other) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * other[i];
}

LeadingAxes largest_of(std::span<const double> symmetric, Index size, Index count) {
  count = std::min(count, size);
  const Eigensystem system = upper_eigensystem(symmetric, size, count);
  LeadingAxes axes{{}, {}, {system.values.rbegin(), system.values.rend()}};
  const double noise =
      1e-14 * std::sqrt(static_cast<double>(size)) * std::max(axes.all.front(), -axes.all.back());
  for (double& value : axes.all) value = std::abs(value) > noise ? value : 0;
  for (Index j = 0; j < count && axes.all[j] > 0; ++j) axes.values.push_back(axes.all[j]);
  for (Index r = 0; r < size; ++r) {
    for (Index j = 0; j < std::ssize(axes.values); ++j)
      axes.vectors.push_back(system.vectors[r * count + count - 1 - j]);
  }
  return axes;
}

class Krylov {
 public:
  // Noise keeps every direction in a guess, so that none with a larger value is missed.
  Krylov(Index size, const MatrixTimes& times, const LeadingAxes* guess) : size_(size), times_(times) {
    const Index given = guess != nullptr ? std::ssize(guess->values) : 0;
    for (Index j = 0; j < std::min(given, kBlock); ++j) {
      Vector& vector = guesses_.emplace_back(random_vector());
      const double noise = 1e-3 / std::sqrt(dot(vector, vector));
      for (Index r = 0; r < size; ++r) vector[r] = guess->vectors[r * given + j] + noise * vector[r];
    }
  }

  Index count() const { return std::ssize(basis_); }

  // The new block spans the images of the last one.
  void grow() {
    const Index first = count(), width = std::min(kBlock, size_ - first);
    for (Index j = 0; j < width; ++j) {
      bool added =
          first > 0 ? add(images_[first - kBlock + j]) : j < std::ssize(guesses_) && add(guesses_[j]);
      while (!added) added = add(random_vector());
    }
    Vector block(size_ * width);
    for (Index i = 0; i < size_ * width; ++i) block[i] = basis_[first + i % width][i / width];
    block = times_(block);
    images_.resize(count(), Vector(size_));
    for (Index i = 0; i < size_ * width; ++i) images_[first + i % width][i / width] = block[i];
    for (Index a = first; a < count(); ++a) {
      Vector& row = products_.emplace_back();
      for (Index b = 0; b <= a; ++b) row.push_back(dot(images_[a], basis_[b]));
    }
  }

  // The Ritz pairs.
  LeadingAxes solve(Index wanted, double tolerance) const {
    const Index m = count();
    Vector small(m * m);
    for (Index i = 0; i < m * m; ++i) small[i] = products_[std::max(i / m, i % m)][std::min(i / m, i % m)];
    const LeadingAxes ritz = largest_of(small, m, wanted);
    const Index found = std::ssize(ritz.values);
    LeadingAxes axes{ritz.values, Vector(size_ * found)};
    for (Index j = 0; j < found; ++j) {
      Vector vector(size_), residual(size_);
      for (Index a = 0; a < m; ++a) {
        add_scaled(vector, ritz.vectors[a * found + j], basis_[a]);
        add_scaled(residual, ritz.vectors[a * found + j] / ritz.values[0], images_[a]);
      }
      add_scaled(residual, -ritz.values[j] / ritz.values[0], vector);
      axes.converged &=
          std::sqrt(dot(residual, residual)) < std::max(1e-11, tolerance * ritz.values[j] / ritz.values[0]);
      for (Index r = 0; r < size_; ++r) axes.vectors[r * found + j] = vector[r];
    }
    return axes;
  }

 private:
  Vector random_vector() {
    Vector vector(size_);
    for (double& value : vector) value = kernels::RandomStream().uniform(draws_++) - 0.5;
    return vector;
  }

  // Refuses a vector that the basis spans already.
  bool add(Vector vector) {
    const double largest = std::abs(std::ranges::max(vector, {}, [](double v) { return std::abs(v); }));
    for (double& value : vector) value /= largest;
    for (int pass = 0; pass < 2; ++pass) {
      for (const Vector& other : basis_) add_scaled(vector, -dot(vector, other), other);
      const double length = std::sqrt(dot(vector, vector));
      if (!(length > 1e-13)) return false;
      for (double& value : vector) value /= length;
    }
    basis_.push_back(std::move(vector));
    return true;
  }

  Index size_, draws_ = 0;
  const MatrixTimes& times_;
  std::vector<Vector> guesses_, basis_, images_, products_;
};

}  // namespace

LeadingAxes leading_axes(Runtime& runtime, Index size, Index count, const MatrixTimes& times,
                         const LanczosOptions& options) {
  count = std::min(count, size);
  const Index most = std::min(
      size, options.most_products > 0 ? options.most_products * kBlock : 3 * count + kMostExtraVectors);
  runtime.require_memory(16 * size * std::min(most, 3 * count + 100), "finding the axes");
  Krylov space(size, times, options.guess);
  for (Index goal = count + 2 * kBlock;; goal = space.count() + (goal < kMostChecked ? kBlock : goal / 3)) {
    while (space.count() < std::min(goal, most)) {
      runtime.progress("finding the axes", static_cast<double>(space.count()), static_cast<double>(most));
      space.grow();
    }
    LeadingAxes axes = space.solve(count, options.tolerance);
    if (axes.converged || space.count() >= most) return axes;
  }
}

LeadingAxes leading_axes(Runtime& runtime, Index size, Index count, std::span<const double> symmetric) {
  if (size <= std::max(kMostSolvedWhole, 4 * count)) return largest_of(symmetric, size, count);
  const auto times = [&](std::span<const double> block) {
    const Matrix image = project_rows(runtime, row_major(symmetric.data(), size, size), Vector(size), block,
                                      Precision::float64);
    const double* values = std::get<MatrixView<double>>(image.view).data;
    return Vector(values, values + block.size());
  };
  if (size > kMostReduced) return leading_axes(runtime, size, count, times);
  // Lanczos is slow on values that lie close together.
  LeadingAxes axes =
      leading_axes(runtime, size, count, times, {.most_products = (count + size / 6) / kBlock + 1});
  if (!axes.converged) axes = largest_of(symmetric, size, count), axes.all.clear();
  return axes;
}

}  // namespace botrys
