// The CPU's MixtureEngine. A task is one model over one run of panels, and the models take a run in turn
// while it is in cache.
#include <bit>
#include <numeric>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/mixture_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/mixture_engine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/mixture_lanes-inl.h"
#include "kernels/cpu/mixture_panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace botrys::kernels::HWY_NAMESPACE {

using paired::Shared;

template <class T>
class Mixtures final : public MixtureEngine {
 public:
  Mixtures(ThreadPool& pool, const MixtureRows<T>& rows) : pool_(pool), rows_(rows), work_(pool.size()) {}

  void load(const void* panels, Index count) override {
    rows_.panels = static_cast<const T*>(panels), rows_.count = count;
  }

  // The runs come in waves, which bounds the memory for their sums.
  void sum(const MixtureBatch& batch, double* sums) override {
    parameters_.assign(batch.parameters.begin(), batch.parameters.end());
    const Index runs = ceil_div(rows_.count, kMixtureRun);
    std::vector<Index> starts{0};
    starts.reserve(batch.plans.size() + 1);
    Index wave = runs;
    for (const MixturePlan& plan : batch.plans) {
      starts.push_back(starts.back() + round_up(plan.sums(), 16));  // On cache lines of their own.
      wave = lesser(wave, runs_at_once(plan, rows_.count));
    }
    const Index size = starts.back(), models = std::ssize(batch.plans);
    if (parts_.size() < wave * size) parts_ = Buffer<double>(wave * size);
    PairwiseSum total;
    for (Index first = 0; first < runs; first += wave) {
      sum_runs(batch, starts, first, lesser(wave, runs - first));
      fold_parts(size, lesser(wave, runs - first));
      total.add(parts_.span().first(size), first + wave >= runs);
    }
    pool_.parallel_for(models, grain_for(size / models), [&](Index begin, Index end, int) {
      for (Index m = begin; m < end; ++m)
        std::copy_n(&parts_[starts[m]], batch.plans[m].sums(), sums + batch.plans[m].first_sum);
    });
  }

  void assign(const MixtureBatch& batch, const RowResults& out) override {
    parameters_.assign(batch.parameters.begin(), batch.parameters.end());
    const MixturePlan& plan = batch.plans[0];
    pool_.parallel_for(rows_.panel_count(), grain_for(plan.parameters() * 16),
                       [&](Index begin, Index end, int worker) {
                         for (Index p = begin; p < end; ++p)
                           assign_panel(panel(plan, p, worker), p * kMixturePanel, out);
                       });
  }

 private:
  using Panel = MixturePanel<T>;
  using L = paired::Lanes<T>;

  void sum_runs(const MixtureBatch& batch, std::span<const Index> starts, Index first, Index count) {
    const Index models = std::ssize(batch.plans);
    const Index work = lesser(rows_.count, 2 * kMixtureRun) * batch.sums / models;
    pool_.parallel_for(count * models, grain_for(work / 4), [&](Index begin, Index end, int worker) {
      for (Index task = begin; task < end; ++task) {
        const Index model = task % models, run = task / models, top = (first + run) * kRunPanels;
        double* part = &parts_[run * starts.back() + starts[model]];
        std::fill_n(part, starts[model + 1] - starts[model], 0.0);
        for (Index p = top; p < lesser(top + kRunPanels, rows_.panel_count()); ++p)
          add_panel(panel(batch.plans[model], p, worker), batch, p, part);
      }
    });
  }

  // In pairs, into the first.
  void fold_parts(Index size, Index count) {
    pool_.parallel_for(size, round_up(grain_for(count), 16), [&](Index begin, Index end, int) {
      for (Index step = 1; step < count; step *= 2) {
        for (Index run = 0; run + step < count; run += 2 * step) {
          double* part = &parts_[run * size];
          std::transform(part + begin, part + end, part + step * size + begin, part + begin, std::plus());
        }
      }
    });
  }

