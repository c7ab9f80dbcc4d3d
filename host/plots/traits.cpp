#include "host/plots/traits.h"

#include <fmt/format.h>

#include <map>

#include "host/plots/markup.h"
#include "host/prepare/categories.h"

namespace botrys::plots {
namespace {

struct Pooled {
  double mass = 0, mean = 0, within = 0, between = 0;

  double separation() const { return between > 0 ? between / (within + between) : 0; }
};

Pooled pool(const GroupMeans& means, Index k, Index cols, Index c) {
  Pooled all;
  for (Index i = c; i < k * cols; i += cols) {
    if (means.masses[i] == 0) continue;
    const double gap = means.means[i] - all.mean, share = means.masses[i] / (all.mass + means.masses[i]);
    all.within += means.squares[i];
    all.between += gap * gap * share * all.mass;
    all.mean += gap * share;
    all.mass += means.masses[i];
  }
  return all;
}

double deviation(double squares, double mass) { return std::sqrt(squares / (mass > 1 ? mass - 1 : mass)); }

// By the rows of a matrix. A row that was dropped is in group k.
struct Rows {
  Index k;
  std::vector<Label> labels;
  std::vector<double> weights;
  std::vector<Index> medoids;

  RowGroups groups() const { return {weights, labels, k + 1}; }
};

Rows in_table(const Dataset& data, const Rows& own) {
  const Index count = data.table->rows();
  Rows rows{own.k, std::vector<Label>(count, static_cast<Label>(own.k)),
            std::vector<double>(own.weights.empty() ? 0 : count), own.medoids};
  for (Index r = 0; r < std::ssize(own.labels); ++r) rows.labels[data.table_row(r)] = own.labels[r];
  for (Index r = 0; r < std::ssize(own.weights); ++r) rows.weights[data.table_row(r)] = own.weights[r];
  for (Index& row : rows.medoids) row = data.table_row(row);
  return rows;
}

void describe_measurements(Runtime& runtime, const Matrix& values, const Rows& rows,
                           std::span<Trait* const> traits) {
  const GroupMeans means = group_means(runtime, values.view, rows.groups());
  for (Index c = 0, cols = values.cols(); c < cols; ++c) {
    Trait& trait = *traits[c];
    const Pooled all = pool(means, rows.k, cols, c);
    trait.overall = {all.mean, deviation(all.within + all.between, all.mass)};
    trait.separation = all.separation();
    for (Index r = 0;
         r < values.rows() && !trait.has_missing && all.mass != static_cast<double>(values.rows()); ++r)
      trait.has_missing = rows.labels[r] != rows.k && std::isnan(values.at(r, c));
    const auto score = [&](const Stand& stand) {
      return trait.overall.spread > 0 ? (stand.value - all.mean) / trait.overall.spread : 0;
    };
    for (Index j = 0, i = c; j < rows.k; ++j, i += cols) {
      const Stand own{means.masses[i] > 0 ? means.means[i] : NAN,
                      deviation(means.squares[i], means.masses[i])};
      const Stand shown =
          rows.medoids.empty() ? own : Stand{.value = values.at(rows.medoids[j], c), .is_cell = true};
      trait.clusters.push_back({own, own, shown, score(own), score(shown)});
    }
  }
}

void describe_categories(Categories categories, const Rows& rows, Trait& trait) {
  const RowGroups groups = rows.groups();
  std::vector<std::map<Label, double>> tallies(rows.k);
  std::vector<double> masses(rows.k);
  std::vector<double> missing_masses(rows.k);
  double total = 0;
  trait.shares.resize(categories.names.size());
  for (Index r = 0; r < std::ssize(rows.labels); ++r) {
    const Label j = rows.labels[r], code = categories.codes[r];
    if (j != rows.k && code < 0) {
      missing_masses[j] += groups.weight(r);
      trait.has_missing = true;
    }
    if (j == rows.k || code < 0 || groups.weight(r) == 0) continue;
    for (double* sum : {&tallies[j][code], &masses[j], &trait.shares[code], &total}) *sum += groups.weight(r);
  }
  for (Label code = 0; code < std::ssize(trait.shares); ++code) {
    if (!((trait.shares[code] /= total) <= trait.overall.value))
      trait.overall = {trait.shares[code], 0, code};
  }
  const auto score = [&](const Stand& stand) {
    const double p = stand.category < 0 ? 0 : trait.shares[stand.category];
    return p > 0 && p < 1 ? (stand.value - p) / std::sqrt(p * (1 - p)) : 0;
  };
  for (Index j = 0; j < rows.k; ++j) {
    Trait::Cluster& cluster = trait.clusters.emplace_back();
    if (missing_masses[j] > 0) cluster.present_fraction = masses[j] / (masses[j] + missing_masses[j]);
    const Label own = rows.medoids.empty() ? -1 : categories.codes[rows.medoids[j]];
    for (const auto& [code, mass] : tallies[j]) {
      const Stand stand{mass / masses[j], 0, code};
      if (!(stand.value <= cluster.usual.value)) cluster.usual = stand;
      if (cluster.distinct.category < 0 || score(stand) > cluster.score)
        cluster.distinct = stand, cluster.score = score(stand);
      if (code == own) cluster.shown = stand;
    }
    if (rows.medoids.empty()) cluster.shown = cluster.usual;
    cluster.shown_score = score(cluster.shown);
    trait.separation += masses[j] > 0 ? masses[j] / total * cluster.score * cluster.score : 0;
  }
  trait.categories = std::move(categories.names);
}

}  // namespace

std::string Trait::text(const Stand& stand, bool with_share) const {
  // A value that is small beside the column's spread keeps two digits, unless it is only rounding error.
  const double step =
      std::min(overall.spread / 20, std::max(std::abs(stand.value) / 10, 1e-7 * overall.spread));
  if (stand.category < 0) return rounded(stand.value, stand.is_cell ? 0 : step);
  return with_share ? fmt::format("{} ({})", categories[stand.category], percent(stand.value))
                    : categories[stand.category];
}

std::vector<Trait> traits_of(Context& context, const Dataset& data, std::span<const Label> labels, Index k,
                             std::span<const Index> medoids) {
  const std::vector<ColumnRecipe>& recipes = data.recipe.columns;
  std::vector<Trait> traits(recipes.empty() ? data.names.size() : recipes.size());
  std::vector<Trait*> measured, coded;
  std::vector<Index> measured_columns, coded_columns;
  for (std::size_t c = 0; c < traits.size(); ++c) {
    traits[c].name = recipes.empty() ? data.names[c] : recipes[c].name;
    const bool words = !recipes.empty() &&
                       (!recipes[c].categories.empty() || recipes[c].type == ColumnType::Kind::asymmetric);
    (words ? coded : measured).push_back(&traits[c]);
    if (!recipes.empty())
      (words ? coded_columns : measured_columns).push_back(traits[c].column = recipes[c].position);
  }
  Rows rows{k, {labels.begin(), labels.end()}, data.weights, {medoids.begin(), medoids.end()}};
  if (recipes.empty()) return describe_measurements(context.runtime(), data.values, rows, measured), traits;
  rows = in_table(data, rows);
  if (!measured.empty())
    describe_measurements(context.runtime(),
                          data.table->numbers(context, measured_columns, Precision::automatic), rows,
                          measured);
  std::vector<Categories> categories = read_categories(context.runtime(), *data.table, coded_columns);
  context.runtime().pool().parallel_for(std::ssize(coded), 1, [&](Index i, Index, int) {
    describe_categories(std::move(categories[i]), rows, *coded[i]);
  });
  return traits;
}

std::vector<double> separations(const GroupMeans& means, Index k) {
  std::vector<double> shares(means.means.size() / k);
  for (Index c = 0; c < std::ssize(shares); ++c)
    shares[c] = pool(means, k, std::ssize(shares), c).separation();
  return shares;
}

std::vector<const Trait*> telling_traits(std::span<const Trait> traits, Index most) {
  std::vector<const Trait*> chosen;
  for (const Trait& trait : traits) chosen.push_back(&trait);
  std::ranges::stable_sort(chosen, std::greater(), &Trait::separation);
  chosen.resize(std::min(std::ssize(chosen), most));
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace botrys::plots
