// What onnxruntime's optimiser makes of several nodes, taken apart again.
#include <algorithm>

#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"

namespace pimcc {
namespace {

using namespace ops;

constexpr float kFusedEpsilon = 1e-12F;

constexpr auto kFusedActivations =
    std::to_array<std::string_view>({"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish", "Elu", "Selu",
                                     "Softplus", "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus"});

Value activated(const std::string& name, const Value& x, OnnxAttributes parameters) {
  if (name.empty()) return x;
  if (std::ranges::count(kFusedActivations, name) == 0) fail("the activation '{}' is not supported", name);
  return standard(name, {x}, std::move(parameters))[0];
}

Results fused_conv(Op& op) {
  const Value sum = forward(op, "Conv", op.inputs)[0] + op.input_or(3, 0.0);
  const std::string name = op.find<std::string>("activation").value_or("");
  const auto numbers = op.find<std::vector<float>>("activation_params").value_or(std::vector<float>{});
  if (name == "Clip" && numbers.size() == 2) return clip(sum, numbers[0], numbers[1]);
  OnnxAttributes parameters;
  if ((name == "LeakyRelu" || name == "HardSigmoid") && !numbers.empty()) parameters["alpha"] = numbers[0];
  if (name == "HardSigmoid" && numbers.size() > 1) parameters["beta"] = numbers[1];
  return activated(name, sum, std::move(parameters));
}

Results fused_gemm(Op& op) {
  OnnxAttributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (const auto number = op.find<float>("activation_" + name)) parameters[name] = *number;
  }
  return activated(op.find<std::string>("activation").value_or(""), forward(op, "Gemm", op.inputs)[0],
                   std::move(parameters));
}

Results fused_matmul(Op& op) {
  const auto side = [&](size_t index, const std::string& letter) {
    const Value x = op.flag("transBatch" + letter) ? move_axis(op.input(index), 0, -2) : op.input(index);
    return op.flag("trans" + letter) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  return matmul(side(0, "A"), side(1, "B")) * op.real("alpha", 1);
}

Results biased_gelu(const Op& op, const std::string& approximation) {
  return standard("Gelu", {op.input(0) + op.input_or(1, 0.0)}, {{"approximate", approximation}});
}

Results skip_layer_norm(Op& op) {
  const Value sum = op.input(0) + op.input_or(4, 0.0) + op.input(1);
  Results results = standard("LayerNormalization", {sum, op.input(2), op.input_or(3, {})},
                             {{"epsilon", op.real("epsilon", kFusedEpsilon)}});
  results.push_back(sum);
  return results;
}

Results skip_rms_norm(Op& op) {
  const Value sum = op.input(0) + op.input_or(3, 0.0) + op.input(1);
  const Results norm =
      standard("RMSNormalization", {sum, op.input(2)}, {{"epsilon", op.real("epsilon", kFusedEpsilon)}});
  return {norm[0], Value(), norm[1], sum};
}

Results embed_layer_norm(Op& op) {
  const Value& tokens = op.input(0);
  op.ignore("mask_index_type");  // says only whether the second output is used
  Value sum = gather(op.input(2), op.if_taken(tokens));
  sum = sum + gather(op.input(3), op.if_taken(op.input_or(8, positions(tokens, 1))));
  if (op.has(1)) sum = sum + gather(op.input(4), op.if_taken(op.input(1)));
  const Results norm =
      standard("LayerNormalization", {sum, op.input(5), op.input(6)}, {{"epsilon", op.real("epsilon", kFusedEpsilon)}});
  const Value lengths = op.has(7) ? squeeze(reduce(Prim::ReduceSum, op.input(7), 1), 1)
                                  : broadcast(scalar(0, DType::I32), {tokens.dim(0)});
  return {norm[0], lengths, sum};
}

/// Whether a key is seen, from the ends of the sequences, their ends and then their starts, or a mask by key.
Value find_seen_keys(const Value& mask, int64_t batch, int64_t keys) {
  if (mask.rank() == 2) return less(whole(0), reshape(mask, {mask.dim(0), 1, 1, mask.dim(1)}));
  if (mask.rank() == 3) return less(whole(0), unsqueeze(mask, 1));
  if (mask.rank() != 1 || (mask.size() != batch && mask.size() != 2 * batch))
    fail("a mask of {} is not supported", format_shape(mask.shape()));
  const auto precedes = [&](int64_t first) {
    return less(integers(integer_range(0, keys)), along_axis(slice(mask, 0, first, batch), 0, 4));
  };
  return mask.size() == batch ? precedes(0) : precedes(0) * logical_not(precedes(batch));
}

/// What Attention and MultiHeadAttention share. All but the first three may be left out.
struct AttentionInputs {
  Value queries, keys, values;
  Value key_mask;
  Value bias;  // of the scores
  Value past_keys, past_values;
};

/// The result, and all keys and values.
Results attend(Op& op, const AttentionInputs& in) {
  const int64_t keys = in.keys.dim(-2) + (in.past_keys ? in.past_keys.dim(2) : 0);
  const float hidden = op.real("mask_filter_value", -10000);
  Value mask = in.bias ? in.bias : Value(0.0);
  if (in.key_mask) mask = mask + select(find_seen_keys(in.key_mask, in.queries.dim(0), keys), 0.0, hidden);
  if (mask.rank() > 0) mask = broadcast(mask, {mask.dim(0), mask.dim(1), mask.dim(2), keys});

  const auto heads = op.required<int64_t>("num_heads");
  OnnxAttributes attributes{
      {"q_num_heads", heads}, {"kv_num_heads", heads}, {"is_causal", op.integer("unidirectional", 0)}};
  if (const float scale = op.real("scale", 0); scale != 0) attributes["scale"] = scale;
  const Results results = standard("Attention", {in.queries, in.keys, in.values, mask, in.past_keys, in.past_values},
                                   std::move(attributes));
  return {results[0], results[1], results[2]};
}

Results multi_head_attention(Op& op) {
  if (op.has(8) || op.has(9)) fail("'past_sequence_length' and 'cache_indirection' are not supported");
  if (op.input(0).rank() != 3 || !op.has(1) || !op.has(2)) fail("packed queries, keys and values are not supported");
  std::vector<Value> parts{op.input(0), op.input(1), op.input(2)};
  if (op.flag("unidirectional") && parts[1].dim(-2) != parts[0].dim(1))
    fail("'unidirectional' needs a new key for each query");
  // Keys and values that are in heads already have their biases too.
  int64_t offset = 0;
  for (Value& part : parts) {
    if (!op.has(3) || part.rank() != 3) break;
    part = part + slice(op.input(3), 0, offset, part.dim(2));
    offset += part.dim(2);
  }
  return attend(op, {parts[0], parts[1], parts[2], op.input_or(4, {}), op.input_or(5, {}), op.input_or(6, {}),
                     op.input_or(7, {})});
}

/// Attention with its three projections. The past and the present are keys and values, stacked.
Results projected_attention(Op& op) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (op.flag(name)) fail("'{}' is not supported", name);
  }
  const Value projected = matmul(op.input(0), op.input(1)) + op.input_or(2, 0.0);
  const std::vector<Value> inputs =
      split_by_sizes(projected, 2, op.integers("qkv_hidden_sizes", Shape(3, projected.dim(2) / 3)));
  if (inputs.size() != 3) fail("'qkv_hidden_sizes' has {} entries, but needs 3", inputs.size());
  const auto past = [&](int64_t part) { return op.has(4) ? squeeze(slice(op.input(4), 0, part, 1), 0) : Value(); };
  const Results results =
      attend(op, {inputs[0], inputs[1], inputs[2], op.input_or(3, {}), op.input_or(5, {}), past(0), past(1)});
  if (results[1].shape() != results[2].shape()) return results[0];
  return {results[0], stack({results[1], results[2]}, 0)};
}

