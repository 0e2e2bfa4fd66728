// What a finished program asks of each resource. No placement or order of the same arithmetic can take less time.
#pragma once

#include "ir/code/core_module.h"
#include "scheduler/bounds/graph_bound.h"

namespace pimcc {

/// One for each resource.
std::vector<BoundTerm> program_loads(const CoreModule& module);

}  // namespace pimcc
