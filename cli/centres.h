// What the commands with centres share: the options of k-means, and the table of centres.
#pragma once

#include "cli/session.h"

namespace botrys::cli {

struct CentreArguments {
  RunOptions run;
  InputOptions input;
  KMeansOptions kmeans;
  KRange k;
  std::string init = "auto";
};

/// The values of `--init` other than a file.
std::vector<std::pair<std::string, KMeansInit>> get_init_names();

void add_centre_options(CLI::App& command, CentreArguments& arguments, const std::string& tolerance_help);

/// Throws UsageError unless the input is whole rows of coordinates.
void require_coordinates(const SelectOptions& select, std::string_view method);

void check_centre_arguments(const CentreArguments& arguments, std::string_view method);

/// Checks the outputs, and reads the input and any given start, which `start` then keeps alive.
KMeansOptions read_for_centres(Session& session, const CentreArguments& arguments,
                               const std::vector<std::string>& outputs, Matrix& start, bool only_rows);

/// With a column for the clusters' weights, if there are any.
std::string centre_table(std::span<const double> centres, std::span<const Index> sizes,
                         const std::vector<std::string>& names, std::span<const double> weights = {});

}  // namespace botrys::cli
