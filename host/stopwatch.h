// Wall time, for the figures in summaries.
#pragma once

#include <chrono>
#include <utility>

namespace botrys {

class Stopwatch {
 public:
  /// The seconds since the last lap, or since the start.
  double lap() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

}  // namespace botrys
