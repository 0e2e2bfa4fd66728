// What the function that imports an operator sees of its node, and the registry of those functions.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/onnx/onnx_model.h"
#include "ir/base/error.h"
#include "ir/graph/ops.h"

namespace pimcc {

/// An operand that the compiler must know is computed at run time.
class NotConstant : public UserError {
 public:
  NotConstant(const std::string& message, ValueId culprit) : UserError(message), value(culprit) {}
  ValueId value;
};

/// Fails with NotConstant unless the value is one. `what` completes "the compiler must know its ...".
const Value& require_constant(const Value& value, std::string_view what);

struct Results : std::vector<Value> {
  using std::vector<Value>::vector;
  Results(Value only) { push_back(std::move(only)); }
  Results(std::vector<Value> values) : std::vector<Value>(std::move(values)) {}

  std::string why_missing;  // of a result that is left out, should the model need it
};

/// A sequence travels between nodes as a placeholder, which stands for its list here.
class Sequences {
 public:
  Value add(std::vector<Value> parts);
  /// Null for a tensor.
  const std::vector<Value>* find(const Value& value) const;

 private:
  std::map<const Tensor*, std::pair<Value, std::vector<Value>>> lists_;
};

/// One node. Reading an attribute consumes it; the importer refuses a node with any left over.
class Op {
 public:
  int64_t opset = 0;
  std::vector<Value> inputs;
  size_t output_count = 0;
  OnnxAttributes attributes;
  Sequences* sequences = nullptr;
  /// Imports a subgraph of this node on the given inputs.
  std::function<std::vector<Value>(const OnnxGraph&, const std::vector<Value>&)> call;
  /// The same for a branch whose results count only under a run-time condition. Nothing if it cannot be imported.
  std::function<std::optional<std::vector<Value>>(const OnnxGraph&, const Value&)> call_branch;
  Value is_taken;  // inside such a branch: whether it counts
  bool model_has_weights = true;
  /// Tells the user how the node was imported.
  std::function<void(const std::string&)> note = [](const std::string& /*text*/) {};

  /// For reals that the node picks by its tokens' positions. A generation replaces them by those of each run.
  std::function<Value(const Value&)> by_position = [](const Value& picked) { return picked; };

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  /// A tensor or a sequence, for an operator that only passes it on.
  const Value& any_input(size_t index) const;
  const Value& input(size_t index) const;
  Value input_or(size_t index, const Value& otherwise) const { return has(index) ? input(index) : otherwise; }
  /// For indices: zeros in a branch that is not taken, so that they cannot be out of range there.
  Value if_taken(const Value& indices) const;
  std::vector<Value> all_inputs() const;
  const std::vector<Value>& sequence(size_t index) const;
  std::vector<int64_t> known_integers(size_t index, std::string_view what) const;
  int64_t known_integer(size_t index, std::string_view what) const;
  std::vector<float> known_reals(size_t index, std::string_view what) const;

  template <typename T>
  std::optional<T> find(std::string_view name) {
    const OnnxAttribute* attribute = consume(name);
    if (attribute == nullptr) return std::nullopt;
    if (!std::holds_alternative<T>(*attribute)) fail("the attribute '{}' has the wrong type", name);
    return std::get<T>(*attribute);
  }
  template <typename T>
  T required(std::string_view name) {
    std::optional<T> value = find<T>(name);
    if (!value) fail("the attribute '{}' is missing", name);
    return std::move(*value);
  }
  int64_t integer(std::string_view name, int64_t otherwise);
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(std::string_view name, float otherwise);
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise = {});
  /// One of `options`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> options);
  /// A list that moved from an attribute to an input in some opset.
  std::optional<std::vector<int64_t>> attribute_or_input(std::string_view name, size_t index);
  /// For an attribute that cannot change the result.
  void ignore(std::string_view name) { consume(name); }

  std::vector<std::string> unconsumed_attributes() const;

 private:
  const OnnxAttribute* consume(std::string_view name);
  std::set<std::string, std::less<>> consumed_;
};

constexpr int kAnyNumber = 1 << 30;

struct Operator {
  std::string_view name;
  int most_inputs;
  Results (*import)(Op&);
  std::string_view limits = {};  // for the table in docs/operators.md
};

struct OperatorFamily {
  std::string_view title;
  std::span<const Operator> operators;
  std::vector<std::string_view> domains = {};  // in each of which they are found; none for the standard's
};

// The files of frontend/operators define these.
OperatorFamily window_operators();
OperatorFamily product_operators();
OperatorFamily arithmetic_operators();
OperatorFamily activation_operators();
OperatorFamily reduction_operators();
OperatorFamily normalization_operators();
OperatorFamily shape_operators();
OperatorFamily indexing_operators();
OperatorFamily resize_operators();
OperatorFamily sampling_operators();
OperatorFamily constant_operators();
OperatorFamily quantization_operators();
OperatorFamily recurrent_operators();
OperatorFamily control_operators();
OperatorFamily sequence_operators();
OperatorFamily attention_operators();
OperatorFamily signal_operators();
OperatorFamily retired_operators();
OperatorFamily onnxruntime_quantized_operators();
OperatorFamily onnxruntime_fused_operators();
OperatorFamily onnxruntime_decoder_operators();
OperatorFamily onnxruntime_expert_operators();
OperatorFamily qonnx_operators();
OperatorFamily qonnx_channels_last_operators();
OperatorFamily classical_operators();

}  // namespace pimcc
