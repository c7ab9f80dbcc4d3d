// Rows of blended distances from groups of points to single ones.
#pragma once

#include "kernels/cuda/pair_source.cuh"

namespace botrys::kernels::cuda {

/// Group g's row is number `rows[g]`, or g if there is no such list.
struct RowTarget {
  double* values;
  Index stride;
  const Place* rows;
};

template <class T>
class Blender {
 public:
  explicit Blender(const PairSource<T>& source) : source_(source) {}

  void run(const PointGroups& groups, Blend blend, const PairPoints<T>& targets, RowTarget out);

 private:
  PairSource<T> source_;
  Gathered<T> members_;
  Staged<T> shares_;
  Staged<double> wide_shares_;
  Staged<Place> starts_, bands_;
};

}  // namespace botrys::kernels::cuda
