// The rows' labels follow from the centers that they were last assigned to, so two sets of centers are an
// engine's whole state.
#include "host/kmeans/engines.h"

namespace botrys {
namespace {

constexpr double kSecondsPerAdvance = 0.2;

class JournaledEngine final : public kernels::KMeansEngine {
 public:
  JournaledEngine(Runtime& runtime, std::unique_ptr<KMeansEngine> inner)
      : team_(runtime.team()),
        journal_(*runtime.journal),
        number_(journal_.enrol()),
        inner_(std::move(inner)) {}

  std::vector<std::vector<Index>> seed(std::span<const kernels::SeedRequest> requests,
                                       const std::function<void(Index)>& on_rounds) override {
    std::vector<std::vector<Index>> starts;
    for (Index done = 0; const kernels::SeedRequest& request : requests) {
      std::vector<Index>& rows = starts.emplace_back(request.k);
      journal_.remember(hash_of(number_, request), std::span(rows), [&] {
        const auto found = inner_->seed({&request, 1}, [&](Index rounds) { on_rounds(done + rounds); });
        std::ranges::copy(found[0], rows.begin());
      });
      done += request.k;
    }
    return starts;
  }

  void start(std::span<const double> centers) override {
    centers_.assign(centers.begin(), centers.end());
    assigned_to_.clear();
    unrecorded_.reset();
    behind_ = true;
  }

  // MiniBatchTrainer records its updates itself.
  std::vector<kernels::MiniBatchShard> make_minibatch_shards(
      const kernels::MiniBatchConfig& config) override {
    return inner_->make_minibatch_shards(config);
  }

  kernels::IterationResult advance(Index max_steps, Index settled) override {
    const std::size_t key = hash_of(number_, assigned_to_, centers_, max_steps),
                      size = bytes_in(centers_).size();
    kernels::IterationResult done;
    if (const std::string known = journal_.recall(key); known.size() == sizeof done + 2 * size) {
      assigned_to_.resize(centers_.size());
      std::memcpy(static_cast<void*>(&done), known.data(), sizeof done);
      std::memcpy(assigned_to_.data(), &known[sizeof done], size);
      std::memcpy(centers_.data(), &known[sizeof done + size], size);
      unrecorded_.reset();
      behind_ = true;
      return done;
    }
    catch_up();
    Stopwatch watch;
    double seconds = 0;
    do {
      done = {done.steps + 1, inner_->advance(1, settled).last};
      assigned_to_ = std::exchange(centers_, inner_->get_centers());
      seconds += watch.lap();
    } while (done.steps < max_steps && !done.last.ends_run(settled) &&
             team_.first_says(seconds < kSecondsPerAdvance));
    record(key, done, seconds);
    if (done.steps == max_steps || done.last.ends_run(settled)) unrecorded_.reset();
    return done;
  }

  kernels::AssignmentStats assign() override {
    catch_up();
    unrecorded_.reset();
    assigned_to_ = centers_;
    return inner_->assign();
  }

  std::vector<double> get_centers() override { return centers_; }

  void set_centers(std::span<const double> centers) override {
    centers_.assign(centers.begin(), centers.end());
    unrecorded_.reset();
    if (!behind_) inner_->set_centers(centers);
  }

  std::optional<kernels::RepairCandidates> find_repair_candidates() override {
    catch_up();
    return inner_->find_repair_candidates();
  }

  double measure(std::span<Label> labels, std::span<double> distances) override {
    catch_up();
    return inner_->measure(labels, distances);
  }

  Index rechecks() const override { return inner_->rechecks(); }

 private:
  // Steps since the state that has this key.
  struct Stretch {
    std::size_t key = 0;
    Index steps = 0;
    double seconds = 0;
  };

  // Large centers wait until their steps have taken long enough, and one record then stands for all of those.
  // The ranks exchange nothing here, so their clocks may differ.
  void record(std::size_t key, const kernels::IterationResult& done, double seconds) {
    Stretch stretch = std::exchange(unrecorded_, std::nullopt).value_or(Stretch{key});
    stretch.steps += done.steps, stretch.seconds += seconds;
    if (!Journal::is_worth_recording(2 * bytes_in(centers_).size(), stretch.seconds)) {
      unrecorded_ = stretch;
      return;
    }
    const kernels::IterationResult all{stretch.steps, done.last};
    journal_.record(stretch.key,
                    std::string(bytes_in(all)).append(bytes_in(assigned_to_)).append(bytes_in(centers_)));
  }

  void catch_up() {
    if (!std::exchange(behind_, false)) return;
    if (assigned_to_.empty()) return inner_->start(centers_);
    inner_->start(assigned_to_);
    inner_->assign();
    inner_->set_centers(centers_);
  }

  Team team_;
  Journal& journal_;
  Index number_;
  std::unique_ptr<KMeansEngine> inner_;
  std::vector<double> centers_, assigned_to_;
  std::optional<Stretch> unrecorded_;
  bool behind_ = false;  // The inner engine is not in this state.
};

}  // namespace

std::unique_ptr<kernels::KMeansEngine> journaled_engine(Runtime& runtime,
                                                        std::unique_ptr<kernels::KMeansEngine> inner) {
  return std::make_unique<JournaledEngine>(runtime, std::move(inner));
}

}  // namespace botrys
