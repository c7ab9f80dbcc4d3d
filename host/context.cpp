#include <botrys/context.h>
#include <botrys/error.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>

#include "host/modules.h"
#include "host/resources.h"
#include "host/runtime.h"
#include "kernels/cpu/simd_targets.h"

namespace botrys {

namespace {

// Opens the GPU, which runs a kernel. Returns the reason if that fails.
std::string try_gpu(int ordinal) {
  try {
    const Context context({.device = {Device::Kind::cuda, ordinal}, .threads = 1});
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "";
}

}  // namespace

std::string_view version() { return BOTRYS_VERSION; }

Device Device::parse(std::string_view text) {
  if (text == "auto") return {Kind::automatic};
  if (text == "cpu") return {Kind::cpu};
  Device device{Kind::cuda};
  if (text == "cuda") return device;
  if (text.starts_with("cuda:")) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + 5, end, device.ordinal);
    if (error == std::errc() && stop == end && device.ordinal >= 0) return device;
  }
  throw UsageError(fmt::format("unknown device '{}'; use auto, cpu, cuda or cuda:N", text));
}

void Context::alone(const std::function<void()>& work) {
  const Runtime::Alone alone(*runtime_);
  work();
}

void Context::report_notice(std::string_view message) const { runtime_->notice(message); }
void Context::verify_inputs() const { runtime_->verify_inputs(); }

void Context::run_on_device(int ordinal, const std::function<void()>& work) {
  const Runtime::CallScope scope(*runtime_);
  runtime_->gpu(ordinal).activate();
  work();
}

Context::Context(ContextOptions options) : runtime_(std::make_unique<Runtime>(std::move(options))) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

int Context::threads() const { return runtime_->pool().size(); }
Index Context::memory_limit() const { return runtime_->memory_limit(); }

std::vector<DeviceInfo> list_devices(const Context& context) {
  std::vector<DeviceInfo> devices{
      {"cpu", cpu_model(), kernels::simd_targets(), context.threads(), context.memory_limit(), ""}};
  try {
    for (const kernels::GpuDescription& gpu : cuda_module().gpus()) {
      devices.push_back({fmt::format("cuda:{}", devices.size() - 1),
                         gpu.model,
                         {fmt::format("sm_{}", gpu.capability)},
                         gpu.multiprocessors,
                         gpu.memory,
                         gpu.problem.empty() ? try_gpu(static_cast<int>(devices.size() - 1)) : gpu.problem});
    }
  } catch (const DeviceError& error) {
    devices.push_back({"cuda", "", {}, 0, 0, error.what()});
  }
  return devices;
}

void cap_simd(const std::string& target) {
  if (kernels::cap_simd_target(target)) return;
  throw UsageError(fmt::format("this CPU has no SIMD target '{}'; it has {}", target,
                               fmt::join(kernels::simd_targets(), ", ")));
}

std::string format_bytes(Index bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

}  // namespace botrys
