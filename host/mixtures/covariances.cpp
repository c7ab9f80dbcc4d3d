// Along given axes every family is one of the six diagonal ones. The others differ only in their axes.
#include "host/mixtures/covariances.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <utility>

#include "kernels/cpu/mixture_axes.h"

namespace botrys {
namespace {

using Dense = Eigen::MatrixXd;
using Columns = Eigen::ArrayXXd;  // One for each component.
using Eigen::ArrayXd;

constexpr Index kMostInnerSteps = 500;

template <class Values>
double geometric_mean(const Values& values) {
  return std::exp(values.log().mean());
}

// With rows of zeros below it, as the kernels take it.
Dense padded(const Eigen::Ref<const Dense>& matrix) {
  Dense out = Dense::Zero(kernels::round_up(matrix.rows(), kernels::kProductLanes), matrix.cols());
  out.topRows(matrix.rows()) = matrix;
  return out;
}

class Step {
 public:
  Step(Mixture& mixture, std::span<const double> masses, std::span<const double> scatters, double tolerance,
       InnerState& state)
      : mixture_(mixture),
        family_(mixture.family),
        k_(mixture.k),
        d_(mixture.cols),
        masses_(masses.data(), k_),
        total_(masses_.sum()),
        scatters_(scatters),
        tolerance_(tolerance),
        state_(state) {
    state.volumes.resize(k_, 1);
  }

  void run() {
    mixture_.covariances.resize(scatters_.size());
    if (family_.is_diagonal()) {
      Eigen::Map<Columns>(mixture_.covariances.data(), d_, k_) =
          variances(Eigen::Map<const Columns>(scatters_.data(), d_, k_));
    } else if (family_.shape == 'E' && family_.orientation == 'E') {
      proportional();
    } else if (k_ == 1 || (family_.shape == 'V' && family_.orientation == 'V')) {
      own_shapes();
    } else {
      family_.orientation == 'V' ? own_axes() : common_axes();
    }
  }

 private:
  Eigen::Map<const Dense> scatter(Index j) const { return {&scatters_[j * d_ * d_], d_, d_}; }
  Eigen::Map<Dense> covariance(Index j) const { return {&mixture_.covariances[j * d_ * d_], d_, d_}; }
  Eigen::Map<ArrayXd> volumes() const { return {state_.volumes.data(), k_}; }

  // `step` returns the mean log-determinant of the covariances, and leaves them at their best scale.
  template <class Improve>
  void iterate(const Improve& step, Index most = kMostInnerSteps) const {
    double last = step();
    for (Index i = 1; i < most; ++i) {
      const double now = step();
      if (!(std::abs(std::exchange(last, now) - now) > 2 * tolerance_)) return;
    }
  }

  double mean_log(const ArrayXd& volumes) const {
    return static_cast<double>(d_) * (masses_ * volumes.log()).sum() / total_;
  }

  Columns variances(const Columns& squares) const {
    const bool equal = family_.volume == 'E';
    if (family_.shape == 'I') {
      const ArrayXd means = squares.colwise().mean().transpose();
      return equal ? Columns::Constant(d_, k_, means.sum() / total_)
                   : Columns((means / masses_).transpose().replicate(d_, 1));
    }
    if (family_.shape == 'V') {
      if (!equal) return squares.rowwise() / masses_.transpose();
      ArrayXd sizes(k_);
      for (Index j = 0; j < k_; ++j) sizes[j] = geometric_mean(squares.col(j));
      return squares.rowwise() * (sizes.sum() / total_ / sizes).transpose();
    }
    if (equal) return (squares.rowwise().sum() / total_).replicate(1, k_);
    ArrayXd shape;
    iterate([&] {
      shape = (squares.rowwise() / volumes().transpose()).rowwise().sum();
      shape /= geometric_mean(shape);
      volumes() = (squares.colwise() / shape).colwise().mean().transpose() / masses_;
      return mean_log(volumes());
    });
    return (shape.matrix() * volumes().matrix().transpose()).array();
  }

  // The d-th root of the determinant.
  static double size_of(const Eigen::LLT<Dense>& factor) {
    return factor.info() == Eigen::Success
               ? std::pow(geometric_mean(factor.matrixLLT().diagonal().array()), 2)
               : NAN;
  }

