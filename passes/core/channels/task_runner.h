// Runs each core's tasks in their order, one op at a time: binds a body's buffers to the core's, and posts its result.
#pragma once

#include <vector>

#include "passes/core/channels/courier.h"
#include "passes/core/channels/timeline.h"

namespace pimcc::channels {

class TaskRunner {
 public:
  TaskRunner(const SpatialModule& spatial, const Parcels& plan, Timeline& timeline, Courier& courier);

  /// Returns false if the core has no task left, or its next one lacks an operand.
  bool run_one_op(int32_t core);
  bool loads_next(int32_t core) const;

 private:
  /// How far a core is with its current task.
  struct Progress {
    size_t operands_seen = 0;
    size_t ops_run = 0;
    std::vector<Ref> buffers;  // where those of the body lie; empty until the task begins
  };

  bool obtain_operands(int32_t core, TaskId id);
  void bind_buffers(int32_t core, TaskId id);
  Ref result_of(int32_t core, TaskId id);
  void end_task(int32_t core, TaskId id);
  Ref pack(int32_t core, const Parcel& parcel);

  const SpatialModule& spatial_;
  const Parcels& plan_;
  Timeline& timeline_;
  Courier& courier_;
  std::vector<Progress> progress_;  // by core
  std::vector<Ref> results_;        // by task
};

}  // namespace pimcc::channels
