// Runs each core's tasks in their order, one op at a time: binds a body's buffers to the core's, and posts its result.
#pragma once

#include <deque>
#include <vector>

#include "passes/channels/courier.h"
#include "passes/channels/timeline.h"

namespace pimcc::channels {

class TaskRunner {
 public:
  TaskRunner(const SpatialModule& spatial, const Parcels& traffic, Timeline& timeline, Courier& courier,
             bool prefetches);

  /// Returns false if the core has no task left, or its next one lacks an operand, or its next op is not yet to run.
  bool run_one_op(int32_t core);
  /// Posts the results that the core has computed by now. Returns whether there was one.
  bool post_finished(int32_t core);
  bool loads_next(int32_t core) const;
  /// Runs the core's next fetch of weights ahead of its turn. Returns false if there is none, or no room for it.
  bool prefetch(int32_t core);

 private:
  /// How far a core is with its current task.
  struct Progress {
    size_t operands_seen = 0;
    size_t ops_run = 0;
    std::vector<Ref> buffers;      // where those of the body lie; empty until the task begins
    std::deque<TaskId> fetches;    // of weights, that have not begun
    std::vector<TaskId> unposted;  // whose ops have all been issued
    int64_t bytes_ahead = 0;       // of those that ran before their turn, which has not come yet
  };

  bool obtain_operands(int32_t core, TaskId id);
  void bind_buffers(int32_t core, TaskId id);
  Ref result_of(int32_t core, TaskId id);
  void post_parcels(int32_t core, TaskId id);
  void end_task(int32_t core, TaskId id);

  const SpatialModule& spatial_;
  const Parcels& traffic_;
  Timeline& timeline_;
  Courier& courier_;
  std::vector<Progress> progress_;    // by core
  std::vector<bool> was_prefetched_;  // by task
  int64_t most_bytes_ahead_;
  std::vector<Ref> results_;  // by task
};

}  // namespace pimcc::channels
