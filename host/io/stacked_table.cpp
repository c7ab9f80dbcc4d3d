// Two tables as one, so that both get the same categories, ranks and scales.
#include <botrys/dataset.h>

#include "host/matrices.h"
#include "host/text.h"

namespace botrys {
namespace {

class StackedTable final : public Table {
 public:
  StackedTable(std::shared_ptr<const Table> first, std::shared_ptr<const Table> second)
      : Table(first->source() + " with " + second->source()),
        first_(std::move(first)),
        second_(std::move(second)) {
    const bool by_name = first_->has_header() && second_->has_header();
    columns_ = first_->columns();
    if (!by_name && columns_.size() != second_->columns().size()) {
      throw InputError(fmt::format("{} has {}, but {} has {}", first_->source(),
                                   counted(std::ssize(columns_), "column"), second_->source(),
                                   second_->columns().size()));
    }
    for (Index c = 0; c < std::ssize(columns_); ++c) {
      const auto& others = second_->columns();
      const bool there = std::any_of(others.begin(), others.end(), [&](const Column& other) {
        return equal_ignoring_case(other.name, columns_[c].name);
      });
      matches_.push_back(!by_name ? c : there ? second_->find(columns_[c].name) : -1);
    }
    rows_ = first_->rows() + second_->rows();
    has_header_ = first_->has_header();
    expects_missing_ = first_->expects_missing() || second_->expects_missing();
    delimiter_ = first_->delimiter();
    decimal_ = first_->decimal();
  }

  void require(Index column) const override {
    if (matches_[column] < 0) second_->find(columns_[column].name);
  }

  void text(Index row, RowText& out) const override {
    if (row < first_->rows()) return first_->text(row, out);
    second_->text(row - first_->rows(), out);
    std::vector<std::string_view> cells;
    cells.reserve(matches_.size());
    for (const Index c : matches_) cells.push_back(c < 0 ? "" : out.cells[c]);
    out.cells = std::move(cells);
  }

  bool is_missing(std::string_view cell, bool among_numbers) const override {
    return first_->is_missing(cell, among_numbers);
  }

  Matrix numbers(Context& context, std::span<const Index> columns, Precision precision) const override {
    std::vector<Index> theirs;
    for (const Index c : columns) {
      require(c);
      theirs.push_back(matches_[c]);
    }
    return stack(context, first_->numbers(context, columns, precision).view,
                 second_->numbers(context, theirs, precision).view);
  }

  std::shared_ptr<const Table> resolve_decimal_mark(std::span<const Index> columns) const override {
    std::vector<Index> second_columns;
    for (const Index c : columns) {
      require(c);
      second_columns.push_back(matches_[c]);
    }
    const auto first = first_->resolve_decimal_mark(columns);
    const auto second = second_->resolve_decimal_mark(second_columns);
    return std::make_shared<StackedTable>(first ? first : first_, second ? second : second_);
  }

  std::string place(Index row, Index column) const override {
    return row < first_->rows() ? first_->place(row, column)
                                : second_->place(row - first_->rows(), column < 0 ? -1 : matches_[column]);
  }

  Index number_in_file(Index row) const override { return row < first_->rows() ? row : row - first_->rows(); }

 private:
  std::shared_ptr<const Table> first_, second_;
  std::vector<Index> matches_;  // The second table's column for each of the first's, or -1.
};

}  // namespace

Matrix stack(Context& context, const AnyMatrixView& top, const AnyMatrixView& bottom) {
  const Index above = rows_of(top), cols = cols_of(top);
  if (cols_of(bottom) != cols)
    throw InputError(
        fmt::format("the first rows have {}, but the others {}", counted(cols, "column"), cols_of(bottom)));
  return with_precision(std::max(precision_of(top), precision_of(bottom)), [&]<class T>(T) {
    return build_rows<T>(context.runtime(), above + rows_of(bottom), cols, [&](Index r, T* out) {
      const auto copy = [&](auto view) {
        for (Index c = 0; c < cols; ++c) out[c] = static_cast<T>(view(r < above ? r : r - above, c));
      };
      std::visit(copy, r < above ? top : bottom);
    });
  });
}

std::shared_ptr<const Table> stack(std::shared_ptr<const Table> first, std::shared_ptr<const Table> second) {
  return std::make_shared<StackedTable>(std::move(first), std::move(second));
}

}  // namespace botrys
