// The cores that a plan names for a node.
#pragma once

#include "ir/plan/plan.h"
#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// Deals the tasks that may run anywhere to the cores that the plan names for their node, in turn.
void assign_node_cores(SpatialModule& module, const Plan& plan);

}  // namespace pimcc
