// Writes one result for each row of the user's table, which may come in blocks.
#pragma once

#include <botrys/output.h>

#include "host/io/text_writer.h"

namespace botrys {

/// Each block is a dataset of its own, and all get the same kind of result. <botrys/output.h> has the
/// formats.
class ResultWriter {
 public:
  ResultWriter(Runtime& runtime, const std::string& path);

  ResultWriter& labels(const Dataset& dataset, std::span<const Label> labels);
  ResultWriter& scores(const Dataset& dataset, const Assignment& result);
  ResultWriter& memberships(const Dataset& dataset, std::span<const double> memberships, Index k);
  ResultWriter& silhouette(const Dataset& dataset, const SilhouetteResult& result);

  /// In place of the table's columns `replaces`, or after them all if that is empty.
  ResultWriter& values(const Dataset& dataset, const Matrix& matrix, const std::vector<std::string>& names,
                       std::span<const Index> replaces);

  void commit();

 private:
  struct Results;
  void write_header(const Dataset& dataset, const Results& results);
  ResultWriter& write_text(const Dataset& dataset, const Results& results);

  /// `cols` is 0 for a 1-D array. `get_value(row, column)` gives a value of the dataset's row.
  template <class T, class GetValue>
  ResultWriter& write_array(const Dataset& dataset, Index cols, T dropped, const GetValue& get_value);

  Runtime& runtime_;
  std::string path_;
  OutputFile file_;
  bool binary_;
  TextStyle style_;
  Index rows_ = 0;
  Index escape_count_ = 0;
  std::string final_header_;  // Of an array that has grown since its header was written.
};

}  // namespace botrys
