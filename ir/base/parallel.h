// All of pimcc's threads, on TBB.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>

namespace pimcc {

/// Calls body(0) to body(count - 1) in any order. Of their exceptions, that of the lowest index is thrown, so a message
/// never depends on the threads. A body that waits for a loop of its own takes on no other body meanwhile.
void parallel_for(int64_t count, const std::function<void(int64_t)>& body);

/// Tasks that may start further tasks.
class TaskGroup {
 public:
  TaskGroup();
  ~TaskGroup();

  void run(std::function<void()> task);
  /// For all tasks. If one throws, those not yet begun are dropped, and one of the exceptions is thrown here.
  void wait();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Ends work that has been told to stop.
struct Interrupted : std::exception {};

/// Runs `work` on a thread of its own, and asks `should_stop` on this one, many times a second. After a yes, the work's
/// loops end with Interrupted.
void run_interruptibly(const std::function<void()>& work, const std::function<bool()>& should_stop);

/// While it lives, the whole process works on at most so many threads.
class ThreadLimit {
 public:
  explicit ThreadLimit(int64_t threads);
  ~ThreadLimit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The least of the processors, the CPU quota and any ThreadLimit.
int64_t thread_count();

}  // namespace pimcc
