// Complete and average linkage through a k-d tree of centroids, as in ParChain (Yu et al. 2021). The tree
// lists the clusters that could be nearest, and their points decide.
#include "kernels/cpu/tree_engines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/tree_clouds.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/clouds-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

template <Form F>
class Clouds final : public ClusterEngine {
 public:
  Clouds(ThreadPool& pool, TreeProblem& problem, Blend blend)
      : pool_(pool),
        problem_(std::move(problem)),
        ruler_(problem_),
        cols_(ruler_.cols),
        complete_(blend == Blend::maximum) {
    const Index count = problem_.points.count();
    centroids_.resize(count * (cols_ + 1) + kCloudSlack, 1);
    clusters_.resize(count);
    for (Place p = 0; p < count; ++p) {
      std::copy_n(&problem_.points.values[p * cols_], cols_, centroid(p));
      clusters_[p].name = problem_.points.names[p];
    }
    problem_.points.values = {};
    tree_ = tree_of(pool, view());
    tag();
  }

  void nearest(std::span<const Place> queries, Neighbour* out) override {
    const Index grain = std::clamp<Index>(std::ssize(queries) / (16 * pool_.size()),
                                          tree_.count() * 64 < std::ssize(clusters_) ? 1 : 8, 64);
    pool_.parallel_for(std::ssize(queries), grain, [&](Index begin, Index end, int) {
      for (Index q = begin; q < end; ++q) {
        const Place own = queries[q];
        double size = 0;
        for (Index c = 0; c < cols_; ++c) size += std::abs(centroid(own)[c]);
        Seeker seeker{*this, complete_ ? sample(own, kAnchors) : Cloud{centroid(own), 1, 1}, own,
                      1e-13 * size};
        Walk(tree_, ruler_, seeker).around(own);
        out[q] = seeker.best;
      }
    });
  }

  void join(std::span<const Join> joins) override {
    pool_.parallel_for(std::ssize(joins), tree_.count() < 256 ? 1 : 64, [&](Index begin, Index end, int) {
      for (Index j = begin; j < end; ++j) pour(joins[j]);
    });
    for (const Join& join : joins) {
      tree_.move(join.kept, centroid(join.kept), clusters_[join.kept].variance);
      tree_.remove(join.gone);
    }
  }

  void keep(std::span<const Place> live) override {
    if (renew(pool_, tree_, view(), live)) tag();
  }

 private:
  // Under complete linkage, a cluster of more points than this begins with copies of as many outer ones. They
  // rule out most candidates.
  static constexpr Index kSample = 16, kAnchors = 10;

  struct Cluster {
    std::unique_ptr<double[]> points;  // None for one point, which is the centroid.
    Place count = 1, name = 0;
    double variance = 0;  // Only for the greatest of squares, which is at least this beyond the centroid's.
  };

  struct Seeker {
    static constexpr bool kManyAnchors = true;
    Clouds& engine;
    Cloud anchors;
    Place own;
    double slack;  // For the rounding of centroids.
    double limit = kInfinity<double>;
    Neighbour best = Neighbour::none();

    HWY_INLINE Doubles bound(Doubles sums, Doubles tags) const { return hn::Add(sums, tags); }
    void meet(Place place, double /*bound*/) {
      const Ruler<F>& ruler = engine.ruler_;
      const double cost =
          engine.complete_ ? engine.greatest(own, place, ruler.sum_for(best.cost)) : engine.mean(own, place);
      const double tolerance = get_tie_tolerance(engine.complete_ ? Blend::maximum : Blend::mean);
      if (is_lower_cost(best.cost, cost, tolerance)) return;
      best = select_nearer(best, {cost, place, engine.clusters_[place].name}, tolerance);
      limit = ruler.sum_of(ruler.length(ruler.sum_for(best.cost)) * (1 + 1e-9) + slack);
    }
  };

  double* centroid(Place place) { return &centroids_[place * (cols_ + 1)]; }
  MatrixView<double> view() { return {centroid(0), std::ssize(clusters_), cols_, cols_ + 1, 1}; }
  Index copies(Index count) const { return complete_ && count > kSample ? kSample : 0; }

