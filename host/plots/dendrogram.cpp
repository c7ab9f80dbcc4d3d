// A tree from left to right, with its cut. Of a large tree only the last merges are drawn.
#include <numeric>

#include "host/plots/drawings.h"

namespace botrys::plots {
namespace {

constexpr Index kMostTips = 160, kUsualTips = 48;
constexpr double kTipNameWidth = 260, kTipStrip = 8;
constexpr Label kMixed = -1;

class Dendrogram {
 public:
  explicit Dendrogram(const Scene& scene)
      : scene_(scene),
        tree_(*scene.findings.tree),
        cut_(*scene.findings.cut),
        leaves_(tree_.leaves()),
        count_(leaves_ <= kMostTips ? leaves_ : std::clamp(cut_.k + cut_.k / 4, kUsualTips, kMostTips)),
        first_drawn_(2 * leaves_ - count_),
        clusters_(cut_.labels),
        figure_(scene.figure("Dendrogram")) {
    for (const Merge& merge : tree_.merges)
      clusters_.push_back(clusters_[merge.left] == clusters_[merge.right] ? clusters_[merge.left] : kMixed);
    for (std::vector<Index> stack{2 * leaves_ - 2}; !stack.empty();) {
      const Index node = stack.back();
      stack.pop_back();
      if (height_of(node) < HUGE_VAL) heights_.add(height_of(node));
      unconnected_ = unconnected_ || std::isinf(height_of(node));
      node < first_drawn_
          ? tips_.push_back(node)
          : static_cast<void>(stack.insert(stack.end(), {merge_of(node).right, merge_of(node).left}));
    }
    heights_ = {0, heights_.high > 0 ? heights_.high : 1};
  }

  std::string draw() {
    if (cut_.k <= kColours) scene_.add_legend(figure_, false);
    double names = 0, labels = 0;
    for (const Index tip : tips_)
      names = std::max(names, std::min(kTipNameWidth, text_width(name_of(tip), 10)));
    if (cut_.k > 1) labels = text_width(std::to_string(cut_.k), 10) + 6;
    const double step = count_ > 30 ? 12 : 20, top = figure_.top() + 18,
                 bottom = top + step * static_cast<double>(count_) + 4;
    const Axis x({0, heights_.high * (unconnected_ ? 1.12 : 1.02)}, kMargin + labels + kTipStrip + names + 12,
                 kWidth - 2 * kMargin);
    figure_.horizontal_axis(x, top, bottom, "Height of the merge");
    for (Index i = 0; i < count_; ++i)
      draw_tip(x, tips_[i], top + step * (static_cast<double>(i) + 0.5), step);
    draw_strips(kMargin + labels, top, step);
    for (Index node = first_drawn_; node < 2 * leaves_ - 1; ++node) {
      const Merge& merge = merge_of(node);
      const double at = place(x, node), a = middles_[merge.left], b = middles_[merge.right];
      middles_[node] = (a + b) / 2;
      const std::string_view dashes = std::isinf(merge.height) ? kDashed : "";
      for (const Index child : {merge.left, merge.right}) {
        const std::array<std::pair<double, double>, 3> corner{
            {{place(x, child), middles_[child]}, {at, middles_[child]}, {at, middles_[node]}}};
        figure_.path(corner, clusters_[node] == kMixed ? kFaintInk : colour_of(clusters_[node]), dashes);
      }
    }
    draw_cut(x, top, bottom);
    if (count_ < leaves_)
      figure_.note(
          fmt::format("Only the last {} of {} are drawn. A wedge stands for the rows below it, and reaches "
                      "to its own height.",
                      count_ - 1, amount(leaves_ - 1, "merge")));
    if (cut_.k > count_)
      figure_.note("The cut lies lower than these merges; a grey wedge holds several clusters.");
    if (unconnected_)
      figure_.note("Dashed branches join parts that no neighbours connect; they have no height.");
    return figure_.finish();
  }

 private:
  const Merge& merge_of(Index node) const { return tree_.merges[node - leaves_]; }
  double height_of(Index node) const { return node < leaves_ ? 0 : merge_of(node).height; }
  double place(const Axis& x, Index node) const { return std::min(x(height_of(node)), x.to()); }