  Panel panel(const MixturePlan& plan, Index p, int worker) {
    Buffer<T>& work = work_[worker];
    if (work.size() < mixture_scratch(plan)) work = Buffer<T>(mixture_scratch(plan), 0);
    const Index rows =
        round_up(lesser<Index>(kMixturePanel, rows_.count - p * kMixturePanel), Panel::kBunchRows);
    return {plan,
            &parameters_[plan.first_parameter],
            rows_.panel(p),
            rows,
            work.data(),
            &work[plan.k * kPitch],
            p + 1 < rows_.panel_count()};
  }

  void add_panel(const Panel& panel, const MixtureBatch& batch, Index p, double* sums) const {
    const MixturePlan plan = panel.plan;
    const T* weights = panel.x + plan.cols * kMixturePanel;
    if (plan.sharing == Sharing::given) {
      HWY_ALIGN T labels[kMixturePanel] = {};
      std::copy_n(&batch.labels[plan.first_label + p * kMixturePanel],
                  lesser<Index>(kMixturePanel, rows_.count - p * kMixturePanel), labels);
      for (Index i = 0; i < panel.rows; i += L::kRows)
        Shared<T>().given(panel.cells + i, kPitch, plan.k, L::load(labels + i), L::load(weights + i));
      return panel.add_moments(sums);
    }
    panel.measure();
    auto values = L::of(0), sharpness = values;
    for (Index i = 0; i < panel.rows; i += L::kRows) {
      const auto weight = L::load(weights + i);
      Shared<T> row;
      if (plan.sharing == Sharing::fuzzy && plan.power == 2) {  // As a constant, it drops the logarithms.
        row.template fuzzy<false>(panel.cells + i, kPitch, plan.k, 2, weight);
      } else {
        row.template by<false>(plan, panel.parameters, panel.cells + i, kPitch, weight);
      }
      values = L::fma(row.value, weight, values);
      sharpness = L::fma(row.sharpness, weight, sharpness);
    }
    for (const auto& [total, sum] : {std::pair(sums, &values), {sums + 1, &sharpness}}) {
      HWY_ALIGN T lanes[L::kRows];
      L::store(*sum, lanes);
      *total += std::accumulate(lanes, lanes + L::kRows, 0.0);
    }
    panel.add_moments(sums);
  }

  void assign_panel(const Panel& panel, Index first, const RowResults& out) const {
    const Index count = lesser<Index>(kMixturePanel, rows_.count - first), k = panel.plan.k;
    HWY_ALIGN T labels[kMixturePanel], values[kMixturePanel], doubts[kMixturePanel];
    panel.measure();
    for (Index i = 0; i < panel.rows; i += L::kRows) {
      Shared<T> row;
      row.template by<true>(panel.plan, panel.parameters, panel.cells + i, kPitch, L::of(1));
      L::store(row.label, labels + i);
      L::store(row.value, values + i);
      L::store(row.doubt, doubts + i);
    }
    std::copy_n(labels, count, out.labels + first);
    if (out.values != nullptr) std::copy_n(values, count, out.values + first);
    if (out.doubts != nullptr) std::copy_n(doubts, count, out.doubts + first);
    for (Index i = 0; i < count && out.shares != nullptr; ++i) {
      for (Index j = 0; j < k; ++j) out.shares[(first + i) * k + j] = panel.cells[j * kPitch + i];
    }
  }

  ThreadPool& pool_;
  MixtureRows<T> rows_;
  std::vector<T> parameters_;
  std::vector<Buffer<T>> work_;
  Buffer<double> parts_;
};

std::unique_ptr<MixtureEngine> make_mixtures(ThreadPool& pool, const MixtureProblem& problem) {
  if (problem.index() == 0) return std::make_unique<Mixtures<float>>(pool, std::get<0>(problem));
  return std::make_unique<Mixtures<double>>(pool, std::get<1>(problem));
}

}  // namespace botrys::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace botrys::kernels {

HWY_EXPORT(make_mixtures);

std::unique_ptr<MixtureEngine> CpuBackend::mixture_engine(const MixtureProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(make_mixtures)(pool_, problem);
}

Index CpuBackend::mixture_bytes(const MixturePlan& plan, Index rows) const {
  const Index wave = runs_at_once(plan, rows);
  return 8 *
         (plan.parameters() + (wave + PairwiseSum::depth(ceil_div(rows, wave * kMixtureRun))) * plan.sums());
}

}  // namespace botrys::kernels
#endif
