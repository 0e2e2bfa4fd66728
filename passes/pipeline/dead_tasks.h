#pragma once

#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// Drops the tasks that no store depends on, and the bodies and selections that only they used.
void eliminate_dead_tasks(SpatialModule& module);

}  // namespace pimcc
