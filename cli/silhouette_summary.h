// A silhouette, as every command asks for it and reports it.
#pragma once

#include "cli/session.h"

namespace botrys::cli {

struct SilhouetteRequest {
  bool whole = false;
  Index sample = 0;

  bool is_made() const { return whole || sample > 0; }
};

void add_silhouette_options(CLI::App& command, SilhouetteRequest& request);

Json silhouette_json(const SilhouetteResult& result);

/// One line.
std::string silhouette_text(const SilhouetteResult& result);

}  // namespace botrys::cli
