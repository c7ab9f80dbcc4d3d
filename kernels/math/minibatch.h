// The formulas of mini-batch k-means, shared by both devices so that they give the same bits.
//
// Each cluster has two halves, on either side of a hyperplane through its mean. A half keeps moving averages
// of its weight (its mass) and of its mean. The difference of the two means is the hyperplane's next normal,
// which makes the halves converge to a good split of the cluster.
#pragma once

#include "kernels/block_sums.h"
#include "kernels/fixed_point.h"
#include "kernels/nearest.h"
#include "kernels/random.h"

namespace botrys::kernels {

/// Selects the rows of one batch. Rows form runs of `run_length`, and `batches_per_epoch` consecutive runs
/// form a stratum. Each batch of an epoch takes a different run from every stratum, so an epoch visits each
/// row once.
struct BatchSampler {
  RandomStream random;  ///< One stream for each epoch.
  Index batches_per_epoch = 1;
  Index batch_index = 0;  ///< Within the epoch.
  Index run_length = 1;

  /// The row at `position` of the batch. It increases with `position`.
  BOTRYS_HD Index get_row(Index position) const {
    const Index stratum = position / run_length;
    const Index run = (random.below(batches_per_epoch, stratum) + batch_index) % batches_per_epoch;
    return (stratum * batches_per_epoch + run) * run_length + position % run_length;
  }

  /// The number of the batch's rows whose index is below `end_row`.
  Index count_rows_below(Index end_row) const {
    const Index position = end_row / (batches_per_epoch * run_length) * run_length;
    return position + std::clamp<Index>(end_row - get_row(position), 0, run_length);
  }

  /// The half, 0 or 1, of the row at `position`. A row on the hyperplane goes to a random half.
  BOTRYS_HD int choose_half(float projection, float offset, Index position) const {
    if (projection != offset) return projection > offset ? 1 : 0;
    return static_cast<int>(random.fork(-1 - batch_index).bits(position) & 1);
  }
};

/// mass = decay * mass + batch_weight * (the weight of the half's rows in the batch).
struct MovingAverage {
  double decay;
  double batch_weight;
  bool is_last_epoch = false;  ///< Also adds the batch to the plain sums of the last epoch.
};

/// Cluster `target` merges into `neighbor`, unless that is -1, and then takes over half 1 of cluster
/// `source`.
struct Relocation {
  Label source;
  Label target;
  Label neighbor;
};

/// The arrays of a fit, in the memory of its device. Half h of cluster j has the index 2 j + h.
struct MiniBatchArrays {
  double* centers = nullptr;      ///< cluster_count x column_count. These five are one contiguous state.
  double* half_means = nullptr;   ///< 2 cluster_count x column_count.
  double* half_masses = nullptr;  ///< 2 cluster_count.
  double* epoch_sums =
      nullptr;  ///< cluster_count x column_count: the weighted sum of each cluster's rows in the last epoch.
  double* epoch_masses = nullptr;
  float* normals = nullptr;  ///< cluster_count x normal_stride, in frame units. The padding is zero.
  float* offsets = nullptr;  ///< The projection of each cluster's mean on its normal.
  double* split_gains =
      nullptr;  ///< The decrease of the sum of squares if the cluster were split into its halves.
  Index column_count = 0;
  Index normal_stride = 0;
  const double* origin = nullptr;  ///< Of the Frame.
  double frame_scale = 0;
  bool is_spherical = false;

  static constexpr Index get_state_size(Index cluster_count, Index column_count) {
    return cluster_count * (4 * column_count + 3);
  }

  BOTRYS_HD double get_mass(Index cluster) const {
    return half_masses[2 * cluster] + half_masses[2 * cluster + 1];
  }

