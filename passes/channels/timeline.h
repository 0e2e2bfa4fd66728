// The cores as the schedule is played: the ops of each so far, its place in its list of tasks, and whose turn it is.
#pragma once

#include <map>
#include <optional>
#include <queue>
#include <vector>

#include "ir/tasks/spatial_module.h"
#include "scheduler/cost/clock.h"

namespace pimcc::channels {

/// A place in the memory of one core.
struct Location {
  int32_t core = 0;
  Ref ref;
};

/// Whose op it is.
struct Owner {
  int32_t layer = kNoLayer;
  int32_t lag = 0;
};

class Timeline {
 public:
  /// Every core begins awake.
  explicit Timeline(const SpatialModule& spatial);

  /// The waking core that can issue soonest. It then sleeps until it is woken again.
  std::optional<int32_t> next_turn();
  void wake(int32_t core);
  /// The core takes a turn then, or earlier if it is woken. Its front end stays free for messages meanwhile.
  void wake_at(int32_t core, double time);
  /// Whether cores go on while their arrays work. An op then joins a core's code only once it can start, since it would
  /// hold up all that follows it.
  bool runs_ahead() const { return runs_ahead_; }
  /// Of the turn that is being taken.
  double now(int32_t core) const { return std::max(now_, clock_.next_issue(core)); }
  double ready(int32_t core, const Op& op) const { return clock_.ready(core, op); }
  /// From when a send could take what lies there.
  double flowing(Location place) const { return clock_.flowing(place.core, place.ref.buffer); }

  /// The task that the core is running, or is to run next; kNoTask after its last.
  TaskId current_task(int32_t core) const {
    const std::vector<TaskId>& tasks = schedule_[core];
    return tasks_done_[core] < tasks.size() ? tasks[tasks_done_[core]] : kNoTask;
  }
  void finish_task(int32_t core) { ++tasks_done_[core]; }

  double next_issue(int32_t core) const { return clock_.next_issue(core); }
  /// When the core can take part in another message.
  double next_transfer(int32_t core) const { return std::max(clock_.next_issue(core), clock_.transfer_free(core)); }
  double next_receive(int32_t core) const { return std::max(clock_.next_issue(core), clock_.receiver_free(core)); }
  /// When it could send without holding up its front end.
  double sender_free(int32_t core) const { return std::max(clock_.transfer_free(core), clock_.switch_free(core)); }
  /// Whether the core's switch is still busy when its next op can issue.
  bool is_transmitting(int32_t core) const { return clock_.switch_free(core) > clock_.next_issue(core); }
  /// Whether a load would have to wait for others.
  bool is_global_memory_busy(int32_t core) const { return clock_.global_port_free(core) > clock_.next_issue(core); }
  void wait_for_switch(int32_t core) { clock_.hold(core, clock_.switch_free(core)); }
  void wait_for_all_ops(int32_t core) { clock_.hold(core, clock_.last_finish(core)); }

  Ref add_buffer(int32_t core, int64_t bytes) { return {code_[core].add_buffer(bytes), 0}; }
  /// The same for all tasks that name this piece of the core's state.
  Ref state_buffer(int32_t core, const Buffer& piece);
  void append(int32_t core, Op op, Owner owner);
  /// A send and its recv, which come next in the global order of messages.
  void append_message(Location from, Location to, int64_t bytes, int64_t bits, Owner owner, bool joins_next = false);
  std::vector<CoreCode> take_code() { return std::move(code_); }

 private:
  const Schedule& schedule_;
  ChipClock clock_;
  bool runs_ahead_;
  double now_ = 0;
  int32_t messages_ = 0;
  std::map<std::pair<int32_t, int64_t>, BufferId> state_buffers_;  // by core and address

  // By core.
  std::vector<CoreCode> code_;
  std::vector<size_t> tasks_done_;
  std::vector<double> next_turns_;  // infinite while it sleeps

  using Turn = std::pair<double, int32_t>;  // a time and a core
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
};

}  // namespace pimcc::channels
