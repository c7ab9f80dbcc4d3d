// Rows against fixed centers.
#pragma once

#include <botrys/rows.h>

#include <span>

#include "host/runtime.h"

namespace botrys {

struct AssignmentRequest {
  std::span<const double> centers;  ///< Row-major, with the rows' column count.
  bool cosine = false;
  bool computes_inertia = false;
  std::span<const double> weights{};  ///< For the inertia: one for each row, or none.
};

struct AssignmentOutcome {
  double inertia = 0;
  std::string device;
};

/// Writes each row's nearest center to `labels`. Rows on a GPU are read in place.
AssignmentOutcome assign_to_centers(Runtime& runtime, const Rows& rows, const AssignmentRequest& request,
                                    std::span<Label> labels);

}  // namespace botrys
