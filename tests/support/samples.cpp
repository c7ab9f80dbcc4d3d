#include "tests/support/samples.h"

#include <cmath>
#include <random>
#include <set>

namespace botrys::test {

Sample::Sample(std::vector<double> data, Index columns, bool single)
    : values(std::move(data)), rows(std::ssize(values) / columns), cols(columns) {
  if (!single) return;
  floats_.assign(values.begin(), values.end());
  values.assign(floats_.begin(), floats_.end());
}

AnyMatrixView Sample::view() const {
  if (floats_.empty()) return row_major(values.data(), rows, cols);
  return row_major(floats_.data(), rows, cols);
}

Sample Sample::first_distinct(Index k) const {
  std::set<std::vector<double>> seen;
  std::vector<double> chosen;
  for (Index r = 0; r < rows && std::ssize(seen) < k; ++r) {
    if (seen.emplace(row(r), row(r) + cols).second) chosen.insert(chosen.end(), row(r), row(r) + cols);
  }
  return {chosen, cols};
}

Sample make_sample(Kind kind, Index rows, Index cols, bool single, unsigned seed) {
  std::mt19937_64 engine(seed);
  const auto uniform = [&] { return static_cast<double>(engine() >> 11) * 0x1p-53; };
  const auto bell = [&] { return uniform() + uniform() + uniform() - 1.5; };
  constexpr Index kGroups = 6;
  std::vector<double> middles(kGroups * cols);
  for (double& middle : middles) middle = 4 * bell();
  const auto cell = [&](Index r, Index c) -> double {
    const double middle = middles[r % kGroups * cols + c];
    switch (kind) {
      case Kind::uniform: return uniform();
      case Kind::blobs: return middle + bell();
      case Kind::lattice: return std::floor(uniform() * (cols < 4 ? 40 : 3));
      case Kind::offset: return (single ? 16384 : 1e12) + middle + bell();
      case Kind::tight: return middle + 1e-6 * bell();
      case Kind::wild: return r % 97 == 5 && c == r % cols ? 1e30 * bell() : bell() * std::pow(1e-5, c % 4);
      case Kind::tiny: return 1e-30 * (middle + bell());
      case Kind::near_tie:
        return r < 2    ? (c == 0 ? 2.0 * static_cast<double>(r) : 0)
               : c == 0 ? 1 + bell() * (single ? 4e-7 : 1e-15)
                        : bell();
    }
    return 0;
  };
  std::vector<double> values;
  for (Index i = 0; i < rows * cols; ++i) values.push_back(cell(i / cols, i % cols));
  return {values, cols, single};
}

std::vector<double> make_weights(Index rows, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<double> weights(rows);
  for (double& weight : weights)
    weight = engine() % 8 == 0 ? 0 : std::exp(static_cast<double>(engine() % 1000) / 100);
  return weights;
}

}  // namespace botrys::test
