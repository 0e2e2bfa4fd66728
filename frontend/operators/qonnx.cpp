// QONNX, which Brevitas and the converter of QKeras write, and the operators that FINN lowers it to.
// All take and give real numbers.
#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"

namespace pimcc {
namespace {

using namespace ops;

/// 1 from zero up, else -1.
Value bipolar(const Value& x) { return relabel(less(x, 0.0), DType::F32) * -2.0 + 1.0; }

Value round_by_mode(Op& op, const Value& x, const std::string& otherwise) {
  std::string mode = op.find<std::string>("rounding_mode").value_or(otherwise);
  std::ranges::transform(mode, mode.begin(), [](unsigned char c) { return std::toupper(c); });
  if (mode == "ROUND" || mode == "HALF_EVEN") return round(x);
  if (mode == "FLOOR") return floor(x);
  if (mode == "CEIL") return ceil(x);
  if (mode == "DOWN" || mode == "ROUND_TO_ZERO") return truncate(x);
  if (mode == "UP") return ceil(abs(x)) * bipolar(x);
  if (mode == "HALF_UP") return floor(abs(x) + 0.5) * bipolar(x);
  if (mode == "HALF_DOWN") return ceil(abs(x) - 0.5) * bipolar(x);
  fail("the rounding mode '{}' is not supported", mode);
}

Value known_width(const Op& op, size_t index) {
  constexpr float kWidest = 64;
  for (const float bits : op.known_reals(index, "bit width")) {
    if (bits < 0 || bits > kWidest || bits != std::trunc(bits))
      fail("a bit width is {}, but must be a whole number up to {}", bits, kWidest);
  }
  return relabel(op.input(index), DType::F32);
}

/// Clips to the integers of that width, by the attributes `signed` and `narrow`.
Value saturate(Op& op, const Value& x, const Value& bits, bool narrow_by_default) {
  const double unused = op.flag("narrow", narrow_by_default) ? 1 : 0;
  const Value count = power(2.0, bits);
  if (op.flag("signed", true)) return clip(x, unused - count * 0.5, count * 0.5 - 1.0);
  return clip(x, 0.0, count - 1.0 - unused);
}

Results int_quant(Op& op) {
  const Value &scale = op.input(1), &zero = op.input(2);
  const Value bits = known_width(op, 3);
  if (bits.size() == 0) fail("it has no bit width");
  const Value unrounded = op.input(0) / scale + zero;
  const Value levels = saturate(op, round_by_mode(op, unrounded, "ROUND"), bits, true);
  const bool is_bipolar = op.flag("signed", true) && op.known_reals(3, "bit width") == std::vector{1.0F};
  const auto widest = static_cast<int32_t>(std::ranges::max(op.known_reals(3, "bit width")));
  return as_quantised(((is_bipolar ? bipolar(unrounded) : levels) - zero) * scale, {std::min(widest, 32)});
}

/// Drops the low bits of a value that is already quantised. The second version has the result's scale as input 4.
Results drop_low_bits(Op& op) {
  const Value &scale = op.input(1), &zero = op.input(2);
  const Value levels = round(op.input(0) / scale + zero);
  if (!op.has(5)) {
    const Value divisor = power(2.0, known_width(op, 3) - known_width(op, 4));
    return (round_by_mode(op, levels / divisor, "FLOOR") - zero) * scale;
  }
  const Value divisor = power(2.0, round(log(op.input(4) / scale) / std::log(2.0)));
  const Value kept = saturate(op, round_by_mode(op, levels / divisor, "FLOOR"), known_width(op, 5), false);
  return (kept - zero / divisor) * op.input(4);
}

Results float_quant(Op& op) {
  constexpr int64_t kMostExponentBits = 7;
  for (const char* name : {"has_inf", "has_nan", "has_subnormal"}) op.ignore(name);  // the largest value is given
  if (!op.flag("saturation", true)) fail("it is supported only with saturation");
  const int64_t exponent_bits = op.known_integer(2, "exponent width");
  if (exponent_bits < 1 || exponent_bits > kMostExponentBits)
    fail("its exponent has {} bits, but must have from 1 to {}", exponent_bits, kMostExponentBits);
  const Value x = op.input(0) / op.input(1), magnitude = abs(x);
  const Value& bias = op.input(4);
  const Value resolution = power(2.0, negate(known_width(op, 3)));
  // A binary search for the power of two at or below the magnitude, which is exact, unlike a logarithm.
  Value binade = power(2.0, 1.0 - bias);
  for (int jump = 1 << (exponent_bits - 1); jump > 0; jump /= 2) {
    const Value higher = binade * std::ldexp(1.0, jump);
    binade = select(less(magnitude, higher), binade, higher);
  }
  const Value step = binade * resolution;
  const Value largest = min((2.0 - resolution) * power(2.0, ((1 << exponent_bits) - 1.0) - bias), op.input(5));
  return clip(round_by_mode(op, x / step, "ROUND") * step, negate(largest), largest) * op.input(1);
}

/// Counts the thresholds that an element reaches. They are [channels or 1, steps].
Results multi_threshold(Op& op) {
  const Value &x = op.input(0), &thresholds = op.input(1);
  op.ignore("out_dtype");  // an annotation
  const std::string layout = op.find<std::string>("data_layout").value_or("");
  const int64_t axis = layout.ends_with('C') || x.rank() < 2 ? -1 : 1;
  if (thresholds.rank() != 2 || (thresholds.dim(0) != 1 && thresholds.dim(0) != x.dim(axis)))
    fail("thresholds of {} do not suit {}", format_shape(thresholds.shape()), format_shape(x.shape()));
  Value missed = broadcast(0.0, thresholds.dim(1) == 0 ? x.shape() : Shape{});
  for (int64_t step = 0; step < thresholds.dim(1); ++step) {
    const Value threshold = per_axis(squeeze(slice(thresholds, 1, step, 1), 1), x, axis);
    missed = missed + make_node(Prim::Less, {DType::F32, x.shape()}, {x, threshold});
  }
  const double scale = op.real("out_scale", 1);
  return missed * -scale + (static_cast<double>(thresholds.dim(1)) * scale + op.real("out_bias", 0));
}

/// How many bits agree, between rows and columns of zeros and ones.
Results xnor_popcount_matmul(Op& op) {
  const Value signs = as_quantised(op.input(1) * 2.0 - 1.0, {1});
  const Value zeros_of_columns = reduce(Prim::ReduceSum, 1.0 - op.input(1), 0);
  return matmul(op.input(0), signs) + squeeze(zeros_of_columns, 0);
}

/// The sums of a pool, shifted down to `obits`.
Results quant_average_pool(Op& op) {
  constexpr int64_t kLargest = 1024, kWidest = 32;
  const auto kernel = op.required<int64_t>("kernel"), stride = op.required<int64_t>("stride");
  const auto in_bits = op.required<int64_t>("ibits"), out_bits = op.required<int64_t>("obits");
  op.ignore("signed");
  if (kernel < 1 || kernel > kLargest || std::min(in_bits, out_bits) < 1 || in_bits > kWidest)
    fail("its kernel or its widths are out of range");
  const auto largest_sum = static_cast<uint64_t>(((int64_t{1} << in_bits) - 1) * kernel * kernel);
  const auto shift =
      static_cast<int>(std::max<int64_t>(static_cast<int64_t>(std::bit_width(largest_sum)) - out_bits, 0));
  op.attributes["kernel_shape"] = Shape{kernel, kernel};
  op.attributes["strides"] = Shape{stride, stride};
  const Value means = forward_image(op, "AveragePool", op.inputs, op.choice("data_layout", {"NCHW", "NHWC"}) == "NHWC");
  return floor(round(means * static_cast<double>(kernel * kernel)) * std::ldexp(1.0, -shift));
}

/// The windows of [N, H, W, C], each as one vector of taps and then channels.
Results image_to_columns(Op& op) {
  const Value& x = op.input(0);
  const auto kernel = op.required<Shape>("kernel_size"), strides = op.required<Shape>("stride");
  const Shape dilations = op.integers("dilations", {1, 1}), pads = op.integers("pad_amount", {0, 0, 0, 0});
  op.ignore("input_shape");  // both are hints for the hardware
  op.ignore("depthwise");
  if (x.rank() != 4 || kernel.size() != 2 || strides.size() != 2 || dilations.size() != 2 || pads.size() != 4)
    fail("it takes an image with its channels last, and a window of two dimensions");
  const Value padded =
      pad(x, {0, pads[0], pads[1], 0}, {0, pads[2], pads[3], 0}, static_cast<float>(op.integer("pad_value", 0)));
  Shape shape = padded.shape();
  for (const int axis : {0, 1}) {
    const int64_t extent = padded.dim(1 + axis);
    if (std::min({kernel[axis], strides[axis], dilations[axis]}) < 1 ||
        kernel[axis] - 1 > (extent - 1) / dilations[axis])
      fail("its window does not fit a padded input of {}", format_shape(padded.shape()));
    shape[1 + axis] = (extent - 1 - (kernel[axis] - 1) * dilations[axis]) / strides[axis] + 1;
  }
  std::vector<Value> taps;
  for (int64_t tap = 0; tap < kernel[0] * kernel[1]; ++tap) {
    const Shape starts{0, tap / kernel[1] * dilations[0], tap % kernel[1] * dilations[1], 0};
    taps.push_back(slice(padded, {starts, {1, strides[0], strides[1], 1}}, shape));
  }
  return concat(taps, 3);
}

Results debug_marker(Op& op) {
  op.ignore("export_debug_name");
  return op.input(0);
}

Results channels_last_max_pool(Op& op) { return forward_image(op, "MaxPool", op.inputs, true); }

Results channels_last_conv(Op& op) {
  return forward_image(op, "Conv", {op.input(0), move_axis(op.input(1), -1, 1), op.input_or(2, {})}, true);
}

constexpr std::string_view kWidths = "the bit widths must be known";

constexpr auto kQonnxOperators = std::to_array<Operator>({
    {"Quant", 4, int_quant, kWidths},
    {"IntQuant", 4, int_quant, kWidths},
    {"Trunc", 6, drop_low_bits, kWidths},
    {"FloatQuant", 6, float_quant, "with saturation, and exponents of up to 7 bits"},
    {"MultiThreshold", 2, multi_threshold, "one comparison for each threshold"},
    {"BipolarQuant", 2, [](Op& op) -> Results { return as_quantised(bipolar(op.input(0)) * op.input(1), {1}); }},
    {"XnorPopcountMatMul", 2, xnor_popcount_matmul},
    {"QuantAvgPool2d", 1, quant_average_pool},
    {"Im2Col", 1, image_to_columns},
    {"MaxPoolNHWC", 1, channels_last_max_pool},
    {"DebugMarker", 1, debug_marker},
});

constexpr auto kChannelsLastOperators = std::to_array<Operator>({
    {"Conv", 3, channels_last_conv},
    {"MaxPool", 1, channels_last_max_pool},
    {"BatchNormalization", 5,
     [](Op& op) -> Results { return forward_image(op, "BatchNormalization", op.inputs, true); }},
});

}  // namespace

OperatorFamily qonnx_operators() {
  return {"QONNX and FINN", kQonnxOperators, {"qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"}};
}

OperatorFamily qonnx_channels_last_operators() {
  return {"QONNX with channels last", kChannelsLastOperators, {"qonnx.custom_op.channels_last"}};
}

}  // namespace pimcc
