// Deals the layers to a chip's kinds of cores. Each kind is then mapped like a chip of its own.
#pragma once

#include "ir/plan/layer_rules.h"
#include "ir/plan/layers.h"

namespace pimcc {

/// Gives each layer with weights the kind that the rules name, or else the quickest that has room. It comes before
/// the widths, which follow the kind.
void choose_core_kinds(Graph& graph, const LayerRules& rules, const Chip& chip);

/// One kind of core, with its layers.
struct KindShare {
  Chip chip;  // with only those cores
  WeightLayers layers;
  std::vector<size_t> members;  // by layer of the share: its index among all
  std::vector<int32_t> cores;   // by core of `chip`: its number on the whole
};

/// For the kinds that have layers, and at least one.
std::vector<KindShare> share_by_kind(const WeightLayers& layers, const Chip& chip);

}  // namespace pimcc