constexpr auto kOnnxruntimeFusedOperators = std::to_array<Operator>({
    {"FusedConv", 4, fused_conv},
    {"FusedGemm", 3, fused_gemm},
    {"FusedMatMul", 2, fused_matmul},
    {"TransposeMatMul", 2, fused_matmul},
    {"Gelu", 1, [](Op& op) { return biased_gelu(op, "none"); }},
    {"BiasGelu", 2, [](Op& op) { return biased_gelu(op, "none"); }},
    {"FastGelu", 2, [](Op& op) { return biased_gelu(op, "tanh"); }},
    {"QuickGelu", 1,
     [](Op& op) {
       return standard("Swish", {op.input(0)}, {{"alpha", op.real("alpha", 1.702F)}});
     }},
    {"SkipLayerNormalization", 5, skip_layer_norm},
    {"SkipSimplifiedLayerNormalization", 4, skip_rms_norm},
    {"EmbedLayerNormalization", 9, embed_layer_norm},
    {"Attention", 6, projected_attention, "without `do_rotary` or a shared buffer"},
    {"MultiHeadAttention", 10, multi_head_attention, "without packed inputs or a shared buffer"},
});

}  // namespace

OperatorFamily onnxruntime_fused_operators() {
  return {"From onnxruntime's optimiser", kOnnxruntimeFusedOperators, {"com.microsoft"}};
}

}  // namespace pimcc