  Cloud points(Place place) {
    const Cluster& cluster = clusters_[place];
    if (cluster.count == 1) return {centroid(place), 1, 1};
    return {cluster.points.get() + copies(cluster.count), copies(cluster.count) + cluster.count,
            cluster.count};
  }

  Cloud sample(Place place, Index most) {
    const Cloud all = points(place);
    return {all.values - copies(all.count), all.stride, lesser(all.count, most)};
  }

  void tag() {
    tree_.set_tags([&](Place place) { return clusters_[place].variance; },
                   [](double a, double b) { return lesser(a, b); });
  }

  // Both orders give the same bits.
  double mean(Place a, Place b) {
    if (std::pair(clusters_[a].count, a) < std::pair(clusters_[b].count, b)) std::swap(a, b);
    return mean_distance(ruler_, points(a), points(b));
  }

  double greatest(Place a, Place b, double limit) {
    Farthest<F> farthest{ruler_, limit};
    const Cloud x = points(a), y = points(b);
    if (x.count * y.count > kSample * kSample) farthest.among_all(sample(a, kSample), sample(b, kSample));
    if (x.count * y.count > 1024 && farthest.most <= limit) {
      const Cloud tip = farthest.outermost(y, farthest.outermost(x, {centroid(b), 1, 1}, false), true);
      if (farthest.most <= limit) farthest.outermost(x, tip, true);
    }
    farthest.between(x, y);
    return ruler_.finish(farthest.most);
  }

  void pour(const Join& join) {
    const Cloud a = points(join.kept), b = points(join.gone);
    const Index count = a.count + b.count, first = copies(count), stride = first + count;
    const Index width = complete_ ? cols_ : cols_ + 1;
    auto values = std::make_unique<double[]>(stride * width + kCloudSlack);
    for (Index c = 0; c < width; ++c) {
      double* column = &values[c * stride + first];
      for (Index i = 0; i < a.count; ++i) column[i] = a.at(i, c) * (c < cols_ ? 1 : 1 - join.share);
      for (Index i = 0; i < b.count; ++i) column[a.count + i] = b.at(i, c) * (c < cols_ ? 1 : join.share);
    }
    for (Index s = 0; s < first; ++s) {  // The two ends of each column, and then any others.
      const double* column = &values[lesser(s / 2, cols_ - 1) * stride + first];
      const Index outer = s / 2 >= cols_ ? count * (2 * (s - 2 * cols_) + 1) / (2 * (kSample - 2 * cols_))
                          : s % 2 == 0   ? std::min_element(column, column + count) - column
                                         : std::max_element(column, column + count) - column;
      for (Index c = 0; c < cols_; ++c) values[c * stride + s] = values[c * stride + first + outer];
    }

    double *kept = centroid(join.kept), apart = 0;
    for (Index c = 0; c < cols_; ++c) {
      const double gone = centroid(join.gone)[c];
      apart += (gone - kept[c]) * (gone - kept[c]);
      kept[c] = toward(kept[c], gone, join.share);
    }
    const double variance = toward(clusters_[join.kept].variance, clusters_[join.gone].variance, join.share) +
                            join.share * (1 - join.share) * apart;
    clusters_[join.kept] = {std::move(values), static_cast<Place>(count), join.name,
                            complete_ && F == Form::squares ? variance : 0};
    clusters_[join.gone] = {};
  }

  ThreadPool& pool_;
  TreeProblem problem_;
  Ruler<F> ruler_;
  Index cols_;
  bool complete_;
  std::vector<double> centroids_;  // Each is followed by 1, the share of a lone point.
  std::vector<Cluster> clusters_;
  PointTree tree_;
};

std::unique_ptr<ClusterEngine> make_tree_clouds(ThreadPool& pool, TreeProblem& problem, Blend blend) {
  return make_for_form<ClusterEngine, Clouds>(problem.metric.form, pool, problem, blend);
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_tree_clouds);

std::unique_ptr<ClusterEngine> tree_clouds(ThreadPool& pool, TreeProblem problem, Blend blend) {
  return HWY_DYNAMIC_DISPATCH(make_tree_clouds)(pool, problem, blend);
}

}  // namespace botrys::kernels
#endif
