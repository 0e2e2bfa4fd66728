// Keeps programs within the limit on instructions.
#pragma once

#include "scheduler/mapping/mapping.h"

namespace pimcc {

/// Refuses that many ops, if their instructions would pass the limit.
void check_op_count(double ops);

/// The same before any task is made, by a low estimate of each node's ops.
void check_program_size(const Graph& graph, const Mapping& mapping, const Chip& chip);

}  // namespace pimcc
