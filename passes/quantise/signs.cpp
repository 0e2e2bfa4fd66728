#include "passes/quantise/signs.h"

#include <algorithm>

namespace pimcc {
namespace {

/// A larger constant is a layer's weights or a table, and is not worth reading.
constexpr int64_t kLargestConstant = 4096;

bool is_unsigned_constant(const Node& node) {
  if (!node.data || node.data->size() > kLargestConstant) return false;
  const std::vector<float>& values = node.data->floats;
  return std::ssize(values) == node.data->size() && std::ranges::all_of(values, [](float value) { return value >= 0; });
}

bool is_unsigned(const Node& node, const std::vector<bool>& known) {
  const auto is_known = [&](ValueId operand) { return known[operand]; };
  switch (node.prim) {
    case Prim::Constant:
      return is_unsigned_constant(node);
    case Prim::Relu:
    case Prim::Sigmoid:
    case Prim::Exp:
    case Prim::Sqrt:
    case Prim::Softmax:
    case Prim::Less:
      return true;
    case Prim::Max:
      return std::ranges::any_of(node.operands, is_known);
    case Prim::Pad:
      return known[node.operands[0]] && std::get<Padding>(node.attributes).value >= 0;
    case Prim::Add:
    case Prim::Mul:
    case Prim::Div:
    case Prim::Min:
    case Prim::Round:
    case Prim::Tanh:
    case Prim::ReduceSum:
    case Prim::ReduceMean:
    case Prim::ReduceMax:
      return std::ranges::all_of(node.operands, is_known);
    default:
      return (is_movement(node.prim) || is_pool(node.prim)) && std::ranges::all_of(node.operands, is_known);
  }
}

}  // namespace

std::vector<bool> find_unsigned_values(const Graph& graph) {
  std::vector<bool> known;
  known.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) known.push_back(is_unsigned(node, known));
  return known;
}

}  // namespace pimcc
