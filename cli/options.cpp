#include "cli/options.h"

#include <fmt/format.h>

#include <charconv>

namespace botrys::cli {
namespace {

template <class Store>
CLI::Option* add_text(CLI::App& command, const std::string& name, const std::string& type,
                      const std::string& help, Store store) {
  return command.add_option_function<std::string>(name, store, help)->type_name(type);
}

// An option that may be given many times.
template <class Store>
CLI::Option* add_each(CLI::App& command, const std::string& name, const std::string& type,
                      const std::string& help, const Store& store) {
  const auto store_all = [store](const std::vector<std::string>& texts) {
    std::for_each(texts.begin(), texts.end(), store);
  };
  return command.add_option_function<std::vector<std::string>>(name, store_all, help)
      ->allow_extra_args(false)
      ->type_name(type);
}

// NAME=VALUE, cut at the last "=" before any ":".
std::pair<std::string, std::string> split_setting(const std::string& option, const std::string& text) {
  const std::size_t equals = text.rfind('=', text.find(':', text.find('=')));
  if (equals == std::string::npos)
    throw UsageError(fmt::format("{} takes NAME=VALUE, not '{}'", option, text));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

double parse_weight(const std::string& text) {
  double weight = -1;
  if (*std::from_chars(text.data(), text.data() + text.size(), weight).ptr == '\0' && weight >= 0 &&
      std::isfinite(weight))
    return weight;
  throw UsageError(fmt::format("a column's weight must be a number from 0, not '{}'", text));
}

// The options that say what the cells mean and how rows are compared.
std::vector<CLI::Option*> add_meaning_options(CLI::App& command, InputOptions& options) {
  using Structure = SelectOptions::Structure;
  SelectOptions& select = options.select;
  const auto structure = [&](Structure chosen) { return [&select, chosen] { select.structure = chosen; }; };
  return {
      add_each(command, "--type", "NAME=KIND",
               "interval, ratio (log), rank, ordinal[:low,mid,high], nominal or asymmetric",
               [&](const std::string& text) {
                 const auto [name, kind] = split_setting("--type", text);
                 select.types.emplace_back(name, ColumnType::parse(kind));
               }),
      add_text(command, "--metric", "NAME",
               "euclidean (the default), sqeuclidean, seuclidean, mahalanobis,\nmanhattan, chebyshev, "
               "minkowski:M, canberra, cosine, correlation,\n"
               "gower, hamming, matching, sokal-sneath1, rogers-tanimoto,\njaccard, dice or sokal-sneath2; "
               "k-means takes euclidean or cosine",
               [&](const std::string& text) { select.metric = Metric::parse(text); }),
      add_each(command, "--column-weights", "NAME=W", "A column's weight in gower (1)",
               [&](const std::string& text) {
                 const auto [name, weight] = split_setting("--column-weights", text);
                 select.column_weights.emplace_back(name, parse_weight(weight));
               })
          ->delimiter(','),
      add_standardize_option(command, "--standardize", options.standardize,
                             "mean, median, sum, euclen, ustd, std, range, midrange, maxabs, iqr,\nmad, "
                             "abw:C, ahuber:C, awave:C, agk:P, spacing:P, l:P or in:FILE"),
      command
          .add_option_function<double>(
              "--aceclus", [&](double p) { options.aceclus = {.proportion = p}; },
              "Use the ACECLUS scores with this proportion, such as 0.02")
          ->type_name("P"),
      command.add_flag("--transpose", options.transpose, "Take the columns as the rows"),
      command.add_flag_callback("--distances", structure(Structure::distances),
                                "INPUT holds distances: square, a triangle, or condensed"),
      command
          .add_flag_callback("--similarities", structure(Structure::similarities),
                             "INPUT holds similarities s, which become sqrt(2 (1 - s))")
          ->excludes("--distances"),
      command
          .add_flag_callback("--coordinates", structure(Structure::coordinates),
                             "INPUT holds coordinates, though it looks like distances")
          ->excludes("--distances", "--similarities"),
  };
}

char parse_character(const std::string& option, const std::string& text) {
  if (text == "\\t" || text == "tab") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1) throw UsageError(fmt::format("{} takes one character, not '{}'", option, text));
  return text[0];
}

Index parse_size(const std::string& text) {
  double amount = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(stop));
  const std::size_t power = unit.empty() || unit == "b" ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  const std::string_view rest = std::string_view(unit).substr(power > 0 ? 1 : 0);
  amount = std::ldexp(amount, 10 * static_cast<int>(power));
  if (error != std::errc() || !(rest.empty() || rest == "b" || rest == "ib") ||
      !(amount >= 1 && amount < 0x1p62)) {
    throw UsageError(fmt::format("--memory-limit takes a size such as 512M or 8G, not '{}'", text));
  }
  return static_cast<Index>(amount);
}

std::uint64_t parse_seed(const std::string& text) {
  std::uint64_t seed = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || *stop != '\0')
    throw UsageError(fmt::format("--seed takes a whole number from 0, not '{}'", text));
  return seed;
}

}  // namespace

