// The passes that make and change the core level.
#pragma once

#include "ir/spatial/spatial_module.h"
#include "scheduler/options.h"
#include "scheduler/task_graph.h"

namespace pimcc {

/// Joins each core's tasks into one list of ops, with a send and a receive for every operand from another core.
/// `slots` is what verify_schedule() gives for the module's schedule.
CoreModule insert_channels(const SpatialModule& spatial, const std::vector<Slot>& slots, const CompileOptions& options);

/// A plan gives crossbars to tiles that turn out to meet only padding, or outputs that nothing reads.
void drop_idle_groups(CoreModule& module);

/// Gives buffers addresses, shared where their lives do not overlap, and spills what does not fit.
void coalesce_memory(CoreModule& module, const CompileOptions& options);

}  // namespace pimcc
