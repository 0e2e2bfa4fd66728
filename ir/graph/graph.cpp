#include "ir/graph/graph.h"

#include <algorithm>

namespace pimcc {

Attributes default_attributes(Prim prim) {
  if (is_reduction(prim) || prim == Prim::Concat) return Axis{};
  if (prim == Prim::Conv || prim == Prim::MaxPool || prim == Prim::SumPool) return Window{};
  if (prim == Prim::Transpose) return Permutation{};
  if (prim == Prim::Slice) return Strided{};
  if (prim == Prim::Pad) return Padding{};
  if (prim == Prim::Take) return Picks{};
  if (prim == Prim::Attention) return Attending{};
  return {};
}

std::vector<int32_t> count_uses(const Graph& graph) {
  std::vector<int32_t> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) ++uses[operand];
  }
  for (const Port& port : graph.outputs) ++uses[port.value];
  return uses;
}

void remove_unused_nodes(Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const Port& port : graph.inputs) live[port.value] = true;
  for (const Port& port : graph.outputs) live[port.value] = true;
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    if (!live[value]) continue;
    for (const ValueId operand : graph[value].operands) live[operand] = true;
  }

  std::vector<ValueId> moved(graph.nodes.size(), kNoValue);
  ValueId kept = 0;
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (!live[value]) continue;
    Node& node = graph.nodes[value];
    for (ValueId& operand : node.operands) operand = moved[operand];
    if (node.fused_into != kNoValue) node.fused_into = moved[node.fused_into];
    if (kept != value) graph.nodes[kept] = std::move(node);
    moved[value] = kept++;
  }
  graph.nodes.resize(kept);
  for (Port& port : graph.inputs) port.value = moved[port.value];
  for (Port& port : graph.outputs) port.value = moved[port.value];
}

}  // namespace pimcc
