// Takes new tables through the recipe of an earlier one.
#pragma once

#include <botrys/dataset.h>

#include <unordered_map>

#include "host/io/totals.h"
#include "host/prepare/missing.h"

namespace botrys {

class RecipeFollower {
 public:
  /// Finds the recipe's columns in the first table. The others must have the same ones.
  RecipeFollower(Context& context, const Recipe& recipe, Metric metric, Missing missing, const Table& first,
                 const std::string& id);

  /// It may have no rows.
  Dataset follow(std::shared_ptr<const Table> table);

  /// Gives the notices for all tables so far.
  void report() const;

  Index unseen() const { return unseen_; }

 private:
  /// A column whose cells are read as words.
  struct Coder {
    Index place = 0;  ///< In the recipe.
    std::unordered_map<std::string_view, double> exact;
    std::unordered_map<std::string, double> folded;  ///< In lower case; NaN if several categories share it.
    std::unordered_map<double, double> by_value;
  };

  void match_columns(const Table& table);
  double code(const Coder& coder, const Table& table, Index row, std::string_view cell) const;
  std::vector<Index> get_numeric_sources() const;
  Matrix encode(const Table& table);
  void count_unseen(const Table& table, const Matrix& values);

  Context& context_;
  const Recipe& recipe_;
  Metric metric_;
  Missing missing_;
  std::vector<Index> columns_;  // The table's, for each of the recipe's.
  std::optional<Index> id_column_;
  std::vector<Coder> coders_;
  std::vector<Index> numeric_;          // Places in the recipe of the other columns.
  std::vector<ColumnSum> column_sums_;  // Of the numeric columns, over the blocks so far.
  Gaps gaps_;
  Index unseen_ = 0;
  std::string first_unseen_;
};

}  // namespace botrys
