// Whether a plan suits a model and a chip.
#pragma once

#include "ir/plan/layers.h"
#include "ir/plan/plan.h"

namespace pimcc {

/// Puts the plan's layers in the model's order. Throws a UserError if one is missing or unknown.
void order_layers(Plan& plan, const WeightLayers& layers);

/// Gives the plan an entry for each of the graph's nodes, in their order. One that it lacks is left open. Throws a
/// UserError for an entry that decides something for a node that the model does not have.
void list_nodes(Plan& plan, const Graph& graph);

/// Throws a UserError with the layer and the cause, unless tiling can follow the plan once its open cores are chosen.
void verify_plan(const Plan& plan, const WeightLayers& layers, const Chip& chip);

}  // namespace pimcc
