// Every value is kept in whichever order of axes its producer left it, and is transposed only for a user that
// cannot work in that order.
#include <algorithm>

#include "passes/graph/layout.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewrite.h"

namespace pimcc {
namespace {

bool is_pointwise(Prim prim) { return is_elementwise(prim) || is_quantization(prim); }

bool works_in_any_order(Prim prim) {
  if (is_movement(prim)) return prim != Prim::Reshape && prim != Prim::Transpose && prim != Prim::Gather;
  return is_pointwise(prim) || is_reduction(prim);
}

/// By value: the order in which its first demanding user would like it, or nothing if none cares.
std::vector<Axes> find_wishes(const Graph& graph) {
  std::vector<Axes> wishes(graph.nodes.size());
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    for (const ValueId operand : node.operands) {
      const Shape& shape = graph.shape(operand);
      if (node.prim == Prim::Transpose) {
        if (!wishes[id].empty()) wishes[operand] = permuted(std::get<Permutation>(node.attributes).order, wishes[id]);
      } else if (works_in_any_order(node.prim) || (node.prim == Prim::Reshape && shape == node.type.shape)) {
        if (wishes[id].size() == shape.size()) wishes[operand] = wishes[id];
      } else if (node.prim != Prim::Reshape ||
                 (!wishes[id].empty() && std::is_sorted(wishes[id].begin(), wishes[id].end()))) {
        wishes[operand] = integer_range(0, std::ssize(shape));
      }
    }
  }
  return wishes;
}

/// By value: whether it is only ever the data of Dense nodes.
std::vector<bool> find_dense_data(const Graph& graph) {
  std::vector<bool> only_dense(graph.nodes.size(), true);
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) only_dense[operand] = only_dense[operand] && node.prim == Prim::Dense;
  }
  for (const Port& port : graph.outputs) only_dense[port.value] = false;
  return only_dense;
}

Attributes permute_attributes(Attributes attributes, const Axes& order) {
  if (auto* axis = std::get_if<Axis>(&attributes)) axis->axis = inverse_order(order)[axis->axis];
  if (auto* picks = std::get_if<Picks>(&attributes)) picks->axis = inverse_order(order)[picks->axis];
  if (auto* padding = std::get_if<Padding>(&attributes)) padding->before = permuted(padding->before, order);
  if (auto* strided = std::get_if<Strided>(&attributes)) {
    *strided = {permuted(strided->starts, order), permuted(strided->steps, order)};
  }
  return attributes;
}

Value without_leading_ones(const Value& x) {
  const auto first = std::find_if(x.shape().begin(), x.shape().end(), [](int64_t extent) { return extent != 1; });
  return ops::reshape(x, Shape(first, x.shape().end()));
}

class LayoutPass {
 public:
  explicit LayoutPass(const Graph& graph)
      : graph_(graph),
        builder_(graph.layers),
        wishes_(find_wishes(graph)),
        dense_data_(find_dense_data(graph)),
        layouts_(graph.nodes.size()),
        row_orders_(graph.nodes.size()) {}

  Graph run() {
    for (const Port& port : graph_.inputs) {
      builder_.set_layer(graph_[port.value].layer);
      Layout layout = Layout::plain(builder_.input(port.name, graph_[port.value].type));
      // The host places an input in any order for nothing.
      if (const Axes& wish = wishes_[port.value]; !wish.empty()) layout = {layout.arranged(wish), layout.shape, wish};
      layouts_[port.value] = layout;
    }
    for (ValueId id = 0; id < graph_.size(); ++id) {
      builder_.set_layer(graph_[id].layer);
      if (graph_[id].prim != Prim::Input) layouts_[id] = place(id);
    }
    for (const Port& port : graph_.outputs) {
      builder_.set_layer(graph_[port.value].layer);
      builder_.output(port.name, plain(port.value));
    }
    return builder_.finish();
  }

 private:
  Value plain(ValueId id) const { return layouts_[id].arranged(integer_range(0, std::ssize(graph_.shape(id)))); }

  Layout place(ValueId id) {
    const Node& node = graph_[id];
    if (node.prim == Prim::Constant) return Layout::plain(Value(node.data));
    if (element_count(node.type.shape) == 0)
      return Layout::plain(Value(Tensor::zeros(node.type.dtype, node.type.shape)));
    if (works_in_any_order(node.prim)) return in_any_order(id);
    if (node.prim == Prim::Reshape) return reshape(id);
    if (node.prim == Prim::Dense || node.prim == Prim::Softmax) return along_last_axis(node);
    if (node.prim == Prim::Transpose) {
      Layout result = layouts_[node.operands[0]].transposed(std::get<Permutation>(node.attributes).order);
      result.stored = ops::relabel(result.stored, node.type.dtype);
      return result;
    }
    std::vector<Value> operands;
    for (const ValueId operand : node.operands) operands.push_back(plain(operand));
    return Layout::plain(rebuild(node, operands));
  }

