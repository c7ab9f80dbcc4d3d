// One pass over the rows that shares each among k components and sums their moments: the E-step and the sums
// of the M-step, for Gaussian mixtures and for fuzzy and overlapping clusters. Moments are taken about each
// component's anchor, its last mean, so nothing cancels. They move to double after every panel, in an order
// that depends only on the sizes.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "kernels/portable.h"

namespace botrys::kernels {

/// Rows are kept in panels of this many, each column-major. The filling is a row of weight 0.
inline constexpr int kMixturePanel = 256;

template <class T>
struct MixtureRows {
  const T* panels = nullptr;  ///< The weights are a last column.
  Index count = 0, cols = 0;
  bool on_device = false;  ///< The panels are in the memory of the engine's GPU.

  BOTRYS_HD Index panel_count() const { return ceil_div(count, kMixturePanel); }
  BOTRYS_HD const T* panel(Index p) const { return panels + p * (cols + 1) * kMixturePanel; }
};

using MixtureProblem = std::variant<MixtureRows<float>, MixtureRows<double>>;

/// How a row's squared distances q become its shares.
enum class Sharing {
  gaussian,  ///< In proportion to exp(constant - factor q).
  fuzzy,     ///< In proportion to q^(-1 / (power - 1)). The moments use their `power`-th powers.
  nearest,   ///< None; only the rows' results.
  given,     ///< All to the row's label, if that is not negative.
};

/// How q is measured, from cheap to dear.
enum class Spread {
  spherical,  ///< |x - anchor|²
  diagonal,   ///< With a factor for each column.
  shared,     ///< |W (x - first anchor) - b|², with one triangle W and each component's own b.
  full,       ///< |W (x - anchor)|², with each component's own W.
};

/// Beside the sum of the shares and the first moments.
enum class Seconds { none, diagonal, full };

/// A lower triangle is kept in bands of 8 rows, each column-major and filled with zeros.
inline constexpr int kBand = 8;
BOTRYS_HD constexpr Index band_start(Index band) { return band * (band + 1) / 2 * kBand * kBand; }
BOTRYS_HD constexpr Index triangle_at(Index row, Index col) {
  return band_start(row / kBand) + col * kBand + row % kBand;
}

struct MixturePlan {
  Sharing sharing = Sharing::gaussian;
  Spread spread = Spread::spherical;
  Seconds seconds = Seconds::none;
  int k = 0, cols = 0;
  double power = 2;
  Index first_parameter = 0, first_sum = 0, first_label = 0;  ///< In the batch.

  // The parameters: constants, factors, anchors, and then what the spread needs.
  BOTRYS_HD Index padded() const { return round_up(cols, kBand); }
  BOTRYS_HD Index apart() const { return padded() + 4; }  ///< So that a GPU's threads read different banks.
  BOTRYS_HD Index triangle() const { return band_start(padded() / kBand); }
  BOTRYS_HD Index factor(Index j) const { return round_up(k, kBand) + j; }
  BOTRYS_HD Index anchor(Index j) const { return 2 * round_up(k, kBand) + j * apart(); }
  BOTRYS_HD Index shape(Index j) const {
    return anchor(k) + j * (spread == Spread::full ? triangle() : apart());
  }
  BOTRYS_HD Index shared_triangle() const { return shape(k); }
  BOTRYS_HD Index parameters() const {
    return shape(spread == Spread::spherical ? 0 : k) + (spread == Spread::shared ? triangle() : 0);
  }

  // The sums: two totals (see Shared), a gap up to 32 bytes, and then each moment for all components.
  BOTRYS_HD Index mass(Index j) const { return 4 + j; }
  BOTRYS_HD Index first(Index j, Index c) const { return mass(j) + (1 + c) * k; }
  /// For b <= a, which are equal unless the moments are full.
  BOTRYS_HD Index second(Index j, Index a, Index b) const {
    return first(j, cols + (seconds == Seconds::full ? a * (a + 1) / 2 + b : a));
  }
  BOTRYS_HD Index sums() const {
    return seconds == Seconds::none ? first(0, cols) : second(0, cols - 1, cols - 1) + k;
  }

  /// Runs of panels that are summed apart, and then added in order.
  BOTRYS_HD Index runs(Index panels, Index least_panels, Index most) const {
    return lesser(ceil_div(panels, least_panels),
                  greater<Index>(most / 16, lesser(most, (most << 14) / sums())));
  }
};

/// Several models that share one pass.
struct MixtureBatch {
  std::vector<MixturePlan> plans;
  std::vector<double> parameters;
  std::vector<Label> labels;
  Index sums = 0;

  void add(MixturePlan plan, std::span<const double> own_parameters, std::span<const Label> own_labels) {
    plan.first_parameter = std::ssize(parameters), plan.first_sum = sums,
    plan.first_label = std::ssize(labels);
    parameters.insert(parameters.end(), own_parameters.begin(), own_parameters.end());
    labels.insert(labels.end(), own_labels.begin(), own_labels.end());
    sums += plan.sums();
    plans.push_back(plan);
  }
};

/// One value for each row; or null, for any but the labels.
struct RowResults {
  Label* labels = nullptr;   ///< The component with the largest share; of several, the first.
  double* values = nullptr;  ///< The log-density. If `nearest`, the least q.
  double* doubts = nullptr;  ///< 1 less the largest share. If `nearest`, the next q.
  double* shares = nullptr;  ///< k for each row.
};

/// Results do not depend on the number of threads, nor on the other plans of a batch.
class MixtureEngine {
 public:
  virtual ~MixtureEngine() = default;

  /// Puts these rows in place of the last. They have the same type and columns, and are on the device.
  virtual void load(const void* panels, Index count) = 0;

  virtual void sum(const MixtureBatch& batch, double* sums) = 0;

  /// For the batch's only plan.
  virtual void assign(const MixtureBatch& batch, const RowResults& out) = 0;
};

}  // namespace botrys::kernels
