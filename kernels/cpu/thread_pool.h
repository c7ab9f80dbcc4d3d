// The threads behind parallel_for. Unlike OpenMP's, this pool works in a child process after fork().
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "kernels/portable.h"

namespace botrys::kernels {

/// Sets the function that the calling thread's loops call between pieces, and returns the previous one. It
/// may throw, which ends the loop. `poll` is null, or outlives its use.
const std::function<void()>* exchange_poll_function(const std::function<void()>* poll);

/// Calls this thread's poll function, if it has one. Long serial loops call it too.
void call_poll_function();

class ThreadPool {
 public:
  /// No thread starts until a loop needs it.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(begin, end, worker)` on pieces of `grain` items that cover 0 .. count, with `worker` below
  /// size(). If pieces throw, the earliest piece's exception is rethrown. Loops do not nest.
  template <class Body>
  void parallel_for(Index count, Index grain, const Body& body) {
    const auto piece = [&](Index i, int worker) {
      body(i * grain, std::min(count, (i + 1) * grain), worker);
    };
    run(ceil_div(count, grain), &piece,
        [](const void* f, Index i, int worker) { (*static_cast<decltype(&piece)>(f))(i, worker); });
  }

 private:
  using Call = void (*)(const void*, Index, int);
  class Team;

  void run(Index pieces, const void* function, Call call);
  void forget_inherited_team();

  int size_;
  std::unique_ptr<Team> team_;
};

/// A grain that gives each piece about 64k elements, at `width` elements an item.
inline Index grain_for(Index width) { return std::max<Index>(1, 65536 / std::max<Index>(width, 1)); }

}  // namespace botrys::kernels
