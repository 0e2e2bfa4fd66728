// The least that each node of a graph asks of a chip, whatever its lowering.
#pragma once

#include <vector>

#include "ir/plan/layers.h"
#include "scheduler/bounds/dependences.h"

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

  // What its weights take, if they must be in crossbars.
  double crossbars = 0;
  double weight_bytes = 0;
};

/// By value: the step of each node.
std::vector<double> node_steps(const Graph& graph, const WeightLayers& layers, const Chip& chip);
/// By value, for the elements that are needed.
std::vector<NodeDemand> node_demands(const Graph& graph, const WeightLayers& layers, const Chip& chip,
                                     const std::vector<Dependence>& values);

}  // namespace pimcc
