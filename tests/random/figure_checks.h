// What must hold of the figures of any run.
#pragma once

#include "sim/timing/timing.h"

namespace pimcc::testing {

/// Throws an InternalError that names the first invariant that does not hold.
void check_figures(const TimingResult& timing, const Program& program, const Chip& chip);

}  // namespace pimcc::testing
