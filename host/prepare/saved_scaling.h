// Locations and scales in the layout of SAS's OUTSTAT: a group column if any, _TYPE_, and the variables.
#pragma once

#include <botrys/dataset.h>

namespace botrys {

/// Fills in these columns of `scaling` from the rows LOCATION and SCALE, and ADD and MULT if they are there.
void read_scaling(Context& context, const std::string& path, const Dataset& dataset,
                  std::span<const Index> columns, bool by_group, Scaling& scaling);

}  // namespace botrys
