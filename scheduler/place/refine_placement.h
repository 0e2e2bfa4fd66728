// Improves the mapping's placement once the tasks exist, and with them the true traffic between parts.
#pragma once

#include "scheduler/cost/task_graph.h"

namespace pimcc {

/// Moves parts between cores, within their crossbars, in the module and in its task graph. Drops the schedule.
/// `schedule_trial` shows when the parts are busy.
void refine_placement(SpatialModule& module, TaskGraph& graph, Schedule (*schedule_trial)(const TaskGraph&));

}  // namespace pimcc
