#include "host/io/named_table.h"

#include <botrys/error.h>

#include "host/text.h"

namespace botrys {
namespace {

class NamedTable final : public Table {
 public:
  NamedTable(const std::string& source, const std::string& column, std::vector<std::string> names)
      : Table(source), names_(std::move(names)) {
    columns_ = {{column, Column::Content::text, true}};
    rows_ = std::ssize(names_);
    has_header_ = true;
  }

  void text(Index row, RowText& out) const override { out.cells.assign(1, names_[row]); }
  bool is_missing(std::string_view cell, bool /*among_numbers*/) const override { return cell.empty(); }

  Matrix numbers(Context& /*context*/, std::span<const Index> /*columns*/,
                 Precision /*precision*/) const override {
    throw InputError(source_ + " has no column of numbers");
  }

 private:
  std::string row_name(Index row) const override { return "row " + quote(names_[row]); }

  std::vector<std::string> names_;
};

}  // namespace

std::shared_ptr<const Table> table_of_names(const std::string& source, const std::string& column,
                                            std::vector<std::string> names) {
  return std::make_shared<NamedTable>(source, column, std::move(names));
}

}  // namespace botrys
