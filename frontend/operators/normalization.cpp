#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

constexpr float kEpsilon = 1e-5F;

/// Averages over each list of axes in turn.
Value mean_over(Value x, const std::vector<Axes>& steps) {
  for (const Axes& axes : steps) x = reduce_over(Prim::ReduceMean, x, axes);
  return x;
}

struct Normalized {
  Value result, mean, variance, inverse_deviation;
};

Normalized normalize(const Value& x, const std::vector<Axes>& steps, float epsilon) {
  const Value mean = mean_over(x, steps);
  const Value centred = x - mean;
  const Value variance = mean_over(centred * centred, steps);
  const Value inverse = recip(sqrt(variance + epsilon));
  return {centred * inverse, mean, variance, inverse};
}

Value by_channel(const Value& parameter, const Value& x) { return along_axis(parameter, 1, x.rank()); }

Results batch_norm_in_training(Op& op, float epsilon, float momentum) {
  const Value& x = op.input(0);
  const Normalized batch = normalize(x, {integer_range(2, x.rank()), {0}}, epsilon);
  const auto update = [&](const Value& running, const Value& now) {
    return running * momentum + reshape(now, running.shape()) * (1 - momentum);
  };
  return {batch.result * by_channel(op.input(1), x) + by_channel(op.input(2), x), update(op.input(3), batch.mean),
          update(op.input(4), batch.variance)};
}

Results batch_norm(Op& op) {
  const Value& x = op.input(0);
  const float epsilon = op.real("epsilon", kEpsilon);
  const float momentum = op.real("momentum", 0.9F);
  op.ignore("is_test");
  if (op.flag("training_mode")) return batch_norm_in_training(op, epsilon, momentum);
  const Value scale = op.input(1) / sqrt(op.input(4) + epsilon);
  const Value bias = op.input(2) - op.input(3) * scale;
  // Without `spatial`, the parameters may cover every axis after the batch.
  op.ignore("spatial");
  if (x.rank() < 2 || scale.rank() > 1) return x * scale + bias;
  return x * by_channel(scale, x) + by_channel(bias, x);
}

Results instance_norm(Op& op) {
  const Value& x = op.input(0);
  const Value result = normalize(x, {integer_range(2, x.rank())}, op.real("epsilon", kEpsilon)).result;
  return result * by_channel(op.input(1), x) + by_channel(op.input(2), x);
}

Axes trailing_axes(Op& op) {
  op.ignore("stash_type");  // everything is computed in float32
  return integer_range(op.input(0).axis(op.integer("axis", -1)), op.input(0).rank());
}

Results layer_norm(Op& op) {
  const Normalized normalized = normalize(op.input(0), {trailing_axes(op)}, op.real("epsilon", kEpsilon));
  return {normalized.result * op.input(1) + op.input_or(2, 0.0), normalized.mean, normalized.inverse_deviation};
}

Results rms_norm(Op& op) {
  const Value& x = op.input(0);
  const Value inverse = recip(sqrt(mean_over(x * x, {trailing_axes(op)}) + op.real("epsilon", kEpsilon)));
  return {x * inverse * op.input(1), inverse};
}

Results group_norm(Op& op) {
  const Value& x = op.input(0);
  const auto groups = op.required<int64_t>("num_groups");
  op.ignore("stash_type");
  if (groups < 1 || x.dim(1) % groups != 0) fail("{} channels do not divide into {} groups", x.dim(1), groups);
  const int64_t width = x.dim(1) / groups;
  // Pixels and channels are averaged apart, since they are not neighbours in channels-last order.
  const Value grouped = reshape(x, {x.dim(0), groups, width, extent_of(x.shape(), 2, x.rank())});
  const Value result = normalize(grouped, {{3}, {2}}, op.real("epsilon", kEpsilon)).result;
  // Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
  const auto parameter = [&](size_t index) {
    return reshape(op.input(index), {groups, op.input(index).size() / groups, 1});
  };
  return reshape(result * parameter(1) + parameter(2), x.shape());
}

Results mean_variance_norm(Op& op) {
  const Value& x = op.input(0);
  const Normalized normalized = normalize(x, {op.integers("axes", {0, 2, 3})}, 0);
  return (x - normalized.mean) / (sqrt(normalized.variance) + 1e-9);
}

Results lp_norm(Op& op) {
  const Value& x = op.input(0);
  const int64_t axis = op.integer("axis", -1), p = op.integer("p", 2);
  if (p != 1 && p != 2) fail("p is {}, but must be 1 or 2", p);
  const Value norm = p == 1 ? reduce(Prim::ReduceSum, abs(x), axis) : sqrt(reduce(Prim::ReduceSum, x * x, axis));
  return x * select(norm, recip(norm), 0.0);
}

Results local_response_norm(Op& op) {
  const Value& x = op.input(0);
  const auto size = op.required<int64_t>("size");
  if (size < 1) fail("the size is {}, but must be at least 1", size);
  Shape before(x.rank(), 0), after(x.rank(), 0);
  before[x.axis(1)] = std::min((size - 1) / 2, x.dim(1));
  after[1] = std::min(size / 2, x.dim(1));
  const Value squares = pad(x * x, before, after, 0);
  Value sum = 0.0;
  for (int64_t first = 0; first <= before[1] + after[1]; ++first) sum = sum + slice(squares, 1, first, x.dim(1));
  return x * power(sum * (op.real("alpha", 1e-4F) / static_cast<double>(size)) + op.real("bias", 1),
                   -op.real("beta", 0.75F));
}

constexpr auto kNormalizationOperators = std::to_array<Operator>({
    {"BatchNormalization", 5, batch_norm},
    {"InstanceNormalization", 3, instance_norm},
    {"LayerNormalization", 3, layer_norm},
    {"RMSNormalization", 2, rms_norm},
    {"GroupNormalization", 3, group_norm},
    {"MeanVarianceNormalization", 1, mean_variance_norm},
    {"LpNormalization", 1, lp_norm},
    {"LRN", 1, local_response_norm},
    {"SimplifiedLayerNormalization", 2, rms_norm, "onnxruntime's name for `RMSNormalization`"},
});

}  // namespace

OperatorFamily normalization_operators() { return {"Normalisation", kNormalizationOperators}; }

}  // namespace pimcc
