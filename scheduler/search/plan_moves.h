// The moves of the search that change one thing in a plan, and leave the rest where it is.
#pragma once

#include <optional>

#include "scheduler/map/mapping.h"

namespace pimcc {

struct MoveContext {
  const Graph& graph;
  const WeightLayers& layers;
  const Chip& chip;
  const CompileOptions& options;
  const std::vector<std::vector<Candidate>>& shortlists;  // by layer with weights
  const std::vector<double>& blame;                       // by layer of the graph: its part in the plan's cost
};

/// A valid plan that differs by one seeded move, most often in a layer with much of the blame. Nothing if none is
/// found.
std::optional<Plan> moved_plan(const Plan& plan, const MoveContext& context, uint64_t seed);

}  // namespace pimcc
