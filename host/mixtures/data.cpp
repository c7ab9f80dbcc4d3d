// The rows' layout, and the passes over them.
#include "host/mixtures/data.h"

#include <numeric>

#include "host/checks.h"
#include "host/matrices.h"
#include "kernels/cpu/mixture_sums.h"
#include "kernels/cpu/panels.h"

namespace botrys {
namespace {

using kernels::kMixturePanel;

constexpr Index kLeastFloatValues = 50'000, kMostBlockBytes = 64 << 20;

bool has_labels(const kernels::MixtureBatch& batch) {
  return std::ranges::count(batch.plans, kernels::Sharing::given, &MixturePlan::sharing) > 0;
}

}  // namespace

MixtureData::MixtureData(SpreadRows given_rows, std::span<const double> weights, const MixtureJob& job)
    : spread_(std::move(given_rows)),
      weights_(weights),
      number_(runtime().journal != nullptr ? runtime().journal->enrol() : 0) {
  const kernels::Magnitudes range = check_weights(weights, rows());
  weight_unit_ = std::ldexp(1.0, std::ilogb(range.largest));
  total_weight_ =
      weights.empty() ? static_cast<double>(rows()) : std::accumulate(weights.begin(), weights.end(), 0.0);
  const bool given = job.frame != nullptr;
  single_ = spread_.precision() == Precision::float32 && !job.wide &&
            range.largest < 0x1p30 * range.smallest &&
            (given ? job.frame->precision == Precision::float32 : rows() * cols() >= kLeastFloatValues);
  if (job.holds_rows) {
    runtime().require_memory(spread_.bytes_if_held() + job.host_bytes, job.what);
    spread_.hold();
  }
  // Within a factor of two, subtracting a value is exact.
  const std::vector<kernels::Magnitudes> columns = spread_.magnitudes();
  const Matrix first_row = spread_.fetch(std::array{Index{0}});
  for (const kernels::Magnitudes& column : columns) {
    origin_.push_back(column.largest < 2 * column.smallest ? first_row.at(0, std::ssize(origin_)) : 0);
    single_ =
        single_ && column.largest < 0x1p30 && (given || column.largest > 0x1p-16 || column.largest == 0);
  }
  if (given) origin_ = job.frame->origin;
  make_engine(job);
}

Index MixtureData::panel_bytes(Index rows) const {
  return kernels::round_up(rows, kMixturePanel) * (cols() + 1) * (single_ ? 4 : 8);
}

// For all of this rank's rows if `block_rows` is 0.
JobCost MixtureData::cost_of(const MixtureJob& job, Index block_rows) const {
  const Index count = block_rows > 0 ? std::min(block_rows, rows()) : spread_.count();
  const Index panels = (block_rows > 0 ? 3 : 1) * panel_bytes(count);
  Index sums = 0, scratch = 0;
  for (const MixturePlan& plan : job.plans)
    sums += plan.sums(), scratch = std::max(scratch, kernels::mixture_scratch(plan));
  const Index tasks = kernels::ceil_div(count, kMixturePanel) * std::ssize(job.plans);
  scratch *= (single_ ? 4 : 8) * std::min<Index>(runtime().pool().size(), tasks);
  sums *=
      block_rows > 0 ? 8 * kernels::PairwiseSum::depth(kernels::ceil_div(spread_.count(), block_rows)) : 0;
  return {job.what,
          {},
          spread_.bytes() + panels + sums + job.host_bytes + 8 * rows() * job.shares,
          [&job, count, panels, scratch](const kernels::Backend& device) {
            Index sum = device.name() == "cpu" ? scratch : panels + count * (25 + 10 * job.shares);
            for (const MixturePlan& plan : job.plans) sum += device.mixture_bytes(plan, count);
            return sum;
          }};
}

// A power of two. One process on the CPU gets the same sums from any such block of whole runs, so it can suit
// the threads. Elsewhere the blocks show in the last digits, and the threads have no say.
Index MixtureData::choose_block_rows(const kernels::Backend& backend, const MixtureJob& job) const {
  const Index bytes = std::min(runtime().block_bytes(backend), runtime().memory_limit() / 32),
              per_row = panel_bytes(kMixturePanel) / kMixturePanel + 10 * job.shares;
  Index most = std::max<Index>(std::min(bytes, kMostBlockBytes) / per_row, kMixturePanel);
  if (device_ == "cpu" && spread_.team().size() == 1 &&
      runtime().fits(backend, cost_of(job, kernels::kMixtureRun)))
    most = std::max(spread_.block_rows(bytes / per_row * spread_.row_bytes()), kernels::kMixtureRun);
  return Index{1} << std::ilogb(most);
}

// The panels stay on the device if they fit there, and otherwise are made anew in each pass, block by block.
void MixtureData::make_engine(const MixtureJob& job) {
  double terms = 0;
  for (const MixturePlan& plan : job.plans)
    terms += static_cast<double>(plan.parameters() + plan.sums() + 20 * plan.k);
  const double work = job.passes * terms * static_cast<double>(rows()) / spread_.team().size();
  kernels::Backend& backend = runtime().backend_regardless(
      {work * (single_ ? 1e-11 : 2e-11), static_cast<double>(panel_bytes(spread_.count())), job.passes},
      spread_.device());
  device_ = backend.name();

  if (runtime().fits(backend, cost_of(job, 0))) {
    panels_ = kernels::Buffer<char>(panel_bytes(spread_.count()));
    spread_.for_each_block([&](Index first, const Matrix& block) {
      lay_out(first, block, &panels_[panel_bytes(first - spread_.first())]);
    });
  } else {
    block_rows_ = choose_block_rows(backend, job);
    runtime().require_room(backend, cost_of(job, block_rows_));
    runtime().notice(streaming_notice(device_, std::min(block_rows_, rows())));
    conveyor_ = backend.conveyor(panel_bytes(std::min(block_rows_, rows())));
  }
  const JobCost cost = cost_of(job, block_rows_);
  spare_bytes_ =
      runtime().memory_limit() - cost.host_bytes - (device_ == "cpu" ? cost.device_bytes(backend) : 0);
  engine_ =
      backend.mixture_engine(with_precision(frame().precision, [&]<class T>(T) -> kernels::MixtureProblem {
        return kernels::MixtureRows<T>{reinterpret_cast<T*>(panels_.data()), spread_.count(), cols(),
                                       conveyor_ != nullptr};
      }));
}

bool MixtureData::has_room(Index bytes) const {
  Index short_ranks = bytes > spare_bytes_ ? 1 : 0;
  spread_.team().add_up(std::span(&short_ranks, 1));
  return short_ranks == 0;
}

void MixtureData::lay_out(Index first_row, const Matrix& block, void* panels) const {
  const auto fill = [&]<class T>(auto view, T* out, Index first) {
    const Index count = std::min<Index>(kMixturePanel, view.rows - first);
    if constexpr (std::is_same_v<decltype(view), MatrixView<T>>) {
      kernels::turn_panel(&view(first, 0), count, view.cols, out);
    } else {
      for (Index c = 0; c < view.cols; ++c) {
        for (Index i = 0; i < kMixturePanel; ++i)
          out[c * kMixturePanel + i] = static_cast<T>(view(first + std::min(i, count - 1), c));
      }
    }
    for (Index c = 0; c < view.cols; ++c, out += kMixturePanel) {
      const auto origin = static_cast<T>(origin_[c]);
      for (Index i = 0; i < kMixturePanel; ++i) out[i] -= origin;
    }
    for (Index i = 0; i < count; ++i)
      out[i] = weights_.empty() ? 1 : static_cast<T>(weights_[first_row + first + i] / weight_unit_);
    std::fill(out + count, out + kMixturePanel, 0);
  };
  const Index grain = kMixturePanel * kernels::grain_for(kMixturePanel * cols());
  runtime().pool().parallel_for(block.rows(), grain, [&](Index begin, Index end, int) {
    for (Index first = begin; first < end; first += kMixturePanel) {
      void* out = static_cast<char*>(panels) + panel_bytes(first);
      std::visit(
          [&](auto view) {
            single_ ? fill(view, static_cast<float*>(out), first)
                    : fill(view, static_cast<double*>(out), first);
          },
          block.view);
    }
  });
}

void MixtureData::pass(const std::function<void(Index, Index)>& use) {
  if (spread_.count() == 0) return;
  if (!conveyor_) return use(spread_.first(), spread_.count());
  spread_.convey(
      *conveyor_, block_rows_,
      [&](Index first, const Matrix& block, void* out) {
        return lay_out(first, block, out), panel_bytes(block.rows());
      },
      [&](Index first, Index count, const void* panels) { engine_->load(panels, count), use(first, count); });
}

void MixtureData::pack(std::span<const Components* const> batch, Index first, Index count) {
  batch_.plans.clear(), batch_.parameters.clear(), batch_.labels.clear(), batch_.sums = 0;
  for (const Components* components : batch) {
    const bool labelled = !components->labels.empty();
    batch_.add(components->plan, components->parameters,
               labelled ? components->labels.subspan(first, count) : components->labels);
    if (components->plan.sharing == kernels::Sharing::given && !labelled)
      batch_.labels.resize(batch_.labels.size() + count);
  }
}

// The one seam of the mixtures: the sums of every block of every rank.
void MixtureData::add_up(std::span<const Components* const> batch) {
  if (spread_.count() == 0) std::ranges::fill(sums_, 0);
  kernels::PairwiseSum total;
  pass([&](Index first, Index count) {
    if (has_labels(batch_)) pack(batch, first, count);
    engine_->sum(batch_, sums_.data());
    total.add(sums_, first + count == spread_.first() + spread_.count());
  });
  spread_.team().add_up(sums_);
}

void MixtureData::sum(std::span<const Components* const> batch,
                      const std::function<void(Index, ComponentMoments&)>& take) {
  if (batch.empty()) return;
  pack(batch, 0, 0);
  sums_.resize(batch_.sums);
  if (Journal* journal = runtime().journal; journal != nullptr && !has_labels(batch_)) {
    std::size_t key = hash_of(number_, batch_.parameters);
    for (const MixturePlan& plan : batch_.plans) key = hash_of(key, plan.spread, plan.seconds, plan.k);
    journal->remember(key, std::span(sums_), [&] { add_up(batch); });
  } else {
    add_up(batch);
  }
  runtime().pool().parallel_for(std::ssize(batch), 1 + std::ssize(batch) / (16 * runtime().pool().size()),
                                [&](Index begin, Index end, int) {
                                  for (Index i = begin; i < end; ++i) {
                                    ComponentMoments found =
                                        moments(*batch[i], &sums_[batch_.plans[i].first_sum]);
                                    take(i, found);
                                  }
                                });
}

ComponentMoments MixtureData::sum(const Components& components) {
  ComponentMoments result;
  sum(std::array{&components}, [&](Index, ComponentMoments& found) { result = std::move(found); });
  return result;
}

void MixtureData::assign(const Components& components, const kernels::RowResults& out) {
  pack(std::array{&components}, 0, 0);
  const Index k = components.plan.k;
  pass([&](Index first, Index) {
    const auto from = [&](double* values, Index width) {
      return values != nullptr ? values + first * width : nullptr;
    };
    engine_->assign(batch_,
                    {out.labels + first, from(out.values, 1), from(out.doubts, 1), from(out.shares, k)});
  });
  spread_.share(out.labels);
  for (const auto& [values, width] : {std::pair(out.values, Index{1}), {out.doubts, 1}, {out.shares, k}}) {
    if (values != nullptr) spread_.share(values, width);
  }
}

}  // namespace botrys
