// Clusters as centroids, searched by a scan. The centroids are doubles. The scan reads a centred copy in
// float, which only filters: whatever could be nearest is measured again in double.
#pragma once

#include "kernels/clusters.h"

namespace botrys::kernels {

struct CentroidProblem {
  ClusterPoints points;
  std::vector<double> origin;
  double scale = 1;  ///< A power of two, for the copy.
};

/// The arrays of either device. Live clusters have positions in the panels, from 0 to `count`.
struct Centroids {
  double *values, *inverses;
  const double* origin;
  Place *names, *position_of, *place_at;
  float *panels, *tags, *lengths;
  Index cols, count;
  double scale;

  BOTRYS_HD float& copy_at(Index position, Index c) const {
    return panels[(position / kPanel * cols + c) * kPanel + position % kPanel];
  }

  /// Gives a position to a cluster, or with -1 to none. A NaN tag never passes, and a centroid beyond the
  /// range of the copy has an infinite one, which always does.
  BOTRYS_HD void settle(Index position, Place place) const {
    float squares = 0;
    for (Index c = 0; c < cols; ++c) {
      const float copy = place < 0
                             ? 0
                             : static_cast<float>(lesser(
                                   greater((values[place * cols + c] - origin[c]) * scale, -0x1p51), 0x1p51));
      copy_at(position, c) = copy;
      squares += copy * copy;
    }
    lengths[position] = std::sqrt(squares);
    tags[position] = place < 0             ? NAN
                     : squares >= 0x1p102F ? kInfinity<float>
                                           : static_cast<float>(inverses[place]);
    place_at[position] = place;
    if (place >= 0) position_of[place] = static_cast<Place>(position);
  }

  BOTRYS_HD void join(const Join& join) const {
    double* kept = values + join.kept * cols;
    for (Index c = 0; c < cols; ++c) kept[c] = toward(kept[c], values[join.gone * cols + c], join.share);
    names[join.kept] = join.name;
    inverses[join.kept] = join.inverse;
    settle(position_of[join.kept], join.kept);
    tags[position_of[join.gone]] = NAN;
  }
};

/// See PointProbe. With u = 2^-24, a copy is within u |x - origin| of its centroid x. So the distance between
/// the copies of x and y is within u |x - y| + 2u |x - origin| of theirs, and the scan errs by (cols + 2) u
/// in its square. The limit allows for that twice: in the best so far, and in a rival.
struct CentroidProbe {
  using Setting = Centroids;

  BOTRYS_HD void start(const Centroids& all, Place query, Neighbour* found, int /*wanted*/) {
    best = found, place = query, position = all.position_of[query], leader = -1;
    own = all.tags[position], limit = lead = kInfinity<float>;
    slack = (0x1p-21F * all.lengths[position] + 0x1p-57F) / std::sqrt(own) + 0x1p-57F;
  }

  /// The leader is measured only at the end, or once a rival is too close to call.
  BOTRYS_HD void consider(const Centroids& all, Index at, float distance, float tag) {
    if (at == position) return;
    auto rival = static_cast<Place>(at);
    if (own + tag == kInfinity<float>) return measure(all, rival);
    float cost = distance / (own + tag);
    if (cost < lead) {
      const float reach = std::sqrt(cost) + slack;
      limit = reach * reach * (1 + 0x1p-22F * static_cast<float>(all.cols + 32));
      const float beaten = lead;
      lead = cost, cost = beaten, rival = leader, leader = static_cast<Place>(at);
    }
    if (cost <= limit) measure(all, rival);
  }

  BOTRYS_HD void finish(const Centroids& all) const { measure(all, leader); }

  BOTRYS_HD void measure(const Centroids& all, Place at) const {
    if (at < 0) return;
    const Place other = all.place_at[at];
    const double *x = all.values + place * all.cols, *y = all.values + other * all.cols;
    double squares = 0;
    for (Index c = 0; c < all.cols; ++c) squares += (x[c] - y[c]) * (x[c] - y[c]);
    offer(best, 1, {squares / (all.inverses[place] + all.inverses[other]), other, all.names[other]});
  }

  static constexpr bool kScalesLimit = true;  ///< It passes if distance <= limit * (own + tag).
  Neighbour* best;
  Place place, position, leader;
  float own, limit, lead, slack;
};

}  // namespace botrys::kernels
