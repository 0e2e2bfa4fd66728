// The first placement, from estimates alone. scheduler/place/refine_placement.h improves it once the tasks exist.
#pragma once

#include "scheduler/map/draft.h"

namespace pimcc {

/// Gives cores to the layers that have none, and chooses the loaders if there are none. Unless `by_distance`, the mesh
/// is ignored. Returns false if the parts cannot be packed into the cores.
bool place_parts(Draft& draft, const Graph& graph, const WeightLayers& layers, const Chip& chip, bool by_distance);

}  // namespace pimcc
