#include "host/resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "kernels/portable.h"

namespace botrys {
namespace {

// The first two numbers of a file. "max", -1 and a missing file all give 0.
std::array<Index, 2> read_numbers(const std::filesystem::path& path) {
  std::array<Index, 2> numbers{};
  std::ifstream(path) >> numbers[0] >> numbers[1];
  return {std::max<Index>(numbers[0], 0), numbers[1]};
}

template <class T>
void tighten(std::optional<T>& limit, Index value) {
  if (value > 0 && (!limit || value < *limit)) limit = static_cast<T>(value);
}

void read_group(const std::filesystem::path& group, bool unified, CgroupLimits& limits) {
  auto [quota, period] = read_numbers(group / (unified ? "cpu.max" : "cpu.cfs_quota_us"));
  if (!unified && quota > 0) period = read_numbers(group / "cpu.cfs_period_us")[0];
  if (period > 0) tighten(limits.cpus, kernels::ceil_div(quota, period));
  tighten(limits.memory, read_numbers(group / (unified ? "memory.max" : "memory.limit_in_bytes"))[0]);
  if (unified) tighten(limits.memory, read_numbers(group / "memory.high")[0]);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& membership, const std::filesystem::path& mount) {
  CgroupLimits limits;
  std::ifstream in(membership);
  for (std::string id, controllers, path;
       std::getline(in, id, ':') && std::getline(in, controllers, ':') && std::getline(in, path);) {
    std::filesystem::path group = mount / controllers;
    read_group(group, controllers.empty(), limits);
    for (const auto& part : std::filesystem::path(path).relative_path()) {
      read_group(group /= part, controllers.empty(), limits);
    }
  }
  return limits;
}

int granted_cpus(const CgroupLimits& cgroup, int sharers, int shared_cpu_count) {
  std::array<cpu_set_t, 8> sets{};  // Room for 8,192 CPUs.
  sched_getaffinity(0, sizeof sets, sets.data());
  std::optional<int> process_limit = std::max(1, CPU_COUNT_S(sizeof sets, sets.data()));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  if (const char* setting = std::getenv("OMP_NUM_THREADS"))
    tighten(process_limit, std::strtol(setting, nullptr, 10));  // The first of a list is the outer level's.
  std::optional<int> shared_limit = cgroup.cpus;
  tighten(shared_limit, sysconf(_SC_NPROCESSORS_ONLN));
  tighten(shared_limit, shared_cpu_count);
  return std::clamp(shared_limit.value_or(1) / sharers, 1, process_limit.value_or(1));
}

Index granted_memory(const CgroupLimits& cgroup, int sharers) {
  std::optional<Index> limit = cgroup.memory;
  tighten(limit, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (limit) *limit /= sharers;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit current{};
    getrlimit(resource, &current);
    if (current.rlim_cur != RLIM_INFINITY) tighten(limit, static_cast<Index>(current.rlim_cur));
  }
  return limit.value_or(std::numeric_limits<Index>::max());
}

std::string cpu_model() {
  std::ifstream in("/proc/cpuinfo");
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos)
      return line.substr(line.find(": ") + 2);
  }
  return "CPU";
}

}  // namespace botrys
