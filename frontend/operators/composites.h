// Operations that several operators are built from, in terms of the primitives.
#pragma once

#include <vector>

#include "frontend/onnx/operator.h"

namespace pimcc::ops {

/// An int64 scalar.
Value whole(int64_t number);
Value negate(const Value& x);
Value abs(const Value& x);
Value floor(const Value& x);
Value ceil(const Value& x);
Value truncate(const Value& x);
Value power(const Value& base, const Value& exponent);
/// With bounds that may be left out.
Value clip(const Value& x, const Value& lowest, const Value& highest);
/// Rounded to so many significant bits, with ties to even. x must be far from overflowing.
Value leading_bits(const Value& x, int count);
/// ONNX's Cast.
Value cast(const Value& x, DType dtype);
/// Gives a formula's result its operator's type, without rounding a floating one.
Value as_result(const Value& x, DType dtype);
/// The same for the result of an inexact formula, whose error must not cut a whole number to the one below.
Value cast_approximation(const Value& x, DType dtype);

/// Conditions are 0 or 1.
Value logical_not(const Value& condition);
Value equal(const Value& a, const Value& b);
/// 0 for a NaN, else 1.
Value is_number(const Value& x);

/// The activation function of that name, as ONNX's operators and recurrent cells have it.
Value activate(std::string_view name, const Value& x, float alpha, float beta);

/// Non-negative, sorted and without repeats.
Axes sorted_axes(const Value& x, Axes axes);
/// The axes stay, with size 1.
Value reduce_over(Prim prim, const Value& x, const Axes& axes);
/// A vector, shaped to broadcast along one axis of a tensor of that rank.
Value along_axis(const Value& vector, int64_t axis, int64_t rank);
/// 0, 1, 2, ... along one axis of x.
Value positions(const Value& x, int64_t axis);
/// The position that an index names, which counts from the end if it is negative.
Value from_start(const Value& index, int64_t extent);
Value unsqueeze(const Value& x, int64_t axis);
Value squeeze(const Value& x, int64_t axis);
std::vector<Value> split_by_sizes(const Value& x, int64_t axis, const Shape& sizes);
/// Joins values of one shape along a new axis.
Value stack(const std::vector<Value>& parts, int64_t axis);

/// A scale or a zero point for the whole tensor, or for each position along an axis, shaped to broadcast.
Value per_axis(const Value& parameter, const Value& x, int64_t axis);
/// x less a zero point, which may be left out, as real numbers.
Value centred(const Value& x, const Value& zero, int64_t axis);
/// Both refuse a scale that is known not to be finite.
Value quantize(const Value& x, const Value& scale, const Value& zero);
Value dequantize(const Value& x, const Value& scale, const Value& zero);
/// The first `count` numbers of each of `rows` rows of bytes, which hold them from their lowest bits up.
Value unpack_rows(const Value& bytes, int64_t bits, int64_t rows, int64_t count);
/// x after DynamicQuantizeLinear and back.
Value dynamically_rounded(const Value& x);

/// ONNX's LSTM with the attributes of `op`. `before_product` is applied to whatever meets the weights.
Results lstm(Op& op, Value (*before_product)(const Value&));

/// numpy's matmul, on crossbars if one side is a constant. The result has a floating type.
Value matmul(const Value& a, const Value& b);
/// Of at least one. No addition waits for all the parts before it.
Value sum_in_pairs(std::vector<Value> parts);
/// AveragePool with the attributes of `op`, but a window that `ceil_mode` lets past the pads is not shortened.
Value average_over_whole_kernel(Op& op, const Value& x);
/// ONNX's Conv without its bias, with the attributes of `op`.
Value convolve(Op& op, const Value& x, const Value& weights);

}  // namespace pimcc::ops
