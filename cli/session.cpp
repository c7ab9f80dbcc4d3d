#include "cli/session.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "cli/ranks.h"
#include "cli/signals.h"
#include "cli/terminal.h"

namespace botrys::cli {
namespace {

// Throws NothingToDo on the further ranks of a command that does not divide.
bool divides(const std::string& command) {
  const std::set<std::string> divided{"kmeans", "gmm", "fuzzy", "pam", "silhouette", "distance"};
  if (!ranks() || divided.contains(command)) return ranks() != nullptr;
  if (!is_first_rank()) throw NothingToDo();
  return false;
}

ContextOptions on_terminal(const RunOptions& run_options, bool divided, std::vector<std::string>& notices) {
  ContextOptions options = run_options.context;
  if (divided) options.communicator = ranks();
  options.on_notice = [&notices, quiet = run_options.quiet](std::string_view notice) {
    notices.emplace_back(notice);
    if (!quiet) print_message(notice);
  };
  options.on_progress = [](const Progress& progress) {
    show_progress(progress);
    return !interrupted();
  };
  return options;
}

}  // namespace

Session::Session(std::string command, const RunOptions& options)
    : prints_summary_(options.output != "-"),
      command_(std::move(command)),
      options_(options),
      divided_(divides(command_)),
      context_(on_terminal(options, divided_, notices_)) {
  if (options.json && options.output == "-") throw UsageError("--json and -o - cannot share standard output");
  if (ranks() && !divided_)
    context_.report_notice(
        fmt::format("{} does not divide among ranks, so only the first runs it", command_));
  if (!get_launcher_notice().empty()) context_.report_notice(get_launcher_notice());
}

void Session::check_inputs(const std::vector<std::string>& inputs) const {
  if (divided_) require_same_files(inputs);
  for (const std::string& input : inputs) {
    const std::filesystem::path input_file = input == "-" ? "/dev/stdin" : input;
    for (const std::string& output : output_paths_) {
      std::error_code error;
      if (std::filesystem::is_regular_file(input_file, error) &&
          std::filesystem::equivalent(output == "-" ? "/dev/stdout" : output, input_file, error))
        throw UsageError(fmt::format("writing {} would replace the input; choose another name", output));
    }
  }
}

void Session::check_inputs(const StandardizeOptions& options) const {
  std::vector<std::string> paths;
  if (options.method.kind == ScaleMethod::Kind::in) paths.push_back(options.method.file);
  for (const auto& [name, method] : options.by_column) {
    if (method.kind == ScaleMethod::Kind::in) paths.push_back(method.file);
  }
  check_inputs(paths);
}

void Session::check_scales(const InputOptions& input) {
  if (input.standardize || input.aceclus || input.transpose || dataset_.metric.kind == Metric::Kind::given)
    return;
  compute([&] {
    inspect_rows(
        context_, dataset_.as_rows(),
        {.names = dataset_.names, .metric = dataset_.metric, .checks_values = false, .names_flags = true});
  });
}

void Session::check_outputs(const std::vector<std::string>& paths, const std::vector<std::string>& inputs) {
  std::set<std::filesystem::path> taken;
  std::vector<std::pair<std::string, FileKind>> outputs{{options_.report, FileKind::report},
                                                        {options_.model, FileKind::model}};
  for (const std::string& path : paths) outputs.emplace_back(path, FileKind::table);
  for (const auto& [plot, path] : options_.plots) outputs.emplace_back(path, FileKind::plot);
  std::error_code error;
  const auto whole = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  };
  if (!options_.checkpoint.empty()) taken.insert(whole(options_.checkpoint));
  output_paths_ = {options_.checkpoint};
  for (const auto& [path, kind] : outputs) output_paths_.push_back(path);
  check_inputs(inputs);
  for (const auto& [path, kind] : outputs) {
    if (!path.empty() && is_first_rank()) {
      const DeferSignals defer;
      check_writable(path, kind);
    }
    if (path == "-" && options_.json) throw UsageError("--json and - cannot share standard output");
    prints_summary_ = prints_summary_ && path != "-";
    if (!path.empty() && !taken.insert(whole(path)).second)
      throw UsageError(fmt::format("two outputs are both named {}", path));
  }
}

