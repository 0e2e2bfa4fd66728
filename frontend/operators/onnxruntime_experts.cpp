// onnxruntime's mixtures of experts. Every expert is computed, and weighed by a gate that is 0 unless it is chosen.
#include <array>
#include <cmath>

#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"

namespace pimcc {
namespace {

using namespace ops;

/// One of the three layers of all experts. Whatever shape the file gives the weights, they lie output after output.
struct ExpertLayer {
  Value weights;
  Value bias;
  Value scales;  // of quantised weights
  Value zeros;
  int64_t bits = 0;

  int64_t experts() const { return weights.dim(0); }
  int64_t outputs_for(int64_t inputs) const {
    const int64_t count = weights.size() / experts() * (bits != 0 ? 8 / bits : 1);
    if (count % inputs != 0) fail("weights of {} do not suit {} inputs", format_shape(weights.shape()), inputs);
    return count / inputs;
  }

  /// [outputs, inputs]
  Value matrix(int64_t expert, int64_t inputs) const {
    const int64_t outputs = outputs_for(inputs);
    const Value own = slice(weights, 0, expert, 1);
    if (bits == 0) return reshape(own, {outputs, inputs});
    const int64_t blocks = scales.size() / experts() / outputs;
    if (blocks < 1 || inputs % blocks != 0) fail("scales of {} do not suit the weights", format_shape(scales.shape()));
    const Value levels = reshape(unpack_rows(own, bits, outputs, inputs), {outputs, blocks, inputs / blocks});
    const Value steps = levels - zero_points(expert, outputs, blocks);
    return reshape(steps * reshape(slice(scales, 0, expert, 1), {outputs, blocks, 1}), {outputs, inputs});
  }

  Value zero_points(int64_t expert, int64_t outputs, int64_t blocks) const {
    if (!zeros) return std::ldexp(1.0, static_cast<int>(bits - 1));
    if (zeros.rank() == 3 && blocks % (8 / bits) != 0)
      fail("onnxruntime misreads zero points that end within a byte, so the result is in doubt; quantise without them");
    return reshape(unpack_rows(slice(zeros, 0, expert, 1), bits, 1, outputs * blocks), {outputs, blocks, 1});
  }

