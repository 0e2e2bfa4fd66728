#include <algorithm>
#include <cmath>

#include "passes/graph/rewrite.h"
#include "passes/quantise/passes.h"

namespace pimcc {
namespace {

/// By value: whether it is a product with weights, perhaps scaled and biased, that nothing else reads.
std::vector<bool> find_lone_products(const Graph& graph) {
  const std::vector<int32_t> uses = count_uses(graph);
  std::vector<bool> is_lone(graph.nodes.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (uses[id] != 1) continue;
    if (node.prim == Prim::Conv || node.prim == Prim::Dense) is_lone[id] = true;
    if (node.prim != Prim::Add && node.prim != Prim::Mul) continue;
    for (const int side : {0, 1}) {
      if (is_lone[node.operands[side]] && graph[node.operands[1 - side]].prim == Prim::Constant) is_lone[id] = true;
    }
  }
  return is_lone;
}

bool has_positive_reciprocal(const Value& scale) {
  if (!scale.is_known()) return false;
  const Value reciprocal = ops::recip(scale);
  return std::ranges::all_of(reciprocal.tensor().floats, [](float x) { return x > 0 && std::isnormal(x); });
}

}  // namespace

void expand_quantization(Graph& graph) {
  const std::vector<bool> is_lone_product = find_lone_products(graph);
  const auto count_steps = [&](ValueId x, const Value& scale, const std::vector<Value>& values) {
    const bool is_rectified = graph[x].prim == Prim::Relu;
    const ValueId source = is_rectified ? graph[x].operands[0] : x;
    // A true division, since with the reciprocal halves would round differently. But the order of a product's sum
    // already blurs the last bit, and a factor can go into its weights.
    if (!is_lone_product[source] || !has_positive_reciprocal(scale)) return ops::round(values[x] / scale);
    const Value steps = ops::round(values[source] * ops::recip(scale));
    return is_rectified ? ops::relu(steps) : steps;
  };
  rewrite(graph, [&](const Node& node, ValueId, const std::vector<Value>& values) -> Value {
    if (!is_quantization(node.prim)) return {};
    const Value& scale = values[node.operands[1]];
    const Value& zero = values[node.operands[2]];
    if (node.prim == Prim::Dequantize) return (values[node.operands[0]] - zero) * scale;
    const Value level = count_steps(node.operands[0], scale, values) + zero;
    const auto range = dtype_range(node.type.dtype);
    return make_node(Prim::Min, node.type,
                     {ops::max(level, static_cast<double>(range.first)), static_cast<double>(range.second)});
  });
}

}  // namespace pimcc
