// A checkpoint. The methods are deterministic, so it is enough to keep what their dear steps gave: the same
// job then runs again from the start, and finds those steps done.
#pragma once

#include <cstring>
#include <unordered_map>

#include "host/io/descriptor.h"
#include "host/runtime.h"
#include "host/scale/hash.h"
#include "host/stopwatch.h"

namespace botrys {

/// While it lasts, it is the runtime's journal. All ranks make every call, and the first has the file.
class Journal {
 public:
  /// Null if there is no path. Throws InputError if the file is not a checkpoint of this very job.
  static std::unique_ptr<Journal> open(Runtime& runtime, const std::string& path,
                                       const std::function<std::size_t()>& data, std::size_t options);

  Journal(Runtime& runtime, std::string path, std::size_t data, std::size_t options);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// A number for the keys of one engine, in order of their making.
  Index enrol() { return ++engines_; }

  /// Empty if the step was not recorded.
  std::string recall(std::size_t key) const;
  void record(std::size_t key, std::string_view bytes);

  /// Whether a step's result is small, or took long for its size. Only the first rank's answer counts.
  static bool is_worth_recording(std::size_t bytes, double seconds) {
    return static_cast<double>(bytes) < kSmallBytes + kBytesPerSecond * seconds;
  }

  /// Fills `out` from the record, or else by `compute`, which is recorded if that is worth it.
  template <class T>
  void remember(std::size_t key, std::span<T> out, const std::function<void()>& compute) {
    if (const std::string known = recall(key); !out.empty() && known.size() == out.size_bytes()) {
      std::memcpy(out.data(), known.data(), known.size());
      return;
    }
    Stopwatch watch;
    compute();
    if (is_worth_recording(out.size_bytes(), watch.lap())) record(key, bytes_in(out));
  }

 private:
  static constexpr double kSmallBytes = 1024, kBytesPerSecond = 8e6;

  void load(std::size_t data, std::size_t options);
  std::string read_at(Index offset, Index count) const;

  Runtime& runtime_;
  Team team_;
  std::string path_;
  Descriptor file_;
  std::unordered_map<std::size_t, std::pair<Index, Index>> steps_;  // Each one's offset and size.
  Index engines_ = 0;
};

}  // namespace botrys
