#include "tests/support/mixture_oracle.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace botrys::test {

std::vector<double> plain_scores(const Sample& data, const Mixture& mixture) {
  const Index d = data.cols, k = mixture.k;
  std::vector<double> scores(data.rows * k), lower(d * d), y(d);
  for (Index j = 0; j < k; ++j) {
    double constant =
        std::log(mixture.weights[j]) - static_cast<double>(d) / 2 * std::log(2 * std::numbers::pi);
    for (Index a = 0; a < d; ++a) {
      for (Index b = 0; b <= a; ++b) {
        double rest = mixture.covariance(j, a, b);
        for (Index c = 0; c < b; ++c) rest -= lower[a * d + c] * lower[b * d + c];
        lower[a * d + b] = a == b ? std::sqrt(rest) : rest / lower[b * d + b];
      }
      constant -= std::log(lower[a * d + a]);
    }
    for (Index r = 0; r < data.rows; ++r) {
      scores[r * k + j] = constant;
      for (Index a = 0; a < d; ++a) {
        y[a] = data.row(r)[a] - mixture.means[j * d + a];
        for (Index b = 0; b < a && !mixture.family.is_diagonal(); ++b) y[a] -= lower[a * d + b] * y[b];
        y[a] /= lower[a * d + a];
        scores[r * k + j] -= y[a] * y[a] / 2;
      }
    }
  }
  return scores;
}

std::vector<double> normalize_scores(std::vector<double>& scores, Index k) {
  std::vector<double> densities;
  for (auto row = scores.begin(); row != scores.end(); row += k) {
    const double top = *std::max_element(row, row + k);
    double sum = 0;
    for (Index j = 0; j < k; ++j) sum += row[j] = std::exp(row[j] - top);
    for (Index j = 0; j < k; ++j) row[j] /= sum;
    densities.push_back(top + std::log(sum));
  }
  return densities;
}

Mixture plain_m_step(const Sample& data, const std::vector<double>& shares, Family family) {
  const Index d = data.cols, k = std::ssize(shares) / data.rows, size = family.is_diagonal() ? d : d * d;
  Mixture mixture{
      family, k, d, std::vector<double>(k), std::vector<double>(k * d), std::vector<double>(k * size)};
  double total = 0;
  for (Index i = 0; i < data.rows * k; ++i) mixture.weights[i % k] += shares[i], total += shares[i];
  for (Index i = 0; i < data.rows * k; ++i) {
    for (Index c = 0; c < d; ++c)
      mixture.means[i % k * d + c] +=
          shares[i] / mixture.weights[i % k] * (data.row(i / k)[c] - data.row(0)[c]);
  }
  for (Index i = 0; i < k * d; ++i) mixture.means[i] += data.row(0)[i % d];
  std::vector<double> gaps(d);
  const bool pooled = family.volume == 'E';
  for (Index i = 0; i < data.rows * k; ++i) {
    const Index j = i % k;
    for (Index c = 0; c < d; ++c) gaps[c] = data.row(i / k)[c] - mixture.means[j * d + c];
    const double share = shares[i] / (pooled ? total : mixture.weights[j]);
    double* out = &mixture.covariances[pooled ? 0 : j * size];
    for (Index a = 0; a < d; ++a) {
      if (family.is_diagonal()) out[a] += share * gaps[a] * gaps[a];
      for (Index b = 0; b < d && !family.is_diagonal(); ++b) out[a * d + b] += share * gaps[a] * gaps[b];
    }
  }
  for (Index j = 0; j < k; ++j) {
    double* out = &mixture.covariances[j * size];
    if (pooled && j > 0) std::copy_n(mixture.covariances.data(), size, out);
    double mean = 0;
    for (Index a = 0; a < d; ++a) mean += out[a] / static_cast<double>(d);
    if (family.shape == 'I') std::fill_n(out, d, mean);
    mixture.weights[j] /= total;
  }
  return mixture;
}

std::vector<double> squared_distances(const Sample& data, const std::vector<double>& centres) {
  const Index d = data.cols, k = std::ssize(centres) / d;
  std::vector<double> squares(data.rows * k);
  for (Index i = 0; i < data.rows * k; ++i) {
    for (Index c = 0; c < d; ++c) squares[i] += std::pow(data.row(i / k)[c] - centres[i % k * d + c], 2);
  }
  return squares;
}

std::vector<double> fuzzy_memberships(const Sample& data, const std::vector<double>& centres,
                                      double fuzziness) {
  std::vector<double> scores = squared_distances(data, centres);
  for (double& score : scores) score = score > 0 ? -std::log(score) / (fuzziness - 1) : 1e9;
  normalize_scores(scores, std::ssize(centres) / data.cols);
  return scores;
}

}  // namespace botrys::test