double Session::run(const std::function<void()>& work) const {
  const auto began = std::chrono::steady_clock::now();
  try {
    work();
  } catch (const CellError& error) {
    context_.verify_inputs();
    throw InputError(dataset_.explain(error));
  } catch (const PairError& error) {
    context_.verify_inputs();
    throw InputError(dataset_.explain(error));
  }
  context_.verify_inputs();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

void Session::take_labels(const std::string& labels, SelectOptions& select) {
  std::error_code error;
  if (std::filesystem::exists(labels, error) && !std::filesystem::is_directory(labels, error)) {
    read_other([&] { select.group_table = Table::open(context_, labels); });
  } else {
    select.group = labels;
  }
}

Dataset& Session::read(const InputOptions& input, bool only_rows) {
  if (divided_ && (input.path == "-" || input.second_path == "-"))
    throw UsageError("ranks cannot share standard input; give a file");
  if (input.transpose && !input.select.group.empty())
    throw UsageError("with --transpose, labels must come from a file");
  if (input.standardize) check_inputs(*input.standardize);
  const bool has_plots = !options_.plots.empty() || !options_.report.empty();
  SelectOptions selection = input.select;
  selection.lazy = only_rows && !input.transpose && !input.aceclus && !has_plots;
  if (input.transpose) selection.group_table = nullptr;
  read_seconds_ += run([&] {
    if (input.second_path.empty()) {
      dataset_ = load(context_, input.path, input.read, selection);
      return;
    }
    if (input.transpose || input.select.structure > SelectOptions::Structure::coordinates) {
      throw UsageError("two tables cannot go with --transpose, --distances or --similarities");
    }
    const auto first = Table::open(context_, input.path, input.read);
    dataset_ =
        select(context_, stack(first, Table::open(context_, input.second_path, input.read)), input.select);
    const std::vector<Index>& kept = dataset_.kept;
    first_table_rows_ = kept.empty()
                            ? first->rows()
                            : std::lower_bound(kept.begin(), kept.end(), first->rows()) - kept.begin();
  });
  compute([&] {
    if (input.standardize) standardize(context_, dataset_, *input.standardize);
    if (input.transpose) dataset_ = transposed(context_, dataset_, input.select.group_table);
    if (input.aceclus) replace_by_aceclus(context_, dataset_, *input.aceclus);
  });
  if (has_plots) check_plot_memory(context_, dataset_);
  return dataset_;
}

void Session::compute(const std::function<void()>& work) { compute_seconds_ += run(work); }

void Session::write(const std::string& path, const std::function<void()>& work) {
  if (!path.empty() && is_first_rank())
    stream({path}, [&] { context_.alone([&] { write_seconds_ += run(work); }); });
}

void Session::stream(const std::vector<std::string>& paths, const std::function<void()>& work) {
  const auto has_temporary = [](const std::string& path) {
    std::error_code error;
    return !path.empty() && path != "-" && !std::filesystem::is_other(path, error);
  };
  std::optional<DeferSignals> defer;
  if (std::ranges::any_of(paths, has_temporary)) defer.emplace();
  work();
}

std::string Session::shape() const {
  const Index rows = dataset_.rows(), cols = std::ssize(dataset_.names), dropped = dataset_.rows_dropped();
  return fmt::format("{} row{}{} x {} column{}", with_commas(rows), rows == 1 ? "" : "s",
                     dropped > 0 ? fmt::format(" ({} dropped)", with_commas(dropped)) : "", with_commas(cols),
                     cols == 1 ? "" : "s");
}

void Session::finish(const std::string& device, const std::function<Json()>& own,
                     const std::function<std::string()>& text) {
  context_.verify_inputs();
  if (!prints_summary_) return;
  if (!options_.json) {
    const std::string threads =
        fmt::format(", {} thread{}", context_.threads(), context_.threads() == 1 ? "" : "s");
    const std::string writing = write_seconds_ > 0 ? fmt::format(", write {:.3f} s", write_seconds_) : "";
    return print_result(fmt::format("{}Device: {}{}\nTime: read {:.3f} s, compute {:.3f} s{}\n", text(),
                                    device,
                                    (device == "cpu" ? threads : "") +
                                        (divided_ ? fmt::format(", on each of {} ranks", ranks()->size) : ""),
                                    read_seconds_, compute_seconds_, writing));
  }
  Json json = json_summary(command_);
  json["device"] = device;
  if (dataset_.table) {
    json["rows"] = dataset_.rows();
    json["rows_dropped"] = dataset_.rows_dropped();
    json["columns"] = dataset_.names;
  }
  if (divided_) json["ranks"] = ranks()->size;
  json.update(own());
  json["notices"] = notices_;
  json["seconds"] = {{"read", read_seconds_}, {"compute", compute_seconds_}, {"write", write_seconds_}};
  print_json(json);
}

Json json_summary(const std::string& command) {
  return {{"command", command},       {"version", version()},
          {"device", "cpu"},          {"rows", 0},
          {"rows_dropped", 0},        {"columns", Json::array()},
          {"notices", Json::array()}, {"seconds", {{"read", 0.0}, {"compute", 0.0}, {"write", 0.0}}}};
}

Json json_rows(std::span<const double> values, Index cols) {
  Json rows = Json::array();
  for (Index first = 0; first < std::ssize(values); first += cols)
    rows.push_back(values.subspan(first, cols));
  return rows;
}

void print_json(const Json& json) {
  print_result(json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace botrys::cli
