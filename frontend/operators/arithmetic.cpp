#include <cmath>
#include <limits>
#include <numbers>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

/// The second operand. Before opset 7 it was aligned at an axis.
Value second(Op& op) {
  const Value& b = op.input(1);
  if (op.opset >= 7) return b;
  op.ignore("broadcast");
  const std::optional<int64_t> axis = op.find<int64_t>("axis");
  if (!axis) return b;
  Shape shape = b.shape();
  shape.resize(std::max(b.rank(), op.input(0).rank() - op.input(0).axis(*axis)), 1);
  return reshape(b, shape);
}

template <Prim kPrim>
Results unary(Op& op) {
  return as_result(elementwise(kPrim, {op.input(0)}), op.input(0).dtype());
}

template <Value (*kFunction)(const Value&)>
Results composite(Op& op) {
  return kFunction(op.input(0));
}

template <Prim kPrim>
Results binary(Op& op) {
  return elementwise(kPrim, {op.input(0), second(op)});
}

template <Prim kPrim>
Results variadic(Op& op) {
  Value result = op.input(0);
  for (size_t i = 1; i < op.inputs.size(); ++i) result = elementwise(kPrim, {result, op.input(i)});
  return result;
}

Results mean(Op& op) { return variadic<Prim::Add>(op)[0] / static_cast<double>(op.inputs.size()); }

/// Rounds towards zero, and exactly for constants of any size.
Value integer_quotient(const Value& a, const Value& b) {
  if (!a.is_known() || !b.is_known() || is_float(b.dtype())) return cast(a / b, a.dtype());
  Tensor result = broadcast(a, (a + b).shape()).tensor();
  const Value divisors = broadcast(b, result.shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t divisor = divisors.tensor().ints[i];
    if (divisor == 0 || (divisor == -1 && result.ints[i] == INT64_MIN))
      fail("it divides {} by {}", result.ints[i], divisor);
    result.ints[i] /= divisor;
  }
  return Value(std::move(result));
}

Results divide(Op& op) {
  const Value& a = op.input(0);
  return is_float(a.dtype()) ? a / second(op) : integer_quotient(a, second(op));
}

/// a less the nearest multiple of b. Dekker's product recovers what rounding the multiple loses.
Value nearest_remainder(const Value& a, const Value& b) {
  constexpr int kHalfOfTheBits = 12;
  const Value quotient = round(a / b), multiple = quotient * b;
  const Value q_high = leading_bits(quotient, kHalfOfTheBits), q_low = quotient - q_high;
  const Value b_high = leading_bits(b, kHalfOfTheBits), b_low = b - b_high;
  const Value lost = q_high * b_high - multiple + q_high * b_low + q_low * b_high + q_low * b_low;
  return a - multiple - lost;
}

/// C's fmod. Each of the two steps removes 24 bits of the quotient.
Value real_remainder(const Value& a, const Value& b) {
  const Value dividend = abs(a), divisor = abs(b);
  const Value rest = nearest_remainder(nearest_remainder(dividend, divisor), divisor);
  const Value magnitude = rest + less(rest, 0.0) * divisor;
  return select(less(dividend, divisor), a, select(less(a, 0.0), negate(magnitude), magnitude));
}

Results modulo(Op& op) {
  const Value &a = op.input(0), &b = op.input(1);
  const Value remainder = is_float(a.dtype()) ? real_remainder(a, b) : a - integer_quotient(a, b) * b;
  if (op.flag("fmod")) return remainder;
  const Value zero = scalar(0, a.dtype());
  const Value has_other_sign = select(less(b, zero), less(zero, remainder), less(remainder, zero));
  return relabel(remainder + select(has_other_sign, b, zero), a.dtype());
}

Results raise(Op& op) { return cast_approximation(power(op.input(0), second(op)), op.input(0).dtype()); }

Results sign(Op& op) {
  const Value& x = op.input(0);
  return make_node(Prim::Sub, x.type(), {less(0.0, x), less(x, 0.0)});
}

Value at_most(const Value& a, const Value& b) { return logical_not(less(b, a)) * is_number(a) * is_number(b); }

Results is_infinite(Op& op) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const Value& x = op.input(0);
  return less(kLargest, x) * scalar(op.flag("detect_positive", true) ? 1 : 0, DType::Bool) +
         less(x, -kLargest) * scalar(op.flag("detect_negative", true) ? 1 : 0, DType::Bool);
}

Value cast_input(Op& op, DType dtype) {
  op.ignore("saturate");  // both only for 8-bit floats
  op.ignore("round_mode");
  return cast(op.input(0), dtype);
}

Value polynomial(const Value& x, std::initializer_list<double> coefficients_from_highest) {
  Value result;
  for (const double coefficient : coefficients_from_highest)
    result = result ? result * x + coefficient : Value(coefficient);
  return result;
}

/// sin(x + turns * 2 pi), by Taylor's series on a quarter turn.
Value sine(const Value& x, double turns) {
  constexpr double kTurn = 2 * std::numbers::pi;
  constexpr double kTurnHigh = 6.28125;  // few bits, so that its multiples are exact
  const Value full_turns = round(x * (1 / kTurn) + turns);
  const Value angle = x - full_turns * kTurnHigh - full_turns * (kTurn - kTurnHigh) + turns * kTurn;
  const Value folded = max(min(angle, kTurn / 2 - angle), -kTurn / 2 - angle);
  return folded * polynomial(folded * folded, {-1 / 39916800.0, 1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0, 1});
}

