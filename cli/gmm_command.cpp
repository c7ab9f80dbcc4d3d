#include <fmt/format.h>

#include "cli/centres.h"
#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

// Past this many values, diagonal covariances are given only as their variances.
constexpr Index kMostExpanded = 1 << 24;

struct GmmArguments {
  RunOptions run;
  InputOptions input;
  GmmOptions gmm;
  KRange k;
  std::vector<std::string> models;
  std::string init_labels, memberships, scores;
};

// A row for each family and a column for each k.
std::string criterion_table(const GmmResult& result, bool by_icl) {
  if (result.fits.size() == 1) return "";
  const Index families = std::ranges::count(result.fits, result.fits[0].k, &GmmFit::k),
              ks = std::ssize(result.fits) / families;
  const auto value = [&](const GmmFit& fit) { return by_icl ? fit.icl : fit.bic; };
  const int decimals = std::abs(value(result)) < 1e5 ? 1 : 0;
  std::string text;
  for (Index first = 0; first < ks; first += 10) {
    std::vector<std::vector<std::string>> rows(families + 1);
    rows[0].emplace_back(by_icl ? "ICL" : "BIC");
    for (Index f = 0; f < families; ++f)
      rows[f + 1].push_back(result.fits[f].family.name(result.mixture.cols));
    for (Index i = first * families; i < std::min(first + 10, ks) * families; ++i) {
      const GmmFit& fit = result.fits[i];
      if (i % families == 0) rows[0].push_back(fmt::format("k = {} ", fit.k));
      const bool best = fit.k == result.k && fit.family == result.family;
      rows[i % families + 1].push_back(
          fit.singular ? (fit.thin ? "thin " : "singular ")
                       : fmt::format("{:.{}f}{}", value(fit), decimals, best ? '*' : ' '));
    }
    text += aligned(rows) + "\n";
  }
  if (std::ranges::any_of(result.fits, [](const GmmFit& fit) { return fit.thin && fit.singular; }))
    text += "thin: singular in effect, as a component has too few rows or values for its covariance.\n\n";
  return text;
}

std::string describe(Family family, Index cols) {
  const auto word = [](char letter) { return letter == 'E' ? "equal" : "varying"; };
  if (cols == 1) return fmt::format("{} variance", word(family.volume));
  if (family.shape == 'I') return fmt::format("spherical, {} volume", word(family.volume));
  const std::string both = fmt::format("{} volume, {} shape", word(family.volume), word(family.shape));
  return family.is_diagonal() ? "diagonal, " + both
                              : fmt::format("{}, {} orientation", both, word(family.orientation));
}

std::string summary(const Session& session, const GmmResult& result, const GmmArguments& arguments) {
  const Mixture& mixture = result.mixture;
  return fmt::format(
      "Gaussian mixture on {}\n\n{}Model: {} ({}), k = {}\n\n{}\nLog-likelihood: {:.4f}, with {} parameters\n"
      "BIC: {:.4f}\nICL: {:.4f}\nIterations: {} ({})\n",
      session.shape(), criterion_table(result, arguments.gmm.by_icl), result.family.name(mixture.cols),
      describe(result.family, mixture.cols), result.k,
      centre_table(mixture.means, result.sizes, session.dataset().names, mixture.weights), result.loglik,
      with_commas(result.df), result.bic, result.icl, result.iterations,
      result.converged ? "converged" : "stopped at --max-iter");
}

Json fit_json(const GmmFit& fit, Index cols) {
  return {{"k", fit.k},
          {"model", fit.family.name(cols)},
          {"loglik", fit.loglik},
          {"df", fit.df},
          {"bic", fit.bic},
          {"icl", fit.icl},
          {"iterations", fit.iterations},
          {"converged", fit.converged}};
}

Json to_json(const GmmResult& result, const GmmArguments& arguments) {
  const Mixture& mixture = result.mixture;
  const Index d = mixture.cols;
  Json json = fit_json(result, d);
  json.update(
      {{"sizes", result.sizes}, {"weights", mixture.weights}, {"means", json_rows(mixture.means, d)}});
  if (mixture.family.is_diagonal()) json["variances"] = json_rows(mixture.covariances, d);
  for (Index j = 0; j < mixture.k && (!mixture.family.is_diagonal() || mixture.k * d * d <= kMostExpanded);
       ++j) {
    std::vector<double> matrix(d * d);
    for (Index i = 0; i < d * d; ++i) matrix[i] = mixture.covariance(j, i / d, i % d);
    json["covariances"].push_back(json_rows(matrix, d));
  }
  json["seed"] = arguments.run.seed;
  for (const GmmFit& fit : result.fits) {
    json["sweep"].push_back(fit_json(fit, d));
    json["sweep"].back().update({{"singular", fit.singular}, {"thin", fit.thin}});
  }
  return json;
}

