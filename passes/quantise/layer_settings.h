// The passes that give layers what the user's rules and a quantised model say of them.
#pragma once

#include "ir/graph/graph.h"
#include "ir/plan/layer_rules.h"
#include "ir/target/chip.h"

namespace pimcc {

/// A pattern that is a layer's name comes to mean that layer alone. Refuses a rule that matches no layer with weights.
LayerRules match_layer_rules(LayerRules rules, const Graph& graph);

bool has_digital_layers(const Graph& graph, const LayerRules& rules);
/// Turns those layers into dot products with their weights. A depthwise layer stays: the vector unit takes it as it is.
void expand_digital_layers(Graph& graph, const LayerRules& rules);

/// Sets the widths of weights and each product's setup. What a wider input is made from is stored as wide.
void apply_layer_settings(Graph& graph, const LayerRules& rules, const Chip& chip);

}  // namespace pimcc
