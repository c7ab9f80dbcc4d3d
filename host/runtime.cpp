#include "host/runtime.h"

#include <botrys/error.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <tuple>
#include <utility>

#include "host/modules.h"
#include "host/resources.h"

namespace botrys {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxThreads = 4096;
constexpr std::chrono::milliseconds kPollInterval{100};
constexpr std::chrono::milliseconds kVerifyInterval{20};

ContextOptions completed(ContextOptions options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    throw UsageError(fmt::format("the number of threads must be between 1 and {}", kMaxThreads));
  }
  if (options.memory_limit < 0) throw UsageError("the memory limit must be positive");
  if (options.threads == 0 || options.memory_limit == 0) {
    const CgroupLimits cgroup = read_cgroup_limits();
    const int sharers = options.communicator ? options.communicator->local_size : 1;
    if (options.threads == 0)
      options.threads =
          granted_cpus(cgroup, sharers, options.communicator ? options.communicator->local_cpu_count : 0);
    if (options.memory_limit == 0) options.memory_limit = granted_memory(cgroup, sharers);
  }
  return options;
}

}  // namespace

Runtime::Runtime(ContextOptions options)
    : options_(completed(std::move(options))), pool_(options_.threads), cpu_(pool_) {
  poll_ = [this] {
    if (Clock::now() - last_report_time_ >= kPollInterval)
      progress(std::string(last_stage_), last_fraction_, 1);
  };
  if (options_.device.kind != Device::Kind::cuda) return;
  const CallScope scope(*this);
  if (options_.device.ordinal < 0) {
    open_first_gpu();
  } else {
    open_gpu(options_.device.ordinal);
  }
}

Runtime::~Runtime() { drop_inherited_gpu(); }

// After fork(), the parent's CUDA objects can be neither used nor destroyed.
void Runtime::drop_inherited_gpu() {
  if (!gpu_ || gpu_process_ == getpid()) return;
  std::ignore = gpu_.release();
  searched_for_gpu_ = false;
}

Runtime::CallScope::CallScope(Runtime& runtime) : runtime_(runtime) {
  if (runtime.call_depth_ == 0) {
    runtime.drop_inherited_gpu();
    runtime.last_stage_ = "preparing";
    runtime.last_fraction_ = 0;
    runtime.last_report_time_ = Clock::now();
    if (runtime.gpu_) {
      runtime.callers_device_ = cuda_module().get_current_device();
      runtime.gpu_->activate();
    }
  }
  ++runtime.call_depth_;
  outer_poll_ = kernels::exchange_poll_function(&runtime.poll_);
}

Runtime::CallScope::~CallScope() {
  kernels::exchange_poll_function(outer_poll_);
  if (--runtime_.call_depth_ > 0 || !runtime_.callers_device_) return;
  restore_cuda_device(*runtime_.callers_device_);
  runtime_.callers_device_.reset();
}

void Runtime::open_gpu(int ordinal) {
  try {
    if (is_forked_from_cuda_process())
      throw DeviceError("this process was forked from one that had started CUDA");
    const auto gpus = cuda_module().gpus();
    if (ordinal >= std::ssize(gpus))
      throw DeviceError(fmt::format("the last GPU is cuda:{}", std::ssize(gpus) - 1));
    if (!gpus[ordinal].problem.empty()) throw DeviceError(gpus[ordinal].problem);
    if (!callers_device_ && call_depth_ > 0) callers_device_ = cuda_module().get_current_device();
    gpu_ = cuda_module().open(ordinal, options_.cuda_stream, [this](void* to, const void* from, Index bytes) {
      pool_.parallel_for(bytes, 128 << 10, [&](Index begin, Index end, int) {
        std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
      });
    });
    gpu_process_ = getpid();
    gpu_total_bytes_ = gpus[ordinal].memory;
    record_cuda_context();
  } catch (const Error& error) {
    throw DeviceError(fmt::format("cannot use cuda:{}: {}", ordinal, error.what()));
  }
}

bool Runtime::is_gpu_full() const {
  return gpu_->free_bytes() < std::min<Index>(256 << 20, gpu_total_bytes_ / 8);
}

// Tries each GPU, from that of this rank on. Throws DeviceError with the last one's reason if none serves.
void Runtime::open_first_gpu() {
  std::vector<int> ordinals = list_supported_gpus();
  if (ordinals.empty()) return open_gpu(0);  // It throws the reason.
  const int local_rank = options_.communicator ? options_.communicator->local_rank : 0;
  std::rotate(ordinals.begin(), ordinals.begin() + local_rank % std::ssize(ordinals), ordinals.end());
  for (const int ordinal : ordinals) {
    try {
      open_gpu(ordinal);
      if (!is_gpu_full()) return;
      const Index free_bytes = gpu_->free_bytes();
      gpu_.reset();
      throw DeviceError(
          fmt::format("cannot use cuda:{}: it has only {} free", ordinal, format_bytes(free_bytes)));
    } catch (const DeviceError& error) {
      if (ordinal == ordinals.back()) throw;
      notice(fmt::format("{}; trying the next GPU", error.what()));
    }
  }
}

