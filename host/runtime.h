// The inside of a Context.
#pragma once

#include <botrys/context.h>

#include <sys/types.h>

#include <chrono>
#include <utility>

#include "host/effort.h"
#include "host/scale/team.h"
#include "kernels/cpu/cpu_backend.h"

namespace botrys {

/// What the choice of a device needs to know about a job.
struct JobCost {
  std::string what;  ///< For messages, such as "k-means on 10 rows".
  Effort effort;
  Index host_bytes = 0;  ///< Needed whichever device runs it, the data included.
  std::function<Index(const kernels::Backend&)> device_bytes;
};

class Journal;

class Runtime {
 public:
  explicit Runtime(ContextOptions options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  kernels::ThreadPool& pool() { return pool_; }
  Index memory_limit() const { return options_.memory_limit; }

  Team team() const { return Team(alone_ ? nullptr : options_.communicator.get()); }

  /// While it lasts there is no team and no journal: for work that every rank does in full, or only one does.
  class Alone {
   public:
    explicit Alone(Runtime& runtime)
        : runtime_(runtime),
          was_(std::exchange(runtime.alone_, true)),
          journal_(std::exchange(runtime.journal, nullptr)) {}
    Alone(const Alone&) = delete;
    Alone& operator=(const Alone&) = delete;
    ~Alone() { runtime_.alone_ = was_, runtime_.journal = journal_; }

   private:
    Runtime& runtime_;
    bool was_;
    Journal* journal_;
  };

  Journal* journal = nullptr;  ///< Of the job that is running, if it has a checkpoint.

  const Device& device() const { return options_.device; }

  void notice(std::string_view message) const;

  bool escapes_formulas() const { return options_.escapes_formulas; }

  /// Registers `check`, which throws InputError if an input has changed, for as long as the result lives.
  [[nodiscard]] std::shared_ptr<const void> watch_input(std::function<void()> check) const;
  void verify_inputs() const;

  /// The duration of a public call. Long loops then repeat the last progress report, so that the caller can
  /// cancel. The outermost scope restores the thread's current GPU.
  class CallScope {
   public:
    explicit CallScope(Runtime& runtime);
    CallScope(const CallScope&) = delete;
    CallScope& operator=(const CallScope&) = delete;
    ~CallScope();

   private:
    Runtime& runtime_;
    const std::function<void()>* outer_poll_;
  };

  /// Throws Cancelled if the caller asks to stop, and InputError if an input has changed.
  void progress(std::string_view stage, double done, double total) const;

  /// While it lasts, all progress is reported as this stage's, with its own share done. If it is `quiet`,
  /// notices are dropped.
  class Stage {
   public:
    Stage(Runtime& runtime, std::string_view name, std::function<double()> share, bool quiet = false);
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    ~Stage() { runtime_.stage_ = outer_; }

   private:
    friend class Runtime;
    Runtime& runtime_;
    const Stage* outer_;
    std::string_view name_;
    std::function<double()> share_;
    bool quiet_;
  };

  /// Throws MemoryError if `what` needs more host memory than the limit.
  void require_memory(Index bytes, std::string_view what) const;

  /// Whether the job would go to a GPU, if it fits.
  bool expects_gpu(const Effort& effort);

  /// The device for a job. Throws MemoryError if it does not fit there.
  kernels::Backend& backend_for(const JobCost& job);

  /// The same for a job that can also stream: then it is the device that the job would have, had it the
  /// memory. `rows_on` is the GPU that has the rows, or negative.
  kernels::Backend& backend_regardless(const Effort& effort, int rows_on);
  bool fits(const kernels::Backend& backend, const JobCost& job) const;

  /// Throws MemoryError unless it fits.
  void require_room(const kernels::Backend& backend, const JobCost& job) const;

  /// The most that one block of a streamed job should take on this device.
  Index block_bytes(const kernels::Backend& backend) const {
    return &backend == &cpu_ ? INT64_MAX : gpu_->free_bytes() / 24;
  }

  /// The GPU that has a caller's rows. Throws UsageError if the context has another.
  kernels::GpuBackend& gpu(int ordinal);

  /// The memory on that device which the job leaves. Call it before the job has taken any.
  Index spare_bytes(const kernels::Backend& backend, const JobCost& job) const;

 private:
  bool open_any_gpu();
  void open_gpu(int ordinal);
  void open_first_gpu();
  void drop_inherited_gpu();
  bool is_gpu_full() const;

  ContextOptions options_;
  kernels::ThreadPool pool_;
  kernels::CpuBackend cpu_;
  std::unique_ptr<kernels::GpuBackend> gpu_;
  bool searched_for_gpu_ = false, alone_ = false;
  const Stage* stage_ = nullptr;

  pid_t gpu_process_ = 0;
  Index gpu_total_bytes_ = 0;
  int call_depth_ = 0;
  std::optional<int> callers_device_;
  std::function<void()> poll_;
  mutable std::vector<std::weak_ptr<const std::function<void()>>> input_checks_;
  mutable std::chrono::steady_clock::time_point last_report_time_, last_verify_time_;
  mutable std::string last_stage_;
  mutable double last_fraction_ = 0;
};

}  // namespace botrys
