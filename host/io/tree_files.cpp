// A tree as SciPy's linkage matrix, and as Newick.
#include <botrys/output.h>

#include "host/io/matrix_writer.h"
#include "host/text.h"

namespace botrys {
namespace {

bool is_newick(const std::string& path) {
  return has_extension(path, ".nwk") || has_extension(path, ".newick");
}

// Readers turn a bare underscore into a space, so it needs quotes too.
void append_name(std::string& text, std::string_view name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-'; };
  if (!name.empty() && std::ranges::all_of(name, plain)) return static_cast<void>(text.append(name));
  text += '\'';
  for (const char c : name) text.append(c == '\'' ? 2 : 1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  text += '\'';
}

// A branch is as long as the difference of the heights at its ends, and has no length if that is infinite.
void write_newick(const Runtime& runtime, const std::string& path, const Tree& tree, const Dataset* dataset) {
  struct Step {
    Index node;
    double above;
    int visits = 0;
  };
  OutputFile file(path);
  std::string text;
  const Index leaves = tree.leaves();
  std::vector<Step> stack{{2 * leaves - 2, HUGE_VAL}};
  for (double written = 0; !stack.empty();) {
    Step& step = stack.back();
    const Merge* merge = step.node < leaves ? nullptr : &tree.merges[step.node - leaves];
    if (merge == nullptr) {
      append_name(text, dataset != nullptr ? dataset->row_name(step.node) : std::to_string(step.node));
      ++written;
    } else if (text += "(,)"[step.visits]; step.visits++ < 2) {
      stack.push_back({step.visits == 1 ? merge->left : merge->right, merge->height});
      continue;
    }
    if (std::isfinite(step.above))
      fmt::format_to(std::back_inserter(text), ":{}", step.above - (merge != nullptr ? merge->height : 0));
    stack.pop_back();
    if (text.size() < 1 << 20) continue;
    runtime.progress("writing", written, static_cast<double>(leaves));
    file.write(std::exchange(text, {}));
  }
  file.write(text + ";\n");
  file.commit();
}

}  // namespace

void check_tree_path(const std::string& path) {
  if (!is_newick(path) && !has_extension(path, ".npy") && !has_extension(path, ".csv") &&
      !has_extension(path, ".tsv"))
    throw UsageError(
        fmt::format("the name of a tree file must end in .npy, .csv, .tsv or .nwk, unlike {}", quote(path)));
}

void write_tree(Context& context, const std::string& path, const Tree& tree, const Dataset* dataset) {
  check_tree_path(path);
  tree.check();
  if (dataset != nullptr && dataset->rows() != tree.leaves())
    throw UsageError("the tree is not that of the dataset's rows");
  if (is_newick(path)) return write_newick(context.runtime(), path, tree, dataset);
  const std::vector<double> values = tree.linkage_matrix();
  MatrixWriter writer(context.runtime(), path, {tree.leaves() - 1, {"left", "right", "height", "size"}});
  writer.write(row_major(values.data(), tree.leaves() - 1, 4));
  writer.commit();
}

Tree read_tree(Context& context, const std::string& path) {
  if (is_newick(path))
    throw UsageError("Newick does not keep the order of the rows; cut a tree that was saved as .npy or .csv");
  const auto table = Table::open(context, path, {.na = {"inf"}});
  const Index cols = std::ssize(table->columns()),
              first = cols == 5 && table->has_header() && !table->columns()[0].named ? 1 : 0;
  if (cols - first != 4)
    throw InputError(fmt::format("{} has {}, but a tree has 4: left, right, height and size", table->source(),
                                 counted(cols, "column")));
  const Matrix values =
      table->numbers(context, std::array{first, first + 1, first + 2, first + 3}, Precision::float64);
  const auto* read = std::get<MatrixView<double>>(values.view).data;
  std::vector<double> matrix(read, read + 4 * values.rows());
  RowText text;
  for (Index r = 0; r < values.rows(); ++r) {
    if (!std::isnan(values.at(r, 2))) continue;
    table->text(r, text);
    if (equal_ignoring_case(text.cells[first + 2], "inf")) matrix[4 * r + 2] = HUGE_VAL;
  }
  try {
    return Tree::from_linkage_matrix(row_major<double>(matrix.data(), values.rows(), 4));
  } catch (const CellError& error) {
    throw InputError(fmt::format("{}: not a linkage matrix: {}", table->place(error.row()), error.reason()));
  }
}

}  // namespace botrys
