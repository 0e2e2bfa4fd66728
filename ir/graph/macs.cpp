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

int64_t count_macs(const Graph& graph) {
  int64_t macs = 0;
  for (const Node& node : graph.nodes) macs = checked_add(macs, count_macs(graph, node));
  return macs;
}

}  // namespace pimcc
