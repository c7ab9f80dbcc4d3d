// Where and with what a computation runs.
#pragma once

#include <botrys/communicator.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace botrys {

std::string_view version();

struct Device {
  enum class Kind { automatic, cpu, cuda };
  Kind kind = Kind::automatic;
  int ordinal = -1;  ///< Negative: the first usable GPU, or for a rank that of its place on its machine.

  /// From "auto", "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);
};

struct Progress {
  std::string_view stage;
  double fraction = 0;  ///< Of the stage. A fit that converges early ends before it reaches 1.
};

struct ContextOptions {
  Device device{};
  int threads = 0;  ///< 0: the CPUs granted to the process, by affinity, cgroup quota and OMP_NUM_THREADS.
  Index memory_limit = 0;  ///< Bytes of host memory. 0: what is granted to the process.

  /// Both are called on the caller's thread. Returning false from `on_progress` throws Cancelled.
  std::function<void(std::string_view)> on_notice{};
  std::function<bool(const Progress&)> on_progress{};

  std::optional<void*>
      cuda_stream{};  ///< A cudaStream_t of the device, on which all kernels are then queued.

  /// With one, all ranks call kmeans, gmm, fuzzy, pam, silhouette and the distances together. docs/scale.md
  /// has the rules.
  std::shared_ptr<Communicator> communicator{};

  /// Whether a text cell that a spreadsheet would run as a formula is written with an apostrophe before it.
  bool escapes_formulas = true;
};

class Runtime;

/// Owns the threads and the GPU that calls use. It serves one call at a time.
class Context {
 public:
  /// Throws DeviceError if a GPU is asked for and cannot be used.
  explicit Context(ContextOptions options = {});
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  int threads() const;
  Index memory_limit() const;

  /// For work that only this rank does: it runs as if there were no communicator.
  void alone(const std::function<void()>& work);

  /// Passes `message` to `on_notice`.
  void report_notice(std::string_view message) const;

  /// Throws InputError if a file that is open as a table has changed since it was opened.
  void verify_inputs() const;

  /// Runs `work` with `ordinal` as the thread's current GPU, and then restores the previous one.
  void run_on_device(int ordinal, const std::function<void()>& work);

  /// For the library's own use.
  Runtime& runtime() const { return *runtime_; }

 private:
  std::unique_ptr<Runtime> runtime_;
};

struct DeviceInfo {
  std::string name;  ///< "cpu", "cuda:N", or "cuda" when no GPU was found.
  std::string model;
  std::vector<std::string> features;  ///< SIMD targets, the one in use first; or the compute capability.
  int processors = 0;                 ///< Threads or multiprocessors.
  Index memory = 0;
  std::string problem;  ///< Why it cannot be used; empty if it can.
};

std::vector<DeviceInfo> list_devices(const Context& context);

/// Keeps the CPU kernels of the whole process to one of the SIMD targets that list_devices gives, or lifts
/// the cap if `target` is empty. Results do not change. Call it while no computation runs.
void cap_simd(const std::string& target);

/// Bytes for people, such as "1.5 GiB".
std::string format_bytes(Index bytes);

}  // namespace botrys
