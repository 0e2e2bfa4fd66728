// A digital layer: the vector unit multiplies each window of the input with every filter.
#include <algorithm>

#include "ir/graph/ops.h"
#include "ir/plan/tile.h"
#include "passes/graph/rewrite.h"
#include "passes/quantise/layer_settings.h"

namespace pimcc {
namespace {

using namespace ops;

bool becomes_dots(const Graph& graph, ValueId value, const LayerRules& rules) {
  const Node& node = graph[value];
  return node.has_weights() && settings_for(rules, graph.layers[node.layer]).unit == LayerUnit::Digital &&
         !conv_shape(graph, value).depthwise();
}

/// [pixels, groups, taps x channels of a group]
Value windows_of(const Value& x, const ConvShape& shape) {
  const Window& window = shape.window;
  Shape after(4);
  for (const int axis : {0, 1})
    after[1 + axis] =
        std::max<int64_t>(shape.origin(axis, shape.out[axis] - 1) + shape.reach(axis) + 1 - shape.in[axis], 0);
  const Value padded = pad(x, {0, window.pads_before[0], window.pads_before[1], 0}, after, 0);
  std::vector<Value> taps;
  for (int64_t y = 0; y < window.kernel[0]; ++y) {
    for (int64_t across = 0; across < window.kernel[1]; ++across) {
      const Strided steps{{0, y * window.dilations[0], across * window.dilations[1], 0},
                          {1, window.strides[0], window.strides[1], 1}};
      const Value tap = slice(padded, steps, {shape.batch, shape.out[0], shape.out[1], shape.channels});
      taps.push_back(reshape(tap, {shape.pixels(), window.groups, shape.group_channels()}));
    }
  }
  return concat(taps, 2);
}

}  // namespace

bool has_digital_layers(const Graph& graph, const LayerRules& rules) {
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (becomes_dots(graph, value, rules)) return true;
  }
  return false;
}

void expand_digital_layers(Graph& graph, const LayerRules& rules) {
  rewrite(graph, [&](const Node& node, ValueId id, const std::vector<Value>& values) -> Value {
    if (!becomes_dots(graph, id, rules)) return {};
    const ConvShape shape = conv_shape(graph, id);
    const Value& x = values[node.operands[0]];
    const Value rows = node.prim == Prim::Conv ? windows_of(x, shape) : reshape(x, {shape.pixels(), 1, shape.channels});
    const Value filters = reshape(values[node.operands[1]], {rows.dim(2), shape.window.groups, shape.group_filters()});
    const Value products = dot(transpose(rows, {1, 0, 2}), transpose(filters, {1, 2, 0}));
    return reshape(transpose(products, {1, 0, 2}), node.type.shape);
  });
}

}  // namespace pimcc
