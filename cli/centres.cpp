#include "cli/centres.h"

#include <fmt/format.h>

#include <filesystem>

#include "cli/pictures.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

// Empty if `--init` names a file.
std::optional<KMeansInit> parse_init(const CentreArguments& arguments) {
  const std::string init = CLI::detail::to_lower(arguments.init);
  for (const auto& [name, value] : get_init_names()) {
    if (init == name) return value;
  }
  return init == "k-means++" ? std::optional(KMeansInit::kmeans_plus_plus) : std::nullopt;
}

bool has_start_file(const CentreArguments& arguments) { return !parse_init(arguments); }

// Enough digits to tell the centres apart, even far from the origin.
int digits_for(std::span<const double> centres, Index column, Index cols) {
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (Index i = column; i < std::ssize(centres); i += cols)
    low = std::min(low, centres[i]), high = std::max(high, centres[i]);
  const double largest = std::max(std::abs(low), std::abs(high));
  const double hidden = high > low ? std::log10(largest / (high - low)) : 0;
  return static_cast<int>(
      std::clamp(std::max(hidden + 4, largest < 1e10 ? std::log10(largest) + 1 : 0), 5.0, 15.0));
}

}  // namespace

std::vector<std::pair<std::string, KMeansInit>> get_init_names() {
  return {{"auto", KMeansInit::automatic},
          {"kmeans++", KMeansInit::kmeans_plus_plus},
          {"minibatch", KMeansInit::minibatch},
          {"random", KMeansInit::random}};
}

void add_centre_options(CLI::App& command, CentreArguments& arguments, const std::string& tolerance_help) {
  KMeansOptions& options = arguments.kmeans;
  add_k_option(command, arguments.k);
  command.add_option("--init", arguments.init, "How to start; a file holds one centre a row (auto)")
      ->type_name("auto|kmeans++|minibatch|random|FILE");
  add_count(command, "--restarts", options.restarts, 1,
            "Starts to try (10 on small data, down to 1 on large)");
  add_count(command, "--max-iter", options.max_iterations, 0, "Most iterations for each start (1000)");
  command.add_option("--tol", options.tolerance, tolerance_help)->type_name("X");
}

void require_coordinates(const SelectOptions& select, std::string_view method) {
  if (select.structure > SelectOptions::Structure::coordinates)
    throw UsageError(fmt::format("{} needs coordinates, not distances", method));
  if (select.missing == Missing::pairwise)
    throw UsageError(fmt::format("{} needs whole rows; give --missing drop, mean or median", method));
}

void check_centre_arguments(const CentreArguments& arguments, std::string_view method) {
  const SelectOptions& select = arguments.input.select;
  require_coordinates(select, method);
  if (select.metric.kind != Metric::Kind::euclidean && select.metric.kind != Metric::Kind::cosine)
    throw UsageError(fmt::format("{} takes the metric euclidean or cosine", method));
  check_pictures(arguments.run, arguments.input, arguments.k.is_range);
  const bool given = has_start_file(arguments);
  if (arguments.k.first == 0 && !given)
    throw UsageError("-k is required: a number of clusters, or a range such as 2..10");
  std::error_code error;
  if (given && !std::filesystem::exists(arguments.init, error) &&
      arguments.init.find_first_of("./-") == std::string::npos)
    throw UsageError(
        fmt::format("--init takes auto, kmeans++, minibatch, random or a file, not '{}'", arguments.init));
}

KMeansOptions read_for_centres(Session& session, const CentreArguments& arguments,
                               const std::vector<std::string>& outputs, Matrix& start, bool only_rows) {
  const bool given = has_start_file(arguments);
  session.check_outputs(outputs, {arguments.input.path, given ? arguments.init : ""});
  const Dataset& data = session.read(arguments.input, only_rows);
  session.check_scales(arguments.input);
  KMeansOptions options = arguments.kmeans;
  options.k = arguments.k.first;
  options.cosine = arguments.input.select.metric.kind == Metric::Kind::cosine;
  options.seed = arguments.run.seed;
  options.checkpoint = arguments.run.checkpoint;
  options.weights = data.weights;
  options.init = parse_init(arguments).value_or(KMeansInit::automatic);
  if (given) {
    start = select_like(session.context(), *Table::open(session.context(), arguments.init), data);
    options.start = start.view;
    if (options.k == 0) options.k = start.rows();
  }
  return options;
}

std::string centre_table(std::span<const double> centres, std::span<const Index> sizes,
                         const std::vector<std::string>& names, std::span<const double> weights) {
  const Index cols = std::ssize(names), k = std::ssize(sizes);
  std::vector<std::vector<std::string>> rows{{"cluster", "size"}};
  if (!weights.empty()) rows[0].emplace_back("weight");
  for (Index j = 0; j < k; ++j) {
    rows.push_back({std::to_string(j), with_commas(sizes[j])});
    if (!weights.empty()) rows.back().push_back(fmt::format("{:.4f}", weights[j]));
  }
  rows[0].insert(rows[0].end(), names.begin(), names.end());
  for (Index c = 0; c < std::min<Index>(cols, kMostColumns); ++c) {
    const int digits = digits_for(centres, c, cols);
    for (Index j = 0; j < k; ++j)
      rows[j + 1].push_back(fmt::format("{:.{}g}", centres[j * cols + c], digits));
  }
  return abridged(rows);
}

}  // namespace botrys::cli
