// The options that several commands share.
#pragma once

#include <botrys/botrys.h>

#include <CLI/CLI.hpp>
#include <map>

namespace botrys::cli {

struct RunOptions {
  ContextOptions context;
  std::uint64_t seed = 0;
  bool json = false;
  bool quiet = false;
  std::string output, report, model, checkpoint;
  std::vector<std::pair<PlotKind, std::string>> plots;
  ViewOptions view;
};

struct InputOptions {
  std::string path, second_path;
  ReadOptions read;
  SelectOptions select;
  std::optional<StandardizeOptions> standardize;
  std::optional<AceclusOptions> aceclus;
  bool transpose = false;
};

/// A number of clusters, or a range of them.
struct KRange {
  Index first = 0, last = 0;
  bool is_range = false;
};

void add_run_options(CLI::App& command, RunOptions& options, const std::string& output_help);
/// run_on_ranks has read it from the arguments before they are parsed.
CLI::Option* add_mpi_flag(CLI::App& command);
void add_input_options(CLI::App& command, InputOptions& options);
void add_checkpoint_option(CLI::App& command, RunOptions& options);
void add_read_options(CLI::App& command, ReadOptions& read);
CLI::Option* add_linkage_option(CLI::App& command, Linkage& linkage);
CLI::Option* add_standardize_option(CLI::App& command, const std::string& name,
                                    std::optional<StandardizeOptions>& options, const std::string& help);
CLI::Option* add_k_option(CLI::App& command, KRange& range);
CLI::Option* add_precision_option(CLI::App& command, Precision& precision, const std::string& help);

const std::vector<std::pair<std::string, PamAlgorithm>>& pam_algorithms();

/// "all" adds none, which stands for all.
std::vector<Family> families_named(const std::vector<std::string>& names);

/// A whole number in decimal, from `least` on. Throws UsageError.
Index parse_count(const std::string& option, const std::string& text, Index least, Index most);

template <class T>
CLI::Option* add_count(CLI::App& command, const std::string& name, T& value, Index least,
                       const std::string& help) {
  const auto store = [&value, name, least](const std::string& text) {
    value = static_cast<T>(parse_count(name, text, least, std::numeric_limits<T>::max()));
  };
  return command.add_option_function<std::string>(name, store, help)->type_name("N");
}

/// An option that takes one of a few names, in any letter case.
template <class T>
CLI::Option* add_choice(CLI::App& command, const std::string& name, T& value,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
  std::string list;
  for (const auto& choice : choices) list += (list.empty() ? "" : "|") + choice.first;
  const auto store = [&value, name, choices, list](const std::string& text) {
    for (const auto& choice : choices) {
      if (choice.first != CLI::detail::to_lower(text)) continue;
      value = choice.second;
      return;
    }
    throw UsageError(name + " takes " + list + ", not '" + text + "'");
  };
  return command.add_option_function<std::string>(name, store, help)->type_name(list);
}

}  // namespace botrys::cli
