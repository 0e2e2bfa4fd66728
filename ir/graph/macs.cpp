#include "ir/graph/macs.h"

#include <algorithm>

#include "ir/base/arithmetic.h"

namespace pimcc {

int64_t count_macs(const Graph& graph, const Node& node) {
  if (node.prim == Prim::Attention) {
    const Shape& keys = graph.shape(node.operands[1]);
    const int64_t seen = std::max(keys[1], std::get<Attending>(node.attributes).reach);
    return checked_mul(element_count(graph.shape(node.operands[0])) + element_count(node.type.shape), seen);
  }
  if (!is_product(node.prim)) return 0;
  const Shape& other = graph.shape(node.operands[1]);
  const int64_t depth =
      node.prim == Prim::Dot ? other.back() : element_count(other) / std::max<int64_t>(other.back(), 1);
  const ArraySetup& arrays = node.setup.arrays;
  return checked_mul(checked_mul(element_count(node.type.shape), depth), arrays.chosen) / arrays.choices;
}

MacsByLayer count_macs(const Graph& graph) {
  MacsByLayer by_layer;
  for (const Node& node : graph.nodes) {
    const int64_t macs = count_macs(graph, node);
    if (macs == 0) continue;
    int64_t& sum = by_layer[graph.layers[node.layer]];
    sum = checked_add(sum, macs);
  }
  return by_layer;
}

int64_t total_macs(const MacsByLayer& by_layer) {
  int64_t total = 0;
  for (const auto& [layer, macs] : by_layer) total = checked_add(total, macs);
  return total;
}

}  // namespace pimcc
