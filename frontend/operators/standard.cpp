#include "frontend/operators/standard.h"

#include "frontend/onnx/registry.h"

namespace pimcc::ops {

Results forward(Op& op, std::string_view op_type, std::vector<Value> inputs) {
  const Operator* entry = find_operator(op_type);
  if (entry == nullptr) bug("there is no operator {}", op_type);
  std::swap(op.inputs, inputs);
  Results results = entry->import(op);
  std::swap(op.inputs, inputs);
  return results;
}

Value forward_image(Op& op, std::string_view op_type, std::vector<Value> inputs, bool channels_last) {
  if (!channels_last) return forward(op, op_type, std::move(inputs))[0];
  if (inputs.empty() || !inputs[0]) fail("input 0 is missing");
  inputs[0] = move_axis(inputs[0], -1, 1);
  return move_axis(forward(op, op_type, std::move(inputs))[0], 1, -1);
}

Results standard(std::string_view op_type, std::vector<Value> inputs, OnnxAttributes attributes) {
  Sequences none;
  Op op;
  op.opset = INT64_MAX;
  op.output_count = 1;
  op.attributes = std::move(attributes);
  op.sequences = &none;
  return forward(op, op_type, std::move(inputs));
}

}  // namespace pimcc::ops
