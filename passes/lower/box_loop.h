// The inside of a crossbar task on a core with an accumulator: one loop slides the part's tiles over the box.
#pragma once

#include "passes/lower/box_multiplier.h"

namespace pimcc {

/// Leaves the box's sums at `home`. Returns false, and emits nothing, if the core cannot run this box as a loop.
bool loop_over_box(TaskBuilder& builder, const BoxWork& work, Ref home);

}  // namespace pimcc
