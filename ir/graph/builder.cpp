#include "ir/graph/builder.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/wording.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/missing.h"
#include "ir/graph/verify.h"

namespace pimcc {

Value::Value(double scalar) : Value(Tensor{DType::F32, {}, {static_cast<float>(scalar)}}) {}

Value::Value(Tensor tensor) : Value(std::make_shared<const Tensor>(std::move(tensor))) {}

Value::Value(std::shared_ptr<const Tensor> data) : type_{data->dtype, data->shape}, data_(std::move(data)) {}

const Tensor& Value::tensor() const {
  if (data_->is_missing()) fail("the compiler must know the values of an operand, but the file gives only its shape");
  return *data_;
}

int64_t Value::axis(int64_t index) const {
  if (index < -rank() || index >= rank()) fail("a tensor of shape {} has no axis {}", format_shape(shape()), index);
  return index < 0 ? index + rank() : index;
}

Builder::Builder(const std::vector<std::string>& layers) {
  for (const std::string& name : layers) begin_layer(name);
}

int32_t Builder::begin_layer(const std::string& name) {
  std::string unique = name;
  while (!layer_suffixes_.emplace(unique, 1).second) unique = fmt::format("{}_{}", name, ++layer_suffixes_[name]);
  layer_ = static_cast<int32_t>(graph_.layers.size());
  graph_.layers.push_back(std::move(unique));
  return layer_;
}

Value Builder::input(std::string name, Type type) {
  Node node{.prim = Prim::Input, .type = std::move(type)};
  if (const std::string fault = node_fault(node, {}); !fault.empty()) fail("{}", fault);
  const Value result = append(std::move(node), {});
  graph_.inputs.push_back({std::move(name), result.id()});
  return result.size() > 0 ? result : Value(Tensor::zeros(result.dtype(), result.shape()));
}

void Builder::output(std::string name, const Value& value) {
  graph_.outputs.push_back({std::move(name), place(value)});
}

Value Builder::append(Node node, const std::vector<Value>& operands) {
  for (const Value& operand : operands) node.operands.push_back(place(operand));
  return value(push(std::move(node)));
}

Value Builder::value(ValueId id) {
  if (graph_[id].prim == Prim::Constant) return Value(graph_[id].data);
  Value result;
  result.type_ = graph_[id].type;
  result.builder_ = this;
  result.id_ = id;
  return result;
}

Graph Builder::finish() {
  if (graph_.layers.empty()) begin_layer("graph");
  remove_unused_nodes(graph_);
  return std::move(graph_);
}

ValueId Builder::place(const Value& value) {
  if (!value.is_constant()) return value.id();
  const auto [entry, is_new] = placed_constants_.emplace(value.data_.get(), graph_.size());
  if (is_new) push({.prim = Prim::Constant, .type = value.type(), .data = value.data_});
  return entry->second;
}

ValueId Builder::push(Node node) {
  if (graph_.size() >= limits::kNodes) {
    fail("the graph is over the limit of {} nodes; cut the model with {}, or shorten its sequences", limits::kNodes,
         option_ref("cut"));
  }
  node.layer = layer_;
  graph_.nodes.push_back(std::move(node));
  return graph_.size() - 1;
}

Value make_node(Prim prim, Type type, const std::vector<Value>& operands, Attributes attributes) {
  Node node{.prim = prim, .type = std::move(type), .attributes = std::move(attributes)};
  std::vector<const Type*> types;
  std::vector<const Tensor*> constants;
  Builder* builder = nullptr;
  for (const Value& operand : operands) {
    if (!operand) fail("an operand is missing");
    types.push_back(&operand.type());
    if (operand.is_constant()) {
      constants.push_back(operand.data_.get());
    } else {
      builder = operand.builder();
    }
  }
  if (const std::string fault = node_fault(node, types); !fault.empty()) fail("{}", fault);

  const bool sums_nothing = is_product(prim) && operands[1].size() == 0;
  if (sums_nothing || element_count(node.type.shape) == 0)
    return Value(Tensor::zeros(node.type.dtype, node.type.shape));
  if (builder != nullptr) return builder->append(std::move(node), operands);
  const bool is_missing = std::ranges::any_of(constants, &Tensor::is_missing);
  Tensor result = is_missing ? missing_result(node, constants) : evaluate_node(node, constants);
  // Weights that are moved or scaled still stand for the same integers.
  const bool keeps_levels = is_movement(prim) || prim == Prim::Mul || prim == Prim::Div;
  for (const Tensor* operand : constants) {
    if (keeps_levels && operand->quantised.bits > result.quantised.bits) result.quantised = operand->quantised;
  }
  return Value(std::move(result));
}

}  // namespace pimcc
