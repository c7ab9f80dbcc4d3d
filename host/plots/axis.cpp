#include "host/plots/axis.h"

#include <algorithm>
#include <array>

#include "host/plots/markup.h"

namespace botrys::plots {

Range Range::padded(double share) const {
  if (!(low <= high)) return {0, 1};
  const double size = std::max(std::abs(low), std::abs(high));
  const double margin = span() > 1e-14 * size && span() > 1e-300 ? share * span()
                        : size > 1e-300                          ? size / 10
                                                                 : 1;
  return {low - margin, high + margin};
}

Axis::Axis(Range range, double from, double to, Ticks kind, double room)
    : from_(from), to_(to), logarithmic_(kind == Ticks::powers) {
  if (logarithmic_) range = Range{std::log10(range.low), std::log10(range.high)}.padded();
  if (logarithmic_ && range.span() < 2) range = {std::floor(range.low), std::ceil(range.high)};
  range = range.padded(0);
  low_ = range.low;
  scale_ = (to - from) / range.span();
  const int least_power = static_cast<int>(std::floor(std::log10(room / std::abs(scale_))));
  for (int i = 0;; ++i) {
    const int power = i / 3 + (kind == Ticks::round ? least_power : std::max(least_power, 0));
    const double step = std::array{1, 2, 5}.at(i % 3) * std::pow(10.0, power),
                 pixels = step * std::abs(scale_);
    const double first = std::ceil(range.low / step - 1e-9);
    const auto count = static_cast<int>(std::floor(range.high / step + 1e-9) - first) + 1;
    if (pixels < room && count > 3) continue;
    ticks_.clear();
    for (int t = 0; t < count; ++t) {
      const double value = logarithmic_ ? std::pow(10.0, (first + t) * step) : (first + t) * step;
      ticks_.push_back({value, rounded(value, logarithmic_ ? value : step)});
    }
    if (count < 2 || pixels >= (from > to ? kTickSize + 4 : label_width() + 10)) return;
  }
}

double Axis::label_width() const {
  double width = 0;
  for (const Tick& tick : ticks_) width = std::max(width, text_width(tick.label, kTickSize));
  return width;
}

}  // namespace botrys::plots
