// What the operating system grants to this process.
#pragma once

#include <botrys/view.h>

#include <filesystem>
#include <optional>
#include <string>

namespace botrys {

struct CgroupLimits {
  std::optional<int> cpus;
  std::optional<Index> memory;
};

/// The tightest limits on the way from the groups that `membership` lists up to `mount`, in version 1 or 2.
CgroupLimits read_cgroup_limits(const std::filesystem::path& membership = "/proc/self/cgroup",
                                const std::filesystem::path& mount = "/sys/fs/cgroup");

// `sharers` ranks on this machine divide the cgroup and the machine, but not a set of CPUs that is this
// rank's own.
/// `shared_cpu_count` is the size of the union of their affinity masks, or 0. OMP_NUM_THREADS is a further
/// limit.
int granted_cpus(const CgroupLimits& cgroup, int sharers = 1, int shared_cpu_count = 0);
Index granted_memory(const CgroupLimits& cgroup, int sharers = 1);
std::string cpu_model();

}  // namespace botrys
