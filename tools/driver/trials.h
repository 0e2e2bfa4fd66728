// Timing a plan without finishing its program, and choosing among plans that way.
#pragma once

#include "sim/timing/timing.h"
#include "tools/driver/compilation.h"

namespace pimcc {

/// The compilation has been through the graph passes.
TimingResult time_plan(Compilation compilation, const TimingOptions& options);

/// The pass `search`. The mapper only estimates. Unless that is all that is asked for, this replaces its plan by the
/// best of several that are timed.
void search_plan(Compilation& compilation);

/// The same. Returns the compilation at the end of the core level, if the best trial has already made that.
std::optional<Compilation> search_program(Compilation& compilation);

}  // namespace pimcc
