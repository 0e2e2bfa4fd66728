// Mapping a model whose weights are not all in the crossbars at once.
#pragma once

#include "scheduler/map/draft.h"

namespace pimcc {

/// Cuts the layers into phases, each of which fits recipe.working_crossbars of each core of one chip, and places them.
/// The families' parts are no larger than that. The crossbars that no phase needs keep their parts for good.
Draft map_in_phases(const Graph& graph, const WeightLayers& layers, const std::vector<Family>& families,
                    const Chip& chip, const CompileOptions& options, const Recipe& recipe);

}  // namespace pimcc
