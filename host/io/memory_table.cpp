// Columns that the caller has in memory, such as those of a data frame.
#include <botrys/error.h>
#include <botrys/table.h>

#include "host/matrices.h"
#include "host/text.h"

namespace botrys {
namespace {

class MemoryTable final : public Table {
 public:
  MemoryTable(std::string source, std::vector<MemoryColumn> columns)
      : Table(std::move(source)), own_(std::move(columns)) {
    rows_ = own_.empty() ? 0 : std::ssize(own_[0].values);
    if (rows_ == 0) throw InputError(source_ + " has 0 rows or 0 columns");
    has_header_ = true;
    for (const MemoryColumn& column : own_) {
      const auto is_code = [&](double v) {
        return std::isnan(v) || (v >= 0 && v < static_cast<double>(column.categories.size()));
      };
      if (std::ssize(column.values) != rows_ ||
          (!column.categories.empty() && !std::ranges::all_of(column.values, is_code)))
        throw UsageError(
            fmt::format("the column {} has another length than the first, or a code with no category",
                        quote(column.name)));
      columns_.push_back(
          {column.name, column.categories.empty() ? Column::Content::numbers : Column::Content::text, true});
    }
  }

  void text(Index row, RowText& out) const override {
    constexpr Index kWidest = 32;
    out.storage.resize(own_.size() * kWidest);
    out.cells.clear();
    for (char* place = out.storage.data(); const MemoryColumn& column : own_) {
      const double value = column.values[row];
      out.cells.push_back(std::isnan(value) ? std::string_view()
                          : column.categories.empty()
                              ? std::string_view(place, fmt::format_to_n(place, kWidest, "{}", value).out)
                              : column.categories[static_cast<std::size_t>(value)]);
      place += kWidest;
    }
  }

  bool is_missing(std::string_view cell, bool /*among_numbers*/) const override { return cell.empty(); }

  Matrix numbers(Context& context, std::span<const Index> columns, Precision precision) const override {
    for (const Index c : columns) {
      if (!own_[c].categories.empty())
        throw InputError(fmt::format("the column {} holds categories, not numbers", quote(own_[c].name)));
    }
    return with_precision(precision, [&]<class T>(T) {
      return build_rows<T>(context.runtime(), rows_, std::ssize(columns), [&](Index r, T* out) {
        for (const Index c : columns) *out++ = static_cast<T>(own_[c].values[r]);
      });
    });
  }

 private:
  std::vector<MemoryColumn> own_;
};

}  // namespace

std::shared_ptr<const Table> make_table(std::string source, std::vector<MemoryColumn> columns) {
  return std::make_shared<MemoryTable>(std::move(source), std::move(columns));
}

}  // namespace botrys
