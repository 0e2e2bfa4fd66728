#include <cmath>
#include <numbers>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

// These avoid comparisons, which are extensions of the instruction set.
Value leaky(const Value& x, const Value& slope) { return relu(x) + min(x, scalar(0, x.dtype())) * slope; }
Value leaky_relu(const Value& x, float alpha) { return alpha > 0 && alpha <= 1 ? max(x, x * alpha) : leaky(x, alpha); }
Value hard_sigmoid(const Value& x, float alpha, float beta) { return clip(x * alpha + beta, 0.0, 1.0); }
Value elu(const Value& x, float alpha, float width = 1) { return relu(x) + (exp(min(x, 0.0) / width) - 1.0) * alpha; }
Value softplus(const Value& x) { return relu(x) + log(exp(min(x, negate(x))) + 1.0); }

Results gelu(Op& op) {
  const Value& x = op.input(0);
  if (op.choice("approximate", {"none", "tanh"}) == "none") return x * (erf(x * (1 / std::numbers::sqrt2)) * 0.5 + 0.5);
  // (1 + tanh(u)) / 2 = sigmoid(2u)
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * sigmoid(x * (x * x * (0.044715 * scale) + scale));
}

Results prelu(Op& op) {
  const Value &x = op.input(0), &slope = op.input(1);
  const bool by_channel = op.opset < 7 && slope.rank() == 1 && x.rank() > 1;
  return leaky(x, by_channel ? along_axis(slope, 1, x.rank()) : slope);
}

Results selu(Op& op) { return elu(op.input(0), op.real("alpha", 1.67326319F)) * op.real("gamma", 1.05070102F); }

Results celu(Op& op) {
  const float alpha = op.real("alpha", 1);
  return elu(op.input(0), alpha, alpha);
}

Results shrink(Op& op) {
  const Value& x = op.input(0);
  const float bias = op.real("bias", 0), threshold = op.real("lambd", 0.5);
  return as_result(select(less(x, -threshold), x + bias, select(less(threshold, x), x - bias, 0.0)), x.dtype());
}

Results clip_operator(Op& op) {
  if (op.opset >= 11) return clip(op.input(0), op.input_or(1, {}), op.input_or(2, {}));
  return clip(op.input(0), op.real("min", -INFINITY), op.real("max", INFINITY));
}

/// Before opset 13, these worked on everything from the axis on.
Results along_softmax_axis(Op& op, Value (*function)(const Value&)) {
  const Value& x = op.input(0);
  const int64_t axis = x.axis(op.integer("axis", op.opset < 13 ? 1 : -1));
  if (op.opset >= 13) return move_axis(function(move_axis(x, axis, -1)), -1, axis);
  Shape rows(x.shape().begin(), x.shape().begin() + axis);
  rows.push_back(extent_of(x.shape(), axis, x.rank()));
  return reshape(function(reshape(x, rows)), x.shape());
}

Value log_softmax(const Value& x) {
  const Value shifted = x - reduce(Prim::ReduceMax, x, -1);
  return shifted - log(reduce(Prim::ReduceSum, exp(shifted), -1));
}

Value hardmax(const Value& x) {
  const Value earliness =
      logical_not(less(x, reduce(Prim::ReduceMax, x, -1))) * (static_cast<double>(x.dim(-1)) - positions(x, -1));
  return relabel(logical_not(less(earliness, reduce(Prim::ReduceMax, earliness, -1))), x.dtype());
}

Results dropout(Op& op) {
  for (const char* name : {"ratio", "seed", "is_test"}) op.ignore(name);
  if (op.has(2) && op.known_integer(2, "training mode") != 0 &&
      (!op.has(1) || op.known_reals(1, "ratio") != std::vector{0.0F})) {
    fail("it is in training mode, which is random; export the model for inference");
  }
  const Value& x = op.input(0);
  if (op.output_count < 2) return x;
  return {x, broadcast(scalar(1, op.opset < 10 ? x.dtype() : DType::Bool), x.shape())};
}

constexpr auto kActivationOperators = std::to_array<Operator>({
    {"Relu", 1, [](Op& op) -> Results { return relu(op.input(0)); }},
    {"Sigmoid", 1, [](Op& op) -> Results { return sigmoid(op.input(0)); }},
    {"Tanh", 1, [](Op& op) -> Results { return tanh(op.input(0)); }},
    {"Clip", 3, clip_operator},
    {"LeakyRelu", 1, [](Op& op) -> Results { return leaky_relu(op.input(0), op.real("alpha", 0.01F)); }},
    {"PRelu", 2, prelu},
    {"ThresholdedRelu", 1,
     [](Op& op) -> Results { return activate("thresholdedrelu", op.input(0), op.real("alpha", 1), 0); }},
    {"Elu", 1, [](Op& op) -> Results { return elu(op.input(0), op.real("alpha", 1)); }},
    {"Selu", 1, selu},
    {"Celu", 1, celu},
    {"HardSigmoid", 1,
     [](Op& op) -> Results { return hard_sigmoid(op.input(0), op.real("alpha", 0.2F), op.real("beta", 0.5F)); }},
    {"HardSwish", 1, [](Op& op) -> Results { return op.input(0) * hard_sigmoid(op.input(0), 1 / 6.0F, 0.5F); }},
    {"Swish", 1, [](Op& op) -> Results { return op.input(0) * sigmoid(op.input(0) * op.real("alpha", 1)); }},
    {"Gelu", 1, gelu},
    {"Softplus", 1, [](Op& op) -> Results { return softplus(op.input(0)); }},
    {"Softsign", 1, [](Op& op) -> Results { return activate("softsign", op.input(0), 0, 0); }},
    {"Mish", 1, [](Op& op) -> Results { return op.input(0) * tanh(softplus(op.input(0))); }},
    {"Shrink", 1, shrink},
    {"Softmax", 1, [](Op& op) { return along_softmax_axis(op, softmax); }},
    {"LogSoftmax", 1, [](Op& op) { return along_softmax_axis(op, log_softmax); }},
    {"Hardmax", 1, [](Op& op) { return along_softmax_axis(op, hardmax); }},
    {"Dropout", 3, dropout, "for inference"},
});

}  // namespace

Value ops::activate(std::string_view name, const Value& x, float alpha, float beta) {
  if (name == "relu") return relu(x);
  if (name == "tanh") return tanh(x);
  if (name == "sigmoid") return sigmoid(x);
  if (name == "affine") return x * alpha + beta;
  if (name == "leakyrelu") return leaky_relu(x, alpha);
  if (name == "thresholdedrelu") return select(less(alpha, x), x, 0.0);
  if (name == "scaledtanh") return tanh(x * beta) * alpha;
  if (name == "hardsigmoid") return hard_sigmoid(x, alpha, beta);
  if (name == "elu") return elu(x, alpha);
  if (name == "softsign") return x / (abs(x) + 1.0);
  if (name == "softplus") return softplus(x);
  fail("the activation '{}' is not supported", name);
}

OperatorFamily activation_operators() { return {"Activations", kActivationOperators}; }

}  // namespace pimcc
