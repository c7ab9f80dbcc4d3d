// One run of a command: its context, its three timed stages, and the common part of its summary.
#pragma once

#include <chrono>
#include <nlohmann/json.hpp>

#include "cli/options.h"

namespace botrys::cli {

using Json = nlohmann::ordered_json;

class Session {
 public:
  Session(std::string command, const RunOptions& options);

  Context& context() { return context_; }
  const RunOptions& options() const { return options_; }
  const std::vector<std::string>& notices() const { return notices_; }
  const Dataset& dataset() const { return dataset_; }

  /// Fails now, rather than after the work, if one of `paths`, the plots, the report or the model cannot be
  /// written, would replace an input, or is another's file. One that is "-" takes the place of the summary.
  void check_outputs(const std::vector<std::string>& paths, const std::vector<std::string>& inputs);

  /// The same for the files of statistics that `options` reads. Call it after check_outputs.
  void check_inputs(const StandardizeOptions& options) const;

  /// Gives a notice if one column of the dataset dominates the distances. For methods that depend on the
  /// units.
  void check_scales(const InputOptions& input);

  /// For input other than the dataset.
  void read_other(const std::function<void()>& work) { read_seconds_ += run(work); }
  void set_dataset(Dataset dataset) { dataset_ = std::move(dataset); }

  /// From the file of this name if there is one, and otherwise from the column.
  void take_labels(const std::string& labels, SelectOptions& select);

  /// Reads, and then standardizes, transposes and applies ACECLUS as asked. If the command needs `only_rows`,
  /// as Dataset::as_rows gives them, the values may stay in the file.
  Dataset& read(const InputOptions& input, bool only_rows = false);

  /// If the input was two tables, how many of the dataset's rows are the first's.
  std::optional<Index> first_table_rows() const { return first_table_rows_; }

  /// For stages that ran by turns, and timed themselves.
  void count_seconds(double read, double compute, double write) {
    read_seconds_ += read, compute_seconds_ += compute, write_seconds_ += write;
  }

  void compute(const std::function<void()>& work);

  /// Does nothing if the path is empty, or on any rank but the first.
  void write(const std::string& path, const std::function<void()>& work);

  /// For work that writes these files as it goes. It is not timed.
  void stream(const std::vector<std::string>& paths, const std::function<void()>& work);

  /// Prints the JSON summary, of which `own` gives the command's part, or else `text` and the times.
  void finish(const std::string& device, const std::function<Json()>& own,
              const std::function<std::string()>& text);

  /// Such as "150 rows x 4 columns".
  std::string shape() const;

 private:
  /// Fails if one of `inputs` is an output, or differs between the ranks.
  void check_inputs(const std::vector<std::string>& inputs) const;

  /// Returns the seconds. Errors about a cell or a pair get their place in the input.
  double run(const std::function<void()>& work) const;

  std::optional<Index> first_table_rows_;
  bool prints_summary_;
  std::string command_;
  const RunOptions& options_;
  bool divided_;  // Among several ranks.
  std::vector<std::string> notices_;
  std::vector<std::string> output_paths_;
  Context context_;
  Dataset dataset_;
  double read_seconds_ = 0, compute_seconds_ = 0, write_seconds_ = 0;
};

/// The keys that every JSON summary begins with.
Json json_summary(const std::string& command);

/// A row-major matrix as an array of rows.
Json json_rows(std::span<const double> values, Index cols);

void print_json(const Json& json);

}  // namespace botrys::cli