  /// The order among the operands' own that moves the fewest elements; the users' wish breaks a tie.
  Axes choose_order(ValueId id, const std::vector<Layout>& operands) const {
    constexpr size_t kMostCandidates = 8;
    std::vector<Axes> candidates;
    for (const Layout& operand : operands) {
      if (!operand.stored.is_constant() && candidates.size() < kMostCandidates) candidates.push_back(operand.order);
    }
    if (!wishes_[id].empty()) candidates.push_back(wishes_[id]);
    if (candidates.empty()) return operands[0].order;
    const auto cost = [&](const Axes& order) {
      int64_t moved = 0;
      for (const Layout& operand : operands) {
        if (!operand.stored.is_constant() && !operand.serves(order)) moved += operand.stored.size();
      }
      return std::pair(moved, order != wishes_[id]);
    };
    return *std::min_element(candidates.begin(), candidates.end(),
                             [&](const Axes& a, const Axes& b) { return cost(a) < cost(b); });
  }

  Layout in_any_order(ValueId id) {
    const Node& node = graph_[id];
    std::vector<Layout> layouts;
    for (const ValueId operand : node.operands) layouts.push_back(layouts_[operand].with_rank(node.type.shape.size()));
    const Axes order = choose_order(id, layouts);
    Type type{node.type.dtype, permuted(node.type.shape, order), node.type.bits};
    std::vector<Value> operands;
    for (const Layout& layout : layouts) {
      const bool is_table = is_pointwise(node.prim) && layout.stored.is_constant();
      operands.push_back(is_table ? without_leading_ones(layout.arranged(order)) : layout.arranged(order));
    }
    if (is_pointwise(node.prim)) keep_stored_shape(layouts, order, operands, type);
    return {make_node(node.prim, type, operands, permute_attributes(node.attributes, order)), node.type.shape, order};
  }

  /// Lets a pointwise node work on its operand as it is stored, so that no reshape keeps it from being fused.
  static void keep_stored_shape(const std::vector<Layout>& layouts, const Axes& order, std::vector<Value>& operands,
                                Type& type) {
    const int64_t size = element_count(type.shape);
    const auto leader = std::find_if(layouts.begin(), layouts.end(), [&](const Layout& layout) {
      return !layout.stored.is_constant() && layout.stored.size() == size && layout.serves(order);
    });
    if (leader == layouts.end() || leader->stored.shape() == type.shape) return;
    const Shape& shape = leader->stored.shape();
    std::vector<Shape> shapes;
    for (const Value& operand : operands) {
      // An operand that spans the trailing axes still broadcasts, if the stored shape has an edge there too.
      const Shape own = with_rank(operand.shape(), type.shape.size());
      const auto first = std::find_if(own.begin(), own.end(), [](int64_t extent) { return extent != 1; });
      if (!std::equal(first, own.end(), type.shape.begin() + (first - own.begin()))) return;
      Shape tail = shape;
      while (operand.size() < element_count(tail)) tail.erase(tail.begin());
      if (operand.size() != element_count(tail)) return;
      shapes.push_back(std::move(tail));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = ops::reshape(operands[i], shapes[i]);
      if (operands[i].is_constant()) operands[i] = without_leading_ones(operands[i]);
    }
    type.shape = shape;
  }

  Layout reshape(ValueId id) {
    const Node& node = graph_[id];
    Layout source = layouts_[node.operands[0]];
    source.stored = ops::relabel(source.stored, node.type.dtype);
    if (dense_data_[id] && !node.type.shape.empty()) flatten_as_stored(id, source);
    return reshaped(source, node.type.shape);
  }

  /// Flattens the trailing axes in their stored order, and notes the order that the weights' rows need for that.
  void flatten_as_stored(ValueId id, Layout& source) {
    const int64_t rank = std::ssize(source.shape);
    int64_t first = 0;
    while (first < rank && extent_of(source.shape, first, rank) > graph_.shape(id).back()) ++first;
    const int64_t rows = extent_of(source.shape, first, rank);
    Axes trailing;
    for (const int64_t axis : source.order) {
      if (axis >= first) trailing.push_back(axis - first);
    }
    const Shape flattened(source.shape.begin() + first, source.shape.end());
    if (rows != graph_.shape(id).back() || keeps_element_order(flattened, trailing)) return;
    row_orders_[id] =
        ops::transpose(ops::reshape(ops::integers(integer_range(0, rows)), flattened), trailing).tensor().ints;
    Axes by = integer_range(0, first);
    for (const int64_t axis : trailing) by.push_back(axis + first);
    source = source.transposed(by);
  }

  Layout along_last_axis(const Node& node) {
    const Layout& source = layouts_[node.operands[0]];
    const int64_t last = std::ssize(source.shape) - 1;
    Axes order = source.order;
    std::erase(order, last);
    order.push_back(last);
    std::vector<Value> operands{source.arranged(order)};
    if (node.prim == Prim::Dense) {
      const std::vector<int64_t>& rows = row_orders_[node.operands[0]];
      operands.push_back(rows.empty() ? plain(node.operands[1]) : ops::take(plain(node.operands[1]), 0, rows));
    }
    const Type type{node.type.dtype, permuted(node.type.shape, order), node.type.bits};
    return {make_node(node.prim, type, operands), node.type.shape, order};
  }

  const Graph& graph_;
  Builder builder_;
  std::vector<Axes> wishes_;
  std::vector<bool> dense_data_;
  std::vector<Layout> layouts_;
  std::vector<std::vector<int64_t>> row_orders_;
};

}  // namespace

void to_channels_last(Graph& graph) { graph = LayoutPass(graph).run(); }

}  // namespace pimcc
