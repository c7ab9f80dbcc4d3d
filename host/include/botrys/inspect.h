// Notices about data that is likely to give a useless clustering. Each call reads a sample of at most 1,000
// rows. select() samples up to 65,536 values of a text file.
#pragma once

#include <botrys/dataset.h>

namespace botrys {

struct InspectOptions {
  /// Of the columns; if empty, they are x0, x1, ...
  std::vector<std::string> names{};
  Metric metric{};
  bool checks_values = true;  ///< Identifiers, missing-value codes, and a matrix of distances.
  bool checks_scales = true;  ///< One column with nearly all of the variance, if that matters under `metric`.
  bool names_flags = false;   ///< Whether the advice names the command's options.
};

/// The notices go to the context's `on_notice`. select() and load() have checked the values of a Dataset
/// already.
void inspect_rows(Context& context, const Rows& rows, const InspectOptions& options = {});

}  // namespace botrys
