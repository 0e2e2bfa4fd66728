#pragma once

#include "ir/plan/plan.h"
#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// Deals the tasks that may run anywhere to the cores that the plan names for their node, in turn.
void assign_node_cores(SpatialModule& module, const Plan& plan);

/// What the plan asks for and the module does not have, each with its cause.
std::vector<std::string> unmet_wishes(const SpatialModule& module, const Plan& plan);

}  // namespace pimcc
