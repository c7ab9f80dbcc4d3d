#include "host/plots/scene.h"

#include <filesystem>
#include <numeric>
#include <set>

#include "host/labels.h"
#include "host/matrices.h"
#include "host/moments.h"
#include "host/prepare/missing.h"
#include "host/text.h"
#include "kernels/cpu/select.h"

namespace botrys {

using namespace plots;

namespace {

// The work that one plot may take, in products of two values.
constexpr double kPlotWork = 2e10;

// Of one column of one pair, against a Euclidean one.
double relative_cost(const Metric& metric) {
  if (metric.kind == Metric::Kind::minkowski && metric.power != 1 && metric.power != 2)
    return metric.power == std::floor(metric.power) ? 20 : 120;
  return metric.kind == Metric::Kind::canberra || metric.kind == Metric::Kind::gower ? 3 : 1;
}

// How many rows can each be measured against all.
Index affordable_rows(const Dataset& data, double per_pair) {
  const double cols = data.metric.kind == Metric::Kind::given ? 1 : static_cast<double>(data.values.cols());
  return static_cast<Index>(
      kPlotWork / (static_cast<double>(data.rows()) * (cols * relative_cost(data.metric) + per_pair)));
}

std::string landmark_note(const Projection& projection, Index rows) {
  if (projection.landmarks == 0) return "";
  const std::string all = amount(rows, "row"),
                    some = fmt::format("{}", fmt::group_digits(projection.landmarks));
  return projection.method == ProjectMethod::mds
             ? fmt::format("Approximate: all {} are placed by their distances to {} of them, the landmarks.",
                           all, some)
             : fmt::format("All {} are placed on the axes of a sample of {}.", all, some);
}

// The middle 98% of the values, with those up to its length beyond it.
Range range_of_most(std::span<const double> values) {
  const Index few = std::max<Index>(1, std::ssize(values) / 100);
  const Range middle{kernels::nth_and_next(values, few).first,
                     kernels::nth_and_next(values, std::ssize(values) - 1 - few).first};
  Range most;
  for (const double value : values) {
    if (value >= middle.low - middle.span() && value <= middle.high + middle.span()) most.add(value);
  }
  return most;
}

void pin_far_values(Coordinate& axis, Index rows) {
  constexpr Index kFewestRows = 40;
  constexpr double kMostSqueeze = 4, kGap = 0.05;
  std::vector<double> values;
  values.reserve(rows);
  for (Index r = 0; r < rows; ++r) {
    if (const double value = axis(r); !std::isnan(value)) values.push_back(value);
  }
  if (std::ssize(values) < kFewestRows) return;
  const Range most = range_of_most(values);
  if (!(most.span() > 0 && axis.range.span() > kMostSqueeze * most.span())) return;
  const Range limits{std::max(axis.range.low, most.low - kGap * most.span()),
                     std::min(axis.range.high, most.high + kGap * most.span())};
  for (Index r = 0; r < rows; ++r) {
    if (axis(r) < limits.low || axis(r) > limits.high) axis.pinned.push_back(r);
  }
  axis.range = axis.limits = limits;
}

}  // namespace

Scene::Scene(Context& owner, const Dataset& dataset, Findings found, ViewOptions chosen)
    : context(owner),
      data(dataset),
      findings(std::move(found)),
      options(std::move(chosen)),
      labels(findings.labels.begin(), findings.labels.end()) {
  if (labels.empty()) labels.resize(data.rows());
  if (std::ssize(labels) != data.rows() || labels.empty())
    throw UsageError("there must be one label for each row of the dataset");
  if ((findings.tree != nullptr) != (findings.cut != nullptr))
    throw UsageError("a tree must come with its cut");
  const auto [least, most] = std::ranges::minmax(labels);
  const Index k = std::max({Index{most} + 1, std::ssize(findings.cluster_names),
                            findings.mixture != nullptr ? findings.mixture->k : 0});
  if (least < 0) outliers = static_cast<Label>(k);
  for (Label& label : labels) label = label < 0 ? outliers : label;
  sizes = cluster_sizes(labels, k + (least < 0 ? 1 : 0));
}

bool Scene::has_coordinates() const {
  return data.metric.kind != Metric::Kind::given && data.values.cols() > 0;
}

std::string Scene::name_of(Label group) const {
  return group == outliers                            ? "none"
         : group < std::ssize(findings.cluster_names) ? findings.cluster_names[group]
                                                      : std::to_string(group);
}

std::string Scene::title_of(Label group) const {
  return group == outliers ? "no cluster"
                           : (findings.cluster_names.empty() ? "cluster " : "") + name_of(group);
}

std::string Scene::hint_for(Index row) const {
  return (data.id_column ? "" : "row ") + data.row_name(row) +
         (has_clusters() ? fmt::format(" ({})", title_of(labels[row])) : "");
}

std::vector<Label> Scene::largest_groups(Index most, Figure* figure) const {
  std::vector<Label> shown;
  for (Label j = 0; j < groups(); ++j) {
    if (sizes[j] > 0) shown.push_back(j);
  }
  if (std::ssize(shown) <= most) return shown;
  if (figure != nullptr)
    figure->note(
        fmt::format("Only the {} largest of {} are shown.", most, amount(std::ssize(shown), "cluster")));
  std::ranges::stable_sort(shown, std::greater(), [&](Label j) { return sizes[j]; });
  shown.resize(most);
  std::ranges::sort(shown);
  return shown;
}

std::string Scene::subtitle() const {
  const std::string file = fitted(std::filesystem::path(data.table->source()).filename().string(), 12, 280);
  return fmt::format("{} · {} · {}{}", file, findings.method, amount(data.rows(), "row"),
                     has_clusters() ? fmt::format(" · k = {}", groups() - (outliers < 0 ? 0 : 1)) : "");
}

Figure Scene::figure(std::string_view title, double width) const {
  Figure made(title, subtitle(), width);
  if (!findings.caveat.empty()) made.note(findings.caveat);
  return made;
}

void Scene::add_legend(Figure& figure, bool with_shapes) const {
  if (!has_clusters()) return;
  const Index styles = with_shapes ? kStyles : kColours;
  if (groups() - (outliers < 0 ? 0 : 1) > styles)
    return figure.note(fmt::format("Colours repeat after {} clusters.", kColours));
  std::vector<LegendEntry> entries(groups());
  for (Label j = 0; j < groups(); ++j) entries[j] = {name_of(j), style_of(j)};
  figure.legend(findings.cluster_names.empty() || data.group_column.empty() ? "Cluster" : data.group_column,
                entries, with_shapes);
}

Coordinate Scene::measured(Coordinate coordinate) const {
  for (Index r = 0, rows = data.rows(); r < rows; ++r) coordinate.range.add(coordinate(r));
  return coordinate;
}

Coordinate Scene::column(Index c) const {
  Coordinate coordinate{data.names[c], data.values, c};
  if (data.columns.empty() || data.recipe.columns.empty()) return measured(coordinate);
  using Type = ColumnType::Kind;
  const ColumnRecipe& recipe = data.recipe.columns[c];
  coordinate.scale = recipe.scale;
  coordinate.name += recipe.type == Type::ratio     ? " (log)"
                     : recipe.type == Type::rank    ? " (rank)"
                     : recipe.type == Type::ordinal ? " (level)"
                                                    : "";
  return measured(coordinate);
}

View Scene::column_view(Index most) {
  if (!has_coordinates()) throw UsageError("this plot needs coordinates, not distances");
  std::vector<Index> chosen;
  for (const std::string& name : options.columns) {
    auto found = std::ranges::find(data.names, name);
    if (found == data.names.end())
      found = std::ranges::find_if(data.names, [&](auto& own) { return equal_ignoring_case(own, name); });
    if (found == data.names.end() || data.kinds[found - data.names.begin()] == ColumnKind::nominal)
      throw UsageError(fmt::format("cannot plot {}: it is not a measurement among {}", quote(name),
                                   quote_list(data.names)));
    chosen.push_back(found - data.names.begin());
  }
  for (Index c = 0; c < data.values.cols() && options.columns.empty(); ++c) {
    if (data.kinds[c] != ColumnKind::nominal) chosen.push_back(c);
  }
  View view{{}, nullptr, "Rows by column", ""};
  if (std::ssize(chosen) > most && options.columns.empty()) {
    view.note =
        fmt::format("These are the {} of {} that {}.", most, amount(std::ssize(chosen), "measured column"),
                    has_clusters() ? "part the clusters best" : "come first");
    const std::vector<double> parted =
        separations(group_means(runtime(), data.values.view, {data.weights, labels, groups()}), groups());
    std::ranges::stable_sort(chosen, std::greater(), [&](Index c) { return parted[c]; });
    std::sort(chosen.begin(), chosen.begin() + most);
  }
  if (std::ssize(options.columns) > most)
    view.note = fmt::format("These are the first {} of the columns that were named.", most);
  chosen.resize(std::min(std::ssize(chosen), most));
  for (const Index c : chosen) view.axes.push_back(column(c));
  return view;
}

const Projection& Scene::projection(ProjectMethod method) {
  if (findings.projection != nullptr && findings.projection->method == method) return *findings.projection;
  if (projections_.contains(method)) return projections_.at(method);
  const auto cols = static_cast<double>(data.values.cols());
  const auto affordable =
      std::max<Index>(2000, static_cast<Index>(kPlotWork / (cols * std::min(cols, 2048.0))));
  const Index few = std::max<Index>(40, affordable_rows(data, 10));
  const Index landmarks = method == ProjectMethod::pca ? affordable
                          : method == ProjectMethod::mds && few < 200 && few < data.rows() &&
                                  data.metric.kind != Metric::Kind::euclidean
                              ? few
                              : 0;
  if (method != ProjectMethod::mds && has_coordinates() && has_missing(runtime(), data.values.view))
    throw InputError(fmt::format("{} needs whole rows; draw mds, or give --missing drop, mean or median",
                                 project_method_name(method)));
  if (method == ProjectMethod::canonical && !has_clusters())
    throw UsageError("canonical discriminants need labels");
  return projections_[method] =
             project(context, data.pairs(),
                     {method, 3, labels, data.weights, landmarks, options.seed, findings.mixture != nullptr});
}

View Scene::view(Index dims, std::optional<ProjectMethod> method) {
  if (!method && !options.columns.empty() && (dims < 3 || options.columns.size() > 2))
    return column_view(dims);
  if (!method) method = findings.projection != nullptr ? findings.projection->method : options.method;
  if (!method) {
    const bool plain = has_coordinates() &&
                       std::ranges::count(data.kinds, ColumnKind::interval) == data.values.cols() &&
                       !has_missing(runtime(), data.values.view);
    if (plain && data.values.cols() <= dims) return column_view(dims);
    method = plain && data.metric.kind <= Metric::Kind::sqeuclidean ? ProjectMethod::pca : ProjectMethod::mds;
  }
  const Projection& found = projection(*method);
  const auto place = static_cast<std::size_t>(*method);
  View view{{},
            &found,
            std::array{"Principal components", "Canonical discriminants", "Classical MDS"}.at(place),
            landmark_note(found, data.rows())};
  if (*method == ProjectMethod::mds && data.metric.kind != Metric::Kind::given)
    view.title += fmt::format(" of {} distances", data.metric.name());
  if (*method == ProjectMethod::pca && findings.mixture != nullptr)
    view.note = "The axes are those of the standardized columns. " + view.note;
  for (Index axis = 0; axis < std::min(dims, found.coordinates.cols()); ++axis) {
    const std::string share =
        *method == ProjectMethod::mds
            ? ""
            : fmt::format(" ({} of {})", percent(found.shares[axis]), place == 0 ? "variance" : "separation");
    view.axes.push_back(
        measured({fmt::format("{} {}{}", std::array{"PC", "Can", "MDS"}.at(place), axis + 1, share),
                  found.coordinates, axis}));
  }
  return view;
}

void Scene::pin_far_rows(View& view) const {
  runtime().pool().parallel_for(std::ssize(view.axes), 1,
                                [&](Index i, Index, int) { pin_far_values(view.axes[i], data.rows()); });
  std::set<Index> rows;
  for (const Coordinate& axis : view.axes) rows.insert(axis.pinned.begin(), axis.pinned.end());
  if (rows.empty()) return;
  view.note = fmt::format("Beyond the end of an axis, and drawn there in a ring: {}. {}",
                          amount(std::ssize(rows), "row"), view.note);
}

const SilhouetteResult& Scene::silhouette() {
  if (findings.silhouette != nullptr && !findings.silhouette->widths.empty()) return *findings.silhouette;
  if (silhouette_) return *silhouette_;
  const Runtime::Alone alone(runtime());
  const Index sample = std::max<Index>(96, affordable_rows(data, 6));
  std::vector<double> weights = data.weights;
  std::vector<Label> own = labels;
  if (outliers >= 0 && weights.empty()) weights.assign(labels.size(), 1);
  for (std::size_t r = 0; r < own.size() && outliers >= 0; ++r) {
    if (own[r] == outliers) own[r] = 0, weights[r] = 0;
  }
  return silhouette_.emplace(botrys::silhouette(context, data.pairs(), own,
                                                {weights, sample < data.rows() ? sample : 0, options.seed}));
}

const std::vector<Trait>& Scene::traits() {
  if (!traits_)
    traits_ = has_coordinates() ? traits_of(context, data, labels, groups(), findings.medoids)
                                : std::vector<Trait>();
  return *traits_;
}

}  // namespace botrys
