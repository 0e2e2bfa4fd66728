// Walks the graph, hands each node to its lowering, and places the inputs and outputs.
#include <algorithm>

#include "ir/support/arithmetic.h"
#include "passes/spatial/passes.h"
#include "passes/spatial/tiler.h"

namespace pimcc {
namespace {

class GraphTiler {
 public:
  GraphTiler(const Graph& graph, const Mapping& mapping, const Chip& chip, const CompileOptions& options)
      : graph_(graph),
        mapping_(mapping),
        tiler_(graph, chip, options),
        users_(graph.nodes.size()),
        tails_(graph.nodes.size()) {
    for (ValueId value = 0; value < graph.size(); ++value) {
      for (const ValueId operand : graph[value].operands) users_[operand].push_back(value);
      if (graph[value].fused_into != kNoValue) tails_[graph[value].fused_into].push_back(value);
    }
  }

  SpatialModule run() {
    name_layers();
    SpatialModule& module = tiler_.store.module();
    first_parts_ = create_parts(graph_, mapping_, module);
    for (const int32_t core : mapping_.loaders) {
      loaders_.push_back(static_cast<PartId>(module.parts.size()));
      module.parts.push_back({core, static_cast<int32_t>(module.image.cores[core].groups.size()), 0});
    }
    std::vector<bool> loaded(graph_.nodes.size());
    for (const Port& input : graph_.inputs) loaded[load_input(input)] = true;
    for (ValueId value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      const bool only_strides = node.prim == Prim::Transpose && users_[value].empty();
      if (loaded[value] || only_strides || node.prim == Prim::Input || node.prim == Prim::Constant) continue;
      // A fused group is lowered at its last node, when all that it reads exists.
      const ValueId head = node.fused_into == kNoValue ? value : node.fused_into;
      if (value != (tails_[head].empty() ? head : tails_[head].back())) continue;
      try {
        tiler_.define(value, lower(head, value));
      } catch (const UserError& error) {
        fail("layer '{}': {}", graph_.layers[graph_[head].layer], error.what());
      }
    }
    for (const Port& output : graph_.outputs) store_output(output, loaded[output.value]);
    return std::move(module);
  }

 private:
  Program& image() { return tiler_.store.module().image; }

  /// A layer goes by its costliest primitive.
  void name_layers() {
    std::vector<Prim> main(graph_.layers.size(), Prim::Input);
    for (const Node& node : graph_.nodes) {
      Prim& costliest = main[node.layer];
      if (prim_info(costliest).kind == PrimKind::Source || cost_rank(node.prim) < cost_rank(costliest))
        costliest = node.prim;
    }
    for (size_t layer = 0; layer < main.size(); ++layer) {
      image().layers.push_back({graph_.layers[layer], std::string(prim_name(main[layer]))});
    }
  }

  TensorPlace reserve(const Port& port) {
    const Type& type = graph_[port.value].type;
    TensorPlace place{port.name, type.dtype, type.shape, tiler_.reserve_global(element_count(type.shape))};
    place.strides = address_strides(type.shape);
    return place;
  }

  Shape address_strides(const Shape& shape) const {
    Shape strides = row_major_strides(shape);
    for (int64_t& stride : strides) stride *= tiler_.element_bytes();
    return strides;
  }

  /// Returns the value that global memory holds: the input, or its transpose if nothing else reads the input.
  ValueId load_input(const Port& port) {
    TensorPlace place = reserve(port);
    ValueId value = port.value;
    const bool is_output = std::any_of(graph_.outputs.begin(), graph_.outputs.end(),
                                       [&](const Port& output) { return output.value == value; });
    if (!is_output && users_[value].size() == 1 && graph_[users_[value][0]].prim == Prim::Transpose) {
      value = users_[value][0];
      const Shape strides = address_strides(graph_.shape(value));
      const std::vector<int64_t>& order = std::get<Permutation>(graph_[value].attributes).order;
      for (size_t axis = 0; axis < order.size(); ++axis) place.strides[order[axis]] = strides[axis];
    }
    const Shape& shape = graph_.shape(value);
    const int64_t elements = element_count(shape);
    if (elements > 0) {
      const int64_t row = shape.size() == 4 ? shape[2] * shape[3] : shape.empty() ? 1 : shape.back();
      const int64_t piece = std::min(tiler_.grain(elements / 4, row), tiler_.capacity());
      tiler_.define(value, tiler_.load(place.address, elements, piece, graph_[port.value].layer, loaders_));
    }
    image().inputs.push_back(std::move(place));
    return value;
  }

  /// A final transpose becomes the output's strides.
  void store_output(const Port& port, bool is_loaded) {
    TensorPlace place = reserve(port);
    ValueId value = port.value;
    if (graph_[value].prim == Prim::Transpose && !is_loaded) {
      const std::vector<int64_t>& order = std::get<Permutation>(graph_[value].attributes).order;
      value = graph_[value].operands[0];
      const Shape strides = address_strides(graph_.shape(value));
      for (size_t axis = 0; axis < order.size(); ++axis) place.strides[axis] = strides[order[axis]];
    }
    if (element_count(place.shape) > 0) tiler_.store_at(place.address, tiler_.view(value), graph_[port.value].layer);
    image().outputs.push_back(std::move(place));
  }

  View lower(ValueId head, ValueId last) {
    const Prim prim = graph_[head].prim;
    std::vector<ValueId>& tail = tails_[head];
    if (is_elementwise(prim)) {
      tail.insert(tail.begin(), head);
      return lower_elementwise(tiler_, last, Tail(tiler_, kNoValue, tail));
    }
    if (const int32_t index = mapping_.layer_of[head];
        index >= 0 && !mapping_.layers[index].choice.lowering.on_vector) {
      return lower_crossbar_layer(tiler_, head, mapping_.layers[index], first_parts_[index], Tail(tiler_, head, tail));
    }
    switch (prim) {
      case Prim::Conv:
      case Prim::MaxPool:
      case Prim::SumPool:
        return lower_window(tiler_, head, Tail(tiler_, head, tail));
      case Prim::ReduceSum:
      case Prim::ReduceMean:
      case Prim::ReduceMax:
      case Prim::ReduceProd:
        return lower_reduction(tiler_, head);
      case Prim::Softmax:
        return lower_softmax(tiler_, head);
      case Prim::Dot:
        return lower_dot(tiler_, head);
      case Prim::Gather:
        return lower_gather(tiler_, head);
      default:
        return lower_movement(tiler_, head);
    }
  }

  const Graph& graph_;
  const Mapping& mapping_;
  Tiler tiler_;
  std::vector<std::vector<ValueId>> users_;
  std::vector<std::vector<ValueId>> tails_;  // by head
  std::vector<PartId> first_parts_;          // by mapped layer
  std::vector<PartId> loaders_;
};

}  // namespace

SpatialModule tile_graph(const Graph& graph, const Mapping& mapping, const Chip& chip, const CompileOptions& options) {
  return GraphTiler(graph, mapping, chip, options).run();
}

}  // namespace pimcc
