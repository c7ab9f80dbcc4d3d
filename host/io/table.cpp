#include <botrys/error.h>
#include <fmt/format.h>

#include <array>

#include "host/io/npy_format.h"
#include "host/io/output_file.h"
#include "host/io/tables.h"
#include "host/io/totals.h"
#include "host/text.h"

namespace botrys {
namespace {

// Formats that people hand over by mistake.
void refuse_other_formats(std::string_view bytes, const std::string& source) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kFormats{{
      {"PK\3\4", "a zip archive, as .xlsx and .npz files are; export the table as CSV or .npy"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; export the table as CSV"},
      {"\x1f\x8b", "compressed; pipe it through zcat and give - as the input"},
      {"PAR1\x15", "a Parquet file; export the table as CSV or .npy"},
  }};
  for (const auto& [magic, advice] : kFormats) {
    if (bytes.starts_with(magic)) throw InputError(fmt::format("{} is {}", source, advice));
  }
}

}  // namespace

std::string source_name(const std::string& path) { return path == "-" ? "standard input" : path; }

bool is_array_file(std::string_view bytes, const std::string& path) {
  if (bytes.empty()) throw InputError(fmt::format("{} is empty: it has 0 rows", source_name(path)));
  refuse_other_formats(bytes, source_name(path));
  return is_npy(bytes) || has_extension(path, ".npy");
}

Input open_input(Runtime& runtime, const std::string& path, const ReadOptions& options) {
  FileReader reader(runtime, path);
  Input input{std::make_shared<FileBytes>(reader), source_name(path)};
  const std::string_view bytes = input.file->bytes();
  input.is_array = is_array_file(bytes, path);
  if (!input.is_array && !options.encoding.empty()) {
    std::string text = Utf8Converter(options.encoding, input.source).convert(bytes, true);
    runtime.verify_inputs();
    input.file = std::make_shared<FileBytes>(std::move(text));
  }
  return input;
}

std::shared_ptr<Table> Table::open(Context& context, const std::string& path, const ReadOptions& options) {
  const Input input = open_input(context.runtime(), path, options);
  if (input.is_array) return open_npy_table(input.file, input.source, options);
  // Every kind of table is created mutable.
  return std::const_pointer_cast<Table>(
      remove_totals(context, open_text_table(context.runtime(), input.file, input.source, options)));
}

std::string Table::row_name(Index row) const { return fmt::format("row {}", first_row_ + row); }

Index Table::find(std::string_view name) const {
  std::vector<Index> exact, loose;
  for (Index c = 0; c < std::ssize(columns_); ++c) {
    if (columns_[c].name == name || without_guard(columns_[c].name) == name) exact.push_back(c);
    if (equal_ignoring_case(columns_[c].name, name)) loose.push_back(c);
  }
  const std::vector<Index>& matches = exact.empty() ? loose : exact;
  if (matches.size() == 1) return matches[0];
  if (!matches.empty())
    throw InputError(fmt::format("{} has {} columns named {}", source_, matches.size(), quote(name)));
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const Column& column : columns_) names.push_back(column.name);
  throw InputError(fmt::format("{} has no column {}; it has {}", source_, quote(name), quote_list(names)));
}

std::string Table::place(Index row, Index column) const {
  return fmt::format("{}, {}{}", source_, row_name(row),
                     column < 0 ? "" : ", column " + quote(columns_[column].name));
}

}  // namespace botrys
