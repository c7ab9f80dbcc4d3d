// The rows of a scene on a plane of pixels: as markers if they are few, and otherwise counted in cells.
#pragma once

#include <functional>

#include "host/plots/scene.h"

namespace botrys::plots {

inline constexpr Index kMostMarkers = 4000;

struct Spot {
  float x, y;  ///< NaN leaves the row out.
};

std::vector<Spot> spots_of(const Scene& scene, const std::function<Spot(Index)>& place);

double marker_radius(Index count);

/// Each names its row under the pointer, if `named`. `attributes` may be null.
void draw_markers(Figure& figure, const Scene& scene, std::span<const Spot> spots,
                  std::span<const Index> rows, double radius, bool named,
                  const std::function<std::string(Index)>& attributes = nullptr);

/// A ring around each row that one of these axes has pinned, where there is room. `attributes` may be null.
void ring_pinned_rows(Figure& figure, const Scene& scene, std::span<const Coordinate> axes,
                      std::span<const Spot> spots,
                      const std::function<std::string(Index)>& attributes = nullptr);

/// The spots must lie within the box that has these corners.
void draw_cells(Figure& figure, const Scene& scene, std::span<const Spot> spots, Spot low, Spot high);

/// What draw_cells leaves out.
std::string cells_note(const Scene& scene);

/// Each cluster's name at its middle, where there is room. `attributes` may be null.
void name_clusters(Figure& figure, const Scene& scene, std::span<const Spot> spots, Range across,
                   const std::function<std::string(Index)>& attributes = nullptr);

/// Runs of equal cells as strokes, in a grid of `width` columns. A negative cell is empty, and `paint` gives
/// the others' attributes.
void draw_grid(Figure& figure, std::span<const int> cells, Index width, Spot corner, double size,
               const std::function<std::string(int)>& paint);

/// All rows, or a seeded sample of them.
std::vector<Index> marked_rows(const Scene& scene, Index most);

}  // namespace botrys::plots
