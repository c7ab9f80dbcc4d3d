// `hclust` builds a tree and `cut` reads one. From there on they do the same.
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/silhouette_summary.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

struct HclustArguments {
  RunOptions run;
  InputOptions input;
  HclustOptions hclust;
  KRange k;
  std::optional<double> height;
  std::string saved_tree, tree_output;
  bool cophenetic = false;
  SilhouetteRequest silhouette;

  bool wants_silhouette() const { return silhouette.is_made() || k.is_range; }
};

struct Outcome {
  HclustResult fit{.tree = {}, .device = "cpu"};
  Cut cut;
  std::string reason;
  std::vector<ScoredCut> sweep;
  std::optional<SilhouetteResult> silhouette;
  std::optional<double> cophenetic;
};

void choose_cut(Session& session, const HclustArguments& arguments, Outcome& outcome) {
  const Tree& tree = outcome.fit.tree;
  const Dataset& data = session.dataset();
  const SilhouetteOptions widths{data.weights, arguments.silhouette.sample, arguments.run.seed};
  if (!arguments.k.is_range) {
    const Index k = arguments.k.first > 0 ? arguments.k.first : arguments.height ? 0 : outcome.fit.modes;
    outcome.cut = cut_tree(tree, {k > 0 ? std::optional(k) : std::nullopt, arguments.height});
    outcome.reason = arguments.k.first > 0 ? ""
                     : arguments.height    ? fmt::format(" at height {}", *arguments.height)
                     : k > 0               ? " into the modal clusters"
                                           : " at the largest drop";
    if (arguments.wants_silhouette())
      outcome.silhouette = silhouette(session.context(), data.pairs(), outcome.cut.labels, widths);
    return;
  }
  outcome.reason = " for the widest silhouette";
  CutSweep sweep =
      cut_sweep(session.context(), data.pairs(), tree, arguments.k.first, arguments.k.last, widths);
  outcome.sweep = std::move(sweep.cuts);
  outcome.cut = std::move(sweep.suggested);
  outcome.silhouette = std::move(sweep.silhouette);
}

std::string merge_table(const Outcome& outcome) {
  const Tree& tree = outcome.fit.tree;
  std::vector<std::vector<std::string>> rows{{"k", "next merge at", "of sizes"}};
  if (!outcome.sweep.empty()) rows[0].emplace_back("silhouette");
  const Index first = outcome.sweep.empty() ? std::max<Index>(2, outcome.cut.k - 4) : outcome.sweep[0].k;
  const Index last = outcome.sweep.empty() ? std::min(tree.leaves(), first + 8) : outcome.sweep.back().k;
  for (Index k = first; k <= last; ++k) {
    const Merge& merge = tree.merges[tree.leaves() - k];
    rows.push_back({std::to_string(k),
                    std::isinf(merge.height) ? "never" : fmt::format("{:.7g}", merge.height),
                    fmt::format("{} + {}", with_commas(tree.size_of(merge.left)),
                                with_commas(tree.size_of(merge.right)))});
    if (!outcome.sweep.empty())
      rows.back().push_back(fmt::format("{:.4f}", outcome.sweep[k - first].silhouette));
    if (k == outcome.cut.k) rows.back().emplace_back("<- cut");
  }
  return rows.size() > 1 ? aligned(rows) + "\n" : "";
}

std::string cluster_table(const Cut& cut, const Dataset& data) {
  constexpr Index kNamed = 5;
  std::vector<std::vector<std::string>> rows{{"cluster", "size", "first rows"}};
  for (Index j = 0; j < cut.k; ++j) rows.push_back({std::to_string(j), with_commas(cut.sizes[j]), ""});
  std::vector<Index> named(cut.k);
  for (Index r = 0; r < std::ssize(cut.labels); ++r) {
    const Index count = ++named[cut.labels[r]];
    if (count <= kNamed) rows[cut.labels[r] + 1][2] += (count > 1 ? ", " : "") + data.row_name(r);
  }
  return abridged(rows);
}

