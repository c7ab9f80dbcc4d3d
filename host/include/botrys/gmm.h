// Gaussian mixtures by EM. docs/gmm.md defines the result.
#pragma once

#include <botrys/rows.h>

#include <optional>
#include <span>

namespace botrys {

/// One of mclust's covariance families. Each letter is E (equal in all components), V (varying) or I
/// (identity).
struct Family {
  char volume = 'V', shape = 'V', orientation = 'V';

  /// From a name such as "VEV". "E" and "V" are EII and VII, which is what every family is for one column.
  static Family parse(std::string_view text);
  static std::span<const Family> all();

  std::string name(Index cols = 2) const;
  bool is_diagonal() const { return orientation == 'I'; }

  /// The free parameters of a mixture, means and weights included.
  Index parameters(Index k, Index cols) const;

  bool operator==(const Family&) const = default;
};

struct Mixture {
  Family family;
  Index k = 0, cols = 0;
  std::vector<double> weights, means;
  std::vector<double> covariances;  ///< k x cols x cols; or k x cols, if the family is diagonal.

  double covariance(Index j, Index a, Index b) const {
    if (family.is_diagonal()) return a == b ? covariances[j * cols + a] : 0;
    return covariances[(j * cols + a) * cols + b];
  }
};

struct GmmOptions {
  Index first_k = 1, last_k = 9;
  std::vector<Family> families{};  ///< Empty for all.
  /// Each row's component from 0, or -1 for none. The first step is an M-step on them, and they fix k.
  std::span<const Label> start{};
  int restarts = 0;  ///< Starts for each family and k. 0: a few, and more for the fits that could win.
  Index max_iterations = 1000;
  /// A fit ends once the log-likelihood of a row changes by at most this. Unset: 1e-5, and 1e-7 for the best.
  std::optional<double> tolerance{};
  double prior =
      0;  ///< Each component gets so many imaginary rows, with the data's variances over k^(2/cols).
  bool by_icl = false;
  bool memberships = false;
  std::uint64_t seed = 0;
  std::span<const double> weights{};  ///< A row counts as this many copies of itself, in the BIC too.
  bool scores = true;                 ///< Whether to give each row's uncertainty and log-density.
  std::string checkpoint{};  ///< A file from which the same call resumes; docs/scale.md has the rules.
  double ridge = 0;          ///< Added to every variance, as scikit-learn's reg_covar is.
};

struct GmmFit {
  Family family;
  Index k = 0, df = 0;
  bool singular = false;  ///< Then the log-likelihood, BIC and ICL are NaN.
  /// A component has too few rows or values for its covariance. That counts as singular unless no fit is
  /// better.
  bool thin = false;
  double loglik = 0, bic = 0, icl = 0;
  Index iterations = 0;
  bool converged = false;
};

/// Where rows belong. A method leaves empty what it does not give.
struct Assignment {
  std::vector<Label> labels;
  std::vector<double> uncertainties, log_densities;
  std::vector<double> memberships;  ///< k for each row, if asked for.
};

struct GmmResult : GmmFit, Assignment {
  Mixture mixture;
  RowFrame frame;
  std::vector<GmmFit> fits;  ///< By k, and then by family.
  std::vector<Index> sizes;
  /// The first column that follows from those before it, which rules out every family that is not diagonal.
  std::optional<Index> dependent_column;
  std::string device;
};

/// Fits every family and k, and returns the best by BIC. Throws CellError for a constant column.
GmmResult gmm(Context& context, const Rows& data, const GmmOptions& options = {});

}  // namespace botrys
