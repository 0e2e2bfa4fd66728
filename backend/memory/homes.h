// The tree of memories: what cores load and store goes to the nearest memory that has room and that they all reach.
#pragma once

#include "ir/code/core_module.h"

namespace pimcc {

/// Fills in Program::homes, once all addresses are known. The model's inputs and outputs, its state and the tables that
/// are read by computed indices stay in the global memory.
void choose_homes(CoreModule& module, int64_t first_spill);

}  // namespace pimcc
