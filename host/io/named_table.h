// A table that holds only the names of rows, for values that came without rows of their own.
#pragma once

#include <botrys/table.h>

namespace botrys {

std::shared_ptr<const Table> table_of_names(const std::string& source, const std::string& column,
                                            std::vector<std::string> names);

}  // namespace botrys
