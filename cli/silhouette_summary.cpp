#include "cli/silhouette_summary.h"

#include <fmt/format.h>

#include "cli/terminal.h"

namespace botrys::cli {

void add_silhouette_options(CLI::App& command, SilhouetteRequest& request) {
  command.add_flag("--silhouette", request.whole, "Also report the silhouette");
  add_count(command, "--silhouette-sample", request.sample, 2, "Estimate it from this many random rows");
}

Json silhouette_json(const SilhouetteResult& result) {
  Json json{{"average", result.average}, {"cluster_averages", result.cluster_averages}};
  if (result.sampled > 0)
    json.update({{"sampled", result.sampled}, {"standard_error", result.standard_error}});
  return json;
}

std::string silhouette_text(const SilhouetteResult& result) {
  const std::string estimate = fmt::format(" (estimated from {} rows; standard error {:.2g})",
                                           with_commas(result.sampled), result.standard_error);
  return fmt::format("Average silhouette width: {:.4f}{}\n", result.average,
                     result.sampled > 0 ? estimate : "");
}

}  // namespace botrys::cli
