#include "passes/graph/batch_sequences.h"

#include "passes/graph/rewrite.h"

namespace pimcc {
namespace {

std::vector<int64_t> with_first(int64_t first, std::vector<int64_t> rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// The same for one more axis in front.
Attributes shifted(Attributes attributes) {
  if (auto* axis = std::get_if<Axis>(&attributes)) ++axis->axis;
  if (auto* picks = std::get_if<Picks>(&attributes)) ++picks->axis;
  if (auto* padding = std::get_if<Padding>(&attributes)) padding->before = with_first(0, padding->before);
  if (auto* strided = std::get_if<Strided>(&attributes))
    *strided = {with_first(0, strided->starts), with_first(1, strided->steps)};
  if (auto* permutation = std::get_if<Permutation>(&attributes)) {
    for (int64_t& axis : permutation->order) ++axis;
    permutation->order = with_first(0, permutation->order);
  }
  return attributes;
}

class Batcher {
 public:
  explicit Batcher(int64_t sequences) : sequences_(sequences) {}

  Type batched(const Type& type) const { return {type.dtype, with_first(sequences_, type.shape)}; }

  /// Of the operands, the constants lack the first axis.
  Value apply(const Node& node, std::vector<Value> operands) const {
    const Type type = batched(node.type);
    if (node.prim == Prim::Gather && !operands[0].is_constant()) return gather_from_own_tables(operands);
    if (node.prim == Prim::Dot || node.prim == Prim::Attention || std::holds_alternative<Window>(node.attributes))
      return ops::reshape(along_own_first_axis(node, std::move(operands)), type.shape);
    const bool broadcasts = is_elementwise(node.prim) || is_quantization(node.prim) || node.prim == Prim::Broadcast;
    for (Value& operand : operands) {
      if (node.prim == Prim::Concat) operand = for_each(operand);
      if (broadcasts && !operand.is_constant()) operand = at_rank(operand, std::ssize(type.shape));
    }
    return make_node(node.prim, type, operands, shifted(node.attributes));
  }

  Value for_each(const Value& value) const {
    return value.is_constant() ? ops::broadcast(value, with_first(sequences_, value.shape())) : value;
  }

 private:
  static Value at_rank(const Value& value, int64_t rank) {
    Shape shape = value.shape();
    shape.insert(shape.begin() + 1, rank - value.rank(), 1);
    return ops::reshape(value, shape);
  }

  static Value with_first_axes_joined(const Value& value) {
    Shape shape(value.shape().begin() + 1, value.shape().end());
    shape[0] *= value.dim(0);
    return ops::reshape(value, shape);
  }

  /// These primitives treat the entries of their first axis apart already.
  Value along_own_first_axis(Node node, std::vector<Value> operands) const {
    constexpr size_t kBias = 3;
    for (size_t index = 0; index < operands.size(); ++index) {
      Value& operand = operands[index];
      if (node.has_weights() && index > 0) continue;
      if (index == kBias && operand.is_constant() && operand.dim(0) == 1) continue;
      operand = for_each(operand);
      if (index == kBias) {
        Shape by_head = operand.shape();
        by_head[1] = node.type.shape[0];
        operand = ops::broadcast(operand, by_head);
      }
      operand = with_first_axes_joined(operand);
    }
    node.type.shape[0] *= sequences_;
    if (auto* how = std::get_if<Attending>(&node.attributes); how != nullptr && how->context > 0)
      how->sequences = sequences_;
    return rebuild(node, operands);
  }

  Value gather_from_own_tables(const std::vector<Value>& operands) const {
    const auto own = [](const Value& all, int64_t sequence) {
      return ops::reshape(ops::slice(all, 0, sequence, 1), {all.shape().begin() + 1, all.shape().end()});
    };
    std::vector<Value> rows;
    for (int64_t sequence = 0; sequence < sequences_; ++sequence) {
      const Value found = ops::gather(own(operands[0], sequence), own(for_each(operands[1]), sequence));
      rows.push_back(ops::reshape(found, with_first(1, found.shape())));
    }
    return ops::concat(rows, 0);
  }

  int64_t sequences_;
};

}  // namespace

Graph batch_sequences(const Graph& graph, int64_t sequences) {
  if (sequences == 1) return graph;
  const Batcher batcher(sequences);
  Builder builder(graph.layers);
  std::vector<Value> values(graph.nodes.size());
  for (const Port& port : graph.inputs) {
    builder.set_layer(graph[port.value].layer);
    values[port.value] = builder.input(port.name, batcher.batched(graph[port.value].type));
  }
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.prim == Prim::Constant) values[id] = Value(node.data);
    if (node.operands.empty()) continue;
    builder.set_layer(node.layer);
    values[id] = batcher.apply(node, operands_of(node, values));
  }
  for (const Port& port : graph.outputs) builder.output(port.name, batcher.for_each(values[port.value]));
  Graph batched = builder.finish();
  batched.batch = sequences;
  return batched;
}

}  // namespace pimcc
