#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "frontend/operators/composites.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

using namespace ops;

Results constant(Op& op) {
  if (const auto value = op.find<float>("value_float")) return Value(*value);
  if (const auto value = op.find<int64_t>("value_int")) return whole(*value);
  if (const auto values = op.find<std::vector<float>>("value_floats")) return floats(*values, {std::ssize(*values)});
  if (const auto values = op.find<std::vector<int64_t>>("value_ints")) return integers(*values);
  if (!op.attributes.contains("value"))
    fail("it has no value of a supported kind; export the model with dense tensors of numbers");
  return Value(op.required<OnnxTensor>("value").load());
}

Results constant_of_shape(Op& op) {
  const std::optional<OnnxTensor> value = op.find<OnnxTensor>("value");
  return broadcast(value ? reshape(Value(value->load()), {}) : Value(0.0), op.known_integers(0, "shape"));
}

Results shape(Op& op) {
  const Value& x = op.input(0);
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t axis = op.integer(name, otherwise);
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = bound("start", 0), end = bound("end", x.rank());
  return integers({x.shape().begin() + start, x.shape().begin() + std::max(start, end)});
}

/// The float64 that was most likely rounded to this float32, if it is a short decimal such as 0.01.
std::optional<double> as_short_decimal(double rounded) {
  const std::string text = fmt::format("{:.{}g}", rounded, std::numeric_limits<float>::digits10);
  double decimal = 0;
  std::from_chars(text.data(), text.data() + text.size(), decimal);
  if (static_cast<float>(decimal) != static_cast<float>(rounded)) return std::nullopt;
  return decimal;
}

/// float64 bounds are kept as float32, whose error must not add an element to their range.
double float64_steps(double start, double limit, double step) {
  const auto from = as_short_decimal(start), to = as_short_decimal(limit), by = as_short_decimal(step);
  if (from && to && by) return (*to - *from) / *by;
  const double error = (std::abs(start) + std::abs(limit)) * std::numeric_limits<float>::epsilon();
  const double steps = (limit - start) / step;
  return std::abs(steps - std::round(steps)) <= error / std::abs(step) ? std::round(steps) : steps;
}

Results range(Op& op) {
  op.ignore("stash_type");  // everything is computed in float32
  const auto number = [&](size_t index) { return reshape(require_constant(op.input(index), "bounds"), {}); };
  const Value start = number(0), limit = number(1), step = number(2);
  const auto real = [](const Value& value) { return value.tensor().at(0); };
  const double count = std::ceil(start.dtype() == DType::F64 ? float64_steps(real(start), real(limit), real(step))
                                                             : real(limit - start) / real(step));
  if (!(count <= static_cast<double>(limits::kTensorElements)))
    fail("the range has {} elements, which is over the limit", count);
  return relabel(start + integers(integer_range(0, static_cast<int64_t>(std::max(count, 0.0)))) * step, start.dtype());
}

Results eye_like(Op& op) {
  const Value& x = op.input(0);
  const std::optional<int64_t> code = op.find<int64_t>("dtype");
  if (x.rank() != 2) fail("its input is not a matrix");
  return relabel(equal(positions(x, 1) - positions(x, 0), integers({op.integer("k", 0)})),
                 code ? dtype_of_onnx(*code) : x.dtype());
}

Results non_zero(Op& op) {
  const Value& x = op.input(0);
  if (!x.is_constant()) fail("the shape of its result depends on the data");
  const Shape extents = with_rank(x.shape(), 1), strides = row_major_strides(extents);
  std::vector<int64_t> coordinates;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    for (int64_t i = 0; i < x.tensor().size(); ++i) {
      if (x.tensor().at(i) != 0) coordinates.push_back(i / strides[axis] % extents[axis]);
    }
  }
  return reshape(integers(coordinates), {std::ssize(extents), std::ssize(coordinates) / std::ssize(extents)});
}

constexpr std::string_view kKnownInputs = "the inputs must be known";

constexpr auto kConstantOperators = std::to_array<Operator>({
    {"Constant", 0, constant, "dense and numeric"},
    {"Shape", 1, shape},
    {"Size", 1, [](Op& op) -> Results { return whole(op.input(0).size()); }},
    {"EyeLike", 1, eye_like},
    {"ConstantOfShape", 1, constant_of_shape, kKnownInputs},
    {"Range", 3, range, kKnownInputs},
    {"NonZero", 1, non_zero, "only of a constant"},
});

}  // namespace

OperatorFamily constant_operators() { return {"Constants", kConstantOperators}; }

}  // namespace pimcc
