#include "host/prepare/row_keys.h"

#include "host/prepare/column_choice.h"
#include "host/text.h"

namespace botrys {
namespace {

struct ColumnHashes {
  std::size_t unordered = 0;
  std::size_t ordered = 0;
};

ColumnHashes hash_column(const Table& table, Index column) {
  ColumnHashes hashes;
  RowText text;
  for (Index r = 0; r < table.rows(); ++r) {
    table.text(r, text);
    const std::size_t hash = std::hash<std::string_view>()(without_guard(text.cells[column]));
    hashes = {hashes.unordered + hash, 31 * hashes.ordered + hash};
  }
  return hashes;
}

}  // namespace

bool have_same_cells(const Table& first, Index first_column, const Table& second, Index second_column) {
  return hash_column(first, first_column).unordered == hash_column(second, second_column).unordered;
}

std::optional<SharedKey> find_shared_key(const Table& first, const Table& second, Index second_label_column) {
  constexpr Index kMaxTestedColumns = 16;
  std::optional<SharedKey> key;
  if (first.rows() != second.rows()) return key;
  for (Index c = 0; c < std::min(std::ssize(second.columns()), kMaxTestedColumns); ++c) {
    const Column& column = second.columns()[c];
    if (c == second_label_column || !column.named || column.content == Column::Content::empty) continue;
    const auto twin = std::ranges::find_if(first.columns(), [&](const Column& other) {
      return other.named && equal_ignoring_case(other.name, column.name);
    });
    if (twin == first.columns().end() || !has_identifier_values(second, c)) continue;
    const Index first_column = twin - first.columns().begin();
    const ColumnHashes first_hashes = hash_column(first, first_column);
    const ColumnHashes second_hashes = hash_column(second, c);
    if (first_hashes.unordered != second_hashes.unordered) continue;
    key = {first_column, c, first_hashes.ordered == second_hashes.ordered};
    if (!key->has_same_order) break;
  }
  return key;
}

}  // namespace botrys
