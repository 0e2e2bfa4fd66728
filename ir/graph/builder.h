// Builds graphs. ir/graph/ops.h has the operations on values.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph/graph.h"

namespace pimcc {

class Builder;

/// A constant, or a node of a Builder's graph. A constant enters the graph only when a node uses it, so that
/// the intermediate results of constant folding are freed as they go.
class Value {
 public:
  /// No value, as for an optional operand that is left out.
  Value() = default;
  /// A float32 scalar.
  Value(double scalar);
  explicit Value(Tensor tensor);
  explicit Value(std::shared_ptr<const Tensor> data);

  explicit operator bool() const { return builder_ != nullptr || data_ != nullptr; }
  bool is_constant() const { return data_ != nullptr; }
  /// A constant whose elements are there. Those of missing weights, and of all that is computed from them, are not.
  bool is_known() const { return data_ != nullptr && !data_->is_missing(); }
  /// Of a constant. A UserError unless it is known.
  const Tensor& tensor() const;
  /// The same, but it may be missing.
  const Tensor& data() const { return *data_; }
  /// Of a value that is not a constant.
  Builder* builder() const { return builder_; }
  ValueId id() const { return id_; }

  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return std::ssize(type_.shape); }
  int64_t size() const { return element_count(type_.shape); }
  /// Negative axes count from the end. An axis that the value lacks is a UserError.
  int64_t axis(int64_t index) const;
  int64_t dim(int64_t index) const { return type_.shape[axis(index)]; }

 private:
  friend class Builder;
  friend Value make_node(Prim, Type, const std::vector<Value>&, Attributes);
  Type type_;
  std::shared_ptr<const Tensor> data_;
  Builder* builder_ = nullptr;
  ValueId id_ = kNoValue;
};

class Builder {
 public:
  Builder() = default;
  /// Starts from the layers of a graph that is being rewritten.
  explicit Builder(const std::vector<std::string>& layers);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// Nodes from now on belong to a new layer, whose name gains a suffix if it is taken.
  int32_t begin_layer(const std::string& name);
  void set_layer(int32_t layer) { layer_ = layer; }

  /// An input without elements is given back as a constant, so that no node computes from it.
  Value input(std::string name, Type type);
  void output(std::string name, const Value& value);

  /// Adds the node as it is. make_node checks and folds first.
  Value append(Node node, const std::vector<Value>& operands);
  Value value(ValueId id);
  const Graph& graph() const { return graph_; }

  /// The graph, without the nodes that no output needs.
  Graph finish();

 private:
  ValueId place(const Value& value);
  ValueId push(Node node);

  Graph graph_;
  int32_t layer_ = 0;
  std::unordered_map<std::string, int64_t> layer_suffixes_;
  std::unordered_map<const Tensor*, ValueId> placed_constants_;
};

/// A new node, or its result if the operands are constants or it has no elements.
/// Operands that do not suit the primitive are a UserError.
Value make_node(Prim prim, Type type, const std::vector<Value>& operands, Attributes attributes = {});

}  // namespace pimcc
