// From the graph to tasks. Tiling decides nothing that the plan has.
#pragma once

#include <set>

#include "ir/plan/layers.h"
#include "ir/plan/plan.h"
#include "ir/tasks/spatial_module.h"

namespace pimcc {

struct TiledGraph {
  SpatialModule module;
  // What holds one sample at a time, so that all its tasks must be in one round.
  std::set<PartId> state_parts;
  std::set<int32_t> table_layers;  // they keep a table in the global memory
};

/// The plan is verified, and has all its cores. The module's parts are those of the plan's layers, then its loaders,
/// and then those of state and attention.
TiledGraph tile_graph(const Graph& graph, const WeightLayers& layers, const Plan& plan, const Chip& chip,
                      bool stores_outputs = true);

/// Gives the plan the cores that its parts have now, in a module that was tiled by it.
void record_placement(Plan& plan, const SpatialModule& module);

}  // namespace pimcc
