// Overlapping the samples of a stream.
#pragma once

#include "passes/lower/tile_graph.h"

namespace pimcc {

/// Cuts the tasks, by their depth, into at most the plan's samples in flight of stretches. Each stretch lags one sample
/// behind the one before. A node for which the plan has a lag gets that.
void assign_lags(TiledGraph& tiled, const Plan& plan);

}  // namespace pimcc
