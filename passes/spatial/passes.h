// The passes of the spatial level.
#pragma once

#include "ir/spatial/spatial_module.h"
#include "scheduler/task_graph.h"

namespace pimcc {

/// Drops the tasks that no store depends on, and the bodies and selections that only they used.
void eliminate_dead_tasks(SpatialModule& module);

void schedule_tasks(SpatialModule& module, const TaskGraph& graph, const CompileOptions& options);

}  // namespace pimcc