  // EEE and VEE.
  void proportional() {
    Dense shape(d_, d_);
    const auto pool = [&] {
      shape.setZero();
      for (Index j = 0; j < k_; ++j) shape += scatter(j) / (volumes()[j] * total_);
    };
    if (family_.volume == 'E') pool();
    if (family_.volume == 'V') {
      iterate([&] {
        pool();
        const Eigen::LLT<Dense> factor(shape);
        const double size = size_of(factor);
        const Dense inverse = factor.solve(Dense::Identity(d_, d_)) * size;
        shape /= size;
        for (Index j = 0; j < k_; ++j)
          volumes()[j] = inverse.cwiseProduct(scatter(j)).sum() / (static_cast<double>(d_) * masses_[j]);
        return mean_log(volumes());
      });
    }
    for (Index j = 0; j < k_; ++j) covariance(j) = volumes()[j] * shape;
  }

  // EVV and VVV, and any one component.
  void own_shapes() {
    ArrayXd divisors = masses_;
    if (family_.volume == 'E') {
      for (Index j = 0; j < k_; ++j) divisors[j] = size_of(Eigen::LLT<Dense>(scatter(j)));
      divisors *= total_ / divisors.sum();
    }
    for (Index j = 0; j < k_; ++j) covariance(j) = scatter(j) / divisors[j];
  }

  // `axes` is padded. The kernel is row-major, so it sees every matrix transposed.
  void set_covariance(Index j, const Dense& axes, const Columns& along) {
    const Dense scaled = axes * along.col(j).matrix().asDiagonal();
    Dense upper = Dense::Zero(axes.rows(), d_);
    kernels::add_product({axes.data(), d_, d_, 1, axes.rows()}, scaled.data(), axes.rows(), upper.data(),
                         true);
    covariance(j) = upper.topRows(d_).selfadjointView<Eigen::Upper>();
  }

  // EEV and VEV.
  void own_axes() {
    std::vector<Dense> axes;
    axes.reserve(k_);
    Columns squares(d_, k_);
    Eigen::SelfAdjointEigenSolver<Dense> solver(d_);
    for (Index j = 0; j < k_; ++j) {
      squares.col(j) = solver.compute(scatter(j)).eigenvalues().array().max(0);
      axes.push_back(padded(solver.eigenvectors()));
    }
    const Columns along = variances(squares);
    for (Index j = 0; j < k_; ++j) set_covariance(j, axes[j], along);
  }

  // EVE and VVE. For given variances, the best turn of two axes in their plane has a closed form. Sweeps of
  // such turns (as in Flury and Gautschi 1986) take far fewer steps than majorization. As in mclust, the
  // volumes have no say in the axes, so VVE ends a little short of its greatest likelihood.
  void common_axes() {
    if (state_.axes.empty()) {
      Dense pooled = Dense::Zero(d_, d_);
      for (Index j = 0; j < k_; ++j) pooled += scatter(j);
      const Dense first = Eigen::SelfAdjointEigenSolver<Dense>(pooled).eigenvectors();
      state_.axes.assign(first.data(), first.data() + first.size());
    }
    Eigen::Map<Dense> kept(state_.axes.data(), d_, d_);
    Dense axes = padded(kept), images = Dense::Zero(axes.rows(), k_ * d_);
    for (Index j = 0; j < k_; ++j)
      kernels::add_product(row_major(kept.data(), d_, d_), padded(scatter(j)).data(), axes.rows(),
                           &images(0, j * d_));
    const auto diagonals = [&] {
      Columns squares(d_, k_);
      for (Index i = 0; i < k_ * d_; ++i) squares(i) = axes.col(i % d_).dot(images.col(i));
      return squares;
    };
    Columns along = variances(diagonals());
    iterate(
        [&] {
          Columns precisions = along.inverse().transpose();
          for (Index j = 0; j < k_; ++j) precisions.row(j) /= geometric_mean(precisions.row(j));
          kernels::sweep_axes({k_, d_, axes.rows(), axes.data(), images.data()}, precisions.data());
          along = variances(diagonals());
          return (along.log().colwise().sum().transpose() * masses_).sum() / total_;
        },
        std::clamp<Index>(2'000'000 / (k_ * d_ * d_ * d_), 1, kMostInnerSteps));  // The next M-step goes on.
    kept = axes.topRows(d_);
    for (Index j = 0; j < k_; ++j) set_covariance(j, axes, along);
  }

  Mixture& mixture_;
  Family family_;
  Index k_, d_;
  Eigen::Map<const ArrayXd> masses_;
  double total_;
  std::span<const double> scatters_;
  double tolerance_;
  InnerState& state_;
};

}  // namespace

void fit_covariances(Mixture& mixture, std::span<const double> masses, std::span<const double> scatters,
                     double tolerance, InnerState& state) {
  Step(mixture, masses, scatters, tolerance, state).run();
}

}  // namespace botrys
