// Timing a plan without finishing its program, and choosing among plans that way.
#pragma once

#include "passes/compilation.h"
#include "sim/timing.h"

namespace pimcc {

/// The compilation has been through the graph passes.
TimingResult time_plan(Compilation compilation, const TimingOptions& options);

/// Whether that is worth a trial, even without a search.
bool may_attend_on_crossbars(const Compilation& compilation);

/// The plan that the search finds for the compilation's objective and effort.
Plan best_plan(const Compilation& start);

}  // namespace pimcc
