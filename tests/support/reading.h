// Reads bytes as a file, and keeps the notices.
#pragma once

#include <botrys/botrys.h>

#include "tests/support/files.h"

namespace botrys::test {

class Reading {
 public:
  explicit Reading(std::string_view bytes, const ReadOptions& read = {}, const SelectOptions& choice = {},
                   const std::string& name = "in.csv")
      : context({.threads = 3,
                 .on_notice = [this](std::string_view line) { notices.append(line).push_back('\n'); }}),
        data(select(context, Table::open(context, folder.write(name, bytes), read), choice)) {}

  std::vector<double> values() const {
    std::vector<double> all;
    for (Index r = 0; r < data.values.rows(); ++r) {
      for (Index c = 0; c < data.values.cols(); ++c) all.push_back(data.values.at(r, c));
    }
    return all;
  }

  Scratch folder;
  std::string notices;
  Context context;
  Dataset data;
};

}  // namespace botrys::test
