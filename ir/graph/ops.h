// The primitives as functions of values, which infer the result's type. Constants fold, and what would change
// nothing adds no node. Axes may be negative.
#pragma once

#include <array>
#include <vector>

#include "ir/graph/builder.h"
#include "ir/graph/shapes.h"

namespace pimcc::ops {

Value integers(std::vector<int64_t> values);
Value floats(std::vector<float> values, Shape shape);
/// A scalar of the given type.
Value scalar(double value, DType dtype);

/// Conv, MaxPool or SumPool, with the result's height and width. Only Conv has weights.
Value windowed(Prim prim, const Value& x, const Value& weights, const Window& window, std::array<int64_t, 2> size);
Value dense(const Value& x, const Value& weights);
Value dot(const Value& a, const Value& b);
Value attention(const Value& queries, const Value& keys, const Value& values, const Value& bias, Attending attending);
Value reduce(Prim prim, const Value& x, int64_t axis);
Value softmax(const Value& x);

/// Also for Quantize, whose result has the zero point's type, and Dequantize.
Value elementwise(Prim prim, const std::vector<Value>& operands);
inline Value relu(const Value& x) { return elementwise(Prim::Relu, {x}); }
inline Value tanh(const Value& x) { return elementwise(Prim::Tanh, {x}); }
inline Value sigmoid(const Value& x) { return elementwise(Prim::Sigmoid, {x}); }
inline Value exp(const Value& x) { return elementwise(Prim::Exp, {x}); }
inline Value log(const Value& x) { return elementwise(Prim::Log, {x}); }
inline Value recip(const Value& x) { return elementwise(Prim::Recip, {x}); }
inline Value sqrt(const Value& x) { return elementwise(Prim::Sqrt, {x}); }
inline Value erf(const Value& x) { return elementwise(Prim::Erf, {x}); }
inline Value round(const Value& x) { return elementwise(Prim::Round, {x}); }
inline Value max(const Value& a, const Value& b) { return elementwise(Prim::Max, {a, b}); }
inline Value min(const Value& a, const Value& b) { return elementwise(Prim::Min, {a, b}); }
inline Value less(const Value& a, const Value& b) { return elementwise(Prim::Less, {a, b}); }
inline Value select(const Value& condition, const Value& then, const Value& otherwise) {
  return elementwise(Prim::Select, {condition, then, otherwise});
}

Value reshape(const Value& x, Shape shape);
/// The same values under another element type, which must be able to hold them.
Value relabel(const Value& x, DType dtype);
/// Marks a constant as the weights of a quantised model. Any other value stays as it is.
Value as_quantised(const Value& x, Quantised levels);
Value transpose(const Value& x, const Axes& order);
Value slice(const Value& x, Strided strided, Shape shape);
Value slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Value concat(const std::vector<Value>& parts, int64_t axis);
Value pad(const Value& x, const std::vector<int64_t>& before, const std::vector<int64_t>& after, float value);
Value broadcast(const Value& x, const Shape& shape);
/// A slice if the indices are evenly spaced.
Value take(const Value& x, int64_t axis, std::vector<int64_t> indices);
Value gather(const Value& table, const Value& indices);

/// Takes the axis `from` out, and puts it back so that it is the axis `to`.
Value move_axis(const Value& x, int64_t from, int64_t to);

}  // namespace pimcc::ops

namespace pimcc {

inline Value operator+(const Value& a, const Value& b) { return ops::elementwise(Prim::Add, {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return ops::elementwise(Prim::Sub, {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return ops::elementwise(Prim::Mul, {a, b}); }
/// Never an integer division.
inline Value operator/(const Value& a, const Value& b) { return ops::elementwise(Prim::Div, {a, b}); }

}  // namespace pimcc