Index parse_count(const std::string& option, const std::string& text, Index least, Index most) {
  double value = 0;  // So that 1e6 is taken.
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *stop != '\0' || value != std::floor(value) ||
      value < static_cast<double>(least)) {
    throw UsageError(fmt::format("{} takes a whole number from {} on, not '{}'", option, least, text));
  }
  if (value > std::min(static_cast<double>(most), 0x1p53))
    throw UsageError(fmt::format("{} {} is too large", option, text));
  return static_cast<Index>(value);
}

CLI::Option* add_mpi_flag(CLI::App& command) {
  return command
      .add_flag_callback(
          "--mpi", [] {}, "Run one job over the ranks of mpirun or srun")
      ->disable_flag_override();
}

void add_run_options(CLI::App& command, RunOptions& options, const std::string& output_help) {
  const std::string group = "Running and output";
  ContextOptions& context = options.context;
  command.add_option("-o,--output", options.output, output_help)->type_name("FILE")->group(group);
  command.add_flag("--json", options.json, "Print the summary as one JSON object")->group(group);
  command.add_flag("--quiet", options.quiet, "Print no notices; --json still lists them")->group(group);
  command
      .add_flag_callback(
          "--no-formula-escape", [&context] { context.escapes_formulas = false; },
          "Write text cells unchanged, even if a spreadsheet would run them")
      ->group(group);
  add_mpi_flag(command)->group(group);
  add_text(command, "--device", "auto|cpu|cuda[:N]", "Where to compute (auto)", [&](const std::string& text) {
    context.device = Device::parse(text);
  })->group(group);
  add_count(command, "--threads", context.threads, 1, "CPU threads (those granted to the process)")
      ->group(group);
  add_text(command, "--memory-limit", "SIZE", "Such as 8G (the memory granted to the process)",
           [&](const std::string& text) { context.memory_limit = parse_size(text); })
      ->group(group);
  add_text(command, "--seed", "N", "Seed for every random choice (0)", [&](const std::string& text) {
    options.seed = parse_seed(text);
  })->group(group);
}

void add_checkpoint_option(CLI::App& command, RunOptions& options) {
  command
      .add_option("--checkpoint", options.checkpoint,
                  "Keep the progress here, so that the same command resumes")
      ->type_name("FILE")
      ->group("Running and output");
}

void add_read_options(CLI::App& command, ReadOptions& read) {
  const auto header = [&](bool present) { return [&read, present] { read.header = present; }; };
  const std::vector<CLI::Option*> added{
      command.add_option("--na", read.na, "Another spelling of a missing cell")
          ->allow_extra_args(false)
          ->type_name("TEXT"),
      command.add_flag_callback(
          "--no-default-na", [&read] { read.has_default_na = false; },
          "Among categories, NA, NULL and the like are not missing"),
      add_text(command, "--delimiter", "C", "One character, 'tab' or 'space' (detected)",
               [&](const std::string& text) { read.delimiter = parse_character("--delimiter", text); }),
      add_text(command, "--decimal", "C", "The decimal mark (detected)",
               [&](const std::string& text) { read.decimal = parse_character("--decimal", text); }),
      command.add_flag_callback("--header", header(true), "The first line names the columns (detected)"),
      command.add_flag_callback("--no-header", header(false), "The first line is a row")
          ->excludes("--header"),
      add_text(command, "--skip", "N", "Lines above the header (detected)",
               [&](const std::string& text) { read.skip = parse_count("--skip", text, 0, INT64_MAX); }),
      add_text(command, "--skip-footer", "N", "Lines below the last row (comments and totals are detected)",
               [&](const std::string& text) {
                 read.skip_footer = parse_count("--skip-footer", text, 0, INT32_MAX);
               }),
      command.add_option("--encoding", read.encoding, "Such as windows-1252 or UTF-16 (UTF-8)")
          ->type_name("NAME"),
  };
  for (CLI::Option* option : added) option->group("Reading text");
}

