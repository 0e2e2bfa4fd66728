#include "frontend/decoder/outline.h"

#include <algorithm>

#include "ir/base/digest.h"
#include "ir/formats/graph_text.h"
#include "ir/graph/missing.h"

namespace pimcc {
namespace {

using Names = std::set<std::string>;
using Subgraph = std::shared_ptr<const OnnxGraph>;

/// Smaller tensors cost nothing to keep, and may be an operator's parameters.
constexpr int64_t kFewestWeights = 1024;

/// By tensor: those that are one node away, in some direction.
using Edges = std::multimap<std::string, std::string>;

Names reach(const Names& from, const Edges& edges, const Names& barred) {
  Names reached;
  std::vector<std::string> unvisited(from.begin(), from.end());
  while (!unvisited.empty()) {
    const std::string name = std::move(unvisited.back());
    unvisited.pop_back();
    if (barred.contains(name) || !reached.insert(name).second) continue;
    const auto [first, last] = edges.equal_range(name);
    for (auto edge = first; edge != last; ++edge) unvisited.push_back(edge->second);
  }
  return reached;
}

/// How values flow through a graph and its subgraphs.
struct Flow {
  Edges forward;
  Edges backward;
  Names sizes;  // of tensors: a cache's size tells the position
  std::vector<const OnnxNode*> nodes;

  void add(const OnnxGraph& graph) {
    for (const OnnxNode& node : graph.nodes) {
      if (node.op_type == "Shape" || node.op_type == "Size") {
        sizes.insert(node.outputs.begin(), node.outputs.end());
        continue;
      }
      nodes.push_back(&node);
      std::vector<std::string> sources = node.inputs;
      for (const auto& [name, attribute] : node.attributes) {
        const auto* body = std::get_if<Subgraph>(&attribute);
        if (body == nullptr) continue;
        add(**body);
        for (const OnnxPort& port : (*body)->inputs) connect(node.inputs, port.name);
        for (const OnnxPort& port : (*body)->outputs) sources.push_back(port.name);
      }
      for (const std::string& output : node.outputs) connect(sources, output);
    }
  }

  void connect(const std::vector<std::string>& sources, const std::string& result) {
    for (const std::string& source : sources) {
      if (source.empty() || result.empty()) continue;
      forward.emplace(source, result);
      backward.emplace(result, source);
    }
  }
};

/// The constants that meet the position in some node, and those that they are computed from.
Names find_needed(const OnnxGraph& graph, const Names& data, Names positions) {
  Flow flow;
  flow.add(graph);
  const Names from_data = reach(data, flow.forward, {});
  positions.merge(flow.sizes);
  const Names from_position = reach(positions, flow.forward, from_data);
  Names met;
  for (const OnnxNode* node : flow.nodes) {
    const auto follows_position = [&](const std::string& name) { return from_position.contains(name); };
    if (std::ranges::any_of(node->inputs, follows_position)) met.insert(node->inputs.begin(), node->inputs.end());
  }
  return reach(met, flow.backward, from_data);
}

void drop_values(OnnxTensor& tensor, const std::string& name) {
  if (element_count(tensor.shape) < kFewestWeights) return;
  tensor.load = [stored = tensor, name] {
    const DType dtype = dtype_of_onnx(stored.type_code);
    const bool may_be_indices = dtype == DType::I32 || dtype == DType::I64 || dtype == DType::Bool;
    return may_be_indices ? stored.load() : missing_input({dtype, stored.shape}, name);
  };
}

OnnxGraph without_weights(OnnxGraph graph, const Names& needed) {
  for (auto& [name, tensor] : graph.initializers) {
    if (!needed.contains(name)) drop_values(tensor, name);
  }
  for (OnnxNode& node : graph.nodes) {
    const bool is_weights = node.op_type == "Constant" && !node.outputs.empty() && !needed.contains(node.outputs[0]);
    for (auto& [name, attribute] : node.attributes) {
      if (auto* body = std::get_if<Subgraph>(&attribute))
        *body = std::make_shared<const OnnxGraph>(without_weights(**body, needed));
      if (auto* tensor = std::get_if<OnnxTensor>(&attribute); tensor != nullptr && is_weights)
        drop_values(*tensor, node.outputs[0]);
    }
  }
  return graph;
}

/// Of the node alone: its operands' numbers change with the nodes before it.
uint64_t digest_node(const Graph& graph, const Node& node) {
  if (node.prim == Prim::Constant) return Digest().add(*node.data).value();
  const std::string text = print_node({.prim = node.prim, .type = node.type, .attributes = node.attributes});
  return Digest().add(text).add(graph.layers[node.layer]).value();
}

}  // namespace

OnnxModel outline_of(const OnnxModel& model, const Names& data, const Names& positions) {
  OnnxModel outline = model;
  outline.graph = without_weights(std::move(outline.graph), find_needed(model.graph, data, positions));
  return outline;
}

std::vector<LayerDigest> digest_layers(const Graph& graph) {
  std::vector<uint64_t> of_node;
  std::map<int32_t, Digest> of_layer;
  for (const Node& node : graph.nodes) {
    of_node.push_back(digest_node(graph, node));
    if (node.operands.empty()) continue;
    std::vector<uint64_t> parts{of_node.back()};
    for (const ValueId operand : node.operands) parts.push_back(of_node[operand]);
    of_layer[node.layer].add(parts);
  }
  std::vector<LayerDigest> digests;
  digests.reserve(of_layer.size());
  for (const auto& [layer, digest] : of_layer) digests.push_back({graph.layers[layer], digest.value()});
  return digests;
}

}  // namespace pimcc
