#include "host/io/result_writer.h"

#include "host/io/cell.h"
#include "host/io/npy_format.h"
#include "host/matrices.h"
#include "host/text.h"

namespace botrys {
namespace {

// `wanted`, or with a number after it if the table has such a column already.
std::string free_name(const Runtime& runtime, const Table& table, const std::string& wanted) {
  const auto taken = [&](const std::string& name) {
    return std::any_of(table.columns().begin(), table.columns().end(),
                       [&](const Column& column) { return equal_ignoring_case(column.name, name); });
  };
  std::string name = wanted;
  for (int number = 2; taken(name); ++number) name = fmt::format("{}_{}", wanted, number);
  if (name != wanted)
    runtime.notice(
        fmt::format("the input has a column {}, so the new one is {}", quote(wanted), quote(name)));
  return name;
}

}  // namespace

struct ResultWriter::Results {
  std::vector<std::string> names;
  std::span<const Index> replaces;  // The table's column for each, or none if they are new.
  std::function<void(Index, Index, LineBuffer&)> write_cell;  // Of a dataset's row and a result.
  bool alone = false;  // Of the table's columns, only the identifier is written.

  Index added() const { return replaces.empty() ? std::ssize(names) : 0; }
};

ResultWriter::ResultWriter(Runtime& runtime, const std::string& path)
    : runtime_(runtime), path_(path), file_(path), binary_(has_extension(path, ".npy")) {}

void ResultWriter::write_header(const Dataset& dataset, const Results& results) {
  const Table& table = *dataset.table;
  style_ = style_for(path_, {table.delimiter(), table.decimal(), runtime_.escapes_formulas()});
  LineBuffer header(style_);
  for (Index c = 0; const Column& column : table.columns()) {
    if (c++ == dataset.id_column || !results.alone)
      header.text(column.named || !table.has_header() ? column.name : "");
  }
  for (Index i = 0; i < results.added(); ++i)
    header.text(results.alone ? results.names[i] : free_name(runtime_, table, results.names[i]));
  header.end_line();
  file_.write(header.bytes());
  escape_count_ += header.get_escape_count();
}

ResultWriter& ResultWriter::write_text(const Dataset& dataset, const Results& results) {
  const Table& table = *dataset.table;
  const Index cols = std::ssize(table.columns()), added = results.added(), used = dataset.rows();
  std::vector<Index> result_at(cols, -1);
  for (Index i = 0; i < std::ssize(results.replaces); ++i) result_at[results.replaces[i]] = i;
  for (Index i = 0; i < added; ++i) result_at.push_back(i);
  if (rows_ == 0) write_header(dataset, results);
  rows_ += table.rows();

  const auto fill = [&](Index begin, Index end, LineBuffer& lines) {
    RowText text;
    text.keeps_quoted_spaces = true;
    const std::vector<Index>& kept = dataset.kept;
    Index next = kept.empty() ? begin : std::lower_bound(kept.begin(), kept.end(), begin) - kept.begin();
    for (Index r = begin; r < end; ++r) {
      const Index row = next < used && dataset.table_row(next) == r ? next++ : -1;
      if (results.alone ? dataset.id_column.has_value() : std::ssize(results.replaces) < cols)
        table.text(r, text);
      for (Index c = 0; c < cols + added; ++c) {
        if (results.alone && c < cols && c != dataset.id_column) continue;
        if (result_at[c] >= 0 && row >= 0) {
          results.write_cell(row, result_at[c], lines);
        } else {
          lines.text(result_at[c] < 0 ? text.cells[c] : "");
        }
      }
      lines.end_line();
    }
    table.release(begin, end);
  };
  escape_count_ += write_lines(runtime_, file_, style_, table.rows(), cols + added, fill, [&](Index rows) {
    runtime_.progress("writing", static_cast<double>(rows), static_cast<double>(table.rows()));
  });
  return *this;
}

template <class T, class GetValue>
ResultWriter& ResultWriter::write_array(const Dataset& dataset, Index cols, T dropped,
                                        const GetValue& get_value) {
  const Index rows = dataset.table->rows(), width = std::max<Index>(cols, 1);
  // The header has the same length for any number of rows.
  const std::array shape{rows_ += rows, cols};
  final_header_ = format_npy_header(std::is_integral_v<T> ? "i4"
                                    : sizeof(T) == 4      ? "f4"
                                                          : "f8",
                                    std::span(shape).first(cols > 0 ? 2 : 1));
  if (rows_ == rows) file_.write(std::exchange(final_header_, {}));
  const Index block_rows = kernels::grain_for(width);
  const Index used_row_count = dataset.rows();
  std::vector<T> block;
  for (Index first = 0, row = 0; first < rows; first += block_rows) {
    const Index end = std::min(first + block_rows, rows);
    block.assign((end - first) * width, dropped);
    for (; row < used_row_count && dataset.table_row(row) < end; ++row) {
      T* out = &block[(dataset.table_row(row) - first) * width];
      for (Index c = 0; c < width; ++c) out[c] = get_value(row, c);
    }
    file_.write_values(block.data(), block.size());
  }
  runtime_.progress("writing", 1, 1);
  return *this;
}

void ResultWriter::commit() {
  if (!final_header_.empty()) file_.rewrite_start(final_header_);
  runtime_.verify_inputs();
  file_.commit();
  report_escaped_cells(runtime_, path_, escape_count_);
}

ResultWriter& ResultWriter::labels(const Dataset& dataset, std::span<const Label> labels) {
  if (std::ssize(labels) != dataset.rows())
    throw UsageError("there must be one label for each row of the dataset");
  if (binary_) return write_array(dataset, 0, -1, [&](Index row, Index) { return labels[row]; });
  return write_text(
      dataset, {{"cluster"}, {}, [&](Index row, Index, LineBuffer& lines) { lines.number(labels[row]); }});
}

ResultWriter& ResultWriter::scores(const Dataset& dataset, const Assignment& result) {
  if (std::ssize(result.log_densities) != dataset.rows())
    throw UsageError("the mixture is not that of the dataset's rows");
  if (binary_) {
    return write_array(dataset, 2, kMissing<double>, [&](Index row, Index i) {
      return (i == 0 ? result.uncertainties : result.log_densities)[row];
    });
  }
  const auto write_cell = [&](Index row, Index i, LineBuffer& lines) {
    i == 0 ? lines.number(result.labels[row])
           : lines.number((i == 1 ? result.uncertainties : result.log_densities)[row]);
  };
  return write_text(dataset, {{"cluster", "uncertainty", "log_density"}, {}, write_cell});
}

ResultWriter& ResultWriter::memberships(const Dataset& dataset, std::span<const double> memberships,
                                        Index k) {
  if (k < 1 || k * dataset.rows() != std::ssize(memberships))
    throw UsageError("there must be k memberships for each row of the dataset");
  if (binary_)
    return write_array(dataset, k, kMissing<double>,
                       [&](Index row, Index j) { return memberships[row * k + j]; });
  Results results{
      {}, {}, [&](Index row, Index j, LineBuffer& lines) { lines.number(memberships[row * k + j]); }, true};
  for (Index j = 0; j < k; ++j) results.names.push_back(fmt::format("cluster_{}", j));
  return write_text(dataset, results);
}

ResultWriter& ResultWriter::silhouette(const Dataset& dataset, const SilhouetteResult& result) {
  if (std::ssize(result.widths) != dataset.rows() || result.sizes.size() != dataset.group_names.size())
    throw UsageError("the silhouette is not that of the dataset's groups");
  if (binary_)
    return write_array(dataset, 0, kMissing<double>, [&](Index row, Index) { return result.widths[row]; });
  const auto write_cell = [&](Index row, Index i, LineBuffer& lines) {
    if (i == 1) return lines.number(result.widths[row]);
    lines.text(result.neighbors[row] < 0 ? "" : dataset.group_names[result.neighbors[row]]);
  };
  return write_text(dataset, {{"neighbor", "silhouette"}, {}, write_cell});
}

ResultWriter& ResultWriter::values(const Dataset& dataset, const Matrix& matrix,
                                   const std::vector<std::string>& names, std::span<const Index> replaces) {
  if (matrix.rows() != dataset.rows()) throw UsageError("there must be values for each row of the dataset");
  const Matrix values = packed(runtime_, matrix.view);
  return std::visit(
      [&]<class T>(MatrixView<T> view) -> ResultWriter& {
        if (binary_) return write_array(dataset, view.cols, kMissing<T>, view);
        return write_text(dataset, {names, replaces, [&](Index row, Index c, LineBuffer& lines) {
                                      lines.number(view(row, c));
                                    }});
      },
      values.view);
}

void write_labels(Context& context, const std::string& path, const Dataset& dataset,
                  std::span<const Label> labels) {
  ResultWriter(context.runtime(), path).labels(dataset, labels).commit();
}

void write_scores(Context& context, const std::string& path, const Dataset& dataset,
                  const Assignment& result) {
  ResultWriter(context.runtime(), path).scores(dataset, result).commit();
}

void write_memberships(Context& context, const std::string& path, const Dataset& dataset,
                       std::span<const double> memberships) {
  ResultWriter(context.runtime(), path)
      .memberships(dataset, memberships, std::ssize(memberships) / dataset.rows())
      .commit();
}

void write_silhouette(Context& context, const std::string& path, const Dataset& dataset,
                      const SilhouetteResult& result) {
  ResultWriter(context.runtime(), path).silhouette(dataset, result).commit();
}

void write_values(Context& context, const std::string& path, const Dataset& dataset) {
  ResultWriter(context.runtime(), path)
      .values(dataset, dataset.values, dataset.names, dataset.columns)
      .commit();
}

void write_projection(Context& context, const std::string& path, const Dataset& dataset,
                      const Projection& projection) {
  std::vector<std::string> names(projection.coordinates.cols());
  for (Index axis = 0; axis < std::ssize(names); ++axis) names[axis] = projection.axis_name(axis);
  ResultWriter(context.runtime(), path).values(dataset, projection.coordinates, names, {}).commit();
}

}  // namespace botrys