void add_input_options(CLI::App& command, InputOptions& options) {
  command.add_option("INPUT", options.path, "Delimited text, a .npy array, or - for standard input")
      ->type_name("")
      ->required();
  SelectOptions& select = options.select;
  const auto repeatable = [&](const std::string& name, std::vector<std::string>& values,
                              const std::string& help) {
    return command.add_option(name, values, help)->allow_extra_args(false);
  };
  const std::vector<CLI::Option*> added{
      repeatable("--columns", select.columns, "Columns to use (all that the method can use)")
          ->delimiter(',')
          ->type_name("A,B"),
      repeatable("--exclude", select.exclude, "Columns to leave out")->delimiter(',')->type_name("A,B"),
      command.add_option("--id", select.id, "The column that names the rows (detected)")->type_name("NAME"),
      command.add_option("--weights", select.weights, "The column of row weights")->type_name("NAME"),
      add_choice(command, "--missing", select.missing,
                 {{"drop", Missing::drop},
                  {"error", Missing::error},
                  {"mean", Missing::mean},
                  {"median", Missing::median},
                  {"pairwise", Missing::pairwise}},
                 "Rows with missing cells (drop; pairwise for gower; error in a .npy array)"),
      add_precision_option(command, select.precision,
                           "Bits per value (32 for float32 and narrower arrays, else 64)"),
  };
  for (CLI::Option* option : added) option->group("Rows and columns");
  add_read_options(command, options.read);
  for (CLI::Option* option : add_meaning_options(command, options)) option->group("Meaning of the columns");
}

CLI::Option* add_standardize_option(CLI::App& command, const std::string& name,
                                    std::optional<StandardizeOptions>& options, const std::string& help) {
  return add_each(command, name, "[NAME=]METHOD", help, [&options, name](const std::string& text) {
    if (!options) options.emplace();
    if (text.find('=') == std::string::npos || text.starts_with("in:")) {
      options->method = ScaleMethod::parse(text);
    } else {
      const auto [column, method] = split_setting(name, text);
      options->by_column.emplace_back(column, ScaleMethod::parse(method));
    }
  });
}

CLI::Option* add_linkage_option(CLI::App& command, Linkage& linkage) {
  return add_text(command, "--linkage", "NAME",
                  "single, complete (the default), average, weighted, ward,\ncentroid, median, density, "
                  "two-stage or divisive",
                  [&](const std::string& text) { linkage = parse_linkage(text); });
}

const std::vector<std::pair<std::string, PamAlgorithm>>& pam_algorithms() {
  using enum PamAlgorithm;
  static const std::vector<std::pair<std::string, PamAlgorithm>> names{
      {"fasterpam", fasterpam}, {"classic", classic}, {"clara", clara}, {"onebatch", onebatch}};
  return names;
}

std::vector<Family> families_named(const std::vector<std::string>& names) {
  std::vector<Family> families;
  for (const std::string& name : names) {
    if (CLI::detail::to_lower(name) != "all") families.push_back(Family::parse(name));
  }
  return families;
}

CLI::Option* add_k_option(CLI::App& command, KRange& range) {
  return add_text(command, "-k", "N|A..B", "The number of clusters, or a range to choose from",
                  [&](const std::string& text) {
                    const std::size_t dots = text.find("..");
                    range.is_range = dots != std::string::npos;
                    range.first = parse_count("-k", text.substr(0, dots), 1, INT64_MAX);
                    range.last = range.is_range
                                     ? parse_count("-k", text.substr(dots + 2), range.first, INT64_MAX)
                                     : range.first;
                  });
}

CLI::Option* add_precision_option(CLI::App& command, Precision& precision, const std::string& help) {
  return add_choice(command, "--precision", precision,
                    {{"32", Precision::float32}, {"64", Precision::float64}}, help);
}

}  // namespace botrys::cli
