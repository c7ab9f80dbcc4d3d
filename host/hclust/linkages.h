// The linkages that need no clusters to be searched. Each gives its edges in the order of merging.
#pragma once

#include "host/hclust/search.h"

namespace botrys {

/// Any of the seven plain linkages, on the CPU, if the points are few enough to need no search.
std::optional<std::vector<Edge>> dense_edges(LinkagePoints& points);

/// Whether each column has so few distinct values, in a sample, that many distances are equal.
bool is_prone_to_ties(const Matrix& values);

/// Whether dense_edges would tabulate the distances in float64, given the memory.
bool has_float64_dense_table(const LinkagePoints& points);

/// The minimum spanning tree of the points.
std::vector<Edge> single_edges(LinkageSearch& search);

/// A sum of weights counts as K from this share of it on.
inline constexpr double kNearlyAll = 1 - 1e-10;

struct DensityEdges {
  std::vector<Edge> edges;  ///< Of all rows, copies too.
  Index modes = 0;
};

/// A row's density is the weight within its radius, over the radius to the power `dimension`.
DensityEdges density_edges(LinkageSearch& search, const HclustOptions& options, double dimension);

/// Of all rows.
std::vector<Edge> divisive_edges(Runtime& runtime, const Features& features, std::string& device);

}  // namespace botrys
