#include "passes/lower/program_size.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "scheduler/cost/layer_estimate.h"

namespace pimcc {
namespace {

/// The outputs along an axis whose window is not all padding.
int64_t fed_outputs(const ConvShape& shape, int axis) {
  return std::min(shape.out[axis], ceil_div(shape.in[axis], shape.window.strides[axis]));
}

/// An op for each row and column of the kernel, on each line of outputs that a buffer holds.
double window_ops(const ConvShape& shape, int64_t capacity) {
  const Extent kernel{std::min(shape.window.kernel[0], shape.in[0]), std::min(shape.window.kernel[1], shape.in[1])};
  const int64_t line_buffers = ceil_div(shape.in[1] * shape.channels, capacity);
  const int64_t runs = shape.window.strides[1] > 1 ? fed_outputs(shape, 1) : line_buffers;
  return real(shape.batch * fed_outputs(shape, 0)) * (real(kernel[0] * line_buffers) + real((kernel[1] - 1) * runs));
}

double vector_ops(const Graph& graph, ValueId value, int64_t capacity) {
  const Node& node = graph[value];
  const int64_t elements = element_count(node.type.shape);
  if (elements == 0 || node.operands.empty()) return 0;
  if (std::holds_alternative<Window>(node.attributes)) return window_ops(conv_shape(graph, value), capacity);
  const Shape& source = graph.shape(node.operands[0]);
  if (node.prim == Prim::Dot)
    return real(elements) / real(std::min(capacity, node.type.shape[2])) * real(ceil_div(source[2], capacity));
  if (node.prim == Prim::Attention)
    return real(elements / node.type.shape[3]) *
           real(ceil_div(element_count(graph.shape(node.operands[1])) / source[0], capacity));
  if (node.prim == Prim::Softmax) return real(elements / source.back());
  if (node.prim == Prim::Gather) return real(element_count(graph.shape(node.operands[1])));
  if (is_reduction(node.prim))
    return real(element_count(std::span(source).first(std::get<Axis>(node.attributes).axis)));
  return is_elementwise(node.prim) ? real(ceil_div(elements, capacity)) : 0;
}

bool exceeds_limit(double ops) { return guess::kInstructionsPerOp * ops > limits::kInstructions; }

std::string size_refusal() {
  return fmt::format(
      "the program would be over the limit of {} instructions; use a smaller input or batch, or a chip with larger "
      "crossbars and local memories",
      limits::kInstructions);
}

}  // namespace

void check_op_count(double ops) {
  if (exceeds_limit(ops)) does_not_fit("{}", size_refusal());
}

void check_program_size(const Graph& graph, const WeightLayers& layers, const Plan& plan, const Chip& chip) {
  std::vector<double> crossbar_ops;  // of one node of each layer with weights
  for (size_t index = 0; index < layers.list.size(); ++index) {
    crossbar_ops.push_back(LayerEstimator(layers.list[index], chip.of_kind(layers.list[index].setup.core_kind))
                               .estimate(plan.layers[index].lowering)
                               .ops);
  }
  std::vector<double> ops_by_layer(graph.layers.size());
  double total = 0;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const int32_t index = layers.index_of[value];
    const bool on_crossbars = index != kNoWeights && !plan.layers[index].lowering.on_vector;
    const int64_t capacity = plan.buffer_bytes / bytes_for_bits(graph[value].type.bits);
    const double ops = on_crossbars ? crossbar_ops[index] : vector_ops(graph, value, capacity);
    ops_by_layer[graph[value].layer] += ops;
    total += ops;
  }
  if (!exceeds_limit(total)) return;
  const auto largest = std::max_element(ops_by_layer.begin(), ops_by_layer.end());
  does_not_fit("{}. The largest layer is '{}'", size_refusal(), graph.layers[largest - ops_by_layer.begin()]);
}

}  // namespace pimcc
