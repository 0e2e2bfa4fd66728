#include "frontend/operators/composites.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/graph/evaluate.h"

namespace pimcc::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::optional<double> as_scalar(const Value& x) {
  if (!x.is_known() || x.size() != 1) return std::nullopt;
  return x.tensor().at(0);
}

Value whole_power(Value base, int64_t exponent) {
  Value result;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = result ? result * base : base;
    if (exponent > 1) base = base * base;
  }
  return result ? result : broadcast(scalar(1, base.dtype()), base.shape());
}

Value constant_power(const Value& base, const Value& exponent) {
  const Shape shape = (base + exponent).shape();
  const Value a = broadcast(base, shape), b = broadcast(exponent, shape);
  Tensor result = Tensor::zeros(DType::F32, shape);
  for (int64_t i = 0; i < result.size(); ++i)
    result.floats[i] = static_cast<float>(std::pow(a.tensor().at(i), b.tensor().at(i)));
  return Value(std::move(result));
}

Value wrap_constant(Tensor tensor) {
  const auto [lowest, highest] = dtype_range(tensor.dtype);
  if (highest == INT64_MAX) return Value(std::move(tensor));
  for (int64_t& element : tensor.ints) {
    element &= highest - lowest;
    if (element > highest) element -= highest - lowest + 1;
  }
  return Value(std::move(tensor));
}

/// Run-time integers wrap only in types of less than a byte, which nearly any cast overflows.
Value wrap_if_narrow(const Value& x, DType dtype) {
  const auto [lowest, highest] = dtype_range(dtype);
  if (highest >= INT8_MAX) return x;
  const auto period = static_cast<double>(highest - lowest + 1);
  return x - floor((x - static_cast<double>(lowest)) * (1 / period)) * period;
}

Value round_to_bfloat16(const Value& x) {
  constexpr int kSignificantBits = 8;
  const Value magnitude = abs(x);
  // Large numbers are scaled down meanwhile, so that they do not overflow.
  const Value factor = select(less(1.0, magnitude), 0x1p-32, 1.0);
  return select(less(magnitude, kInfinity), leading_bits(x * factor, kSignificantBits) / factor, x);
}

}  // namespace

Value leading_bits(const Value& x, int count) {
  // Veltkamp's splitting.
  const Value spread = x * (std::ldexp(1.0, std::numeric_limits<float>::digits - count) + 1);
  return spread - (spread - x);
}

Value whole(int64_t number) { return reshape(integers({number}), {}); }

Value negate(const Value& x) { return x * scalar(-1, x.dtype()); }

Value abs(const Value& x) { return max(x, negate(x)); }

Value floor(const Value& x) {
  if (!is_float(x.dtype())) return x;
  const Value nearest = round(x);
  return nearest - less(x, nearest);
}

Value ceil(const Value& x) {
  if (!is_float(x.dtype())) return x;
  const Value nearest = round(x);
  return nearest + less(nearest, x);
}

Value truncate(const Value& x) { return is_float(x.dtype()) ? select(less(x, 0.0), ceil(x), floor(x)) : x; }

Value power(const Value& base, const Value& exponent) {
  constexpr double kLargestUnrolled = 1024;
  if (const std::optional<double> y = as_scalar(exponent)) {
    const Value x = reshape(base, with_rank(base.shape(), exponent.rank()));
    if (*y == std::trunc(*y) && std::abs(*y) <= kLargestUnrolled) {
      const Value product = whole_power(x, static_cast<int64_t>(std::abs(*y)));
      return *y < 0 ? recip(product) : product;
    }
    if (std::abs(*y) == 0.5) return *y < 0 ? recip(sqrt(x)) : sqrt(x);
    if (*y != std::trunc(*y) && !x.is_known()) return exp(log(x) * *y);
  }
  if (base.is_known() && exponent.is_known()) return constant_power(base, exponent);

  const Value y = relabel(exponent, DType::F32);
  const Value magnitude = exp(log(abs(base)) * y);
  const Value is_odd = less(0.0, abs(y - round(y * 0.5) * 2.0));
  const Value sign = select(less(0.0, abs(y - round(y))), std::nan(""), 1.0 - is_odd * 2.0);
  return select(y, magnitude * select(less(base, 0.0), sign, 1.0), 1.0);
}

