// A lower bound that needs no mapping. lower_bound.h has the tighter ones of a finished program.
#pragma once

#include "ir/graph/graph.h"
#include "ir/target/chip.h"

namespace pimcc {

/// The time of the graph's products if every cell of the chip held a useful weight and never rested. No program's
/// latency or interval is shorter. The graph has been through the graph passes.
double crossbar_bound_ns(const Graph& graph, const Chip& whole);

}  // namespace pimcc
