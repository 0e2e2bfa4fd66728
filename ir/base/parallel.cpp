#include "ir/base/parallel.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "ir/base/cgroups.h"

#ifdef PIMCC_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace pimcc {
namespace {

/// The thread sanitizer cannot see into TBB. So this file is built without it, and tells it where work changes hands.
struct Handover {
#ifdef PIMCC_THREAD_SANITIZER
  void give() { __tsan_release(this); }
  void take() { __tsan_acquire(this); }
#else
  void give() {}
  void take() {}
#endif
};

/// A loop that TBB cancels returns early, with its results unfinished.
void end_if_cancelled() {
  if (tbb::is_current_task_group_canceling()) throw Interrupted();
}

/// Calls a function when its scope ends, by an exception too.
template <typename Function>
struct Finally {
  explicit Finally(Function last) : function(last) {}
  ~Finally() { function(); }
  Function function;
};

}  // namespace

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  end_if_cancelled();
  if (count == 1) return body(0);
  std::atomic<int64_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  const auto attempt = [&](int64_t index) {
    try {
      end_if_cancelled();
      if (index < first_failed) body(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (index > first_failed) return;
      first_failed = index;
      failure = std::current_exception();
    }
  };
  Handover fork, join;
  fork.give();
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, count), [&](const tbb::blocked_range<int64_t>& range) {
    fork.take();
    tbb::this_task_arena::isolate([&] {
      for (int64_t index = range.begin(); index < range.end(); ++index) attempt(index);
    });
    join.give();
  });
  join.take();
  if (failure) std::rethrow_exception(failure);
  end_if_cancelled();
}

struct TaskGroup::State {
  // TBB throws here if nothing waited, which only an exception on its way out can cause.
  ~State() noexcept {}

  tbb::task_group tasks;
  Handover join;
};

TaskGroup::TaskGroup() : state_(std::make_unique<State>()) {}

TaskGroup::~TaskGroup() = default;

void TaskGroup::run(std::function<void()> task) {
  struct Job {
    std::function<void()> task;
    Handover fork;
  };
  auto job = std::make_unique<Job>(Job{std::move(task)});
  job->fork.give();
  state_->tasks.run([this, job = std::move(job)] {
    job->fork.take();
    const Finally done([&] { state_->join.give(); });
    job->task();
  });
}

void TaskGroup::wait() {
  const Finally done([&] { state_->join.take(); });
  state_->tasks.wait();
  end_if_cancelled();
}

void run_interruptibly(const std::function<void()>& work, const std::function<bool()>& should_stop) {
  constexpr std::chrono::milliseconds kPause{50};
  tbb::task_group tasks;
  // Cancelling swallows what a task throws, so the exception travels apart.
  std::packaged_task<void()> task(work);
  std::future<void> outcome = task.get_future();
  const std::future<void> thread = std::async(std::launch::async, [&] { tasks.run_and_wait([&] { task(); }); });
  while (thread.wait_for(kPause) != std::future_status::ready) {
    if (!should_stop()) continue;
    tasks.cancel();
    thread.wait();
    throw Interrupted();
  }
  outcome.get();
}

struct ThreadLimit::State : tbb::global_control {
  using global_control::global_control;
};

ThreadLimit::ThreadLimit(int64_t threads)
    : state_(std::make_unique<State>(tbb::global_control::max_allowed_parallelism, threads)) {}

ThreadLimit::~ThreadLimit() = default;

int64_t thread_count() {
  // TBB knows which processors the process may use, but not how much of their time.
  static const int64_t quota = read_cgroup_limits().processors;
  return std::min<int64_t>(
      std::min<int64_t>(tbb::this_task_arena::max_concurrency(), quota),
      static_cast<int64_t>(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism)));
}

}  // namespace pimcc