std::string summary(const Session& session, const Outcome& outcome, const HclustArguments& arguments) {
  const Dataset& data = session.dataset();
  const std::string neighbors =
      outcome.fit.neighbors > 0 ? fmt::format(", {} neighbours", outcome.fit.neighbors) : "";
  const std::string title =
      arguments.saved_tree.empty()
          ? fmt::format("Hierarchical clustering ({}, {}{}) of {}", linkage_name(arguments.hclust.linkage),
                        data.metric.name(), neighbors, session.shape())
          : fmt::format("A tree of {} rows", with_commas(data.rows()));
  std::string text = fmt::format("{}\n\n{}Cut{}: k = {}\n\n{}\n", title, merge_table(outcome), outcome.reason,
                                 outcome.cut.k, cluster_table(outcome.cut, data));
  if (outcome.silhouette) text += silhouette_text(*outcome.silhouette);
  if (outcome.cophenetic)
    text += "Cophenetic correlation: " +
            (std::isnan(*outcome.cophenetic) ? "undefined\n" : fmt::format("{:.6f}\n", *outcome.cophenetic));
  return text;
}

Json cut_json(const Cut& cut) {
  return {{"k", cut.k}, {"sizes", cut.sizes}, {"height_below", cut.below}, {"height_above", cut.above}};
}

Json to_json(const Outcome& outcome, const Dataset& data, const HclustArguments& arguments) {
  Json json = cut_json(outcome.cut);
  if (arguments.saved_tree.empty())
    json.update({{"linkage", linkage_name(arguments.hclust.linkage)}, {"metric", data.metric.name()}});
  if (outcome.fit.neighbors > 0) json["neighbors"] = outcome.fit.neighbors;
  if (outcome.fit.modes > 0) json["modes"] = outcome.fit.modes;
  if (outcome.cophenetic) json["cophenetic"] = *outcome.cophenetic;
  if (outcome.silhouette) json["silhouette"] = silhouette_json(*outcome.silhouette);
  for (const ScoredCut& cut : outcome.sweep) {
    json["sweep"].push_back(cut_json(cut));
    json["sweep"].back()["silhouette"] = cut.silhouette;
  }
  return json;
}

Findings findings_of(const Outcome& outcome, const HclustArguments& arguments) {
  Findings findings{
      .method = arguments.saved_tree.empty()
                    ? fmt::format("{} linkage", linkage_name(arguments.hclust.linkage))
                    : "a saved tree",
      .labels = outcome.cut.labels,
      .reason = fmt::format("The tree was cut{}, which gives k = {}.",
                            outcome.reason.empty() ? " as asked" : outcome.reason, outcome.cut.k),
      .tree = &outcome.fit.tree,
      .cut = &outcome.cut,
      .silhouette = outcome.silhouette ? &*outcome.silhouette : nullptr};
  if (!outcome.sweep.empty())
    findings.charts = {silhouette_chart(outcome.sweep, outcome.cut.k, &ScoredCut::silhouette)};
  return findings;
}

void read(Session& session, const HclustArguments& arguments, Tree& tree) {
  if (!arguments.saved_tree.empty())
    session.read_other([&] { tree = read_tree(session.context(), arguments.saved_tree); });
  if (arguments.input.path.empty())
    return session.set_dataset(numbered_rows(arguments.saved_tree, tree.leaves()));
  const Index rows = session.read(arguments.input).rows();
  if (!arguments.saved_tree.empty() && rows != tree.leaves()) {
    throw InputError(
        fmt::format("the tree has {} leaves, but {} rows of {} are in use; give the input options of the fit",
                    tree.leaves(), rows, arguments.input.path));
  }
  if (arguments.saved_tree.empty()) {
    session.check_scales(arguments.input);
  } else {
    session.compute([&] { check_leaf_order(session.context(), session.dataset().pairs(), tree); });
    session.context().report_notice(
        "a saved tree has no row names, so its leaves are matched to the rows by position");
  }
  if (arguments.k.last > rows)
    throw InputError(fmt::format("k is {}, but the number of rows is {}", arguments.k.last, rows));
}

