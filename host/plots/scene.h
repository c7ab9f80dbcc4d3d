// A run's findings, and what its plots share: the clusters, the views of the rows, and the columns' traits.
#pragma once

#include <botrys/plot.h>

#include <algorithm>
#include <map>

#include "host/plots/figure.h"
#include "host/plots/traits.h"
#include "host/runtime.h"

namespace botrys::plots {

/// One coordinate of every row: a column of a matrix, in the user's units.
struct Coordinate {
  std::string name;
  Matrix values;  ///< With no rows, the coordinate is the row's number.
  Index column = 0;
  ColumnScale scale{};
  Range range{};
  Range limits{-HUGE_VAL, HUGE_VAL};  ///< A row beyond them is pinned to them.
  std::vector<Index> pinned{};

  double operator()(Index row) const {
    return values.rows() == 0
               ? static_cast<double>(row)
               : std::clamp(scale.location + scale.scale * values.at(row, column), limits.low, limits.high);
  }
};

struct View {
  std::vector<Coordinate> axes;
  const Projection* projection = nullptr;  ///< Null if the axes are columns.
  std::string title, note;
};

}  // namespace botrys::plots

namespace botrys {

class Scene {
 public:
  Scene(Context& owner, const Dataset& dataset, Findings found, ViewOptions chosen);

  Runtime& runtime() const { return context.runtime(); }
  bool has_clusters() const { return !findings.labels.empty(); }
  bool has_coordinates() const;

  /// Rows in no cluster are the last group.
  Index groups() const { return std::ssize(sizes); }
  Index style_of(Label group) const { return group == outliers ? -1 : group; }
  std::string name_of(Label group) const;

  /// "cluster 2", or a name that the user gave.
  std::string title_of(Label group) const;

  /// A row's name and its cluster's.
  std::string hint_for(Index row) const;

  /// The groups that have rows, in order; of too many, the largest, with a note.
  std::vector<Label> largest_groups(Index most, plots::Figure* figure = nullptr) const;

  std::string subtitle() const;
  plots::Figure figure(std::string_view title, double width = plots::kWidth) const;

  /// Or a note, if there are more clusters than styles.
  void add_legend(plots::Figure& figure, bool with_shapes) const;

  /// At most `dims` axes.
  plots::View view(Index dims, std::optional<ProjectMethod> method = std::nullopt);

  /// The columns that were asked for, or else those that part the clusters best.
  plots::View column_view(Index most);

  /// Shortens each axis on which a few far rows would squeeze all others, and says so in the view's note.
  void pin_far_rows(plots::View& view) const;

  const SilhouetteResult& silhouette();
  const std::vector<plots::Trait>& traits();

  Context& context;
  const Dataset& data;
  const Findings findings;
  const ViewOptions options;
  std::vector<Label> labels;
  std::vector<Index> sizes;
  Label outliers = -1;

 private:
  const Projection& projection(ProjectMethod method);
  plots::Coordinate column(Index c) const;
  plots::Coordinate measured(plots::Coordinate coordinate) const;

  std::map<ProjectMethod, Projection> projections_;
  std::optional<SilhouetteResult> silhouette_;
  std::optional<std::vector<plots::Trait>> traits_;
};

}  // namespace botrys
