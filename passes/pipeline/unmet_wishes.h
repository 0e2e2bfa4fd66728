// A plan may ask for what the model or the chip cannot give. The user hears of each such wish.
#pragma once

#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "ir/tasks/spatial_module.h"

namespace pimcc {

/// What the plan asks for and the module does not have, each with its cause.
std::vector<std::string> unmet_wishes(const Graph& graph, const SpatialModule& module, const Plan& plan);

}  // namespace pimcc
