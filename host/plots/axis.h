// A range of values along a run of pixels, with round ticks whose labels do not touch.
#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace botrys::plots {

inline constexpr double kTickSize = 11;

struct Range {
  double low = HUGE_VAL, high = -HUGE_VAL;

  /// NaN changes nothing.
  void add(double value) { low = value < low ? value : low, high = value > high ? value : high; }
  double span() const { return high - low; }

  /// Wider by this share on each side. It is never empty.
  Range padded(double share = 0.04) const;
};

class Axis {
 public:
  enum class Ticks { round, whole, powers };
  struct Tick {
    double value;
    std::string label;
  };

  /// A vertical axis runs from a greater pixel to a lesser one. `room` is the least pixels between ticks.
  Axis(Range range, double from, double to, Ticks kind = Ticks::round, double room = 44);

  double operator()(double value) const {
    return from_ + ((logarithmic_ ? std::log10(value) : value) - low_) * scale_;
  }
  double from() const { return from_; }
  double to() const { return to_; }
  const std::vector<Tick>& ticks() const { return ticks_; }
  double label_width() const;

 private:
  double from_, to_, low_, scale_;
  bool logarithmic_;
  std::vector<Tick> ticks_;
};

}  // namespace botrys::plots
