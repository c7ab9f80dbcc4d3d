#include "host/io/matrix_writer.h"

#include <botrys/output.h>

#include "host/io/npy_format.h"

namespace botrys {

MatrixWriter::MatrixWriter(Runtime& runtime, const std::string& path, MatrixLayout layout)
    : runtime_(runtime),
      path_(path),
      file_(path),
      binary_(has_extension(path, ".npy")),
      style_(style_for(path, {.escapes_formulas = runtime.escapes_formulas()})),
      layout_(std::move(layout)) {
  const std::array shape{layout_.rows, std::ssize(layout_.column_names)};
  const bool single = layout_.precision == Precision::float32;
  // A number in text takes at least a digit and a delimiter.
  file_.require_space(static_cast<double>(shape[0]) * static_cast<double>(shape[1]) *
                      (!binary_ ? 2
                       : single ? 4
                                : 8));
  if (binary_) {
    file_.write(
        format_npy_header(single ? "f4" : "f8", std::span(shape).first(layout_.one_dimensional ? 1 : 2)));
    return;
  }
  LineBuffer header(style_);
  if (!layout_.row_names.empty()) header.text("");
  for (const std::string& name : layout_.column_names) header.text(name);
  header.end_line();
  file_.write(header.bytes());
  escape_count_ = header.get_escape_count();
}

void MatrixWriter::write(const AnyMatrixView& block) {
  std::visit(
      [&](auto view) {
        const auto fill = [&](Index begin, Index end, LineBuffer& lines) {
          for (Index r = begin; r < end; ++r) {
            if (!layout_.row_names.empty()) lines.text(layout_.row_names[written_ + r]);
            for (Index c = 0; c < view.cols; ++c) lines.number(view(r, c));
            lines.end_line();
          }
        };
        if (binary_) return file_.write_values(view.data, view.rows * view.cols);
        escape_count_ += write_lines(runtime_, file_, style_, view.rows, view.cols, fill, [](Index) {});
      },
      block);
  written_ += rows_of(block);
}

void MatrixWriter::commit() {
  runtime_.verify_inputs();
  file_.commit();
  report_escaped_cells(runtime_, path_, escape_count_);
}

void write_distances(Context& context, const std::string& path, const Dataset& dataset,
                     DistanceStream& stream) {
  const DistanceOptions& options = stream.options();
  MatrixLayout layout{stream.rows(), {}, stream.precision(), {}, options.condensed};
  if (options.condensed) {
    layout.column_names = {options.as_similarity ? "similarity" : "distance"};
  } else {
    for (Index r = 0; r < stream.rows(); ++r) layout.row_names.push_back(dataset.row_name(r));
    for (Index r = options.split.value_or(0); r < dataset.rows(); ++r)
      layout.column_names.push_back(dataset.row_name(r));
  }
  MatrixWriter writer(context.runtime(), path, std::move(layout));
  while (const auto block = stream.next()) writer.write(*block);
  writer.commit();
}

}  // namespace botrys