Value clip(const Value& x, const Value& lowest, const Value& highest) {
  constexpr double kUnbounded = std::numeric_limits<float>::max();
  Value result = x;
  if (lowest && as_scalar(lowest).value_or(0) > -kUnbounded)
    result = as_scalar(lowest) == 0.0 ? relu(x) : max(x, lowest);
  if (highest && as_scalar(highest).value_or(0) < kUnbounded) result = min(result, highest);
  return result;
}

Value cast(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (dtype == DType::BF16) return relabel(round_to_bfloat16(relabel(x, DType::F32)), dtype);
  if (is_float(dtype)) return relabel(x, dtype);
  if (dtype == DType::Bool) return relabel(select(x, scalar(1, dtype), scalar(0, dtype)), dtype);
  if (x.is_known()) return wrap_constant(convert(x.tensor(), dtype));
  return relabel(wrap_if_narrow(truncate(x), dtype), dtype);
}

Value as_result(const Value& x, DType dtype) { return is_float(dtype) ? relabel(x, dtype) : cast(x, dtype); }

Value cast_approximation(const Value& x, DType dtype) {
  if (is_float(dtype) || !is_float(x.dtype())) return relabel(x, dtype);
  const Value nearest = round(x);
  return relabel(select(less(abs(x - nearest), abs(x) * 1e-5), nearest, truncate(x)), dtype);
}

Value logical_not(const Value& condition) { return scalar(1, DType::Bool) - condition; }

Value is_number(const Value& x) {
  if (!is_float(x.dtype())) return scalar(1, DType::Bool);
  return max(less(x, kInfinity), less(-kInfinity, x));
}

Value equal(const Value& a, const Value& b) {
  return logical_not(less(a, b) + less(b, a)) * is_number(a) * is_number(b);
}

Value from_start(const Value& index, int64_t extent) { return index + less(index, whole(0)) * whole(extent); }

Value sum_in_pairs(std::vector<Value> parts) {
  for (size_t next = 0; next + 1 < parts.size(); next += 2) parts.push_back(parts[next] + parts[next + 1]);
  return parts.back();
}

Axes sorted_axes(const Value& x, Axes axes) {
  for (int64_t& axis : axes) axis = x.axis(axis);
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Value reduce_over(Prim prim, const Value& x, const Axes& axes) {
  const Axes sorted = sorted_axes(x, axes);
  Value result = x;
  for (size_t end = sorted.size(); end > 0;) {
    size_t begin = end - 1;
    while (begin > 0 && sorted[begin - 1] + 1 == sorted[begin]) --begin;
    // Neighbouring axes are reduced as one.
    const int64_t first = sorted[begin], last = sorted[end - 1];
    Shape merged = result.shape(), kept = result.shape();
    merged[first] = extent_of(merged, first, last + 1);
    merged.erase(merged.begin() + first + 1, merged.begin() + last + 1);
    std::fill(kept.begin() + first, kept.begin() + last + 1, 1);
    result = reshape(reduce(prim, reshape(result, merged), first), kept);
    end = begin;
  }
  return result;
}

Value along_axis(const Value& vector, int64_t axis, int64_t rank) {
  if (axis >= rank) fail("a tensor of {} axes has no axis {}", rank, axis);
  Shape shape(rank - axis, 1);
  shape[0] = vector.size();
  return reshape(vector, shape);
}

Value positions(const Value& x, int64_t axis) {
  return along_axis(integers(integer_range(0, x.dim(axis))), x.axis(axis), x.rank());
}

Value unsqueeze(const Value& x, int64_t axis) {
  if (axis < -x.rank() - 1 || axis > x.rank())
    fail("a new axis {} does not fit the shape {}", axis, format_shape(x.shape()));
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, shape);
}

Value squeeze(const Value& x, int64_t axis) {
  if (x.dim(axis) != 1) fail("axis {} of the shape {} is not of size 1", axis, format_shape(x.shape()));
  Shape shape = x.shape();
  shape.erase(shape.begin() + x.axis(axis));
  return reshape(x, shape);
}

std::vector<Value> split_by_sizes(const Value& x, int64_t axis, const Shape& sizes) {
  std::vector<Value> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  if (start != x.dim(axis)) fail("the sizes {} do not split {} elements", format_shape(sizes), x.dim(axis));
  return parts;
}

Value stack(const std::vector<Value>& parts, int64_t axis) {
  std::vector<Value> widened;
  widened.reserve(parts.size());
  for (const Value& part : parts) widened.push_back(unsqueeze(part, axis));
  return concat(widened, axis);
}

}  // namespace pimcc::ops
