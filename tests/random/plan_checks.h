// Random edits of plans and widths, and what a report and a program have to agree on.
#pragma once

#include <map>
#include <set>

#include "ir/base/json.h"
#include "ir/plan/plan.h"
#include "ir/program/program.h"
#include "tests/random/dice.h"

namespace pimcc::testing {

/// One layer gets a lowering that the mapper would seldom choose, and no cores.
Plan randomly_edited(Plan plan, const Graph& graph, const Chip& chip, Dice& dice);

/// Of a graph that has been through the graph passes.
Graph with_random_widths(Graph graph, const Chip& chip, Dice& dice);
/// Whether each mvmul has the widths of the input and the weights of some node of its layer.
bool multiplies_at_widths_of(const Program& program, const Graph& graph);

/// By a layer's name: its crossbars, and the cores that have them.
using LayerCores = std::map<std::string, std::pair<int64_t, std::set<int64_t>>>;
LayerCores cores_by_layer(const Json& report);
LayerCores cores_by_layer(const Program& program);

}  // namespace pimcc::testing
