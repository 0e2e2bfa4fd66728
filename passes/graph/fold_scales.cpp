#include <algorithm>
#include <cmath>
#include <optional>

#include "passes/graph/passes.h"
#include "passes/graph/rewrite.h"

namespace pimcc {
namespace {

/// x * scale + bias, with finite constants that are scalars or vectors along the last axis.
struct Affine {
  ValueId x = kNoValue;
  Value scale = 1.0;
  Value bias = 0.0;
};

Value as_channel_constant(const Node& node) {
  if (node.prim != Prim::Constant) return {};
  const int64_t size = element_count(node.type.shape);
  if (size != 1 && (node.type.shape.empty() || node.type.shape.back() != size)) return {};
  Value vector = ops::relabel(ops::reshape(Value(node.data), size == 1 ? Shape{} : Shape{size}), DType::F32);
  if (!vector.is_known()) return vector;
  const std::vector<float>& elements = vector.tensor().floats;
  return std::all_of(elements.begin(), elements.end(), [](float x) { return std::isfinite(x); }) ? vector : Value();
}

std::optional<Affine> as_affine(const Graph& graph, const Node& node) {
  const bool is_linear = node.prim == Prim::Add || node.prim == Prim::Sub || node.prim == Prim::Mul;
  if (!is_linear || !is_float(node.type.dtype)) return std::nullopt;
  for (const int side : {0, 1}) {
    const ValueId x = node.operands[side];
    const Value constant = as_channel_constant(graph[node.operands[1 - side]]);
    if (!constant || graph.shape(x) != node.type.shape) continue;
    if (node.prim == Prim::Mul) return Affine{x, constant, 0.0};
    if (node.prim == Prim::Add) return Affine{x, 1.0, constant};
    return side == 0 ? Affine{x, 1.0, constant * -1.0} : Affine{x, -1.0, constant};
  }
  return std::nullopt;
}

/// Scales the weights that each input channel meets.
Value scale_rows(const Node& node, const Value& weights, const Value& scale) {
  if (scale.size() == 1) return weights * scale;
  const int64_t depth = weights.dim(-2);
  const int64_t groups = node.prim == Prim::Conv ? std::get<Window>(node.attributes).groups : 1;
  if (groups == 1) return weights * ops::reshape(scale, {depth, 1});
  const Value by_group = ops::transpose(ops::reshape(scale, {groups, depth, 1}), {1, 0, 2});
  const Value by_filter = ops::broadcast(by_group, {depth, groups, weights.dim(-1) / groups});
  return weights * ops::reshape(by_filter, {depth, weights.dim(-1)});
}

/// A Conv or Dense with the affine nodes that follow it.
struct Chain {
  Affine tail;  // of the Conv or Dense
  bool continues = false;
};

class ScaleFolder {
 public:
  explicit ScaleFolder(const Graph& graph) : graph_(graph), uses_(count_uses(graph)), chains_(graph.nodes.size()) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (owns_weights(graph[id])) chains_[id] = Chain{{id}};
      const std::optional<Affine> step = as_affine(graph, graph[id]);
      if (!step || !chains_[step->x] || uses_[step->x] != 1) continue;
      Chain& before = *chains_[step->x];
      before.continues = true;
      chains_[id] =
          Chain{{before.tail.x, before.tail.scale * step->scale, before.tail.bias * step->scale + step->bias}};
    }
  }

  /// The last node of a chain is replaced by the whole chain.
  Value fold(ValueId id, const std::vector<Value>& values) const {
    if (!chains_[id] || chains_[id]->continues) return {};
    const Affine& tail = chains_[id]->tail;
    const Node& product = graph_[tail.x];
    ValueId source = product.operands[0];
    Value weights = values[product.operands[1]] * tail.scale;
    // A bias before the product stays, since the zeros of a window's padding must not gain it.
    if (graph_[source].prim == Prim::Mul && uses_[source] == 1 && !chains_[source]) {
      const std::optional<Affine> head = as_affine(graph_, graph_[source]);
      // The integers of a quantised column must keep one scale.
      if (head && (head->scale.size() == 1 || weights.data().quantised.bits == 0)) {
        weights = scale_rows(product, weights, head->scale);
        source = head->x;
      }
    }
    if (Builder* builder = values[source].builder()) builder->set_layer(product.layer);
    return rebuild(product, {values[source], weights}) + tail.bias;
  }

 private:
  // Shared weights stay as they are, so that they can share crossbars.
  bool owns_weights(const Node& node) const {
    return node.has_weights() && is_float(node.type.dtype) && uses_[node.operands[1]] == 1;
  }

  const Graph& graph_;
  std::vector<int32_t> uses_;
  std::vector<std::optional<Chain>> chains_;
};

}  // namespace

void fold_scales(Graph& graph) {
  const ScaleFolder folder(graph);
  rewrite(graph, [&](const Node&, ValueId id, const std::vector<Value>& values) { return folder.fold(id, values); });
}

}  // namespace pimcc
