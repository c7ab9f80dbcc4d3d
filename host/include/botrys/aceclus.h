// Approximate covariance estimation for clustering (Art, Gnanadesikan and Kettenring 1982), as SAS's ACECLUS
// does it.
#pragma once

#include <botrys/context.h>
#include <botrys/matrix.h>

#include <optional>
#include <span>

namespace botrys {

struct AceclusOptions {
  enum class Initial { full, diagonal, identity };
  double proportion = 0.02;
  std::optional<double> threshold{};  ///< In place of the proportion: the cutoff over the RMS distance.
  Initial initial = Initial::full;
  Index max_iterations = 10;
  double tolerance = 0.001;
  std::span<const double> weights{};  ///< A row counts as this many copies of itself.
};

struct AceclusResult {
  struct Iteration {
    double rms = 0, cutoff = 0, pairs = 0, change = 0;
  };
  double threshold = 0;
  std::vector<Iteration> history;
  bool converged = false;
  std::vector<double> means, eigenvalues;
  std::vector<double> within_covariance;  ///< Columns x columns.
  std::vector<double> coefficients;       ///< A row for each column, a column for each canonical variable.
  Matrix scores;                          ///< (x - means) * coefficients, in the data's precision.
  std::string device;
};

AceclusResult aceclus(Context& context, const AnyMatrixView& data, const AceclusOptions& options = {});

}  // namespace botrys
