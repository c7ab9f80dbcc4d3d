#include "host/prepare/saved_scaling.h"

#include <botrys/output.h>

#include <map>

#include "host/io/text_writer.h"
#include "host/text.h"

namespace botrys {

void write_scaling(const std::string& path, const Dataset& dataset, const Scaling& scaling, bool by_group) {
  if (has_extension(path, ".npy")) throw UsageError("statistics are saved as text, such as stats.csv");
  LineBuffer lines(style_for(path));
  if (by_group) lines.text(dataset.group_column);
  lines.text("_TYPE_");
  for (const std::string& name : dataset.names) lines.text(name);
  lines.end_line();
  for (Index group = 0; group < std::ssize(scaling.scales) / scaling.cols; ++group) {
    for (const bool location : {true, false}) {
      if (by_group) lines.text(dataset.group_names[group]);
      lines.text(location ? "LOCATION" : "SCALE");
      for (Index c = 0; c < scaling.cols; ++c)
        lines.number(location ? scaling.at(group, c).location : scaling.at(group, c).scale);
      lines.end_line();
    }
  }
  write_file(path, lines.bytes());
}

void read_scaling(Context& context, const std::string& path, const Dataset& dataset,
                  std::span<const Index> columns, bool by_group, Scaling& scaling) {
  const auto table = Table::open(context, path, {.header = true});
  std::vector<Index> sources;
  for (const Index c : columns) sources.push_back(table->find(dataset.names[c]));
  const Matrix values = table->numbers(context, sources, Precision::float64);
  const Index type = table->find("_TYPE_"), group_column = by_group ? table->find(dataset.group_column) : -1;

  std::map<std::pair<std::string, std::string>, Index> rows;
  RowText text;
  for (Index r = 0; r < table->rows(); ++r) {
    table->text(r, text);
    if (rows.emplace(std::pair(by_group ? without_guard(text.cells[group_column]) : "",
                               lower_case(text.cells[type])),
                     r)
            .second)
      continue;
    throw InputError(fmt::format("{}: {} comes twice; if the statistics are by group, give --by",
                                 table->place(r), quote(text.cells[type])));
  }
  for (Index group = 0; group < std::ssize(scaling.scales) / scaling.cols; ++group) {
    const std::string name = by_group ? dataset.group_names[group] : "";
    if (!rows.contains({name, "location"}) || !rows.contains({name, "scale"})) {
      throw InputError(
          fmt::format("{} lacks the rows LOCATION and SCALE{}", path, by_group ? " for " + quote(name) : ""));
    }
    for (Index i = 0; i < std::ssize(columns); ++i) {
      const auto value = [&](const char* kind, double otherwise) {
        const auto row = rows.find({name, kind});
        return row == rows.end() || std::isnan(values.at(row->second, i)) ? otherwise
                                                                          : values.at(row->second, i);
      };
      const double scale = value("scale", 0) / value("mult", 1);
      const bool usable = std::isfinite(scale) && value("scale", 0) > 0;
      scaling.at(group, columns[i]) = usable
                                          ? ColumnScale{value("location", 0) - value("add", 0) * scale, scale}
                                          : ColumnScale{value("location", 0), 1, true};
    }
  }
}

}  // namespace botrys
