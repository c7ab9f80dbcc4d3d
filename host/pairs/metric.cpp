#include <botrys/distance.h>
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "host/text.h"

namespace botrys {
namespace {

constexpr std::array<std::string_view, 19> kNames{
    "euclidean", "sqeuclidean", "seuclidean",    "mahalanobis",   "manhattan",
    "chebyshev", "minkowski",   "canberra",      "cosine",        "correlation",
    "gower",     "hamming",     "matching",      "sokal-sneath1", "rogers-tanimoto",
    "jaccard",   "dice",        "sokal-sneath2", "given"};

}  // namespace

Metric Metric::parse(std::string_view text) {
  const auto [index, argument] =
      parse_choice(text == "cityblock" ? "manhattan" : text, std::span(kNames).first(18), "metric");
  Metric metric{static_cast<Kind>(index)};
  if (metric.kind != Kind::minkowski && argument)
    throw UsageError(fmt::format("the metric {} takes no parameter", metric.name()));
  if (metric.kind != Kind::minkowski) return metric;
  metric.power = number_argument(argument);
  if (!(metric.power > 0)) throw UsageError("minkowski needs a positive power, as in minkowski:3");
  return metric;
}

std::string Metric::name() const {
  const std::string_view name = kNames.at(static_cast<std::size_t>(kind));
  return kind == Kind::minkowski ? fmt::format("{}:{}", name, power) : std::string(name);
}

Index PairData::points() const {
  const Index rows = rows_of(values);
  if (metric.kind != Metric::Kind::given || cols_of(values) == rows) return rows;
  const auto size = std::llround(0.5 + std::sqrt(0.25 + 2 * static_cast<double>(rows)));
  if (cols_of(values) == 1 && size * (size - 1) / 2 == rows) return size;
  throw InputError(
      fmt::format("{} x {} values are neither a square matrix nor a condensed one", rows, cols_of(values)));
}

PairError::PairError(Index first_row, Index second_row)
    : InputError(fmt::format("rows {} and {} have no column in common, so they have no distance", first_row,
                             second_row)),
      first(first_row),
      second(second_row) {}

}  // namespace botrys
