// State, a written crossbar and a stored table hold one sample's data, so the tasks that use one are *tied* to one
// round. So is every task on a way from one of them to another. Such a set of tasks is a *knot*.
#pragma once

#include "passes/lower/tile_graph.h"

namespace pimcc {

using Knot = std::vector<TaskId>;

/// Every task is in one, most of them alone. A knot comes after those that it reads from.
std::vector<Knot> find_knots(const TiledGraph& tiled);

}  // namespace pimcc
