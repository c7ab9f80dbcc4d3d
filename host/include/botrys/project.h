// Rows as coordinates in a few dimensions. docs/plots.md defines the results.
#pragma once

#include <botrys/distance.h>

namespace botrys {

enum class ProjectMethod { pca, canonical, mds };

/// From "pca", "canonical" or "mds".
ProjectMethod parse_project_method(std::string_view text);
std::string_view project_method_name(ProjectMethod method);

struct ProjectOptions {
  ProjectMethod method = ProjectMethod::pca;
  Index dims = 2;                     ///< There are fewer if the data has fewer.
  std::span<const Label> labels{};    ///< For canonical discriminants: each row's group, from 0.
  std::span<const double> weights{};  ///< A row counts as this many copies of itself.
  /// The rows that set the axes of PCA or MDS. 0: all, but for MDS on more than 2,000 rows from 1,000 down to
  /// 200.
  Index landmarks = 0;
  std::uint64_t seed = 0;
  bool standardize = false;  ///< For PCA: each column is first divided by its standard deviation.
};

struct Projection {
  ProjectMethod method = ProjectMethod::pca;
  Matrix coordinates;
  std::vector<double> eigenvalues;      ///< One for each axis, falling.
  std::vector<double> shares;           ///< Each over the sum of all eigenvalues. MDS has none.
  std::vector<double> all_eigenvalues;  ///< Empty unless the whole problem was solved, as a small one is.
  /// Unless the axes came from distances, the coordinates are (x - means) * coefficients.
  std::vector<double> means, coefficients;
  Index landmarks = 0;  ///< 0 if the result is exact.
  std::string device = "cpu";

  /// Such as "pc1", "can1" or "mds1".
  std::string axis_name(Index axis) const;
};

/// The largest coefficient of each axis is positive; for axes from distances, the largest coordinate.
Projection project(Context& context, const PairData& data, const ProjectOptions& options = {});

}  // namespace botrys
