#include "threads.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

namespace typedtensor {
namespace {

constexpr Index most_threads = 1024;
constexpr Index least_task_cost = 1 << 14;
constexpr Index tasks_per_thread = 4;
// Long enough to bridge the Python between two kernels, short enough to leave idle cores alone.
constexpr std::chrono::microseconds spin_time{200};

constexpr std::chrono::milliseconds poll_interval{100};

std::atomic<Index> configured_threads{1};

thread_local const Watch* current_watch = nullptr;
thread_local std::chrono::steady_clock::time_point next_poll;
thread_local bool is_in_pool = false;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <class Condition>
bool spin_until(const Condition& holds) {
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int spin = 0; spin < 32; ++spin) {
      if (holds()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// A place where threads wait for a condition: spinning at first, and then asleep.
class Waiters {
 public:
  template <class Condition>
  void wait(const Condition& holds) {
    if (spin_until(holds)) return;
    std::unique_lock lock(mutex_);
    ++asleep_;
    changed_.wait(lock, holds);
    --asleep_;
  }

  // The same, but gives up and returns false after a while.
  template <class Condition>
  bool wait_for(std::chrono::milliseconds time, const Condition& holds) {
    if (spin_until(holds)) return true;
    std::unique_lock lock(mutex_);
    ++asleep_;
    const bool has_come = changed_.wait_for(lock, time, holds);
    --asleep_;
    return has_come;
  }

  void wake() {
    if (asleep_ == 0) return;
    std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> asleep_{0};
};

class Pool {
 public:
  // Returns false, having done nothing, if the pool is in use.
  bool try_run(Index count, TaskFunction function, const void* context) {
    if (busy_.exchange(true)) return false;
    const Index threads = std::min(count, thread_count());
    hire(threads - 1);
    for (Index thread = 0; thread < threads; ++thread) {
      const Range share = Range{0, count}.part(thread, threads);
      shares_[thread].next.store(share.start, std::memory_order_relaxed);
      shares_[thread].stop = share.stop;
    }
    function_ = function;
    context_ = context;
    has_failed_ = is_interruptible_ = false;
    invited_ = threads;
    ++job_number_;
    idle_.wake();
    work(0, threads);
    // A worker that has not arrived by now is not waited for.
    invited_ = 0;
    while (!caller_.wait_for(poll_interval, [&] { return working_ == 0; })) {
      if (is_interruptible_ && !has_failed_ && current_watch)
        attempt([] { current_watch->poll(); });
    }
    const std::exception_ptr failure = failure_;
    failure_ = nullptr;
    busy_ = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

  // Called by a task at a point where it can be abandoned.
  void stop_if_failed() {
    if (!is_interruptible_) is_interruptible_ = true;
    if (has_failed_) throw Interrupted{};
  }

 private:
  struct alignas(64) Share {
    std::atomic<Index> next;
    Index stop;
  };

  void hire(Index wanted) noexcept {
    try {
      for (; workers_ < wanted; ++workers_) {
        std::thread(&Pool::serve, this, workers_ + 1, job_number_.load()).detach();
      }
    } catch (const std::exception&) {
      // The system has no more threads to give. Those that exist take over the tasks.
    }
  }

  [[noreturn]] void serve(Index thread, std::uint64_t last_job) {
    while (true) {
      idle_.wait([&] { return job_number_ != last_job && thread < thread_count(); });
      last_job = job_number_;
      ++working_;
      if (const Index threads = invited_; thread < threads) work(thread, threads);
      if (--working_ == 0) caller_.wake();
    }
  }

  // A thread starts on its own share, whose data its cache is likely to hold, then helps the rest.
  void work(Index thread, Index threads) noexcept {
    is_in_pool = true;
    attempt([&] {
      for (Index turn = 0; turn < threads; ++turn) {
        Share& share = shares_[(thread + turn) % threads];
        for (Index task; (task = share.next++) < share.stop;) function_(context_, task);
      }
    });
    is_in_pool = false;
  }

  // Keeps the job's first exception, which is the cause of any later ones.
  template <class Step>
  void attempt(const Step& step) noexcept {
    try {
      step();
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  Share shares_[most_threads];
  TaskFunction function_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<std::uint64_t> job_number_{0};
  std::atomic<Index> invited_{0}, working_{0};
  std::atomic<bool> busy_{false}, has_failed_{false}, is_interruptible_{false};
  Index workers_ = 0;
  Waiters idle_, caller_;
  std::exception_ptr failure_;
};

// Never destroyed, since its workers outlive `main`. A forked child has none of them, and may have
// inherited a held lock, so it starts again with a new pool.
Pool* pool = [] {
  alignas(Pool) static std::byte space[sizeof(Pool)];  // old macOS has no aligned `new`
  pthread_atfork(nullptr, nullptr, [] { new (space) Pool; });
  return new (space) Pool;
}();

}  // namespace

Watch::Watch(ShouldStop should_stop, void* context)
    : should_stop_(should_stop), context_(context), outer_(std::exchange(current_watch, this)) {}

Watch::~Watch() { current_watch = outer_; }

void Watch::poll() const {
  if (std::chrono::steady_clock::now() < next_poll) return;
  // What `should_stop` runs may call other kernels, which are no part of the pool's job.
  const bool was_in_pool = std::exchange(is_in_pool, false);
  const bool stops = should_stop_(context_);
  is_in_pool = was_in_pool;
  next_poll = std::chrono::steady_clock::now() + poll_interval;
  if (stops) throw Interrupted{};
}

void allow_interruption() {
  if (is_in_pool) pool->stop_if_failed();
  if (current_watch) current_watch->poll();
}

Index thread_count() { return configured_threads.load(std::memory_order_relaxed); }

void set_thread_count(Index count) {
  require(count > 0, "the number of threads must be positive");
  configured_threads = std::min(count, most_threads);
}

Index tasks_for(Index count, Index cost) {
  const Index threads = thread_count();
  const Index most = threads == 1 ? 1 : threads * tasks_per_thread;
  const double affordable = static_cast<double>(count) * cost / least_task_cost;
  const Index tasks = static_cast<Index>(std::clamp<double>(affordable, 1, most));
  return std::min(count, tasks > threads ? tasks / threads * threads : tasks);
}

void run_tasks(Index count, TaskFunction function, const void* context) {
  if (count > 1 && thread_count() > 1 && pool->try_run(count, function, context)) return;
  for (Index number = 0; number < count; ++number) function(context, number);
}

}  // namespace typedtensor
