#include <fmt/format.h>

#include <filesystem>

#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

// Past this many cells, JSON has only those with rows.
constexpr Index kMostDenseCells = 1 << 20;

struct CompareArguments {
  RunOptions run;
  ReadOptions read;
  std::string first, second, id;
  std::vector<std::string> columns;
};

// FILE:COLUMN, unless a file has that whole name.
std::pair<std::string, std::string> split_source(const std::string& text) {
  std::error_code error;
  for (std::size_t colon = text.size(); colon != std::string::npos && colon > 0;
       colon = text.rfind(':', colon - 1)) {
    const std::string path = text.substr(0, colon);
    if (path == "-" || std::filesystem::exists(path, error))
      return {path, text.substr(std::min(colon + 1, text.size()))};
  }
  return {text, ""};
}

Json to_json(const Comparison& result) {
  const Index height = std::ssize(result.first_names), width = std::ssize(result.second_names);
  Json json{{"rows", result.rows},
            {"rows_dropped", result.rows_dropped},
            {"columns", Json::array({result.first_column, result.second_column})},
            {"ari", result.adjusted_rand},
            {"nmi", result.normalized_mutual_information},
            {"labels_a", result.first_names},
            {"labels_b", result.second_names}};
  const bool dense = height * width <= kMostDenseCells;
  std::vector<std::vector<Index>> table(dense ? height : 0, std::vector<Index>(dense ? width : 0));
  for (const auto& [a, b, rows] : result.cells)
    dense ? static_cast<void>(table[a][b] = rows) : table.push_back({a, b, rows});
  json[dense ? "table" : "cells"] = table;
  return json;
}

std::string to_text(const Comparison& result, const CompareArguments& arguments) {
  const std::size_t height = result.first_names.size(), width = result.second_names.size(),
                    shown = std::min(width, kMostColumns);
  std::vector<std::vector<std::string>> rows{{"A \\ B"}};
  rows[0].insert(rows[0].end(), result.second_names.begin(), result.second_names.end());
  rows[0].emplace_back("all");
  for (std::size_t a = 0; a <= std::min(height, kMaxShownRows); ++a) {
    rows.emplace_back(shown + 2, "0");
    rows.back().front() = a < height ? result.first_names[a] : "all";
    rows.back().back() = with_commas(a < height ? result.first_sizes[a] : result.rows);
  }
  for (std::size_t b = 0; b < shown; ++b) rows.back()[b + 1] = with_commas(result.second_sizes[b]);
  for (const auto& [a, b, count] : result.cells) {
    if (a < static_cast<Label>(kMaxShownRows) && b < static_cast<Label>(shown))
      rows[a + 1][b + 1] = with_commas(count);
  }
  return fmt::format(
      "A: {}\nB: {}\n\n{}\nAdjusted Rand index: {:.6f}\nNormalized mutual information: {:.6f}\n",
      arguments.first, arguments.second, abridged(rows, height - std::min(height, kMaxShownRows)),
      result.adjusted_rand, result.normalized_mutual_information);
}

void run(CompareArguments& arguments) {
  if (arguments.columns.size() > 2 || (arguments.second.empty() && arguments.columns.size() != 2))
    throw UsageError("compare takes two files, or one file and --columns A,B");
  auto [first_path, first_column] = split_source(arguments.first);
  auto [second_path, second_column] = split_source(arguments.second.empty() ? first_path : arguments.second);
  if (!arguments.columns.empty())
    first_column = arguments.columns.front(), second_column = arguments.columns.back();
  Session session("compare", arguments.run);
  session.check_outputs({arguments.run.output}, {first_path, second_path});
  LabelSource first{nullptr, first_column}, second{nullptr, second_column};
  session.read_other([&, a = first_path, b = second_path] {
    first.table = Table::open(session.context(), a, arguments.read);
    second.table = a == b ? first.table : Table::open(session.context(), b, arguments.read);
  });
  Comparison result;
  session.compute([&] { result = compare(session.context(), first, second, arguments.id); });
  // A JSON value takes about 64 bytes, and a cell has three.
  const Index json_bytes =
      64 * (std::ssize(result.first_names) + std::ssize(result.second_names) + 3 * std::ssize(result.cells));
  if (arguments.run.json && 2 * json_bytes > session.context().memory_limit())
    throw MemoryError(fmt::format("the cross-table as JSON needs {} of memory, and the limit is {}",
                                  format_bytes(2 * json_bytes),
                                  format_bytes(session.context().memory_limit())));
  session.write(arguments.run.output,
                [&] { write_comparison(session.context(), arguments.run.output, result); });
  arguments.first = fmt::format("{}, column {}", first.table->source(), result.first_column);
  arguments.second = fmt::format("{}, column {}", second.table->source(), result.second_column);
  session.finish(
      "cpu", [&] { return to_json(result); }, [&] { return to_text(result, arguments); });
}

}  // namespace

void add_compare(CLI::App& app) {
  const auto arguments = std::make_shared<CompareArguments>();
  CLI::App& command = *app.add_subcommand("compare", "Measure how far two labelings of the same rows agree");
  command
      .add_option("A", arguments->first,
                  "FILE:COLUMN, or a file with one column or one named cluster or label")
      ->type_name("")
      ->required();
  command.add_option("B", arguments->second, "The same (A's file)")->type_name("");
  command.add_option("--columns", arguments->columns, "The column of A and that of B")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->type_name("A,B");
  command.add_option("--id", arguments->id, "The column that matches the rows (detected; else by position)")
      ->type_name("NAME");
  add_read_options(command, arguments->read);
  add_run_options(command, arguments->run, "The cross-table");
  command.footer(
      "Examples:\n  botrys kmeans iris.csv -k 3 -o clustered.csv\n  botrys compare clustered.csv "
      "iris.csv:species");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace botrys::cli
