#include "host/prepare/estimators.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/cpu/power_sums.h"
#include "kernels/cpu/select.h"

namespace botrys {
namespace {

using Kind = ScaleMethod::Kind;
using Values = std::span<double>;
using Weights = std::span<const double>;

// Σ w f(x), pairwise, so that the error grows only with log n.
template <class F>
double sum_of(Values x, Weights w, const F& f) {
  const std::size_t n = x.size(), half = n / 2;
  if (n > 256)
    return sum_of(x.first(half), w.empty() ? w : w.first(half), f) +
           sum_of(x.subspan(half), w.empty() ? w : w.subspan(half), f);
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + 4 <= n && w.empty(); i += 4) {
    for (std::size_t s = 0; s < 4; ++s) sums[s] += f(x[i + s]);
  }
  for (; i < n; ++i) sums[0] += f(x[i]) * (w.empty() ? 1 : w[i]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Taken around a value, so that a constant column has exactly that mean.
double mean_of(Values x, Weights w) {
  const double first = x[0],
               total = w.empty() ? static_cast<double>(x.size()) : sum_of(x, w, [](double) { return 1.0; });
  return first + sum_of(x, w, [&](double v) { return v - first; }) / total;
}

// (Σ w |x - centre|^p / divisor)^(1/p), in units that keep the powers in range.
double spread_of(Values x, Weights w, double centre, double p, double divisor) {
  const auto [low, high] = kernels::extremes(x);
  const double unit = std::max(high - centre, centre - low), per_unit = 1 / unit;
  if (!(unit > 1e-300)) return 0;
  const auto gap = [&](double v) { return std::abs(v - centre) * per_unit; };
  if (p == 2) return unit * std::sqrt(sum_of(x, w, [&](double v) { return gap(v) * gap(v); }) / divisor);
  return unit *
         std::pow((p == 1 ? sum_of(x, w, gap) : kernels::power_sum(x, w, centre, unit, p, false)) / divisor,
                  1 / p);
}

ColumnScale median_and_mad(Values x, Weights w) {
  const double median = percentile(x, w, 0.5);
  std::vector<double> gaps(x.size());
  std::transform(x.begin(), x.end(), gaps.begin(), [&](double v) { return std::abs(v - median); });
  return {median, percentile(gaps, w, 0.5)};
}

// One step from the median and the MAD. `psi` gives ψ(u) and ψ'(u).
template <class Psi>
ColumnScale one_step(Values x, double c, const Psi& psi) {
  const ColumnScale start = median_and_mad(x, {});
  if (start.scale == 0) return start;
  const double reach = c * start.scale, n = static_cast<double>(x.size());
  double sum = 0, squares = 0, slopes = 0;
  for (const double v : x) {
    const auto [value, slope] = psi((v - start.location) / reach);
    sum += value;
    squares += value * value;
    slopes += slope;
  }
  if (slopes == 0) return start;
  return {start.location + reach * sum / slopes, reach * n * std::sqrt(squares / (n - 1)) / std::abs(slopes)};
}

std::pair<double, double> biweight(double u) {
  const double rest = std::max(1 - u * u, 0.0);
  return {rest > 0 ? u * rest * rest : 0, rest > 0 ? rest * (1 - 5 * u * u) : 0};
}
std::pair<double, double> huber(double u) { return {std::clamp(u, -1.0, 1.0), std::abs(u) <= 1 ? 1 : 0}; }
std::pair<double, double> wave(double u) {
  if (std::abs(u) >= 1) return {0, 0};
  return {std::sin(std::numbers::pi * u) / std::numbers::pi, std::cos(std::numbers::pi * u)};
}

double pairs_within(Values sorted, double gap) {
  Index pairs = 0;
  for (Index i = 0, h = 0; i < std::ssize(sorted);) {
    const bool near = sorted[i] - sorted[h] <= gap;
    pairs += near ? i - h : 0;
    i += near ? 1 : 0;
    h += near ? 0 : 1;
  }
  return static_cast<double>(pairs);
}

// The m-th least gap between two values, by bisection on its bits. Once few gaps lie between the bounds,
// those are listed.
double least_gap(Values sorted, double m) {
  std::int64_t low = -1, high = std::bit_cast<std::int64_t>(sorted.back() - sorted.front());
  double below = 0, within = pairs_within(sorted, std::bit_cast<double>(high));
  while (high - low > 1 && within - below > static_cast<double>(sorted.size())) {
    const std::int64_t middle = low < 0 ? 0 : low + (high - low) / 2;
    const double pairs = pairs_within(sorted, std::bit_cast<double>(middle));
    (pairs >= m ? high : low) = middle;
    (pairs >= m ? within : below) = pairs;
  }
  const double least = low < 0 ? -1 : std::bit_cast<double>(low), most = std::bit_cast<double>(high);
  if (high - low <= 1) return most;
  std::vector<double> gaps;
  for (Index i = 0, far = 0; i < std::ssize(sorted); ++i) {
    while (sorted[i] - sorted[far] > most) ++far;
    for (Index h = far; h < i && sorted[i] - sorted[h] > least; ++h) gaps.push_back(sorted[i] - sorted[h]);
  }
  return kernels::nth_and_next(gaps, static_cast<Index>(m - below) - 1).first;
}

// A window slides along the sorted values, with the sums of its gaps to the newest and of their squares.
double agk(Values x, double p) {
  const auto n = static_cast<double>(x.size());
  const double m = std::floor(p * n * (n - 1) / 2 + 1e-10);
  if (m < 1) return NAN;
  kernels::sort_values(x);
  const double cutoff = least_gap(x, m);
  long double gaps = 0, squares = 0, total = 0, pairs = 0;
  for (Index i = 1, h = 0; i < std::ssize(x); ++i) {
    for (; x[i] - x[h] > cutoff; ++h) {
      const long double gap = static_cast<long double>(x[i - 1]) - x[h];
      gaps -= gap;
      squares -= gap * gap;
    }
    if (h >= i - 1) gaps = squares = 0;
    const long double step = static_cast<long double>(x[i]) - x[i - 1], count = i - h;
    squares += step * (2 * gaps + count * step);
    gaps += count * step;
    total += squares;
    pairs += count;
  }
  return static_cast<double>(std::sqrt(std::max(total, 0.0L) / (2 * pairs)));
}

ColumnScale spacing(Values x, double p) {
  kernels::sort_values(x);
  const auto k =
      std::max<Index>(static_cast<Index>(std::ceil(p * static_cast<double>(x.size()) - 1e-9)) - 1, 0);
  Index best = 0;
  for (Index i = 1; i + k < std::ssize(x); ++i) best = x[i + k] - x[i] < x[best + k] - x[best] ? i : best;
  return {std::midpoint(x[best], x[best + k]), x[best + k] - x[best]};
}

double power_location(Values x, Weights w, double p) {
  if (p == 1 || p == 2) return p == 1 ? percentile(x, w, 0.5) : mean_of(x, w);
  const auto range = kernels::extremes(x);
  const double low = range.first, high = range.second;
  if (!(high - low > 1e-300)) return low;
  const auto slope = [&](double centre) {
    const double unit = std::max(high - centre, centre - low);
    return kernels::power_sum(x, w, centre, unit, p - 1, true);
  };
  std::uintmax_t most = 200;
  const auto close = [&](double a, double b) { return b - a <= 1e-14 * std::max(high - low, std::abs(a)); };
  const auto [a, b] = boost::math::tools::toms748_solve(slope, low, high, close, most);
  return std::midpoint(a, b);
}

}  // namespace

double percentile(Values x, Weights w, double share) {
  if (w.empty()) {
    const double place = share * static_cast<double>(x.size());
    const auto [value, next] = kernels::nth_and_next(x, static_cast<Index>(std::ceil(place)) - 1);
    return place == std::floor(place) ? std::midpoint(value, next) : value;
  }
  std::vector<std::pair<double, double>> sorted{{x[0], w[0]}};
  for (std::size_t i = 1; i < x.size(); ++i) sorted.emplace_back(x[i], w[i]);
  std::sort(sorted.begin(), sorted.end());
  const long double target = share * std::accumulate(w.begin(), w.end(), 0.0L), slack = 1e-13L * target;
  long double running = 0;
  for (std::size_t i = 0; i + 1 < sorted.size(); ++i) {
    running += sorted[i].second;
    if (running > target + slack) return sorted[i].first;
    if (running >= target - slack) return std::midpoint(sorted[i].first, sorted[i + 1].first);
  }
  return sorted.back().first;
}

ColumnScale scale_of_extremes(Kind kind, double low, double high) {
  if (kind == Kind::maxabs) return {0, std::max(-low, high)};
  return kind == Kind::range ? ColumnScale{low, high - low}
                             : ColumnScale{std::midpoint(low, high), (high - low) / 2};
}

ColumnScale estimate_scale(const ScaleMethod& method, Values x, Weights w) {
  const double count = static_cast<double>(x.size()), p = method.parameter;
  // Weights count copies. If they average less than 1, one row's share stands for the degree of freedom lost.
  const double n = w.empty() ? count : sum_of(x, w, [](double) { return 1.0; }),
               freedom = n - std::min(1.0, n / count);
  switch (method.kind) {
    case Kind::mean: return {mean_of(x, w), 1};
    case Kind::median: return {percentile(x, w, 0.5), 1};
    case Kind::sum: return {0, sum_of(x, w, [](double v) { return v; })};
    case Kind::euclen: return {0, spread_of(x, w, 0, 2, 1)};
    case Kind::ustd: return {0, spread_of(x, w, 0, 2, n)};
    case Kind::std:
    case Kind::l: {
      const double power = method.kind == Kind::l ? p : 2, location = power_location(x, w, power);
      return {location, spread_of(x, w, location, power, freedom)};
    }
    case Kind::range:
    case Kind::midrange:
    case Kind::maxabs: {
      const auto [low, high] = kernels::extremes(x);
      return scale_of_extremes(method.kind, low, high);
    }
    case Kind::iqr: return {percentile(x, w, 0.5), percentile(x, w, 0.75) - percentile(x, w, 0.25)};
    case Kind::mad: return median_and_mad(x, w);
    case Kind::abw: return one_step(x, p, biweight);
    case Kind::ahuber: return one_step(x, p, huber);
    case Kind::awave: return one_step(x, p, wave);
    case Kind::agk: return {mean_of(x, w), agk(x, p)};
    case Kind::spacing: return spacing(x, p);
    default: return {};
  }
}

}  // namespace botrys