kernels::GpuBackend& Runtime::gpu(int ordinal) {
  if (!gpu_) open_gpu(ordinal);
  if (gpu_->name() != fmt::format("cuda:{}", ordinal))
    throw UsageError(fmt::format("the rows are on cuda:{}, but the context uses {}", ordinal, gpu_->name()));
  return *gpu_;
}

Runtime::Stage::Stage(Runtime& runtime, std::string_view name, std::function<double()> share, bool quiet)
    : runtime_(runtime),
      outer_(std::exchange(runtime.stage_, this)),
      name_(name),
      share_(std::move(share)),
      quiet_(quiet) {}

void Runtime::notice(std::string_view message) const {
  if (options_.on_notice && (stage_ == nullptr || !stage_->quiet_)) options_.on_notice(message);
}

std::shared_ptr<const void> Runtime::watch_input(std::function<void()> check) const {
  std::erase_if(input_checks_, [](const auto& old_check) { return old_check.expired(); });
  auto shared_check = std::make_shared<const std::function<void()>>(std::move(check));
  input_checks_.push_back(shared_check);
  return shared_check;
}

void Runtime::verify_inputs() const {
  for (const auto& weak_check : input_checks_) {
    if (const auto check = weak_check.lock()) (*check)();
  }
}

void Runtime::progress(std::string_view stage, double done, double total) const {
  last_report_time_ = Clock::now();
  if (last_report_time_ - last_verify_time_ >= kVerifyInterval) {
    last_verify_time_ = last_report_time_;
    verify_inputs();
  }
  if (!options_.on_progress) return;
  const Progress now = stage_ != nullptr ? Progress{stage_->name_, stage_->share_()}
                                         : Progress{stage, total > 0 ? std::min(1.0, done / total) : 0};
  last_stage_ = now.stage;
  last_fraction_ = now.fraction;
  if (!options_.on_progress(now)) throw Cancelled();
}

void Runtime::require_memory(Index bytes, std::string_view what) const {
  if (bytes <= memory_limit()) return;
  throw MemoryError(fmt::format("{} needs {} of memory, and the limit is {}", what, format_bytes(bytes),
                                format_bytes(memory_limit())));
}

bool Runtime::open_any_gpu() {
  if (gpu_ || std::exchange(searched_for_gpu_, true)) return gpu_ != nullptr;
  try {
    open_first_gpu();
  } catch (const DeviceError& error) {
    // A machine without a GPU is no news; list_devices gives that reason.
    if (is_forked_from_cuda_process() || has_cuda_context() || !list_supported_gpus().empty())
      notice(fmt::format("{}; using the CPU", error.what()));
  }
  return gpu_ != nullptr;
}

bool Runtime::expects_gpu(const Effort& effort) {
  const Device::Kind kind = options_.device.kind;
  if (kind == Device::Kind::cuda && !gpu_) open_gpu(std::max(options_.device.ordinal, 0));  // After fork().
  if (kind != Device::Kind::automatic) return kind == Device::Kind::cuda;
  const auto is_gpu_faster = [&](bool has_context) { return gpu_pays(effort, pool_.size(), has_context); };
  return (is_gpu_faster(false) || (is_gpu_faster(true) && has_cuda_context())) && open_any_gpu();
}

Index Runtime::spare_bytes(const kernels::Backend& backend, const JobCost& job) const {
  return (&backend == &cpu_ ? memory_limit() - job.host_bytes : gpu_->free_bytes()) -
         job.device_bytes(backend);
}

bool Runtime::fits(const kernels::Backend& backend, const JobCost& job) const {
  return job.host_bytes <= memory_limit() && spare_bytes(backend, job) >= 0;
}

void Runtime::require_room(const kernels::Backend& backend, const JobCost& job) const {
  require_memory(job.host_bytes + (&backend == &cpu_ ? job.device_bytes(cpu_) : 0), job.what);
  if (fits(backend, job)) return;
  throw MemoryError(fmt::format("{} needs {} of memory on {}, which has {} free", job.what,
                                format_bytes(job.device_bytes(backend)), backend.name(),
                                format_bytes(gpu_->free_bytes())));
}

kernels::Backend& Runtime::backend_regardless(const Effort& effort, int rows_on) {
  if (rows_on >= 0 && options_.device.kind != Device::Kind::cpu) return gpu(rows_on);
  if (!expects_gpu(effort)) return cpu_;
  if (options_.device.kind == Device::Kind::cuda || !is_gpu_full()) return *gpu_;
  notice(fmt::format("{} has only {} free; using the CPU", gpu_->name(), format_bytes(gpu_->free_bytes())));
  return cpu_;
}

kernels::Backend& Runtime::backend_for(const JobCost& job) {
  if (expects_gpu(job.effort)) {
    require_memory(job.host_bytes, job.what);
    try {
      require_room(*gpu_, job);
      return *gpu_;
    } catch (const MemoryError& shortage) {
      if (options_.device.kind == Device::Kind::cuda) throw;
      notice(fmt::format("{}; using the CPU", shortage.what()));
    }
  }
  require_room(cpu_, job);
  return cpu_;
}

}  // namespace botrys
