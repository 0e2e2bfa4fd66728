// Keeps programs within the limit on instructions.
#pragma once

#include "ir/plan/layers.h"
#include "ir/plan/plan.h"

namespace pimcc {

/// Refuses that many ops, if their instructions would pass the limit.
void check_op_count(double ops);

/// The same before any task is made, by a low estimate of each node's ops.
void check_program_size(const Graph& graph, const WeightLayers& layers, const Plan& plan, const Chip& chip);

}  // namespace pimcc
