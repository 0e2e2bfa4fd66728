// Timing a plan without finishing its program, and choosing among plans that way.
#pragma once

#include "sim/timing/timing.h"
#include "tools/driver/compilation.h"

namespace pimcc {

/// The compilation has been through the graph passes.
TimingResult time_plan(Compilation compilation, const TimingOptions& options);

/// False if the mapper's estimates are all that is asked for, and there is no choice that they cannot make.
bool needs_trials(const Compilation& start);

/// The plan that the search finds for the compilation's objective and effort.
Plan best_plan(const Compilation& start);

}  // namespace pimcc
