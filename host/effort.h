// The model by which `--device auto` chooses. docs/output.md gives its constants.
#pragma once

namespace botrys {

/// A rough estimate of a job.
struct Effort {
  double cpu_seconds = 0;  ///< For one thread.
  double bytes = 0;        ///< That would travel to a GPU or back.
  double waits = 1;        ///< Times that the host would wait for a GPU.
  bool same_bits = false;  ///< Both devices give them.
};

/// Where the device shows in a result's last bits, the choice must not depend on the threads or on earlier
/// calls.
inline bool gpu_pays(const Effort& effort, int threads, bool started) {
  constexpr int kTypicalThreads = 8;
  if (!effort.same_bits) threads = kTypicalThreads, started = false;
  constexpr double kStartSeconds = 0.35, kSetUpSeconds = 1e-3, kWaitSeconds = 2e-5;
  constexpr double kBusBytesPerSecond = 2.3e10, kThreadsWorth = 130;
  const double on_gpu = (started ? 0 : kStartSeconds) + kSetUpSeconds + effort.waits * kWaitSeconds +
                        effort.bytes / kBusBytesPerSecond + effort.cpu_seconds / kThreadsWorth;
  return on_gpu < effort.cpu_seconds / threads;
}

}  // namespace botrys