  std::string name_of(Index node) const {
    if (node >= leaves_) return amount(tree_.size_of(node), "row");
    return (scene_.data.id_column || count_ == leaves_ ? "" : "row ") + scene_.data.row_name(node);
  }

  void draw_tip(const Axis& x, Index node, double y, double step) {
    middles_[node] = y;
    figure_.text(x.from() - 6, y, name_of(node), {10, Anchor::end, kTipNameWidth});
    if (node < leaves_) return;
    figure_.add(R"(<path d="M{:.1f} {:.1f}V{:.1f}L{:.1f} {:.1f}z" fill="{}" fill-opacity=".6"/>)", x.from(),
                y - step * 0.42, y + step * 0.42, place(x, node), y, colour_of(clusters_[node]));
  }

  void draw_strips(double left, double top, double step) {
    for (Index first = 0, end = 0; first < count_ && cut_.k > 1; first = end) {
      const Label j = clusters_[tips_[first]];
      while (end < count_ && clusters_[tips_[end]] == j) ++end;
      if (j == kMixed) continue;
      const double from = top + step * static_cast<double>(first),
                   length = step * static_cast<double>(end - first);
      figure_.box(left, from + 1, kTipStrip, length - 2, colour_of(j));
      figure_.text(left - 4, from + length / 2, std::to_string(j), {10, Anchor::end});
    }
  }

  void draw_cut(const Axis& x, double top, double bottom) {
    if (cut_.k == 1) return;
    if (cut_.above < cut_.below)
      return figure_.note(
          "Some merges lie lower than earlier ones, so no one height gives this cut; the colours show it.");
    const double at = (x(cut_.below) + std::min(x(cut_.above), x.to())) / 2;
    const std::string label = fmt::format("cut into {}", cut_.k);
    figure_.line(at, top - 4, at, bottom, kInk, kDashed);
    figure_.text(std::min(at, kWidth - text_width(label, kTickSize) / 2), top - 12, label,
                 {.anchor = Anchor::middle});
    if (cut_.k > kColours)
      figure_.note(
          fmt::format("The numbers on the left are the clusters. Colours repeat after {}.", kColours));
  }

  const Scene& scene_;
  const Tree& tree_;
  const Cut& cut_;
  Index leaves_, count_, first_drawn_;
  std::vector<Label> clusters_;  // Of each node.
  Figure figure_;
  std::vector<Index> tips_;
  std::map<Index, double> middles_;
  Range heights_;
  bool unconnected_ = false;
};

}  // namespace

std::string draw_dendrogram(const Scene& scene) {
  if (scene.findings.tree == nullptr) throw UsageError("a dendrogram needs a tree");
  return Dendrogram(scene).draw();
}

Chart wgss_of_cuts(const Scene& scene) {
  if (!scene.has_coordinates() || std::ranges::count(scene.data.kinds, ColumnKind::nominal) > 0)
    throw UsageError("WGSS needs measurements, not distances or categories");
  const Tree& tree = *scene.findings.tree;
  const Index taken = scene.findings.cut->k,
              parts = 1 + std::ranges::count(tree.merges, HUGE_VAL, &Merge::height);
  Chart chart{PlotKind::wgss, "Within-group sum of squares", "Number of clusters, k", "WGSS", {{"WGSS"}}};
  for (Index k = std::max<Index>(1, taken - 6); k <= std::min(tree.leaves(), std::max<Index>(10, taken + 4));
       ++k) {
    if (k > 1 && k < parts) continue;
    const std::vector<double> squares = group_means(scene.runtime(), scene.data.values.view,
                                                    {scene.data.weights, cut_tree(tree, {k}).labels, k})
                                            .squares;
    chart.curves[0].x.push_back(static_cast<double>(k));
    chart.curves[0].y.push_back(std::accumulate(squares.begin(), squares.end(), 0.0));
    if (k == taken) chart.chosen = {k, chart.curves[0].y.back()};
  }
  return chart;
}

}  // namespace botrys::plots
