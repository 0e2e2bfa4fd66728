#include <algorithm>
#include <cmath>

#include "passes/graph/passes.h"
#include "passes/graph/rewrite.h"

namespace pimcc {
namespace {

/// By value: whether its last bit can decide a step. floor(49 / 49) is 1, but floor(49 * (1 / 49)) is 0.
std::vector<bool> find_values_before_steps(const Graph& graph) {
  std::vector<bool> sensitive(graph.nodes.size());
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const Node& node = graph[value];
    const bool is_step = node.prim == Prim::Round || node.prim == Prim::Less || !is_float(node.type.dtype);
    // The order of a product's sum already blurs the last bit.
    const bool blurs = is_product(node.prim);
    if (!is_step && (blurs || !sensitive[value])) continue;
    sensitive[value] = true;
    for (const ValueId operand : node.operands) sensitive[operand] = true;
  }
  return sensitive;
}

}  // namespace

void replace_constant_division(Graph& graph) {
  const std::vector<bool> sensitive = find_values_before_steps(graph);
  rewrite(graph, [&](const Node& node, ValueId id, const std::vector<Value>& values) -> Value {
    if (node.prim != Prim::Div || sensitive[id] || !values[node.operands[1]].is_constant()) return {};
    const Value reciprocal = ops::recip(values[node.operands[1]]);
    if (!reciprocal.is_known()) return values[node.operands[0]] * reciprocal;
    const std::vector<float>& factors = reciprocal.tensor().floats;
    if (!std::all_of(factors.begin(), factors.end(), [](float factor) { return std::isnormal(factor); })) return {};
    return values[node.operands[0]] * reciprocal;
  });
}

}  // namespace pimcc
