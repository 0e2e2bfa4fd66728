#include "ir/graph/ops.h"

#include <algorithm>

#include "ir/base/arithmetic.h"
#include "ir/graph/evaluate.h"

namespace pimcc::ops {
namespace {

DType real_dtype(const Value& x) { return is_float(x.dtype()) ? x.dtype() : DType::F32; }

DType elementwise_dtype(Prim prim, const std::vector<Value>& operands) {
  if (prim == Prim::Less) return DType::Bool;
  if (prim == Prim::Quantize) return operands.back().dtype();
  if (prim == Prim::Dequantize) return real_dtype(operands.at(1));
  // Constants such as 0.5 take the floating type of the run-time operand, and make an integer one float32.
  const Value* leader = nullptr;
  const auto precedence = [](const Value& x) { return (is_float(x.dtype()) ? 2 : 0) + (x.is_constant() ? 0 : 1); };
  for (size_t i = prim == Prim::Select ? 1 : 0; i < operands.size(); ++i) {
    if (leader == nullptr || precedence(operands[i]) > precedence(*leader)) leader = &operands[i];
  }
  if (leader == nullptr) fail("an operand is missing");
  return prim_info(prim).real_result ? real_dtype(*leader) : leader->dtype();
}

bool is_all(const Value& x, double number) {
  if (!x.is_known()) return false;
  for (int64_t i = 0; i < x.tensor().size(); ++i) {
    if (x.tensor().at(i) != number) return false;
  }
  return true;
}

bool is_integer_arithmetic(Prim prim) { return prim == Prim::Add || prim == Prim::Sub || prim == Prim::Mul; }

/// The operand that the operation leaves as it is, if there is one.
const Value* unchanged_operand(Prim prim, const std::vector<Value>& operands) {
  if ((!is_integer_arithmetic(prim) && prim != Prim::Div) || operands.size() != 2) return nullptr;
  const double neutral = prim == Prim::Add || prim == Prim::Sub ? 0 : 1;
  if (is_all(operands[1], neutral)) return &operands[0];
  return (prim == Prim::Add || prim == Prim::Mul) && is_all(operands[0], neutral) ? &operands[1] : nullptr;
}

/// A comparison or a bound survives the rounding of a huge constant, but arithmetic would be silently wrong.
void refuse_inexact_integers(Prim prim, const std::vector<Value>& operands) {
  if (!is_integer_arithmetic(prim) || operands.size() != 2) return;
  if (operands[0].is_constant() == operands[1].is_constant()) return;
  const Value& constant = operands[operands[0].is_constant() ? 0 : 1];
  if (!constant.is_known()) return;
  for (const int64_t number : constant.tensor().ints) {
    if (static_cast<long double>(static_cast<float>(number)) != static_cast<long double>(number))
      fail("it computes with the integer {}, but the chip's integers are exact only up to 2^24", number);
  }
}

Value retype(const Value& x, Type type) {
  Value source = x;
  if (x && !x.is_constant()) {
    const Node& producer = x.builder()->graph()[x.id()];
    if (producer.prim == Prim::Reshape) source = x.builder()->value(producer.operands[0]);
  }
  for (const Value& same : {x, source}) {
    if (same && same.dtype() == type.dtype && same.shape() == type.shape) return same;
  }
  return make_node(Prim::Reshape, std::move(type), {source});
}

}  // namespace

Value integers(std::vector<int64_t> values) {
  Shape shape{std::ssize(values)};
  return Value(Tensor{DType::I64, std::move(shape), {}, std::move(values)});
}

Value floats(std::vector<float> values, Shape shape) {
  return Value(Tensor{DType::F32, std::move(shape), std::move(values)});
}

Value scalar(double value, DType dtype) { return Value(convert(Value(value).tensor(), dtype)); }

Value windowed(Prim prim, const Value& x, const Value& weights, const Window& window, std::array<int64_t, 2> size) {
  if (prim == Prim::Conv) {
    return make_node(prim, {real_dtype(x), {x.dim(0), size[0], size[1], weights.dim(3)}}, {x, weights}, window);
  }
  return make_node(prim, {x.dtype(), {x.dim(0), size[0], size[1], x.dim(3)}}, {x}, window);
}

Value dense(const Value& x, const Value& weights) {
  Shape shape = x.shape();
  shape[x.axis(-1)] = weights.dim(1);
  return make_node(Prim::Dense, {real_dtype(x), std::move(shape)}, {x, weights});
}

Value dot(const Value& a, const Value& b) {
  return make_node(Prim::Dot, {real_dtype(a), {a.dim(0), a.dim(1), b.dim(1)}}, {a, b});
}

Value attention(const Value& queries, const Value& keys, const Value& values, const Value& bias, Attending attending) {
  Type type{real_dtype(queries), {queries.dim(0), queries.dim(1), queries.dim(2), values.dim(2)}};
  return make_node(Prim::Attention, std::move(type), {queries, keys, values, bias}, attending);
}

Value reduce(Prim prim, const Value& x, int64_t axis) {
  if (x.dim(axis) == 1) return x;
  Shape shape = x.shape();
  shape[x.axis(axis)] = 1;
  return make_node(prim, {prim == Prim::ReduceMean ? real_dtype(x) : x.dtype(), std::move(shape)}, {x},
                   Axis{x.axis(axis)});
}

Value softmax(const Value& x) { return make_node(Prim::Softmax, {real_dtype(x), x.shape()}, {x}); }

Value elementwise(Prim prim, const std::vector<Value>& operands) {
  Type type{elementwise_dtype(prim, operands)};
  // make_node reports shapes that do not broadcast.
  bool broadcasts = true;
  for (const Value& operand : operands) {
    const std::optional<Shape> both = broadcast_shapes(type.shape, operand.shape());
    broadcasts = broadcasts && both;
    if (both) type.shape = *both;
  }
  if (!is_float(type.dtype)) refuse_inexact_integers(prim, operands);
  const Value* unchanged = unchanged_operand(prim, operands);
  if (broadcasts && unchanged != nullptr && unchanged->shape() == type.shape) return relabel(*unchanged, type.dtype);
  return make_node(prim, std::move(type), operands);
}

Value reshape(const Value& x, Shape shape) { return retype(x, {x.dtype(), std::move(shape)}); }

Value relabel(const Value& x, DType dtype) { return retype(x, {dtype, x.shape()}); }

Value as_quantised(const Value& x, Quantised levels) {
  if (!x.is_constant() || x.rank() < 2) return x;
  Tensor marked = x.data();
  marked.quantised = levels;
  return Value(std::move(marked));
}

Value transpose(const Value& x, const Axes& order) {
  if (!is_order_of_axes(order, x.shape().size())) fail("the order must name each of the {} axes once", x.rank());
  if (std::is_sorted(order.begin(), order.end())) return x;
  return make_node(Prim::Transpose, {x.dtype(), permuted(x.shape(), order)}, {x}, Permutation{order});
}

Value slice(const Value& x, Strided strided, Shape shape) {
  for (size_t axis = 0; axis < std::min(shape.size(), strided.steps.size()); ++axis) {
    if (shape[axis] <= 1) strided.steps[axis] = 1;
  }
  if (shape == x.shape() && strided == Strided{Shape(x.rank(), 0), Shape(x.rank(), 1)}) return x;
  return make_node(Prim::Slice, {x.dtype(), std::move(shape)}, {x}, std::move(strided));
}

Value slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  axis = x.axis(axis);
  Strided strided{Shape(x.rank(), 0), Shape(x.rank(), 1)};
  Shape shape = x.shape();
  strided.starts[axis] = start;
  strided.steps[axis] = step;
  shape[axis] = count;
  return slice(x, std::move(strided), std::move(shape));
}