Findings findings_of(const GmmResult& result, bool by_icl) {
  const std::string criterion = by_icl ? "ICL" : "BIC", family = result.family.name(result.mixture.cols);
  const auto value = [&](const GmmFit& fit) { return fit.singular ? NAN : by_icl ? fit.icl : fit.bic; };
  Chart chart{PlotKind::bic,
              criterion + " by family and k",
              "Number of components, k",
              criterion + " (higher is better)",
              {},
              {{result.k, value(result)}}};
  chart.near_top = true;
  for (const GmmFit& fit : result.fits) {
    const std::string name = fit.family.name(result.mixture.cols);
    auto curve = std::ranges::find(chart.curves, name, &Curve::name);
    if (curve == chart.curves.end()) curve = chart.curves.insert(curve, {name});
    curve->x.push_back(static_cast<double>(fit.k));
    curve->y.push_back(value(fit));
  }
  const auto singular = std::ranges::count(result.fits, true, &GmmFit::singular);
  chart.note = fmt::format(
      "Its family is {}.{}", family,
      singular > 0 ? fmt::format(" Singular fits are left out: {} of {}.", singular, result.fits.size())
                   : "");
  const std::string model =
      fmt::format("{} ({}) with k = {}", family, describe(result.family, result.mixture.cols), result.k);
  return {
      .method = fmt::format("Gaussian mixture ({})", family),
      .labels = result.labels,
      .reason = result.fits.size() > 1
                    ? fmt::format("Of {} fits, {} has the highest {}, {:.1f}.", result.fits.size(), model,
                                  criterion, value(result))
                    : fmt::format(
                          "{} was given, not chosen. To weigh it against others, leave out -k and --models.",
                          model),
      .charts = {chart},
      .mixture = &result.mixture};
}

void run(GmmArguments& arguments) {
  SelectOptions& select = arguments.input.select;
  require_coordinates(select, "a mixture");
  if (select.metric.kind != Metric::Kind::euclidean) throw UsageError("a mixture takes no metric");
  GmmOptions options = arguments.gmm;
  options.families = families_named(arguments.models);
  check_pictures(arguments.run, arguments.input, false);
  Session session("gmm", arguments.run);
  session.check_outputs({arguments.run.output, arguments.memberships, arguments.scores},
                        {arguments.input.path, arguments.init_labels});
  if (!arguments.init_labels.empty())
    session.read_other([&] { select.group_table = Table::open(session.context(), arguments.init_labels); });
  const Dataset& data = session.read(arguments.input, true);
  const Index groups = std::ssize(data.group_names);
  if (groups > 0 && arguments.k.first > 0 && (arguments.k.first != groups || arguments.k.last != groups))
    throw InputError(fmt::format("{} has {} different labels, which fixes k; leave -k out",
                                 arguments.init_labels, groups));
  if (arguments.k.first > 0) options.first_k = arguments.k.first, options.last_k = arguments.k.last;
  options.start = data.groups;
  options.memberships = !arguments.memberships.empty();
  options.seed = arguments.run.seed;
  options.scores = !arguments.scores.empty();
  options.checkpoint = arguments.run.checkpoint;
  options.weights = data.weights;

  GmmResult result;
  session.compute([&] { result = gmm(session.context(), data.as_rows(), options); });
  if (result.dependent_column) {
    session.context().report_notice(
        data.explain(CellError(-1, *result.dependent_column,
                               "it follows from the columns before it, so only the diagonal models fit")));
  }
  Context& context = session.context();
  session.write(arguments.run.output,
                [&] { write_labels(context, arguments.run.output, data, result.labels); });
  session.write(arguments.memberships,
                [&] { write_memberships(context, arguments.memberships, data, result.memberships); });
  session.write(arguments.scores, [&] { write_scores(context, arguments.scores, data, result); });
  save(session, [&] { return model_of(result); });
  illustrate(session, result.device, [&] { return findings_of(result, options.by_icl); });
  session.finish(
      result.device, [&] { return to_json(result, arguments); },
      [&] { return summary(session, result, arguments); });
}

}  // namespace

void add_gmm(CLI::App& app) {
  const auto arguments = std::make_shared<GmmArguments>();
  GmmOptions& options = arguments->gmm;
  CLI::App& command = *app.add_subcommand("gmm", "Fit Gaussian mixtures, and choose the best by BIC");
  add_k_option(command, arguments->k)
      ->description("The number of components, or a range to choose from (1..9)");
  command
      .add_option("--models", arguments->models,
                  "Of EII VII EEI VEI EVI VVI EEE VEE EVE VVE EEV VEV EVV VVV;\nE and V for one column (all)")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("A,B");
  command
      .add_option("--init-labels", arguments->init_labels,
                  "A label for each row; the first step is an M-step on them")
      ->type_name("FILE");
  add_count(command, "--restarts", options.restarts, 1,
            "Starts for each model and k (a few, and more for the best)");
  add_count(command, "--max-iter", options.max_iterations, 1, "Most iterations for each fit (1000)");
  command
      .add_option(
          "--tol", options.tolerance,
          "Stop once a row's log-likelihood changes by at most this\n(1e-5, and 1e-7 for the best fits)")
      ->type_name("X");
  command
      .add_option("--prior", options.prior, "Regularize each covariance with this many imaginary rows (0)")
      ->type_name("ROWS");
  add_choice(command, "--choose", options.by_icl, {{"bic", false}, {"icl", true}},
             "What picks the model (bic)");
  command.add_option("--memberships", arguments->memberships, "Write each row's k probabilities")
      ->type_name("FILE");
  command.add_option("--scores", arguments->scores, "Write each row's cluster, uncertainty and log-density")
      ->type_name("FILE");
  add_input_options(command, arguments->input);
  add_picture_options(command, arguments->run, cluster_plots({PlotKind::bic, PlotKind::ellipses}));
  add_model_option(command, arguments->run);
  add_checkpoint_option(command, arguments->run);
  add_run_options(command, arguments->run, "The input's rows with a cluster column; .npy: the labels alone");
  command.footer(
      "Examples:\n  botrys gmm iris.csv -o clustered.csv --plot bic=bic.svg --plot ellipses=fit.svg\n  "
      "botrys gmm iris.csv -k 3 --models VVV --memberships p.csv");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
