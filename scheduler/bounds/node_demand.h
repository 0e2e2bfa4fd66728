// The least that each node of a graph asks of a chip, whatever its lowering.
#pragma once

#include <vector>

#include "ir/plan/layers.h"

namespace pimcc {

struct NodeDemand {
  double step_ns = 0;  // from its last operand to any element of its own

  // Times are sums over all the resources that share the work.
  double crossbar_ns = 0;
  double mvmul_ns = 0;           // of instructions that each take a place among those in flight
  double port_ns = 0;            // of local memories
  double vector_operations = 0;  // on one element each, that only a vector unit can do
  double stage_operations = 0;   // that a stage can do too
  double energy_pj = 0;
};

/// The least that a layer's weights take.
struct LayerFootprint {
  double crossbars = 0;
  double bytes = 0;
};

/// By value. A node that is not wholly needed has only its step.
std::vector<NodeDemand> node_demands(const Graph& graph, const WeightLayers& layers, const Chip& chip,
                                     const std::vector<bool>& needed);

/// `chip` has the layer's kind of core alone. Nothing for a layer that may run on the vector unit.
LayerFootprint least_footprint(const WeightLayer& layer, const Chip& chip);

}  // namespace pimcc