Value concat(const std::vector<Value>& parts, int64_t axis) {
  if (parts.empty()) fail("there is nothing to join");
  std::vector<Value> kept;
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(kept), [](const Value& x) { return x.size() > 0; });
  if (kept.empty()) kept = parts;
  axis = kept[0].axis(axis);
  if (kept.size() == 1) return kept[0];
  Type type{elementwise_dtype(Prim::Add, kept), kept[0].shape()};
  for (size_t i = 1; i < kept.size(); ++i) type.shape[axis] += kept[i].dim(axis);
  return make_node(Prim::Concat, std::move(type), kept, Axis{axis});
}

Value pad(const Value& x, const std::vector<int64_t>& before, const std::vector<int64_t>& after, float value) {
  Shape shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = checked_add(shape[axis], checked_add(before.at(axis), after.at(axis)));
  }
  if (shape == x.shape()) return x;
  return make_node(Prim::Pad, {x.dtype(), std::move(shape)}, {x}, Padding{before, value});
}

Value broadcast(const Value& x, const Shape& shape) {
  if (with_rank(x.shape(), shape.size()) == shape) return reshape(x, shape);
  return make_node(Prim::Broadcast, {x.dtype(), shape}, {x});
}

Value take(const Value& x, int64_t axis, std::vector<int64_t> indices) {
  axis = x.axis(axis);
  const int64_t extent = x.dim(axis);
  for (int64_t& index : indices) {
    if (index < -extent || index >= extent) fail("the index {} is outside an axis of {} elements", index, extent);
    if (index < 0) index += extent;
  }
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step != 0 && std::adjacent_find(indices.begin(), indices.end(), uneven) == indices.end()) {
    return slice(x, axis, indices.empty() ? 0 : indices[0], std::ssize(indices), step);
  }
  Shape shape = x.shape();
  shape[axis] = std::ssize(indices);
  return make_node(Prim::Take, {x.dtype(), std::move(shape)}, {x}, Picks{axis, std::move(indices)});
}

Value gather(const Value& table, const Value& indices) {
  Shape shape = indices.shape();
  shape.insert(shape.end(), table.shape().begin() + table.axis(0) + 1, table.shape().end());
  if (indices.is_known()) return reshape(take(table, 0, convert(indices.tensor(), DType::I64).ints), shape);
  return make_node(Prim::Gather, {table.dtype(), std::move(shape)}, {table, indices});
}

Value move_axis(const Value& x, int64_t from, int64_t to) {
  Axes order = integer_range(0, x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

}  // namespace pimcc::ops