/// Halves the angle twice, which leaves little for the series.
Value arc_tangent(const Value& x) {
  Value t = clip(x, -1e9, 1e9);
  for (int i = 0; i < 2; ++i) t = t / (sqrt(t * t + 1.0) + 1.0);
  return t * polynomial(t * t, {4 / 13.0, -4 / 11.0, 4 / 9.0, -4 / 7.0, 4 / 5.0, -4 / 3.0, 4});
}

Value arc_sine(const Value& x) { return arc_tangent(x / (sqrt(1.0 - x * x) + 1.0)) * 2.0; }

/// Constants use the C library's function; run-time values its expansion.
Results transcendental(Op& op, double (*exact)(double), Value (*expand)(const Value&)) {
  const Value& x = op.input(0);
  if (!x.is_known() || !is_float(x.dtype())) return expand(x);
  Tensor result = x.tensor();
  for (float& element : result.floats) element = static_cast<float>(exact(element));
  return Value(std::move(result));
}

Results sin(Op& op) {
  return transcendental(op, std::sin, [](const Value& x) { return sine(x, 0); });
}
Results cos(Op& op) {
  return transcendental(op, std::cos, [](const Value& x) { return sine(x, 0.25); });
}
Results tan(Op& op) {
  return transcendental(op, std::tan, [](const Value& x) { return sine(x, 0) / sine(x, 0.25); });
}
Results acos(Op& op) {
  return transcendental(op, std::acos, [](const Value& x) { return std::numbers::pi / 2 - arc_sine(x); });
}
Value sinh(const Value& x) { return (exp(x) - exp(negate(x))) * 0.5; }
Value cosh(const Value& x) { return (exp(x) + exp(negate(x))) * 0.5; }
Value asinh(const Value& x) { return log(abs(x) + sqrt(x * x + 1.0)) * select(less(x, 0.0), -1.0, 1.0); }
Value acosh(const Value& x) { return log(x + sqrt(x * x - 1.0)); }
Value atanh(const Value& x) { return log((1.0 + x) / (1.0 - x)) * 0.5; }

constexpr std::string_view kSeries = "run-time values go through a polynomial";
constexpr std::string_view kNoWrap = "run-time integers of 8 bits or more do not wrap";

constexpr auto kArithmeticOperators = std::to_array<Operator>({
    {"Add", 2, binary<Prim::Add>},
    {"Sub", 2, binary<Prim::Sub>},
    {"Mul", 2, binary<Prim::Mul>},
    {"Div", 2, divide},
    {"Mod", 2, modulo},
    {"Pow", 2, raise},
    {"Min", kAnyNumber, variadic<Prim::Min>},
    {"Max", kAnyNumber, variadic<Prim::Max>},
    {"Sum", kAnyNumber, variadic<Prim::Add>},
    {"Mean", kAnyNumber, mean},
    {"Neg", 1, composite<negate>},
    {"Abs", 1, composite<ops::abs>},
    {"Sign", 1, sign},
    {"Reciprocal", 1, unary<Prim::Recip>},
    {"Sqrt", 1, unary<Prim::Sqrt>},
    {"Exp", 1, unary<Prim::Exp>},
    {"Log", 1, unary<Prim::Log>},
    {"Erf", 1, unary<Prim::Erf>},
    {"Round", 1, unary<Prim::Round>},
    {"Floor", 1, composite<ops::floor>},
    {"Ceil", 1, composite<ops::ceil>},
    {"Sinh", 1, composite<sinh>},
    {"Cosh", 1, composite<cosh>},
    {"Asinh", 1, composite<asinh>},
    {"Acosh", 1, composite<acosh>},
    {"Atanh", 1, composite<atanh>},
    {"Less", 2, binary<Prim::Less>},
    {"Greater", 2, [](Op& op) -> Results { return less(second(op), op.input(0)); }},
    {"LessOrEqual", 2, [](Op& op) -> Results { return at_most(op.input(0), op.input(1)); }},
    {"GreaterOrEqual", 2, [](Op& op) -> Results { return at_most(op.input(1), op.input(0)); }},
    {"Equal", 2, [](Op& op) -> Results { return equal(op.input(0), second(op)); }},
    {"IsNaN", 1, [](Op& op) -> Results { return broadcast(logical_not(is_number(op.input(0))), op.input(0).shape()); }},
    {"IsInf", 1, is_infinite},
    {"Not", 1, composite<logical_not>},
    {"And", 2, binary<Prim::Mul>},
    {"Or", 2, binary<Prim::Max>},
    {"Xor", 2, [](Op& op) -> Results { return logical_not(equal(op.input(0), second(op))); }},
    {"Where", 3, [](Op& op) -> Results { return select(op.input(0), op.input(1), op.input(2)); }},
    {"Sin", 1, sin, kSeries},
    {"Cos", 1, cos, kSeries},
    {"Tan", 1, tan, kSeries},
    {"Asin", 1, [](Op& op) { return transcendental(op, std::asin, arc_sine); }, kSeries},
    {"Acos", 1, acos, kSeries},
    {"Atan", 1, [](Op& op) { return transcendental(op, std::atan, arc_tangent); }, kSeries},
    {"Cast", 1, [](Op& op) -> Results { return cast_input(op, dtype_of_onnx(op.required<int64_t>("to"))); }, kNoWrap},
    {"CastLike", 2, [](Op& op) -> Results { return cast_input(op, op.input(1).dtype()); }, kNoWrap},
});

}  // namespace

OperatorFamily arithmetic_operators() { return {"Arithmetic, comparisons and logic", kArithmeticOperators}; }

}  // namespace pimcc
