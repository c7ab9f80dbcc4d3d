// Between the data's units and the engine's: components' anchors on the way in, and their moments on the way
// out.
#include "host/mixtures/data.h"

namespace botrys {

using kernels::Seconds;

double MixtureData::resolution(Index col, double value) const {
  return 2 *
         std::max(roundoff() * std::abs(value - origin_[col]), kernels::kRoundoff<double> * std::abs(value));
}

void MixtureData::anchor(Components& components, std::span<const double> means) const {
  for (Index j = 0, width = cols(); j < components.plan.k; ++j) {
    for (Index c = 0; c < width; ++c) {
      const double moved = means[j * width + c] - origin_[c];
      components.parameters[components.plan.anchor(j) + c] = single_ ? static_cast<float>(moved) : moved;
    }
  }
}

Components MixtureData::around(kernels::Sharing sharing, std::span<const double> centres,
                               double power) const {
  const auto width = static_cast<int>(cols());
  Components components({.sharing = sharing,
                         .k = static_cast<int>(std::ssize(centres) / width),
                         .cols = width,
                         .power = power});
  anchor(components, centres);
  return components;
}

// An anchor is the mean of a few rows from all over the table, taken about the first so that a constant
// column has no scatter at all.
Components MixtureData::labelled(std::span<const Label> labels, Index k, Seconds seconds) const {
  const Index width = cols();
  Components components({kernels::Sharing::given, kernels::Spread::spherical, seconds, static_cast<int>(k),
                         static_cast<int>(width)});
  components.labels = labels;
  std::vector<double> means(k * width), masses(k);
  std::vector<Index> seen(k), due(k, 1), taken;
  const auto label = [&](Index r) { return labels.empty() ? 0 : labels[r]; };
  const Index step = std::max<Index>(1024, rows() / 1024);
  for (Index r = 0; r < rows(); ++r) {
    const Label j = label(r);
    if (j < 0 || weight(r) == 0 || ++seen[j] < due[j]) continue;
    taken.push_back(r);
    due[j] = seen[j] <= 16 ? seen[j] + 1 : (seen[j] / step + 1) * step;
  }
  const Matrix found = spread_.fetch(taken);
  for (Index i = 0; i < found.rows(); ++i) {
    const Label j = label(taken[i]);
    const double share = weight(taken[i]) / (masses[j] += weight(taken[i]));
    for (Index c = 0; c < width; ++c) means[j * width + c] += share * (found.at(i, c) - means[j * width + c]);
  }
  anchor(components, means);
  return components;
}

// What cancellation could have left of a variance is its floor. The next pass, from a better anchor, finds
// it.
ComponentMoments MixtureData::moments(const Components& components, const double* sums) const {
  const MixturePlan& plan = components.plan;
  const Index d = plan.cols, size = plan.seconds == Seconds::full       ? d * d
                                    : plan.seconds == Seconds::diagonal ? d
                                                                        : 0;
  ComponentMoments found{std::vector<double>(plan.k), std::vector<double>(plan.k * d),
                         std::vector<double>(plan.k * size), sums[0] * weight_unit_, sums[1] * weight_unit_};
  std::vector<double> shift(d);
  for (Index j = 0; j < plan.k; ++j) {
    const double mass = sums[plan.mass(j)];
    found.masses[j] = mass * weight_unit_;
    for (Index a = 0; a < d; ++a) {
      shift[a] = mass > 0 ? sums[plan.first(j, a)] / mass : 0;
      found.means[j * d + a] = origin_[a] + (components.parameters[plan.anchor(j) + a] + shift[a]);
      if (size == 0) continue;
      const auto central = [&](Index b) {
        return (sums[plan.second(j, a, b)] - mass * shift[a] * shift[b]) * weight_unit_;
      };
      double* scatter = &found.scatters[j * size];
      scatter[size == d ? a : a * d + a] =
          std::max(central(a), 8 * roundoff() * found.masses[j] * shift[a] * shift[a]);
      for (Index b = 0; b < a && size != d; ++b) scatter[a * d + b] = scatter[b * d + a] = central(b);
    }
  }
  return found;
}

}  // namespace botrys
