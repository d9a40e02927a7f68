// The thread pool. How work is cut depends only on sizes and the thread count, never on timing,
// so results repeat bit for bit.
#pragma once

#include "basics.h"

namespace typedtensor {

Index thread_count();
void set_thread_count(Index count);

// Thrown to abandon a kernel's work. Whatever asked for that has the reason.
struct Interrupted {};

// Has `allow_interruption` call `should_stop` on this thread, several times a second, for as long
// as the watch lives.
class Watch {
 public:
  using ShouldStop = bool (*)(void* context);

  Watch(ShouldStop should_stop, void* context);
  Watch(const Watch&) = delete;
  ~Watch();

  void poll() const;

 private:
  ShouldStop should_stop_;
  void* context_;
  const Watch* outer_;
};

// Throws `Interrupted` if the work is no longer wanted. Loops that can run for long call this, but
// never those that write in place: they must finish what they began.
void allow_interruption();

using TaskFunction = void (*)(const void* context, Index number);
void run_tasks(Index count, TaskFunction function, const void* context);

// Calls `task(number)` for each number below `count`, and rethrows what one of them throws. While
// the pool is busy, with another caller or an outer loop, the calling thread runs them all.
template <class Task>
void parallel_tasks(Index count, const Task& task) {
  const auto call = [](const void* context, Index number) {
    (*static_cast<const Task*>(context))(number);
  };
  run_tasks(count, call, &task);
}

// How many tasks `count` items deserve, when each costs as much as copying `cost` floats.
Index tasks_for(Index count, Index cost);

// Calls `visit(range)` for ranges that cover `count` items, cut at multiples of `unit`.
template <class Visit>
void parallel_for(Index count, Index cost, const Visit& visit, Index unit = 1) {
  const Index tasks = tasks_for(divide_up(count, unit), cost * unit);
  parallel_tasks(tasks, [&](Index task) { visit(Range{0, count}.part(task, tasks, unit)); });
}

}  // namespace typedtensor