  Value apply(const Value& x, int64_t expert) const {
    const int64_t inputs = x.dim(-1);
    Value own = transpose(matrix(expert, inputs), {1, 0});
    if (bits != 0) {
      const int64_t block = inputs / (scales.size() / experts() / own.dim(1));
      own = as_quantised(own, {static_cast<int32_t>(bits), static_cast<int32_t>(block)});
    }
    const Value product = matmul(x, own);
    return bias ? product + slice(bias, 0, expert, 1) : product;
  }
};

class ExpertActivation {
 public:
  explicit ExpertActivation(Op& op)
      : name_(op.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"})),
        fusion_(op.integer("swiglu_fusion", 0)),
        alpha_(op.real("activation_alpha", 1)),
        beta_(op.real("activation_beta", 0)),
        limit_(op.real("swiglu_limit", INFINITY)) {}

  /// `third` is the result of the third layer, if there is one.
  Value of(const Value& first, const Value& third) const {
    if (name_ == "swiglu") return swiglu(first, third);
    Value active = first;
    if (name_ == "relu") active = relu(first);
    if (name_ == "silu") active = first * sigmoid(first);
    if (name_ == "gelu") active = standard("Gelu", {first}, {{"approximate", std::string("tanh")}})[0];
    return third ? active * third : active;
  }

 private:
  Value swiglu(const Value& first, const Value& third) const {
    constexpr int64_t kInterleaved = 1;
    const int64_t half = first.dim(-1) / 2;
    Value gate = first;
    Value linear = third;
    if (!third && fusion_ == 0) fail("its swiglu needs a third layer, or 'swiglu_fusion'");
    if (!third) {
      const int64_t step = fusion_ == kInterleaved ? 2 : 1;
      gate = slice(first, -1, 0, half, step);
      linear = slice(first, -1, fusion_ == kInterleaved ? 1 : half, half, step);
    }
    if (std::isfinite(limit_)) {
      gate = min(gate, limit_);
      linear = clip(linear, -limit_, limit_);
    }
    return gate * sigmoid(gate * alpha_) * (linear + beta_);
  }

  std::string name_;
  int64_t fusion_;
  float alpha_, beta_, limit_;
};

/// [tokens, experts], with zeros for those that are not among a token's `count` best.
Value gates_of(const Value& scores, int64_t count, bool normalises) {
  const Value best = standard("TopK", {scores, integers({count})})[1];
  const Value hits = relabel(equal(unsqueeze(best, 2), integers(integer_range(0, scores.dim(1)))), DType::F32);
  const Value gates = softmax(scores) * squeeze(reduce(Prim::ReduceSum, hits, 1), 1);
  return normalises ? gates / reduce(Prim::ReduceSum, gates, 1) : gates;
}

Value mix_experts(Op& op, const std::array<ExpertLayer, 3>& layers, bool normalises) {
  if (op.flag("use_sparse_mixer")) fail("'use_sparse_mixer' is not supported");
  const Value& given = op.input(0);
  if (given.size() == 0 || layers[0].weights.size() == 0) fail("its input or its weights are empty");
  const Value x = reshape(given, {given.size() / given.dim(-1), given.dim(-1)});
  const int64_t experts = layers[0].experts();
  const Value gates = gates_of(reshape(op.input(1), {x.dim(0), experts}), op.integer("k", 1), normalises);
  const ExpertActivation activation(op);
  std::vector<Value> parts;
  for (int64_t expert = 0; expert < experts; ++expert) {
    const Value third = layers[2].weights ? layers[2].apply(x, expert) : Value();
    parts.push_back(layers[1].apply(activation.of(layers[0].apply(x, expert), third), expert) *
                    slice(gates, 1, expert, 1));
  }
  return reshape(sum_in_pairs(std::move(parts)), given.shape());
}

Results mixture(Op& op) {
  const auto layer = [&](size_t first) { return ExpertLayer{op.input_or(first, {}), op.input_or(first + 1, {})}; };
  if (!op.has(2) || !op.has(4)) fail("it lacks the weights of its first or second layer");
  return mix_experts(op, {layer(2), layer(4), layer(6)}, op.flag("normalize_routing_weights"));
}

Results quantised_mixture(Op& op) {
  constexpr size_t kFirstZeros = 11;
  const int64_t bits = op.integer("expert_weight_bits", 4);
  if (bits != 4 && bits != 8) fail("its weights have {} bits, but must have 4 or 8", bits);
  op.ignore("block_size");  // the scales' shape tells
  if (!op.flag("normalize_routing_weights"))
    op.note("its gates add up to 1, as on onnxruntime's CPU provider, which does not read 'normalize_routing_weights'");
  const auto layer = [&](size_t index) {
    const size_t first = 2 + 3 * index;
    if (index == 2 && !op.has(first)) return ExpertLayer{};
    return ExpertLayer{op.input(first), op.input_or(first + 2, {}), op.input(first + 1),
                       op.input_or(kFirstZeros + index, {}), bits};
  };
  return mix_experts(op, {layer(0), layer(1), layer(2)}, true);
}

constexpr auto kOnnxruntimeExpertOperators = std::to_array<Operator>({
    {"MoE", 8, mixture, "without the sparse mixer"},
    {"QMoE", 14, quantised_mixture, "the same, and without `router_weights`"},
});

}  // namespace

OperatorFamily onnxruntime_expert_operators() {
  return {"onnxruntime's mixtures of experts", kOnnxruntimeExpertOperators, {"com.microsoft"}};
}

}  // namespace pimcc
