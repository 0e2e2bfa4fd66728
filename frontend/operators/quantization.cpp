#include <algorithm>
#include <bit>
#include <cmath>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

/// A scale or a zero point for the tensor, an axis or its blocks, as the node's attributes say, shaped to broadcast.
Value spread(Op& op, const Value& parameter) {
  const Value& x = op.input(0);
  const int64_t axis = op.integer("axis", 1), block = op.integer("block_size", 0);
  if (block <= 0 || parameter.size() == 1) return per_axis(parameter, x, axis);
  Axes blocks = integer_range(0, x.dim(axis));
  for (int64_t& index : blocks) index /= block;
  return take(parameter, axis, blocks);
}

/// With another, codes would stand for NaN, which no integer can hold.
void require_finite(const Value& scale) {
  if (!scale.is_known()) return;
  for (const float number : scale.tensor().floats) {
    if (!std::isfinite(number))
      fail("its scale is {}, as when the calibration data overflow; quantise the model again",
           std::isnan(number) ? "NaN" : "infinite");
  }
}

/// 0 for a type that is too wide to hold a quantised weight.
int32_t level_bits(DType dtype) {
  constexpr int64_t kMostLevels = 1 << 16;
  if (is_float(dtype)) return 0;
  const auto [lowest, highest] = dtype_range(dtype);
  return highest < kMostLevels ? static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(highest - lowest))) : 0;
}

Results quantize_linear(Op& op) {
  op.ignore("saturate");   // only for 8-bit floats
  op.ignore("precision");  // of the division, which is always in float32
  const int64_t wanted = op.integer("output_dtype", 0);
  const Value zero = op.input_or(2, scalar(0, wanted == 0 ? DType::U8 : dtype_of_onnx(wanted)));
  return quantize(op.input(0), spread(op, op.input(1)), spread(op, zero));
}

Results dequantize_linear(Op& op) {
  const Value& x = op.input(0);
  const Value result = dequantize(x, spread(op, op.input(1)), spread(op, op.input_or(2, scalar(0, x.dtype()))));
  const int64_t wanted = op.integer("output_dtype", 0);
  const auto block = static_cast<int32_t>(std::clamp<int64_t>(op.integer("block_size", 0), 0, INT32_MAX));
  return as_quantised(wanted == 0 ? result : relabel(result, dtype_of_onnx(wanted)), {level_bits(x.dtype()), block});
}

/// The levels, the scale and the zero point.
Results quantize_dynamically(const Value& x) {
  const auto largest = [&](const Value& y) {
    return relu(reshape(reduce_over(Prim::ReduceMax, y, integer_range(0, y.rank())), {}));
  };
  const Value below = largest(negate(x));
  const Value range = largest(x) + below;
  const Value scale = select(range, range / 255.0, 1.0);
  const Value zero = quantize(below, scale, scalar(0, DType::U8));
  return {quantize(x, scale, zero), scale, zero};
}

/// Input `index` less the zero point in input `zero`, as real numbers.
Value centred(const Op& op, size_t index, size_t zero, int64_t axis) {
  return ops::centred(op.input(index), op.input_or(zero, {}), axis);
}

Results matmul_integer(Op& op) { return relabel(matmul(centred(op, 0, 2, -2), centred(op, 1, 3, -1)), DType::I32); }

Results conv_integer(Op& op) { return relabel(convolve(op, centred(op, 0, 2, 1), centred(op, 1, 3, 0)), DType::I32); }

/// Rounds exact integer sums to the output's levels. The scales and zero points are inputs 1, 4, 6 and 7.
Value requantize(const Op& op, const Value& sums, int64_t row_axis, int64_t column_axis) {
  for (const size_t scale : {1, 4, 6}) require_finite(op.input(scale));
  const Value factor = per_axis(op.input(1), sums, row_axis) * per_axis(op.input(4), sums, column_axis) /
                       per_axis(op.input(6), sums, row_axis);
  return quantize(sums * factor, 1.0, per_axis(op.input(7), sums, row_axis));
}

Results qlinear_matmul(Op& op) { return requantize(op, matmul(centred(op, 0, 2, -2), centred(op, 3, 5, -1)), -2, -1); }

Results qlinear_conv(Op& op) {
  const Value sums = convolve(op, centred(op, 0, 2, 1), centred(op, 3, 5, 0));
  return requantize(op, sums + per_axis(op.input_or(8, 0.0), sums, 1), 1, 1);
}

constexpr std::string_view kGranularity = "by tensor, axis or block; integers of 2 bits or more";
constexpr std::string_view kSums = "sums are exact up to 2^24";

constexpr auto kQuantizationOperators = std::to_array<Operator>({
    {"QuantizeLinear", 3, quantize_linear, kGranularity},
    {"DequantizeLinear", 3, dequantize_linear, kGranularity},
    {"DynamicQuantizeLinear", 1, [](Op& op) { return quantize_dynamically(op.input(0)); }},
    {"MatMulInteger", 4, matmul_integer, kSums},
    {"ConvInteger", 4, conv_integer, kSums},
    {"QLinearMatMul", 8, qlinear_matmul, kSums},
    {"QLinearConv", 9, qlinear_conv, kSums},
});

}  // namespace

Value ops::per_axis(const Value& parameter, const Value& x, int64_t axis) {
  if (parameter.size() == 1) return reshape(parameter, {});
  return parameter.rank() == 1 ? along_axis(parameter, x.axis(axis), x.rank()) : parameter;
}

Value ops::centred(const Value& x, const Value& zero, int64_t axis) {
  return as_quantised(relabel(x, DType::F32) - (zero ? per_axis(zero, x, axis) : Value(0.0)), {level_bits(x.dtype())});
}

Value ops::quantize(const Value& x, const Value& scale, const Value& zero) {
  require_finite(scale);
  return elementwise(Prim::Quantize, {x, scale, zero});
}

Value ops::dequantize(const Value& x, const Value& scale, const Value& zero) {
  require_finite(scale);
  return elementwise(Prim::Dequantize, {x, scale, zero});
}

Value ops::dynamically_rounded(const Value& x) { return elementwise(Prim::Dequantize, quantize_dynamically(x)); }

OperatorFamily quantization_operators() { return {"Quantisation", kQuantizationOperators}; }

}  // namespace pimcc
