#include "tests/support/pair_oracle.h"

#include <cmath>
#include <random>

namespace botrys::test {
namespace {

using Name = Metric::Kind;
using Vector = std::vector<double>;

struct Summary {
  Vector ranges, variances, inverse;
};

Vector inverted(Vector a, Index n) {
  Vector inverse(n * n);
  for (Index i = 0; i < n; ++i) inverse[i * n + i] = 1;
  for (Index p = 0; p < n; ++p) {
    for (Index r = 0; r < n; ++r) {
      const double factor = r == p ? 1 - 1 / a[p * n + p] : a[r * n + p] / a[p * n + p];
      for (Index c = 0; c < n; ++c) {
        a[r * n + c] -= factor * a[p * n + c];
        inverse[r * n + c] -= factor * inverse[p * n + c];
      }
    }
  }
  return inverse;
}

Summary summarize(const Sample& data) {
  const Index d = data.cols;
  Summary summary;
  Vector means(d), counts(d), covariance(d * d);
  for (Index c = 0; c < d; ++c) {
    double low = NAN, high = NAN;
    for (Index r = 0; r < data.rows; ++r) {
      if (std::isnan(data.row(r)[c])) continue;
      low = std::fmin(low, data.row(r)[c]);
      high = std::fmax(high, data.row(r)[c]);
      means[c] += (data.row(r)[c] - means[c]) / ++counts[c];
    }
    summary.ranges.push_back(high > low ? high - low : 1);
  }
  for (Index r = 0; r < data.rows; ++r) {
    for (Index i = 0; i < d * d; ++i) {
      const double term = (data.row(r)[i / d] - means[i / d]) * (data.row(r)[i % d] - means[i % d]);
      if (!std::isnan(term)) covariance[i] += term / (counts[i / d] - 1);
    }
  }
  for (Index c = 0; c < d; ++c) summary.variances.push_back(covariance[c * d + c]);
  summary.inverse = inverted(covariance, d);
  return summary;
}

double angle(const double* x, const double* y, Index d, bool centred) {
  double mx = 0, my = 0, xy = 0, xx = 0, yy = 0;
  for (Index c = 0; c < d && centred; ++c) {
    mx += x[c] / static_cast<double>(d);
    my += y[c] / static_cast<double>(d);
  }
  for (Index c = 0; c < d; ++c) {
    xy += (x[c] - mx) * (y[c] - my);
    xx += (x[c] - mx) * (x[c] - mx);
    yy += (y[c] - my) * (y[c] - my);
  }
  return 1 - xy / std::sqrt(xx * yy);
}

double coefficient(Name name, const double* x, const double* y, Index cols) {
  double a = 0, bc = 0, d = 0;
  for (Index c = 0; c < cols; ++c) {
    if (!std::isnan(x[c] + y[c])) ++(x[c] != y[c] ? bc : x[c] != 0 ? a : d);
  }
  if (bc == 0) return 1;
  switch (name) {
    case Name::sokal_sneath1: return 2 * (a + d) / (2 * (a + d) + bc);
    case Name::rogers_tanimoto: return (a + d) / (a + d + 2 * bc);
    case Name::jaccard: return a / (a + bc);
    case Name::dice: return 2 * a / (2 * a + bc);
    case Name::sokal_sneath2: return a / (a + 2 * bc);
    default: return (a + d) / (a + d + bc);
  }
}

double gower(const double* x, const double* y, const Summary& summary, std::span<const ColumnKind> kinds,
             std::span<const double> weights) {
  double sum = 0, total = 0;
  for (std::size_t c = 0; c < kinds.size(); ++c) {
    if (std::isnan(x[c] + y[c]) || (kinds[c] == ColumnKind::asymmetric && x[c] + y[c] == 0)) continue;
    sum += weights[c] * (kinds[c] == ColumnKind::interval ? std::abs(x[c] - y[c]) / summary.ranges[c]
                         : x[c] != y[c]                   ? 1
                                                          : 0);
    total += weights[c];
  }
  return sum / total;
}

double by_gaps(const Metric& metric, const double* x, const double* y, Index d, const Summary& summary) {
  const Name name = metric.kind;
  const double p = name == Name::minkowski                             ? metric.power
                   : name == Name::manhattan || name == Name::canberra ? 1
                                                                       : 2;
  double sum = 0, largest = 0, present = 0;
  for (Index c = 0; c < d; ++c) {
    double gap = std::abs(x[c] - y[c]);
    if (std::isnan(gap)) continue;
    if (name == Name::seuclidean) gap /= std::sqrt(summary.variances[c]);
    if (name == Name::canberra && gap > 0) gap /= std::abs(x[c]) + std::abs(y[c]);
    for (Index e = 0; e < d && name == Name::mahalanobis; ++e)
      sum += (x[c] - y[c]) * summary.inverse[c * d + e] * (x[e] - y[e]);
    if (name != Name::mahalanobis) sum += std::pow(gap, p);
    largest = std::max(largest, gap);
    ++present;
  }
  return name == Name::chebyshev
             ? largest
             : std::pow(sum * static_cast<double>(d) / present, name == Name::sqeuclidean ? 1 : 1 / p);
}

Vector values_for(const Metric& metric, Index rows, Index cols, bool gaps) {
  Vector values = make_sample(Kind::blobs, rows, cols, false, static_cast<unsigned>(cols)).values;
  std::mt19937 random(3);
  const Name name = metric.kind;
  gaps = gaps && name != Name::cosine && name != Name::correlation && name != Name::mahalanobis;
  for (Index i = 0; i < rows * cols; ++i) {
    const Index c = i % cols;
    if (name > Name::gower)
      values[i] = static_cast<double>(random() % (metric.is_asymmetric() || cols % 2 == 0 ? 2 : 3));
    if (name == Name::gower && c % 3 > 0) values[i] = static_cast<double>(random() % (c % 3 == 1 ? 4 : 2));
    if (name == Name::canberra && random() % 3 == 0) values[i] = 0;
    if (gaps && c > 0 && random() % 5 == 0) values[i] = NAN;
  }
  return values;
}

}  // namespace

std::vector<double> plain_distances(const Sample& data, const Metric& metric,
                                    std::span<const ColumnKind> kinds,
                                    std::span<const double> column_weights) {
  const Summary summary = summarize(data);
  Vector matrix(data.rows * data.rows);
  for (Index i = 0; i < data.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      const double *x = data.row(i), *y = data.row(j);
      const Name name = metric.kind;
      matrix[i * data.rows + j] = matrix[j * data.rows + i] =
          name == Name::cosine || name == Name::correlation
              ? angle(x, y, data.cols, name == Name::correlation)
          : name == Name::gower ? gower(x, y, summary, kinds, column_weights)
          : name > Name::gower  ? 1 - coefficient(name, x, y, data.cols)
                                : by_gaps(metric, x, y, data.cols, summary);
    }
  }
  return matrix;
}

PairCase::PairCase(const std::string& name, Index rows, Index cols, bool single, bool gaps)
    : metric(Metric::parse(name)), data(values_for(metric, rows, cols, gaps), cols, single) {
  for (Index c = 0; c < cols && metric.kind == Name::gower; ++c) {
    kinds.push_back(static_cast<ColumnKind>(c % 3));
    column_weights.push_back(1 + static_cast<double>(c % 4));
  }
}

const std::vector<std::string>& metric_names() {
  static const std::vector<std::string> names{"euclidean", "sqeuclidean", "seuclidean",    "mahalanobis",
                                              "manhattan", "chebyshev",   "minkowski:3",   "minkowski:1.5",
                                              "canberra",  "cosine",      "correlation",   "gower",
                                              "hamming",   "matching",    "sokal-sneath1", "rogers-tanimoto",
                                              "jaccard",   "dice",        "sokal-sneath2"};
  return names;
}

}  // namespace botrys::test
