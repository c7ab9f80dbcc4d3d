#include "cli/pictures.h"

#include <fmt/ranges.h>

#include "cli/ranks.h"

namespace botrys::cli {
namespace {

constexpr const char* kGroup = "Pictures and models";

std::string& command_line() {
  static std::string line = "botrys";
  return line;
}

// As a POSIX shell reads it.
std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=/.,:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string names_of(const std::vector<PlotKind>& kinds, std::string_view separator) {
  std::vector<std::string_view> names(kinds.size());
  std::ranges::transform(kinds, names.begin(), plot_kind_name);
  return fmt::format("{}", fmt::join(names, separator));
}

}  // namespace

void remember_command_line(std::span<char* const> arguments) {
  for (const char* argument : arguments) command_line() += " " + shell_word(argument);
}

std::vector<PlotKind> cluster_plots(std::initializer_list<PlotKind> own) {
  using enum PlotKind;
  std::vector<PlotKind> kinds = own;
  kinds.insert(kinds.end(), {silhouette, profiles, scatter, matrix, cube, heatmap, pca, canonical, mds});
  return kinds;
}

void add_plot_option(CLI::App& command, RunOptions& options, const std::vector<PlotKind>& kinds) {
  const auto store = [&options, kinds, name = command.get_name()](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const std::size_t equals = text.find('=');
      const bool bare =
          equals == std::string::npos && kinds.size() == 1 && text.find('.') != std::string::npos;
      if (!bare && (equals == std::string::npos || equals + 1 == text.size()))
        throw UsageError(fmt::format("--plot takes KIND=FILE.svg, not '{}'; {} draws {}", text, name,
                                     names_of(kinds, ", ")));
      const PlotKind kind = bare ? kinds[0] : parse_plot_kind(text.substr(0, equals));
      if (std::ranges::find(kinds, kind) == kinds.end())
        throw UsageError(
            fmt::format("{} has no plot {}; it draws {}", name, plot_kind_name(kind), names_of(kinds, ", ")));
      options.plots.emplace_back(kind, text.substr(equals + 1));
    }
  };
  std::string help = "Draw " + names_of(kinds, ", ");
  if (help.size() > 60) help[help.rfind(' ', 60)] = '\n';
  command.add_option_function<std::vector<std::string>>("--plot", store, help)
      ->allow_extra_args(false)
      ->type_name("KIND=FILE.svg")
      ->group(kGroup);
}

void add_picture_options(CLI::App& command, RunOptions& options, const std::vector<PlotKind>& kinds,
                         bool with_report) {
  add_plot_option(command, options, kinds);
  CLI::Option* axes =
      command.add_option("--axes", options.view.columns, "The columns for scatter, ellipses, 3d and matrix")
          ->allow_extra_args(false)
          ->delimiter(',')
          ->type_name("A,B")
          ->group(kGroup);
  if (!with_report) return;
  add_choice(
      command, "--view", options.view.method,
      {{"pca", ProjectMethod::pca}, {"canonical", ProjectMethod::canonical}, {"mds", ProjectMethod::mds}},
      "Or the projection for them (the columns if they are few;\npca for Euclidean distances; else mds)")
      ->excludes(axes)
      ->group(kGroup);
  command.add_option("--report", options.report, "Write one page that explains the result")
      ->type_name("FILE.html")
      ->group(kGroup);
}

void add_model_option(CLI::App& command, RunOptions& options) {
  command.add_option("--save-model", options.model, "Save the fit and its preprocessing, for botrys predict")
      ->type_name("FILE")
      ->group(kGroup);
}

void check_pictures(const RunOptions& options, const InputOptions& input, bool has_sweep) {
  using enum PlotKind;
  const bool distances = input.select.structure > SelectOptions::Structure::coordinates;
  if (!options.model.empty() && (distances || input.transpose))
    throw UsageError(
        "--save-model needs rows of coordinates; it cannot go with --distances, --similarities or "
        "--transpose");
  if ((options.view.method || !options.view.columns.empty()) && options.plots.empty() &&
      options.report.empty())
    throw UsageError("--axes and --view need --plot or --report");
  for (const auto& [kind, path] : options.plots) {
    if (kind == wgss && !has_sweep)
      throw UsageError("the plot wgss compares several k; give a range, such as -k 1..10");
    if (distances && (kind == profiles || kind == matrix || kind == pca || kind == canonical))
      throw UsageError(fmt::format("the plot {} needs coordinates, not distances", plot_kind_name(kind)));
  }
}

std::string reason_for_k(const KRange& range, Index k, std::string_view rule) {
  if (range.is_range)
    return fmt::format("Of k from {} to {}, k = {} was taken, {}", range.first, range.last, k, rule);
  return fmt::format(
      "k = {} was given, not chosen. To weigh it against others, give a range such as -k 2..{}.", k,
      std::max<Index>(10, k + 5));
}

void illustrate(Session& session, const std::string& device, const std::function<Findings()>& findings) {
  const RunOptions& options = session.options();
  if ((options.plots.empty() && options.report.empty()) || !is_first_rank()) return;
  ViewOptions view = options.view;
  view.seed = options.seed;
  Illustrator illustrator(session.context(), session.dataset(), findings(), view);
  const RunRecord record{
      command_line(), {{"Device", device}, {"Seed", std::to_string(options.seed)}}, session.notices()};
  session.write(options.report, [&] { illustrator.write_report(options.report, record); });
  for (const auto& plot : options.plots)
    session.write(plot.second, [&] { illustrator.write_plot(plot.second, plot.first); });
}

void save(Session& session, const std::function<Model()>& model) {
  session.write(session.options().model, [&] {
    Model whole = model();
    whole.recipe = session.dataset().recipe;
    save_model(session.options().model, whole);
  });
}

}  // namespace botrys::cli
