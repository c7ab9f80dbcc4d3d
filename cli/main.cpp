#include <botrys/botrys.h>

#include <cstdlib>
#include <numeric>

#include "cli/commands.h"
#include "cli/pictures.h"
#include "cli/ranks.h"
#include "cli/signals.h"
#include "cli/terminal.h"

namespace {

constexpr int kFailed = 1, kBadUsage = 2;

// Under MPI, only the rank that failed first speaks.
int fail(const std::exception& error) {
  if (const auto* peer = dynamic_cast<const botrys::PeerError*>(&error))
    return peer->usage ? kBadUsage : kFailed;
  botrys::cli::print_error(dynamic_cast<const std::bad_alloc*>(&error) != nullptr
                               ? "out of memory: the system refused an allocation"
                               : error.what());
  return dynamic_cast<const botrys::UsageError*>(&error) != nullptr ? kBadUsage : kFailed;
}

using botrys::Index;

Index compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<Index> distances(b.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const char letter : a) {
    Index diagonal = distances[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const Index substitution = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal =
          std::exchange(distances[j], std::min({substitution, distances[j] + 1, distances[j - 1] + 1}));
    }
  }
  return distances.back();
}

// `arguments` exclude the program's name.
void check_command_name(const CLI::App& app, std::span<char* const> arguments) {
  const auto name =
      std::ranges::find_if(arguments, [](std::string_view argument) { return argument != "--mpi"; });
  if (name == arguments.end() || **name == '-') return;
  std::pair<Index, std::string> closest{INT64_MAX, ""};
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() == *name) return;
    closest = std::min(closest, {compute_edit_distance(CLI::detail::to_lower(*name), command->get_name()),
                                 command->get_name()});
  }
  const std::string suggestion =
      2 * closest.first <= std::ssize(closest.second) + 1 ? "; did you mean '" + closest.second + "'?" : "";
  throw botrys::UsageError("unknown command '" + std::string(*name) + "'" + suggestion + " (see --help)");
}

int run(int argc, char** argv) {
  CLI::App app("Fast, exact and reproducible cluster analysis.", "botrys");
  app.set_version_flag("--version", "botrys " + std::string(botrys::version()));
  app.require_subcommand(0, 1);
  app.footer(
      "Example:\n  botrys kmeans iris.csv -k 2..8 -o clustered.csv --report report.html\n\nRun 'botrys "
      "COMMAND --help' for a command's options.");
  using namespace botrys::cli;
  for (const auto add :
       {add_kmeans,  add_pam,        add_gmm,     add_fuzzy,   add_overlap,   add_hclust,     add_cut,
        add_predict, add_silhouette, add_project, add_compare, add_stability, add_distance,   add_standardize,
        add_aceclus, add_generate,   add_study,   add_bench,   add_devices,   add_completion, add_manual})
    add(app);
  add_mpi_flag(app)->group("");
  check_command_name(app, std::span(argv, argc).subspan(std::min(argc, 1)));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& success) {
    return is_first_rank() ? app.exit(success) : 0;
  } catch (const CLI::ParseError& error) {
    throw botrys::UsageError(std::string(error.what()) + " (see --help)");
  }
  if (!app.get_subcommands().empty()) return 0;
  if (is_first_rank()) std::fputs(app.help().c_str(), stderr);
  return kBadUsage;
}

}  // namespace

int main(int argc, char** argv) {
  const std::span<char* const> arguments(argv + std::min(argc, 1), argv + argc);
  botrys::cli::remember_command_line(arguments);
  botrys::cli::handle_signals();
  const auto command = [&] {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable any more.
    if (const char* target = std::getenv("BOTRYS_SIMD")) botrys::cap_simd(target);
    return run(argc, argv);
  };
  return botrys::cli::run_on_ranks(arguments, command, fail);
}
