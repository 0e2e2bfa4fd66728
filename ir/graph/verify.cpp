#include "ir/graph/verify.h"

#include <algorithm>
#include <unordered_set>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/graph/shapes.h"

namespace pimcc {
namespace {

using OperandTypes = std::span<const Type* const>;

bool takes_operand_count(Prim prim, size_t count) {
  const int wanted = prim_info(prim).operands;
  return wanted == kOneOrMore ? count >= 1 : count == static_cast<size_t>(wanted);
}

bool has_axis(const Shape& shape, int64_t axis) { return axis >= 0 && axis < std::ssize(shape); }

std::string expect_shape(const Node& node, const Shape& expected) {
  if (node.type.shape == expected) return "";
  return fmt::format("the result is {}, but the operands give {}", format_shape(node.type.shape),
                     format_shape(expected));
}

std::string constant_fault(const Node& node) {
  const Tensor& data = *node.data;
  const int64_t stored = data.is_missing() ? 0 : element_count(data.shape);
  if (data.shape != node.type.shape || data.dtype != node.type.dtype || data.size() != stored) {
    return "the data does not fill the constant's type";
  }
  return "";
}

std::string window_fault(const Node& node, OperandTypes operands) {
  const auto& window = std::get<Window>(node.attributes);
  const Shape& x = operands[0]->shape;
  const Shape& result = node.type.shape;
  if (x.size() != 4 || result.size() != 4) return "a window needs four axes: batch, height, width, channels";
  for (const int axis : {0, 1}) {
    const auto [least, most] = std::minmax({window.kernel[axis], window.strides[axis], window.dilations[axis],
                                            std::min(window.pads_before[axis], limits::kTensorElements) + 1});
    if (least < 1 || most > limits::kTensorElements) return "a kernel, stride, dilation or pad is out of range";
  }
  if (node.prim != Prim::Conv) {
    return window.groups == 1 ? expect_shape(node, {x[0], result[1], result[2], x[3]}) : "a pool has no groups";
  }
  const Shape& w = operands[1]->shape;
  if (w.size() != 4 || w[0] != window.kernel[0] || w[1] != window.kernel[1])
    return "the weights are not the kernel's size";
  if (window.groups < 1 || x[3] % window.groups != 0 || w[3] % window.groups != 0 || w[2] != x[3] / window.groups) {
    return fmt::format("{} channels in {} groups do not fit {} filters of {} channels", x[3], window.groups, w[3],
                       w[2]);
  }
  return expect_shape(node, {x[0], result[1], result[2], w[3]});
}

std::string product_fault(const Node& node, const Shape& a, const Shape& b) {
  if (node.prim == Prim::Dense && !a.empty() && b.size() == 2 && a.back() == b[0]) {
    Shape expected = a;
    expected.back() = b[1];
    return expect_shape(node, expected);
  }
  if (node.prim == Prim::Dot && a.size() == 3 && b.size() == 3 && a[0] == b[0] && a[2] == b[2]) {
    return expect_shape(node, {a[0], a[1], b[1]});
  }
  return fmt::format("{} cannot be multiplied by {}", format_shape(a), format_shape(b));
}

std::string attention_fault(const Node& node, OperandTypes operands) {
  const auto [context, reach, cap, sequences] = std::get<Attending>(node.attributes);
  const Shape& queries = operands[0]->shape;
  const Shape& keys = operands[1]->shape;
  const Shape& values = operands[2]->shape;
  const Shape& bias = operands[3]->shape;
  if (queries.size() != 4 || keys.size() != 3 || values.size() != 3 || bias.size() != 4)
    return "queries and bias have four axes, and keys and values three";
  if (element_count(keys) == 0 || keys[0] != queries[0] || keys[2] != queries[3] || values[0] != keys[0] ||
      values[1] != keys[1])
    return "the queries, keys and values do not fit each other";
  Shape scores{queries[0], queries[1], queries[2], keys[1]};
  if (sequences < 1 || sequences > (context != 0 ? limits::kSequences : 1) || queries[0] % sequences != 0)
    return "only a cache has sequences, and they share its heads evenly";
  if (context != 0 || reach != 0) {
    if (keys[1] != queries[2] || keys[1] > context || context > limits::kContext || reach < 1 || reach > context)
      return "a cache takes one key for each token, and holds them all and a query's reach";
    scores = {queries[0], queries[1], 1, context};
  }
  if (broadcast_shapes(scores, bias) != scores) return "the bias does not broadcast to the scores";
  return expect_shape(node, {queries[0], queries[1], queries[2], values[2]});
}

std::string broadcast_fault(const Node& node, OperandTypes operands) {
  Shape expected = node.prim == Prim::Broadcast ? node.type.shape : Shape{};
  for (const Type* operand : operands) {
    const std::optional<Shape> both = broadcast_shapes(expected, operand->shape);
    if (!both) return fmt::format("{} and {} do not broadcast", format_shape(expected), format_shape(operand->shape));
    expected = *both;
  }
  if (node.prim == Prim::Quantize && is_float(node.type.dtype)) return "a quantised value has an integer type";
  return expect_shape(node, expected);
}

std::string slice_fault(const Node& node, const Shape& x) {
  const auto& strided = std::get<Strided>(node.attributes);
  const Shape& result = node.type.shape;
  if (strided.starts.size() != x.size() || strided.steps.size() != x.size() || result.size() != x.size()) {
    return "a slice has a start, a step and an extent for each axis";
  }
  for (size_t axis = 0; axis < x.size(); ++axis) {
    const int64_t start = strided.starts[axis];
    const int64_t step = strided.steps[axis];
    if (step == 0 || step < -limits::kTensorElements || step > limits::kTensorElements) return "a step is out of range";
    if (result[axis] == 0) continue;
    const auto inside = [&](int64_t index) { return index >= 0 && index < x[axis]; };
    if (!inside(start) || !inside(start + (result[axis] - 1) * step)) return "the slice leaves its operand";
  }
  return "";
}

std::string concat_fault(const Node& node, OperandTypes operands) {
  const int64_t axis = std::get<Axis>(node.attributes).axis;
  Shape expected = operands[0]->shape;
  if (!has_axis(expected, axis)) return "the axis is out of range";
  for (const Type* operand : operands.subspan(1)) {
    Shape other = operand->shape;
    if (other.size() == expected.size()) other[axis] = expected[axis];
    if (other != expected) {
      return fmt::format("{} and {} differ off the joined axis", format_shape(operands[0]->shape),
                         format_shape(operand->shape));
    }
    expected[axis] += operand->shape[axis];
  }
  return expect_shape(node, expected);
}

std::string pad_fault(const Node& node, const Shape& x) {
  const auto& [before, value] = std::get<Padding>(node.attributes);
  if (!dtype_holds(node.type.dtype, value))
    return fmt::format("a tensor of {} cannot be padded with {}", dtype_name(node.type.dtype), value);
  if (before.size() != x.size() || node.type.shape.size() != x.size()) return "a pad has a width for each axis";
  for (size_t axis = 0; axis < x.size(); ++axis) {
    if (before[axis] < 0 || before[axis] > node.type.shape[axis] - x[axis]) return "a pad's width is negative";
  }
  return "";
}

std::string take_fault(const Node& node, Shape x) {
  const auto& picks = std::get<Picks>(node.attributes);
  if (!has_axis(x, picks.axis)) return "the axis is out of range";
  for (const int64_t index : picks.indices) {
    if (index < 0 || index >= x[picks.axis]) {
      return fmt::format("the index {} is outside an axis of {} elements", index, x[picks.axis]);
    }
  }
  x[picks.axis] = std::ssize(picks.indices);
  return expect_shape(node, x);
}

std::string shape_fault(const Node& node, OperandTypes operands) {
  if (is_elementwise(node.prim) || is_quantization(node.prim)) return broadcast_fault(node, operands);
  Shape x = operands[0]->shape;
  if (is_reduction(node.prim)) {
    const int64_t axis = std::get<Axis>(node.attributes).axis;
    if (!has_axis(x, axis)) return "the axis is out of range";
    x[axis] = 1;
    return expect_shape(node, x);
  }
  switch (node.prim) {
    case Prim::Conv:
    case Prim::MaxPool:
    case Prim::SumPool:
      return window_fault(node, operands);
    case Prim::Dense:
    case Prim::Dot:
      return product_fault(node, x, operands[1]->shape);
    case Prim::Attention:
      return attention_fault(node, operands);
    case Prim::Softmax:
      return x.empty() ? "a scalar has no last axis" : expect_shape(node, x);
    case Prim::Reshape:
      if (element_count(x) == element_count(node.type.shape)) return "";
      return fmt::format("{} cannot be reshaped to {}", format_shape(x), format_shape(node.type.shape));
    case Prim::Transpose: {
      const Axes& order = std::get<Permutation>(node.attributes).order;
      return is_order_of_axes(order, x.size()) ? expect_shape(node, permuted(x, order))
                                               : "the order must name each axis once";
    }
    case Prim::Slice:
      return slice_fault(node, x);
    case Prim::Concat:
      return concat_fault(node, operands);
    case Prim::Pad:
      return pad_fault(node, x);
    case Prim::Broadcast:
      return broadcast_fault(node, operands);
    case Prim::Take:
      return take_fault(node, x);
    case Prim::Gather: {
      if (x.empty() || x[0] == 0) return "the table has no rows";
      Shape expected = operands[1]->shape;
      expected.insert(expected.end(), x.begin() + 1, x.end());
      return expect_shape(node, expected);
    }
    default:
      bug("{} has no shape rule", prim_name(node.prim));
  }
}

std::string placed_node_fault(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  std::vector<const Type*> operands;
  for (const ValueId operand : node.operands) {
    if (operand < 0 || operand >= value) return "an operand does not come before its user";
    operands.push_back(&graph[operand].type);
  }
  if (node.layer < 0 || node.layer >= std::ssize(graph.layers)) return "its layer is not declared";
  if (node.fused_into != kNoValue && (!is_elementwise(node.prim) || node.fused_into < 0 || node.fused_into >= value)) {
    return "only an element-wise node can be fused, and only into an earlier node";
  }
  if (std::string fault = node_fault(node, operands); !fault.empty()) return fault;
  if ((node.prim == Prim::Conv || node.prim == Prim::Dense) && graph[node.operands[1]].prim != Prim::Constant) {
    return "the weights are not a constant";
  }
  return "";
}

std::string port_fault(const Graph& graph) {
  std::vector<int> ports(graph.nodes.size());
  std::unordered_set<std::string_view> names;
  for (const Port& port : graph.inputs) {
    if (port.value < 0 || port.value >= graph.size() || graph[port.value].prim != Prim::Input) {
      return fmt::format("the input '{}' does not name an input node", port.name);
    }
    if (!names.insert(port.name).second) return fmt::format("two inputs are named '{}'", port.name);
    ++ports[port.value];
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (graph[value].prim == Prim::Input && ports[value] != 1) return fmt::format("%{} needs exactly one port", value);
  }
  for (const Port& port : graph.outputs) {
    if (port.value < 0 || port.value >= graph.size()) return fmt::format("the output '{}' names no value", port.name);
  }
  return graph.outputs.empty() ? "the graph has no output" : "";
}

}  // namespace

std::string node_fault(const Node& node, OperandTypes operands) {
  if (std::ssize(node.type.shape) > limits::kRank) {
    return fmt::format("{} axes are over the limit of {}", node.type.shape.size(), limits::kRank);
  }
  element_count(node.type.shape);
  if (node.type.bits < 0 || node.type.bits > limits::kElementBits) return "the stored width is out of range";
  if (!takes_operand_count(node.prim, operands.size())) return "the number of operands is wrong";
  if (node.attributes.index() != default_attributes(node.prim).index()) return "the attributes are of the wrong kind";
  if ((node.prim == Prim::Constant) != (node.data != nullptr)) return "constants have data, and only they";
  if (node.prim == Prim::Input) return "";
  return node.prim == Prim::Constant ? constant_fault(node) : shape_fault(node, operands);
}

std::string graph_fault(const Graph& graph) {
  for (ValueId value = 0; value < graph.size(); ++value) {
    const std::string fault = placed_node_fault(graph, value);
    if (!fault.empty()) return fmt::format("%{} ({}): {}", value, prim_name(graph[value].prim), fault);
  }
  std::unordered_set<std::string_view> layers;
  for (const std::string& layer : graph.layers) {
    if (!layers.insert(layer).second) return fmt::format("two layers are named '{}'", layer);
  }
  return port_fault(graph);
}

void verify_graph(const Graph& graph) {
  if (const std::string fault = graph_fault(graph); !fault.empty()) bug("invalid graph: {}", fault);
}

}  // namespace pimcc
