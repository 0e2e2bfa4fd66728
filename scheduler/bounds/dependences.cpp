#include "scheduler/bounds/dependences.h"

#include <algorithm>

#include "ir/plan/tile.h"
#include "scheduler/bounds/taps.h"

namespace pimcc {
namespace {

bool covers_input(const ConvShape& shape, int axis) {
  const Window& window = shape.window;
  const bool leaves_gaps = window.dilations[axis] > 1 || window.kernel[axis] < window.strides[axis];
  const int64_t last_read = shape.origin(axis, shape.out[axis] - 1) + shape.reach(axis);
  return !leaves_gaps && shape.origin(axis, 0) <= 0 && last_read >= shape.in[axis] - 1;
}

bool is_empty(const Shape& shape) { return std::ranges::count(shape, 0) > 0; }

/// The time by which every element of the node has what it needs, at the soonest.
double operands_ready_ns(const Graph& graph, ValueId value, const std::vector<double>& first_ns) {
  const Node& node = graph[value];
  const auto first_of = [&](ValueId operand) { return first_ns[operand]; };
  if (node.prim == Prim::Concat) return first_of(std::ranges::min(node.operands, {}, first_of));
  // A query's own key may be the only one that is new, and a row of a table need not wait for the others.
  if (node.prim == Prim::Attention) return first_of(node.operands[0]);
  return first_of(std::ranges::max(node.operands, {}, first_of));
}

/// Whether some element is made of padding, or of nothing.
bool has_element_of_nothing(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (node.operands.empty() || node.prim == Prim::Pad) return true;
  if (std::ranges::any_of(node.operands, [&](ValueId operand) { return is_empty(graph.shape(operand)); })) return true;
  if (!std::holds_alternative<Window>(node.attributes)) return false;
  const ConvShape shape = conv_shape(graph, value);
  return Taps(shape, 0).outputs_by_count.contains(0) || Taps(shape, 1).outputs_by_count.contains(0);
}

}  // namespace

bool reads_all_of(const Graph& graph, ValueId value, size_t operand) {
  constexpr size_t kBias = 3;
  const Node& node = graph[value];
  if (is_empty(node.type.shape)) return false;
  if (std::holds_alternative<Window>(node.attributes)) {
    const ConvShape shape = conv_shape(graph, value);
    return operand == 0 && covers_input(shape, 0) && covers_input(shape, 1);
  }
  if (node.prim == Prim::Attention) return operand != kBias;
  if (node.prim == Prim::Gather) return operand == 1;
  return node.prim != Prim::Slice && node.prim != Prim::Take;
}

std::vector<bool> wholly_needed(const Graph& graph, const std::vector<ValueId>& results) {
  std::vector<bool> needed(graph.size());
  for (const ValueId result : results) needed[result] = true;
  for (ValueId value = graph.size(); value-- > 0;) {
    const std::vector<ValueId>& operands = graph[value].operands;
    for (size_t index = 0; needed[value] && index < operands.size(); ++index) {
      if (reads_all_of(graph, value, index)) needed[operands[index]] = true;
    }
  }
  return needed;
}

Chains find_chains(const Graph& graph, const std::vector<bool>& needed, const std::vector<double>& step_ns) {
  Chains chains{std::vector<double>(graph.size()), std::vector<double>(graph.size())};
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (!has_element_of_nothing(graph, value))
      chains.first_ns[value] = operands_ready_ns(graph, value, chains.first_ns) + step_ns[value];
  }
  for (ValueId value = graph.size(); value-- > 0;) {
    const std::vector<ValueId>& operands = graph[value].operands;
    for (size_t index = 0; needed[value] && index < operands.size(); ++index) {
      double& rest_ns = chains.rest_ns[operands[index]];
      if (reads_all_of(graph, value, index)) rest_ns = std::max(rest_ns, step_ns[value] + chains.rest_ns[value]);
    }
  }
  return chains;
}

}  // namespace pimcc
