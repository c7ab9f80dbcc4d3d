// Which assigner suits a shape. Costs are in cycles for each row, as fitted to uniform and to clustered data.
#pragma once

#include "kernels/cpu/assigner.h"

namespace botrys::kernels {

class AssignerChoice {
 public:
  explicit AssignerChoice(const KMeansProblem& problem) {
    const auto d = static_cast<double>(problem.cols), k = static_cast<double>(problem.max_k);
    const double bytes = d * static_cast<double>(problem.get_real_bytes()), difference = (d + 3) / 15;
    const double products = static_cast<double>(round_up(problem.max_k, 16)) * (d + 24) / 48;
    const double direct = 4 + 0.2 * bytes * (1 + bytes / 5000) + k * difference,
                 coded = 55 + 0.35 * bytes + products;
    filter_ = direct < coded ? Filter::direct : Filter::codes;
    sweep_ = lesser(direct, coded);

    const Cost bounds{100 + 3 * d, 14 + 0.5 * d + 0.6 * products};
    const Cost boxes{100 + 15 * d, 1 + 0.8 * d + difference * std::pow(k, lesser(0.33 + 0.09 * d, 1.0))};
    boxes_ = problem.cols <= 8 && problem.rows < (Index{1} << 32) &&
             boxes.set_up + 40 * boxes.pass < bounds.set_up + 30 * bounds.pass;
    keeping_ = boxes_ ? boxes : bounds;
  }

  Filter filter() const { return filter_; }
  bool prefers_boxes() const { return boxes_; }

  /// Whether boxes or bounds would repay their set-up in so many passes. Bounds prune more as a fit ages.
  bool keeping_pays(Index passes, Index age) const {
    const double pass = keeping_.pass * (boxes_ || age < 20 ? 1 : 0.4);
    return keeping_.set_up < static_cast<double>(passes) * (sweep_ - pass);
  }

 private:
  struct Cost {
    double set_up, pass;
  };

  Filter filter_;
  double sweep_;
  bool boxes_;
  Cost keeping_{};
};

}  // namespace botrys::kernels
