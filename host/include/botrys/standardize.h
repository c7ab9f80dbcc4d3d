// Standardizing columns as SAS's STDIZE does: z = (x - location) / scale. docs/standardize.md has the
// methods.
#pragma once

#include <botrys/context.h>
#include <botrys/matrix.h>

#include <span>

namespace botrys {

struct ScaleMethod {
  enum class Kind {
    none,
    mean,
    median,
    sum,
    euclen,
    ustd,
    std,
    range,
    midrange,
    maxabs,
    iqr,
    mad,
    abw,
    ahuber,
    awave,
    agk,
    spacing,
    l,
    in
  };
  Kind kind = Kind::std;
  double parameter = 0;
  std::string file{};  ///< For `in`.

  /// From a name such as "range", "abw:4" or "in:stats.csv".
  static ScaleMethod parse(std::string_view text);
};

struct ColumnScale {
  double location = 0;
  double scale = 1;
  bool degenerate = false;  ///< The method gave no positive scale, so it is 1.

  bool is_identity() const { return location == 0 && scale == 1; }
};

/// A scale for each column of each group.
struct Scaling {
  Index cols = 0;
  std::vector<ColumnScale> scales;  ///< By group, then by column.

  ColumnScale& at(Index group, Index col) { return scales[group * cols + col]; }
  const ColumnScale& at(Index group, Index col) const { return scales[group * cols + col]; }
};

/// `methods` has one for each column; `none` and `in` leave the identity. NaN is skipped. `groups` is empty,
/// or gives each row's group from 0.
Scaling fit_scaling(Context& context, const AnyMatrixView& data, std::span<const ScaleMethod> methods,
                    std::span<const double> weights = {}, std::span<const Label> groups = {});

enum class Direction { forward, inverse };

Matrix apply_scaling(Context& context, const AnyMatrixView& data, const Scaling& scaling,
                     std::span<const Label> groups = {}, Direction direction = Direction::forward);

}  // namespace botrys
