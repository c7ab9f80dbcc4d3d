#include "kernels/cpu/thread_pool.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

namespace botrys::kernels {
namespace {

thread_local const std::function<void()>* poll_function = nullptr;

// Iterations follow each other within microseconds, so a thread polls for a while before it sleeps.
template <class Ready>
void await(std::mutex& mutex, std::condition_variable& signal, Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) {
      std::unique_lock lock(mutex);
      signal.wait(lock, ready);
      return;
    }
    std::this_thread::yield();
  }
}

}  // namespace

const std::function<void()>* exchange_poll_function(const std::function<void()>* poll) {
  return std::exchange(poll_function, poll);
}

void call_poll_function() {
  if (poll_function != nullptr) (*poll_function)();
}

class ThreadPool::Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  ~Team() {
    stopping_ = true;
    publish(nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  bool inherited() const { return getpid() != process_; }

  void run(int threads, Index pieces, const void* function, Call call) {
    grow(threads);
    const auto job = std::make_shared<Job>(function, call, pieces);
    publish(job);
    work(*job, 0);
    await(mutex_, finished_, [&] { return job->done == pieces; });
    if (job->error) std::rethrow_exception(std::exchange(job->error, nullptr));
  }

 private:
  // A thread that wakes late finds no piece left, so the caller never waits for it.
  struct Job {
    Job(const void* f, Call c, Index count) : function(f), call(c), pieces(count), failed(count) {}
    const void* function;
    Call call;
    Index pieces;
    std::atomic<Index> next = 0, done = 0, failed;
    std::exception_ptr error;
  };

  void grow(int threads) {
    try {
      while (!exhausted_ && std::ssize(threads_) + 1 < threads) {
        threads_.emplace_back([this, worker = static_cast<int>(threads_.size()) + 1] { serve(worker); });
      }
    } catch (const std::system_error&) {
      exhausted_ = true;  // The process may have no more threads; those that it has do the work.
    }
  }

  void publish(std::shared_ptr<Job> job) {
    {
      const std::scoped_lock lock(mutex_);
      job_ = std::move(job);
      ++generation_;
    }
    published_.notify_all();
  }

  void serve(int worker) {
    for (std::uint64_t seen = 0; !stopping_;) {
      await(mutex_, published_, [&] { return generation_ != seen; });
      std::shared_ptr<Job> job;
      {
        const std::scoped_lock lock(mutex_);
        job = job_;
        seen = generation_;
      }
      if (job) work(*job, worker);
    }
  }

  void work(Job& job, int worker) {
    Index count = 0;
    for (Index i = job.next++; i < job.pieces; i = job.next++, ++count) {
      try {
        if (i >= job.failed) continue;
        if (worker == 0 && count > 0) call_poll_function();
        job.call(job.function, i, worker);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (i < job.failed) {
          job.failed = i;
          job.error = std::current_exception();
        }
      }
    }
    if (count > 0 && (job.done += count) == job.pieces && worker != 0) {
      const std::scoped_lock lock(mutex_);
      finished_.notify_one();
    }
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable published_, finished_;
  std::shared_ptr<Job> job_;
  std::atomic<std::uint64_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  bool exhausted_ = false;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) : size_(std::max(threads, 1)) {}

ThreadPool::~ThreadPool() { forget_inherited_team(); }

// After fork() the team's threads do not exist, so it can be neither used nor joined.
void ThreadPool::forget_inherited_team() {
  if (team_ && team_->inherited()) std::ignore = team_.release();
}

void ThreadPool::run(Index pieces, const void* function, Call call) {
  if (pieces <= 1 || size_ == 1) {
    for (Index i = 0; i < pieces; ++i) {
      if (i > 0) call_poll_function();
      call(function, i, 0);
    }
    return;
  }
  forget_inherited_team();
  if (!team_) team_ = std::make_unique<Team>();
  team_->run(static_cast<int>(std::min<Index>(size_, pieces)), pieces, function, call);
}

}  // namespace botrys::kernels
