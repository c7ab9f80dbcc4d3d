// The report. Of the table's cells it shows only the identifier and the columns in use.
#include <filesystem>

#include "host/plots/drawings.h"
#include "host/plots/page.h"
#include "host/plots/typical.h"

namespace botrys::plots {
namespace {

constexpr Index kMostClusters = 100, kMostListed = 60, kMostDropped = 10, kTableTraits = 12, kContrasts = 4,
                kTypical = 5;
constexpr double kLeastContrast = 0.3;

std::string sentence(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string contrast(const Trait& trait, const Trait::Cluster& own) {
  if (trait.categories.empty()) {
    return fmt::format("{} is {}: {} on average, against {} in all rows ({:+.1f} standard deviations)",
                       trait.name, own.score > 0 ? "high" : "low", trait.text(own.distinct),
                       trait.text(trait.overall), own.score);
  }
  const std::string category = trait.text(own.distinct, false);
  const std::string overall_rate = percent(trait.shares[own.distinct.category]);
  if (!trait.has_missing)
    return fmt::format("{} is {} in {} of its rows, against {} of all rows", trait.name, category,
                       percent(own.distinct.value), overall_rate);
  return fmt::format(
      "{} is {} in {} of its known values, against {} of all known values; it is missing in {} of the "
      "cluster's rows",
      trait.name, category, percent(own.distinct.value), overall_rate, percent(1 - own.present_fraction));
}

class Report {
 public:
  Report(Scene& scene, const RunRecord& record)
      : scene_(scene),
        data_(scene.data),
        record_(record),
        page_(fmt::format("Clusters of {}",
                          std::filesystem::path(data_.table->source()).filename().string())) {}

  std::string draw() {
    if (!scene_.has_clusters()) throw UsageError("a report needs clusters");
    describe_run();
    describe_input();
    describe_evidence();
    describe_clusters();
    if (has_input()) add_pictures();
    const Index k = scene_.groups() - (scene_.outliers < 0 ? 0 : 1);
    return page_.finish(fmt::format("{} in {}, by {}.", amount(data_.rows(), "row"), amount(k, "cluster"),
                                    scene_.findings.method));
  }

 private:
  bool has_input() const { return data_.values.cols() > 0; }

  // A plot that the data does not allow is replaced by the reason.
  void add_plot(PlotKind kind) {
    try {
      page_.add("<figure data-plot=\"{}\">{}</figure>\n", plot_kind_name(kind),
                plots::draw(scene_, kind, Medium::page));
    } catch (const CellError& error) {
      page_.aside(fmt::format("There is no {} plot: {}.", plot_kind_name(kind), data_.explain(error)));
    } catch (const InputError& error) {
      page_.aside(fmt::format("There is no {} plot: {}.", plot_kind_name(kind), error.what()));
    } catch (const MemoryError& error) {
      page_.aside(fmt::format("There is no {} plot: {}.", plot_kind_name(kind), error.what()));
    }
  }

  void describe_run() {
    page_.chapter("run", "What was run");
    page_.paragraph("To repeat it, run this command on the same input:");
    page_.add("<pre><code>{}</code></pre>\n", escaped(record_.command_line));
    Page::Rows rows{{"Version", fmt::format("botrys {}", version())}, {"Method", scene_.findings.method}};
    if (scene_.has_coordinates()) rows.push_back({"Metric", data_.metric.name()});
    for (const auto& [name, value] : record_.facts) rows.push_back({name, value});
    page_.table(rows, false);
  }

  void list_dropped_rows() {
    std::vector<std::string> places;
    for (Index r = 0, next = 0;
         r < data_.table->rows() && std::ssize(places) < std::min(kMostDropped, data_.rows_dropped()); ++r) {
      if (next < data_.rows() && data_.table_row(next) == r) {
        ++next;
        continue;
      }
      RowText text;
      data_.table->text(r, text);
      places.push_back(data_.table->place(r) +
                       (data_.id_column ? fmt::format(" ({})", text.cells[*data_.id_column]) : ""));
    }
    if (data_.rows_dropped() > kMostDropped)
      places.push_back(fmt::format("and {} more", fmt::group_digits(data_.rows_dropped() - kMostDropped)));
    page_.list(places);
  }

  std::string use_of(Index c, const ColumnRecipe* recipe) const {
    if (recipe != nullptr) {
      const ColumnScale& scale = recipe->scale;
      return fmt::format(
          "Used as {}{}{}{}", ColumnType{recipe->type}.name(),
          std::isnan(recipe->fill) || !scene_.traits()[recipe - data_.recipe.columns.data()].has_missing
              ? ""
              : "; missing cells filled",
          scale.is_identity() ? "" : fmt::format("; less {:.6g}, over {:.6g}", scale.location, scale.scale),
          data_.recipe.aceclus_means.empty() ? "" : "; then ACECLUS");
    }
    const Column& column = data_.table->columns()[c];
    return c == data_.id_column        ? "Left out: it names the rows"
           : c == data_.weights_column ? "Left out: it weights the rows"
           : column.name == data_.group_column && !scene_.findings.cluster_names.empty()
               ? "Left out: it holds the labels"
           : column.content == Column::Content::empty ? "Left out: it is empty"
           : column.content == Column::Content::text && !data_.metric.takes_categories()
               ? "Left out: it holds text"
               : "Left out: it was not chosen";
  }

  void describe_input() {
    page_.chapter("input", "Rows and columns");
    const Index dropped = data_.rows_dropped();
    page_.paragraph(dropped == 0
                        ? fmt::format("The input has {}, and none was left out.", amount(data_.rows(), "row"))
                        : fmt::format("{} of {} were used. Left out for a missing cell:",
                                      fmt::group_digits(data_.rows()), amount(data_.table->rows(), "row")));
    list_dropped_rows();
    const std::vector<Column>& columns = data_.table->columns();
    std::vector<const ColumnRecipe*> recipes(data_.recipe.columns.empty() ? 0 : columns.size());
    for (const ColumnRecipe& recipe : data_.recipe.columns) recipes[recipe.position] = &recipe;
    Page::Rows rows{{"Column", "Use"}};
    for (const bool used : {true, false}) {
      Index count = 0;
      for (Index c = 0; c < std::ssize(recipes); ++c) {
        if ((recipes[c] != nullptr) == used && ++count <= kMostListed)
          rows.push_back({columns[c].name, use_of(c, recipes[c])});
      }
      if (count > kMostListed)
        rows.push_back(
            {fmt::format("and {} more", fmt::group_digits(count - kMostListed)), used ? "Used" : "Left out"});
    }
    if (rows.size() > 1) page_.table(rows);
    if (!record_.notices.empty()) page_.paragraph("The run gave these notices:");
    page_.list(record_.notices);
  }

  void describe_evidence() {
    const Findings& findings = scene_.findings;
    page_.chapter("evidence", "How many clusters");
    page_.paragraph(findings.reason);
    if (findings.tree != nullptr) add_plot(PlotKind::dendrogram);
    if (findings.tree != nullptr && scene_.has_coordinates() &&
        std::ranges::count(data_.kinds, ColumnKind::nominal) == 0)
      add_plot(PlotKind::wgss);
    for (const Chart& chart : findings.charts)
      page_.add("<figure data-plot=\"{}\">{}</figure>\n", plot_kind_name(chart.kind),
                draw_chart(chart, scene_.subtitle()));
    if (!has_input() || scene_.largest_groups(3).size() < (scene_.outliers < 0 ? 2U : 3U)) return;
    add_plot(PlotKind::silhouette);
    page_.aside(
        "As a rule of thumb, an average width above 0.5 shows clear clusters, and one below 0.25 shows "
        "none.");
  }

  std::string weight_of(Label j) const {
    double own = 0, total = 0;
    for (std::size_t r = 0; r < data_.weights.size(); ++r)
      own += scene_.labels[r] == j ? data_.weights[r] : 0, total += data_.weights[r];
    return data_.weights.empty() ? "" : fmt::format("; {} of the weight", percent(own / total));
  }

  void describe_cluster(Label j, std::span<const Index> typical) {
    const Index style = scene_.style_of(j);
    page_.add(
        R"(<section id="cluster-{}"><h3><svg class="key" width="14" height="14"><path d="M7 7{}" fill="{}"/></svg>{}</h3>)",
        j, shape_of(style, 5), colour_of(style),
        escaped(fmt::format("{}: {} ({}{})", sentence(scene_.title_of(j)), amount(scene_.sizes[j], "row"),
                            percent(static_cast<double>(scene_.sizes[j]) / static_cast<double>(data_.rows())),
                            weight_of(j))));
    std::vector<const Trait*> traits = telling_traits(scene_.traits(), INT64_MAX);
    const auto strength = [&](const Trait* trait) {
      return std::isnan(trait->clusters[j].score) ? 0 : std::abs(trait->clusters[j].score);
    };
    std::ranges::stable_sort(traits, std::greater(), strength);
    traits.resize(std::min(std::ssize(traits), kTableTraits));
    std::vector<std::string> contrasts;
    for (const Trait* trait : traits) {
      if (std::ssize(contrasts) < kContrasts && strength(trait) >= kLeastContrast)
        contrasts.push_back(contrast(*trait, trait->clusters[j]));
    }
    if (!traits.empty())
      page_.paragraph(contrasts.empty() ? "No single column sets it apart." : "What sets it apart:");
    page_.list(contrasts);

    std::ranges::sort(traits);
    Page::Rows rows{{data_.id_column ? "Typical rows" : "Typical rows, by number"}};
    for (const Trait* trait : traits) rows[0].push_back(trait->name);
    RowText text;
    for (const Index row : typical) {
      rows.push_back({data_.row_name(row)});
      data_.table->text(data_.table_row(row), text);
      for (const Trait* trait : traits)
        rows.back().emplace_back(
            trait->column >= 0 ? std::string(text.cells[trait->column])
                               : trait->text({.value = data_.values.at(row, trait - scene_.traits().data()),
                                              .is_cell = true}));
    }
    for (const bool own : {true, false}) {
      if (!traits.empty()) rows.push_back({own ? "This cluster" : "All rows"});
      for (const Trait* trait : traits) {
        const Stand& stand = own ? trait->clusters[j].usual : trait->overall;
        rows.back().push_back(trait->text(stand) + (trait->categories.empty() && stand.spread > 0
                                                        ? "\u00a0±\u00a0" + trait->text({stand.spread})
                                                        : ""));
      }
    }
    if (!typical.empty()) page_.table(rows);
    page_.add("</section>\n");
  }

  void describe_clusters() {
    page_.chapter("clusters", "The clusters");
    const std::vector<Label> clusters = scene_.largest_groups(kMostClusters);
    const TypicalRows typical = has_input() ? typical_rows(scene_, clusters, kTypical)
                                            : TypicalRows{{clusters.size(), std::vector<Index>()}, ""};
    if (scene_.has_coordinates()) {
      add_plot(PlotKind::profiles);
      page_.aside(
          "Values are in the input's own units. Under the typical rows are the mean ± the standard "
          "deviation, or the most frequent category.");
    }
    if (!scene_.findings.caveat.empty()) page_.paragraph(scene_.findings.caveat);
    if (std::ranges::any_of(scene_.traits(), &Trait::has_missing))
      page_.paragraph("Means and percentages leave out missing cells.");
    if (!data_.weights.empty())
      page_.paragraph("Means, standard deviations and the shares of categories are weighted.");
    page_.aside(typical.rule);
    if (std::ssize(scene_.traits()) > kTableTraits)
      page_.aside(
          fmt::format("Each table has the {} columns in which its cluster stands out most.", kTableTraits));
    if (scene_.largest_groups(kMostClusters + 1).size() > clusters.size())
      page_.aside(fmt::format("Only the {} largest of {} are described.", kMostClusters,
                              amount(scene_.groups(), "cluster")));
    for (std::size_t i = 0; i < clusters.size(); ++i) describe_cluster(clusters[i], typical.rows[i]);
  }

  void add_pictures() {
    page_.chapter("pictures", "Pictures");
    page_.aside("Point at a marker to see its row.");
    add_plot(scene_.findings.mixture != nullptr ? PlotKind::ellipses : PlotKind::scatter);
    const Index measured = scene_.has_coordinates()
                               ? data_.values.cols() - std::ranges::count(data_.kinds, ColumnKind::nominal)
                               : 0;
    if (!scene_.has_coordinates() || data_.values.cols() > 2) add_plot(PlotKind::cube);
    if (measured > 2) add_plot(PlotKind::matrix);
    add_plot(PlotKind::heatmap);
  }

  Scene& scene_;
  const Dataset& data_;
  const RunRecord& record_;
  Page page_;
};

}  // namespace

std::string draw_report(Scene& scene, const RunRecord& record) { return Report(scene, record).draw(); }

}  // namespace botrys::plots
