// Dissimilarities between rows. docs/distances.md defines each metric.
#pragma once

#include <botrys/context.h>
#include <botrys/error.h>
#include <botrys/standardize.h>

#include <optional>
#include <span>

namespace botrys {

struct Metric {
  enum class Kind {
    euclidean,
    sqeuclidean,
    seuclidean,
    mahalanobis,
    manhattan,
    chebyshev,
    minkowski,
    canberra,
    cosine,
    correlation,
    gower,
    hamming,
    matching,
    sokal_sneath1,
    rogers_tanimoto,
    jaccard,
    dice,
    sokal_sneath2,
    given,  ///< The values are the distances: a square matrix, or its upper triangle as one column.
  };
  Kind kind = Kind::euclidean;
  double power = 2;  ///< Minkowski's.

  /// From a name such as "manhattan" or "minkowski:3".
  static Metric parse(std::string_view text);
  std::string name() const;

  /// Whether it can compare categories.
  bool takes_categories() const { return kind >= Kind::gower && kind <= Kind::rogers_tanimoto; }

  /// Whether it is one of the six coefficients of a 2 x 2 table, whose dissimilarity is 1 - s.
  bool is_coefficient() const { return kind >= Kind::matching && kind <= Kind::sokal_sneath2; }

  /// Whether it takes only 0 and 1, with 0-0 as no match.
  bool is_asymmetric() const { return kind >= Kind::jaccard && kind <= Kind::sokal_sneath2; }
};

enum class ColumnKind {
  interval,
  nominal,     ///< Whole numbers that stand for categories.
  asymmetric,  ///< 0 or 1, where 0-0 is no match.
};

/// Rows, and how to compare them. NaN is a missing cell, which each pair leaves out.
struct PairData {
  AnyMatrixView values;
  Metric metric{};
  std::span<const ColumnKind> kinds{};       ///< One for each column, or none if all are interval.
  std::span<const double> column_weights{};  ///< For Gower: one for each column, or none.

  Index points() const;
};

/// What a metric takes from the whole of the data, so that later rows can be measured alike.
struct MetricScales {
  std::vector<ColumnScale> scales;       ///< For gower and seuclidean: one for each column.
  std::vector<double> means, whitening;  ///< For mahalanobis.
  bool has_missing = false;
  Precision precision = Precision::float64;  ///< Of the distances.
};

/// Two rows have no distance, because no column is present in both.
class PairError : public InputError {
 public:
  PairError(Index first_row, Index second_row);
  Index first, second;
};

struct DistanceOptions {
  bool condensed = false;  ///< Only the upper triangle, by rows, as SciPy's pdist gives it.
  /// Only from the rows before this one to the others: the distances between two stacked tables.
  std::optional<Index> split{};
  bool as_similarity = false;  ///< A coefficient's s, and otherwise 1 / (1 + d).
};

/// A matrix of distances that is computed block by block, so it may be larger than memory.
class DistanceStream {
 public:
  /// The data must outlive the stream.
  DistanceStream(Context& context, const PairData& data, const DistanceOptions& options = {});
  ~DistanceStream();

  /// Of the whole result. A condensed one is a single column.
  Index rows() const;
  Index cols() const;
  Precision precision() const;
  std::string device() const;
  const DistanceOptions& options() const;

  /// The next rows, valid until the next call; none after the last.
  std::optional<AnyMatrixView> next();

  /// The time spent in the constructor and in next().
  double compute_seconds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The whole result in memory.
Matrix distance_matrix(Context& context, const PairData& data, const DistanceOptions& options = {});

/// √(2 (1 - s)) for a square matrix. Throws InputError unless it has a unit diagonal and is non-negative
/// definite.
Matrix distances_from_similarities(Context& context, const AnyMatrixView& similarities);

}  // namespace botrys
