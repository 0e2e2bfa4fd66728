#include "scheduler/bounds/graph_bound.h"

#include <algorithm>

#include "ir/plan/layers.h"

namespace pimcc {
namespace {

bool covers_input(const ConvShape& shape, int axis) {
  const Window& window = shape.window;
  const bool leaves_gaps = window.dilations[axis] > 1 || window.kernel[axis] < window.strides[axis];
  const int64_t last_read = shape.origin(axis, shape.out[axis] - 1) + shape.reach(axis);
  return !leaves_gaps && shape.origin(axis, 0) <= 0 && last_read >= shape.in[axis] - 1;
}

bool reads_all_of_operands(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  if (std::ranges::count(node.type.shape, 0) > 0) return false;
  if (std::holds_alternative<Window>(node.attributes)) {
    const ConvShape shape = conv_shape(graph, value);
    return covers_input(shape, 0) && covers_input(shape, 1);
  }
  return node.prim != Prim::Slice && node.prim != Prim::Take && node.prim != Prim::Gather &&
         node.prim != Prim::Attention;
}

/// The values of which the outputs surely need every element. Of the others, the compiler may drop tasks.
std::vector<bool> wholly_needed(const Graph& graph) {
  std::vector<bool> needed(graph.size());
  for (const Port& output : graph.outputs) needed[output.value] = true;
  for (ValueId value = graph.size(); value-- > 0;) {
    if (!needed[value] || !reads_all_of_operands(graph, value)) continue;
    for (const ValueId operand : graph[value].operands) needed[operand] = true;
  }
  return needed;
}

/// Pairs of an output and an input along one axis. Padding needs no product.
int64_t taps_within_input(const ConvShape& shape, int axis) {
  const int64_t stride = shape.window.strides[axis];
  int64_t taps = 0;
  for (int64_t tap = 0; tap < shape.window.kernel[axis]; ++tap) {
    const int64_t first_input = shape.origin(axis, 0) + tap * shape.window.dilations[axis];
    const auto outputs_before = [&](int64_t input) {
      return std::min(ceil_div(std::max<int64_t>(input - first_input, 0), stride), shape.out[axis]);
    };
    taps += outputs_before(shape.in[axis]) - outputs_before(0);
  }
  return taps;
}

}  // namespace

double crossbar_bound_ns(const Graph& graph, const Chip& whole) {
  const std::vector<bool> needed = wholly_needed(graph);
  std::vector<double> crossbar_ns(whole.kind_count());
  for (const WeightLayer& layer : find_weight_layers(graph, whole).list) {
    const Chip chip = whole.of_kind(layer.setup.core_kind);
    const ConvShape& shape = layer.shape;
    const int64_t weights_per_crossbar = chip.crossbar.rows * layer.weights_per_row(chip);
    if (shape.depthwise() || weights_per_crossbar == 0) continue;  // the first may run on the vector unit
    const double pixel_pairs =
        real(shape.batch) * real(taps_within_input(shape, 0)) * real(taps_within_input(shape, 1));
    const double reads = pixel_pairs * real(shape.group_channels() * shape.filters) / real(weights_per_crossbar);
    const int32_t adc_bits = layer.setup.arrays.adc_bits;
    const double read_ns = (adc_bits > 0 ? chip.with_adc_bits(adc_bits) : chip).least_array_ns(layer.bits.driven);
    const int64_t uses = std::ranges::count_if(layer.nodes, [&](ValueId node) { return needed[node]; });
    crossbar_ns[layer.setup.core_kind] += real(uses) * reads * read_ns / real(chip.crossbar_total());
  }
  return std::ranges::max(crossbar_ns);
}

}  // namespace pimcc
