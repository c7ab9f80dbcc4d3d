// The distinct rows of a hierarchical clustering, in the order that suits its search.
#pragma once

#include "host/hclust/edges.h"
#include "host/pairs/distinct.h"
#include "host/pairs/space.h"
#include "kernels/cpu/tree_engines.h"

namespace botrys {

/// Whether the linkage works on squared distances, as if between centroids.
inline bool is_geometric(Linkage linkage) { return linkage >= Linkage::ward && linkage <= Linkage::median; }

/// Whether a merged cluster is never nearer to a third than both of its parts were.
inline bool is_reducible(Linkage linkage) {
  return linkage != Linkage::centroid && linkage != Linkage::median;
}

inline kernels::Blend blend_of(Linkage linkage) {
  return linkage == Linkage::complete ? kernels::Blend::maximum
         : is_geometric(linkage)      ? kernels::Blend::mean_square
                                      : kernels::Blend::mean;
}

/// The share of the second cluster in the mean of two.
inline double share_of(Linkage linkage, double first_mass, double second_mass) {
  return linkage == Linkage::weighted || linkage == Linkage::median
             ? 0.5
             : second_mass / (first_mass + second_mass);
}

/// See ClusterEngine.
inline double inverse_of(Linkage linkage, double mass) { return linkage == Linkage::ward ? 0.5 / mass : 0.5; }

/// For the cost to a nearest cluster.
inline void check_cost(double cost) {
  if (!std::isfinite(cost)) throw InputError("the distances are too large for this linkage; scale them down");
}

inline bool is_euclidean(const kernels::PairMetric& metric) {
  return metric.form == kernels::Form::squares && metric.root && !metric.counted;
}

/// At first the points are in order of their rows.
class LinkagePoints {
 public:
  LinkagePoints(Runtime& runtime, const Features& features, const HclustOptions& options);

  Runtime& runtime() const { return runtime_; }
  const Features& features() const { return features_; }
  Linkage linkage() const { return linkage_; }
  Index count() const { return std::ssize(rows_); }
  const DistinctPoints& distinct() const { return distinct_; }

  /// So few values are measured in double precision, which costs them next to nothing.
  bool is_small() const {
    return std::pow(static_cast<double>(count()), 2) * static_cast<double>(features_.values.cols()) < 2e6;
  }

  bool has_centroids() const { return is_geometric(linkage_) && is_euclidean(features_.metric); }

  /// Costs within this relative difference are tied. Centroids are rounded alike under any memory limit.
  double get_tie_tolerance() const {
    return has_centroids() || linkage_ == Linkage::single ? 0
                                                          : kernels::get_tie_tolerance(blend_of(linkage_));
  }

  /// Each place's first row, and the weight of its rows.
  std::span<const Place> names() const { return names_; }
  std::span<const double> masses() const { return masses_; }

  /// Each cluster's at the start.
  std::span<const double> inverses() const { return inverses_; }

  /// `order` has the number of a distinct point for each place.
  void arrange(std::span<const Place> order);

  kernels::ClusterPoints copy();

  /// The host memory that any search takes, with the data.
  Index base_bytes() const;

  PairJob job(Index extra_bytes) const;

 private:
  Runtime& runtime_;
  const Features& features_;
  Linkage linkage_;
  std::span<const double> weights_;
  std::string what_;
  DistinctPoints distinct_;
  std::vector<Index> rows_;
  std::vector<Place> names_;
  std::vector<double> masses_, inverses_, origin_;
};

}  // namespace botrys