void run(const HclustArguments& arguments) {
  if (arguments.wants_silhouette() && arguments.k.first == 1) throw UsageError("a silhouette needs k from 2");
  if (arguments.height && !(*arguments.height >= 0)) throw UsageError("--height takes a number from 0");
  if (arguments.input.path.empty() && (arguments.wants_silhouette() || arguments.cophenetic))
    throw UsageError("a silhouette, a range of k and --cophenetic need INPUT as well as the tree");
  if (!arguments.tree_output.empty()) check_tree_path(arguments.tree_output);
  check_pictures(arguments.run, arguments.input, true);
  Session session(arguments.saved_tree.empty() ? "hclust" : "cut", arguments.run);
  session.check_outputs({arguments.run.output, arguments.tree_output},
                        {arguments.input.path, arguments.saved_tree});
  Outcome outcome;
  read(session, arguments, outcome.fit.tree);
  const Dataset& data = session.dataset();
  HclustOptions options = arguments.hclust;
  options.weights = data.weights;
  if (arguments.saved_tree.empty())
    session.compute([&] { outcome.fit = hclust(session.context(), data.pairs(), options); });
  // The tree is safe even if the cut then fails.
  session.write(arguments.tree_output,
                [&] { write_tree(session.context(), arguments.tree_output, outcome.fit.tree, &data); });
  session.compute([&] {
    choose_cut(session, arguments, outcome);
    if (arguments.cophenetic)
      outcome.cophenetic = cophenetic_correlation(session.context(), data.pairs(), outcome.fit.tree);
  });
  if (arguments.cophenetic && !data.weights.empty())
    session.context().report_notice(
        "the cophenetic correlation counts each pair of rows once, whatever their weights");
  if (outcome.cut.above == 0)
    session.context().report_notice(
        fmt::format("a cut into {} clusters parts rows that are at distance 0", outcome.cut.k));
  session.write(arguments.run.output,
                [&] { write_labels(session.context(), arguments.run.output, data, outcome.cut.labels); });
  illustrate(session, outcome.fit.device, [&] { return findings_of(outcome, arguments); });
  session.finish(
      outcome.fit.device, [&] { return to_json(outcome, data, arguments); },
      [&] { return summary(session, outcome, arguments); });
}

void add_cut_options(CLI::App& command, const std::shared_ptr<HclustArguments>& arguments) {
  CLI::Option* k = add_k_option(command, arguments->k);
  command
      .add_option("--height", arguments->height, "Cut at this height (without it or -k, at the largest drop)")
      ->type_name("H")
      ->excludes(k);
  command.add_option("--tree", arguments->tree_output, ".npy or .csv: SciPy's linkage matrix; .nwk: Newick")
      ->type_name("FILE");
  command.add_flag("--cophenetic", arguments->cophenetic, "Also report the cophenetic correlation");
  add_silhouette_options(command, arguments->silhouette);
  add_input_options(command, arguments->input);
  add_picture_options(command, arguments->run, cluster_plots({PlotKind::dendrogram, PlotKind::wgss}));
  add_run_options(command, arguments->run, "The input's rows with a cluster column; .npy: the labels alone");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace

void add_hclust(CLI::App& app) {
  const auto arguments = std::make_shared<HclustArguments>();
  CLI::App& command = *app.add_subcommand("hclust", "Build a tree of nested clusters, and cut it");
  add_linkage_option(command, arguments->hclust.linkage);
  add_count(command, "--neighbors", arguments->hclust.neighbors, 2,
            "For the density linkages, the row included (1.5 log2 n)");
  add_cut_options(command, arguments);
  command.footer(
      "Examples:\n  botrys hclust states.csv --standardize std --linkage ward -k 4 --plot "
      "dendrogram=tree.svg\n  botrys hclust cities.csv --distances --linkage average --tree cities.nwk");
}

void add_cut(CLI::App& app) {
  const auto arguments = std::make_shared<HclustArguments>();
  CLI::App& command = *app.add_subcommand("cut", "Cut a saved tree again");
  command.add_option("TREE", arguments->saved_tree, "A linkage matrix from hclust --tree or from SciPy")
      ->type_name("")
      ->required();
  add_cut_options(command, arguments);
  command.get_option("INPUT")->required(false)->description(
      "The table that the tree was built from (optional)");
  command.footer(
      "Examples:\n  botrys hclust iris.csv --tree tree.npy\n  botrys cut tree.npy iris.csv --height 3 -o "
      "clustered.csv");
}

}  // namespace botrys::cli
