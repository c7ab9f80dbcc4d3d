// Nearest points and nearest centroids through a k-d tree.
#include "kernels/cpu/tree_engines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/tree_points.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/tree_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

inline constexpr Index kQueryGrain = 64;

class TreeNeighbours : public NeighbourEngine {
 public:
  virtual double visits() const = 0;
};

// A tag is a group, or -1 for a box that has several.
template <Form F>
class Neighbours final : public TreeNeighbours {
 public:
  Neighbours(ThreadPool& pool, const TreeProblem& problem, TreeProblem* owned)
      : owned_(owned != nullptr ? std::move(*owned) : TreeProblem{}),
        problem_(owned != nullptr ? owned_ : problem),
        pool_(pool),
        ruler_(problem_),
        tree_(tree_of(pool, row_major(problem_.points.values.data(), problem_.points.count(), ruler_.cols))) {
    tree_.set_tags([](Place place) { return place; }, common);
  }

  void set_groups(std::span<const Place> groups) override {
    tree_.set_tags([&](Place place) { return groups[place]; }, common);
  }

  void search(std::span<const Place> queries, int count, Neighbour* heaps) override {
    pool_.parallel_for(std::ssize(queries), kQueryGrain, [&](Index begin, Index end, int) {
      for (Index q = begin; q < end; ++q) find(queries[q], count, heaps + q * count);
    });
  }

  double visits() const override {
    const auto samples = lesser<Index>(tree_.count(), 48);
    Index leaves = 0;
    for (Index s = 0; s < samples; ++s) {
      Neighbour nearest = Neighbour::none();
      leaves += find(static_cast<Place>(tree_.count() * s / samples), 1, &nearest);
    }
    return static_cast<double>(leaves * kFan) / static_cast<double>(samples);
  }

 private:
  struct Seeker {
    static constexpr bool kManyAnchors = false;
    const Neighbours& engine;
    Cloud anchors;
    double group, limit;
    Neighbour* heap;
    int count;

    HWY_INLINE Doubles bound(Doubles sums, Doubles tags) const {
      const Tag<double> d;
      return hn::IfThenElse(hn::Eq(tags, hn::Set(d, group)), hn::NaN(d), sums);
    }
    HWY_INLINE void meet(Place place, double sum) {
      offer(heap, count, {engine.ruler_.finish(sum), place, engine.problem_.points.names[place]});
      limit = engine.ruler_.sum_for(heap->cost);
    }
  };

  static double common(double a, double b) { return a == b ? a : -1; }

  Index find(Place query, int count, Neighbour* heap) const {
    Seeker seeker{*this,
                  {&problem_.points.values[query * ruler_.cols], 1, 1},
                  tree_.levels()[0].tag(query),
                  ruler_.sum_for(heap->cost),
                  heap,
                  count};
    return Walk(tree_, ruler_, seeker).around(query);
  }

  TreeProblem owned_;
  const TreeProblem& problem_;
  ThreadPool& pool_;
  Ruler<F> ruler_;
  PointTree tree_;
};

// A tag is an inverse, or the greatest in a box.
class TreeCentroids final : public ClusterEngine {
 public:
  TreeCentroids(ThreadPool& pool, TreeProblem problem)
      : pool_(pool),
        problem_(std::move(problem)),
        ruler_(problem_),
        names_(problem_.points.names.begin(), problem_.points.names.end()),
        inverses_(problem_.points.inverses.begin(), problem_.points.inverses.end()),
        tree_(tree_of(pool, view())) {
    tag();
  }

  void nearest(std::span<const Place> queries, Neighbour* out) override {
    pool_.parallel_for(std::ssize(queries), kQueryGrain, [&](Index begin, Index end, int) {
      for (Index q = begin; q < end; ++q) {
        Seeker seeker{names_.data(), {centroid(queries[q]), 1, 1}, inverses_[queries[q]]};
        Walk(tree_, ruler_, seeker).around(queries[q]);
        out[q] = seeker.best;
      }
    });
  }

  void join(std::span<const Join> joins) override {
    for (const Join& join : joins) {
      double* kept = centroid(join.kept);
      for (Index c = 0; c < ruler_.cols; ++c) kept[c] = toward(kept[c], centroid(join.gone)[c], join.share);
      names_[join.kept] = join.name;
      tree_.move(join.kept, kept, inverses_[join.kept] = join.inverse);
      tree_.remove(join.gone);
    }
  }

  void keep(std::span<const Place> live) override {
    if (renew(pool_, tree_, view(), live)) tag();
  }

 private:
  struct Seeker {
    static constexpr bool kManyAnchors = false;
    const Place* names;
    Cloud anchors;
    double inverse, limit = kInfinity<double>;
    Neighbour best = Neighbour::none();

    HWY_INLINE Doubles bound(Doubles sums, Doubles tags) const {
      return hn::Div(sums, hn::Add(tags, hn::Set(Tag<double>(), inverse)));
    }
    HWY_INLINE void meet(Place place, double cost) {
      offer(&best, 1, {cost, place, names[place]});
      limit = best.cost;
    }
  };

  double* centroid(Place place) { return &problem_.points.values[place * ruler_.cols]; }
  MatrixView<double> view() { return row_major<double>(centroid(0), std::ssize(names_), ruler_.cols); }
  void tag() {
    tree_.set_tags([&](Place place) { return inverses_[place]; },
                   [](double a, double b) { return greater(a, b); });
  }

  ThreadPool& pool_;
  TreeProblem problem_;
  Ruler<Form::squares> ruler_;
  std::vector<Place> names_;
  std::vector<double> inverses_;
  PointTree tree_;
};

double count_visits(ThreadPool& pool, const TreeProblem& problem) {
  return make_for_form<TreeNeighbours, Neighbours>(problem.metric.form, pool, problem, nullptr)->visits();
}

std::unique_ptr<NeighbourEngine> make_tree_neighbours(ThreadPool& pool, TreeProblem& problem) {
  return make_for_form<NeighbourEngine, Neighbours>(problem.metric.form, pool, problem, &problem);
}

std::unique_ptr<ClusterEngine> make_tree_centroids(ThreadPool& pool, TreeProblem& problem) {
  return std::make_unique<TreeCentroids>(pool, std::move(problem));
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(count_visits);
HWY_EXPORT(make_tree_neighbours);
HWY_EXPORT(make_tree_centroids);

double tree_visits(ThreadPool& pool, const TreeProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(count_visits)(pool, problem);
}

std::unique_ptr<NeighbourEngine> tree_neighbours(ThreadPool& pool, TreeProblem problem) {
  return HWY_DYNAMIC_DISPATCH(make_tree_neighbours)(pool, problem);
}

std::unique_ptr<ClusterEngine> tree_centroids(ThreadPool& pool, TreeProblem problem) {
  return HWY_DYNAMIC_DISPATCH(make_tree_centroids)(pool, problem);
}

}  // namespace botrys::kernels
#endif