  /// Points the five state arrays into `state`.
  void set_state(double* state, Index cluster_count) {
    centers = state;
    half_means = centers + cluster_count * column_count;
    half_masses = half_means + 2 * cluster_count * column_count;
    epoch_sums = half_masses + 2 * cluster_count;
    epoch_masses = epoch_sums + cluster_count * column_count;
  }
};

/// The fixed-point sums of one half over a batch: by limb, then by column, with the weight last.
struct HalfSums {
  Index* cells;
  Index limb_stride;
  DigitFormat format;
  const double* units;  ///< By column: the value of 1 in the first limb.

  /// Returns a column's sum, and resets it to zero.
  template <bool IsSingleLimb>
  BOTRYS_HD double take(Index column) const {
    double unit = units[column];
    double sum = 0;
    for (int limb = 0; limb < (IsSingleLimb ? 1 : format.limbs); ++limb) {
      sum += static_cast<double>(cells[limb * limb_stride + column]) * unit;
      cells[limb * limb_stride + column] = 0;
      unit /= format.radix;
    }
    return sum;
  }
};

// The functions below take an executor of loops over the columns, which is a warp or a CPU thread:
//   for_each(count, f)   calls f(0), ..., f(count - 1) in any order
//   sum(count, f)        adds f(i) into accumulator i % 32, and folds the 32 accumulators in halves
//   compute_once(f)      calls f() once after all earlier writes, and returns its double to every caller

template <class Executor>
BOTRYS_HD void update_half(const MiniBatchArrays& arrays, Index half, const HalfSums& sums,
                           MovingAverage average, const Executor& executor) {
  const double weight = executor.compute_once([&] {
    const double batch_mass = sums.take<false>(arrays.column_count);
    arrays.half_masses[half] = average.decay * arrays.half_masses[half] + average.batch_weight * batch_mass;
    if (average.is_last_epoch) arrays.epoch_masses[half / 2] += batch_mass;
    return batch_mass;
  });
  if (!(weight > 0)) return;
  const double fraction = average.batch_weight * weight / arrays.half_masses[half];
  const double inverse_weight = 1 / weight;
  double* __restrict__ mean = arrays.half_means + half * arrays.column_count;
  double* __restrict__ epoch_sum = arrays.epoch_sums + half / 2 * arrays.column_count;
  const auto add_batch = [&]<bool IsSingleLimb>(std::bool_constant<IsSingleLimb>) {
    executor.for_each(arrays.column_count, [=](Index c) {
      const double sum = sums.take<IsSingleLimb>(c);
      mean[c] += fraction * (sum * inverse_weight - mean[c]);
      if (average.is_last_epoch) epoch_sum[c] += sum;
    });
  };
  if (sums.format.limbs == 1) {
    add_batch(std::true_type());
  } else {
    add_batch(std::false_type());
  }
}

/// Derives a cluster's center, hyperplane and split gain from its halves.
template <class Executor>
BOTRYS_HD void refresh_cluster(const MiniBatchArrays& arrays, Index cluster, const Executor& executor) {
  const Index column_count = arrays.column_count;
  const double* first_mean = arrays.half_means + 2 * cluster * column_count;
  const double* second_mean = first_mean + column_count;
  const double first_mass = arrays.half_masses[2 * cluster];
  const double mass = arrays.get_mass(cluster);
  const double fraction = mass > 0 ? arrays.half_masses[2 * cluster + 1] / mass : 0;
  const auto get_difference = [=](Index c) { return second_mean[c] - first_mean[c]; };
  const auto get_mean = [=](Index c) { return first_mean[c] + fraction * get_difference(c); };

  const double squared_norm =
      arrays.is_spherical ? executor.sum(column_count, [=](Index c) { return get_mean(c) * get_mean(c); })
                          : 1;
  const double inverse_norm = squared_norm > 0 ? 1 / std::sqrt(squared_norm) : 0;
  double* center = arrays.centers + cluster * column_count;
  if (squared_norm > 0)
    executor.for_each(column_count, [=](Index c) { center[c] = get_mean(c) * inverse_norm; });

  float* normal = arrays.normals + cluster * arrays.normal_stride;
  const double* origin = arrays.origin;
  const double scale = arrays.frame_scale;
  executor.for_each(column_count,
                    [=](Index c) { normal[c] = DirectMargin::framed(get_difference(c), 0.0, scale); });
  const float offset = executor.sum(
      column_count, [=](Index c) { return DirectMargin::framed(get_mean(c), origin[c], scale) * normal[c]; });
  const double squared_distance =
      executor.sum(column_count, [=](Index c) { return get_difference(c) * get_difference(c); });
  executor.compute_once([&] {
    arrays.offsets[cluster] = offset;
    arrays.split_gains[cluster] = first_mass * fraction * squared_distance;
    return 0.0;
  });
}

/// Makes `cluster` one point of this mass: both halves are at `get_mean(c)`.
template <class GetMean, class Executor>
BOTRYS_HD void reset_cluster(const MiniBatchArrays& arrays, Index cluster, double mass,
                             const GetMean& get_mean, const Executor& executor) {
  const Index column_count = arrays.column_count;
  executor.for_each(column_count, [&](Index c) {
    const double value = get_mean(c);
    arrays.centers[cluster * column_count + c] = value;
    arrays.half_means[2 * cluster * column_count + c] = value;
    arrays.half_means[(2 * cluster + 1) * column_count + c] = value;
  });
  executor.compute_once([&] {
    arrays.half_masses[2 * cluster] = mass / 2;
    arrays.half_masses[2 * cluster + 1] = mass / 2;
    return 0.0;
  });
  refresh_cluster(arrays, cluster, executor);
}

template <class Executor>
BOTRYS_HD void relocate_center(const MiniBatchArrays& arrays, Relocation relocation,
                               const Executor& executor) {
  if (relocation.neighbor >= 0) {
    const Index column_count = arrays.column_count;
    const double target_mass = arrays.get_mass(relocation.target);
    const double fraction =
        target_mass > 0 ? target_mass / (target_mass + arrays.get_mass(relocation.neighbor)) : 0;
    double* means = arrays.half_means + 2 * relocation.neighbor * column_count;
    executor.for_each(column_count, [&](Index c) {
      const double shift = fraction * (arrays.centers[relocation.target * column_count + c] -
                                       arrays.centers[relocation.neighbor * column_count + c]);
      means[c] += shift;
      means[column_count + c] += shift;
    });
    refresh_cluster(arrays, relocation.neighbor, executor);
  }
  for (int half = 1; half >= 0; --half) {
    const Index index = Index{2} * relocation.source + half;
    const double* mean = arrays.half_means + index * arrays.column_count;
    reset_cluster(
        arrays, half == 1 ? relocation.target : relocation.source, arrays.half_masses[index],
        [=](Index c) { return mean[c]; }, executor);
  }
}

/// Moves a cluster to the mean of its rows in the last epoch, if it had any.
template <class Executor>
BOTRYS_HD void finish_cluster(const MiniBatchArrays& arrays, Index cluster, const Executor& executor) {
  const double mass = arrays.epoch_masses[cluster];
  const double* sum = arrays.epoch_sums + cluster * arrays.column_count;
  if (mass > 0)
    reset_cluster(
        arrays, cluster, mass, [=](Index c) { return sum[c] / mass; }, executor);
}

/// What the choice of relocations needs to know about one cluster.
struct ClusterScore {
  double mass;
  double split_gain;
  double squared_distance;  ///< From its center to that of `neighbor`.
  Index neighbor;
};

template <class Executor>
BOTRYS_HD ClusterScore score_cluster(const MiniBatchArrays& arrays, Index cluster, Index neighbor,
                                     const Executor& executor) {
  const double* center = arrays.centers + cluster * arrays.column_count;
  const double* other = arrays.centers + neighbor * arrays.column_count;
  return {.mass = arrays.get_mass(cluster),
          .split_gain = arrays.split_gains[cluster],
          .squared_distance =
              executor.sum(arrays.column_count, [=](Index c) { return reference_term(center[c], other[c]); }),
          .neighbor = neighbor};
}

}  // namespace botrys::kernels
