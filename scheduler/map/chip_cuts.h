// Where a model is cut between chips.
#pragma once

#include "scheduler/map/draft.h"

namespace pimcc {

/// Gives each part a chip. Layers go to the chips in their order, and a chip ends where the least data crosses to the
/// next, as long as the rest still fits. Where no such place lies between two layers, a layer spans chips.
void assign_chips(Draft& draft, const Graph& graph, const WeightLayers& layers, const Chip& chip);

}  // namespace pimcc
