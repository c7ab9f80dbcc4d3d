#include "host/io/text_writer.h"

#include "host/io/cell.h"
#include "host/text.h"

namespace botrys {
namespace {

bool would_run(std::string_view cell) {
  cell.remove_prefix(
      std::min(cell.find_first_not_of(' '), cell.size()));  // Some importers trim spaces first.
  cell = cell.substr(0, cell.find_last_not_of(' ') + 1);
  const char first = cell.empty() ? ' ' : cell[0];
  if (first == '=' || first == '@' || first == '\t' || first == '\r') return true;
  return (first == '-' || first == '+') && cell.find_first_not_of("+-") != std::string_view::npos &&
         !looks_numeric(cell);
}

}  // namespace

TextStyle style_for(const std::string& path, TextStyle input) {
  if (has_extension(path, ".tsv")) return {'\t', input.decimal, input.escapes_formulas};
  const bool keep = input.delimiter != 0 && input.delimiter != ' ' &&
                    (input.delimiter != '\t' || !has_extension(path, ".csv"));
  return {keep ? input.delimiter : input.decimal == ',' ? ';' : ',', input.decimal, input.escapes_formulas};
}

void LineBuffer::text(std::string_view cell) {
  bool quoted = cell.starts_with(' ') || cell.ends_with(' ');
  for (const char c : cell) quoted |= c == style_.delimiter || c == '"' || c == '\n' || c == '\r';
  if (quoted) bytes_ += '"';
  if (style_.escapes_formulas && would_run(cell)) {
    bytes_ += '\'';
    ++escape_count_;
  }
  if (quoted) {
    for (const char c : cell) bytes_.append(c == '"' ? 2 : 1, c);
    bytes_ += '"';
  } else {
    bytes_ += cell;
  }
  bytes_ += style_.delimiter;
}

Index write_lines(Runtime& runtime, OutputFile& file, TextStyle style, Index rows, Index width,
                  const std::function<void(Index, Index, LineBuffer&)>& fill,
                  const std::function<void(Index)>& on_rows) {
  const Index grain = kernels::grain_for(width);
  std::vector<LineBuffer> pieces(std::min(2 * runtime.pool().size(), 64), LineBuffer(style));
  Index escape_count = 0;
  for (Index first = 0; first < rows; first += grain * std::ssize(pieces)) {
    const Index count = std::min(rows - first, grain * std::ssize(pieces));
    runtime.pool().parallel_for(count, grain, [&](Index begin, Index end, int) {
      LineBuffer lines = std::move(pieces[begin / grain]);  // Neighbouring pieces share a cache line.
      lines.clear();
      fill(first + begin, first + end, lines);
      pieces[begin / grain] = std::move(lines);
    });
    for (Index i = 0; i * grain < count; ++i) {
      file.write(pieces[i].bytes());
      escape_count += pieces[i].get_escape_count();
    }
    on_rows(first + count);
  }
  return escape_count;
}

void report_escaped_cells(const Runtime& runtime, const std::string& path, Index escape_count) {
  if (escape_count == 0) return;
  runtime.notice(
      fmt::format("{}: put an apostrophe before {} that a spreadsheet would run as a formula; give "
                  "--no-formula-escape to keep them unchanged",
                  path == "-" ? "standard output" : path, counted(escape_count, "cell")));
}

}  // namespace botrys
