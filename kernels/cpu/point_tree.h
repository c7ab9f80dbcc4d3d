// A k-d tree with 16 children to a node, so that one or two vectors test them all. Points can move and leave.
#pragma once

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/pairs.h"

namespace botrys::kernels {

inline constexpr int kFan = 16;

/// Sorts `places`, which are rows of `points`, so that every aligned run of 16^l is a cell of a k-d tree.
void kd_sort(ThreadPool& pool, MatrixView<double> points, std::span<Place> places);

class PointTree {
 public:
  /// Points at level 0, and boxes above it. Item i has the items of block i of the level below.
  struct Level {
    Buffer<double>
        blocks;  ///< Each has 16 tags, and then for each column 16 values, or 16 lows and 16 highs.
    Index block_size = 0, count = 0;
    std::vector<std::uint16_t> live;

    double* block(Index b) const { return blocks.data() + b * block_size; }
    double& tag(Index item) const { return block(item / kFan)[item % kFan]; }
  };

  /// A box's tag is the blend of its points' tags.
  using BlendTags = double (*)(double, double);

  PointTree() = default;

  /// `places` are in k-d order.
  PointTree(ThreadPool& pool, MatrixView<double> points, std::vector<Place> places);

  void set_tags(const std::function<double(Place)>& tag_of, BlendTags blend);

  /// Boxes grow to hold it, and never shrink.
  void move(Place place, const double* values, double tag);
  void remove(Place place);

  const std::vector<Level>& levels() const { return levels_; }
  Index cols() const { return cols_; }
  Index count() const { return std::ssize(places_); }
  Place place_at(Index position) const { return places_[position]; }
  Index position_of(Place place) const { return positions_[place]; }

 private:
  void enclose(Index level, Index item) const;

  Index cols_ = 0;
  std::vector<Place> places_, positions_;
  std::vector<Level> levels_;
  BlendTags blend_ = nullptr;
};

}  // namespace botrys::kernels
