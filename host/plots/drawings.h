// Each function draws one kind of plot, and returns its SVG.
#pragma once

#include "host/plots/scene.h"

namespace botrys::plots {

/// A page's plots name some rows under the pointer however many there are, and its 3-D view can be turned.
enum class Medium { file, page };

std::string draw_scatter(Scene& scene, std::optional<ProjectMethod> method, Medium medium);
std::string draw_ellipses(Scene& scene, Medium medium);
std::string draw_matrix(Scene& scene);
std::string draw_cube(Scene& scene, Medium medium);
std::string draw_profiles(Scene& scene);
std::string draw_silhouette(Scene& scene);
std::string draw_heatmap(Scene& scene);
std::string draw_dendrogram(const Scene& scene);

/// For the cuts of the tree near the one that was taken.
Chart wgss_of_cuts(const Scene& scene);

std::string draw(Scene& scene, PlotKind kind, Medium medium);

std::string draw_report(Scene& scene, const RunRecord& record);

}  // namespace botrys::plots
