// What onnxruntime's quantisers write. A quantised operand is three inputs in a row: levels, scale and zero point.
#include <algorithm>
#include <cmath>

#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"
#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

using namespace ops;

/// The real numbers of the quantised operand that begins at that input.
Value operand(const Op& op, size_t first) {
  const Value& x = op.input(first);
  return dequantize(x, reshape(op.input(first + 1), {}), reshape(op.input_or(first + 2, scalar(0, x.dtype())), {}));
}

/// y in the levels of the scale at that input and the zero point after it, which by default is a zero of `dtype`.
Value result(const Op& op, const Value& y, size_t scale, DType dtype) {
  return quantize(y, reshape(op.input(scale), {}), reshape(op.input_or(scale + 1, scalar(0, dtype)), {}));
}

Value unary(Op& op, std::string_view op_type, bool channels_last = false) {
  return result(op, forward_image(op, op_type, {operand(op, 0)}, channels_last), 3, op.input(0).dtype());
}

/// With `count_include_pad` it divides by the whole kernel, which AveragePool does not in a last, short window.
Results qlinear_average_pool(Op& op) {
  const bool channels_last = op.flag("channels_last");
  if (!op.flag("count_include_pad")) return unary(op, "AveragePool", channels_last);
  const int64_t channels = channels_last ? -1 : 1;
  const Value means = average_over_whole_kernel(op, move_axis(operand(op, 0), channels, 1));
  return result(op, move_axis(means, 1, channels), 3, op.input(0).dtype());
}

template <Prim kPrim>
Results quantized_binary(Op& op) {
  return result(op, elementwise(kPrim, {operand(op, 0), operand(op, 3)}), 6, op.input(0).dtype());
}

Results qlinear_softmax(Op& op) {
  op.opset = op.required<int64_t>("opset");
  op.attributes.emplace("axis", int64_t{-1});
  // onnxruntime rounds the number of levels down: a scale of 1/255 gives 254 of them.
  const Value level_count = floor(recip(reshape(op.input(3), {})));
  return quantize(forward(op, "Softmax", {operand(op, 0)})[0] * level_count, 1.0, reshape(op.input(4), {}));
}

Results qlinear_concat(Op& op) {
  std::vector<Value> parts;
  for (size_t first = 2; first < op.inputs.size(); first += 3) parts.push_back(operand(op, first));
  return result(op, concat(parts, op.required<int64_t>("axis")), 0, op.input(2).dtype());
}

Results qlinear_where(Op& op) {
  return result(op, select(op.input(0), operand(op, 1), operand(op, 4)), 7, op.input(1).dtype());
}

Results qgemm(Op& op) {
  const auto matrix = [&](size_t index, std::string_view turned) {
    return transpose(op.input(index), op.flag(turned) ? Axes{1, 0} : Axes{0, 1});
  };
  const Value sums =
      matmul(centred(matrix(0, "transA"), op.input_or(2, {}), 0), centred(matrix(3, "transB"), op.input_or(5, {}), 1)) +
      op.input_or(6, 0.0);
  const Value scale = per_axis(op.input(1), sums, 0) * per_axis(op.input(4), sums, 1) * op.real("alpha", 1);
  if (!op.has(7)) return sums * scale;
  return quantize(sums * (scale / reshape(op.input(7), {})), 1.0,
                  reshape(op.input_or(8, scalar(0, op.input(0).dtype())), {}));
}

/// Weights with a scale and a zero point for all, or for each column.
Value real_weights(const Op& op, size_t levels, size_t scale, size_t zero) {
  const Value& weights = op.input(levels);
  return centred(weights, op.input_or(zero, {}), -1) * per_axis(op.input(scale), weights, -1);
}

Results dynamic_quantize_matmul(Op& op) {
  return matmul(dynamically_rounded(op.input(0)), real_weights(op, 1, 2, 3)) + op.input_or(4, 0.0);
}

Results matmul_integer_to_float(Op& op) {
  const Value sums = matmul(centred(op.input(0), op.input_or(4, {}), -2), centred(op.input(1), op.input_or(5, {}), -1));
  // The optimiser does not tell the two scales apart, so either may be the one by column.
  const Value scale = per_axis(op.input(2), sums, -1) * per_axis(op.input(3), sums, -1);
  return relabel(sums * scale + op.input_or(6, 0.0), op.input(2).dtype());
}

Results dynamic_quantize_lstm(Op& op) {
  constexpr size_t kStandardInputs = 8;
  // The weights are [directions, inputs, gates], with a scale for each direction, or for each of its gates.
  const auto weights = [&](size_t levels, size_t scale) {
    const auto spread = [](const Value& x) { return x.rank() == 2 ? unsqueeze(x, 1) : along_axis(x, 0, 3); };
    return move_axis(centred(op.input(levels), spread(op.input(scale + 1)), 0) * spread(op.input(scale)), 1, 2);
  };
  op.inputs[1] = weights(1, kStandardInputs);
  op.inputs[2] = weights(2, kStandardInputs + 2);
  return lstm(op, dynamically_rounded);
}

Results quantized_attention(Op& op) {
  const Value x = centred(op.input(0), op.input_or(6, {}), -1) * reshape(op.input(3), {});
  return forward(op, "com.microsoft.Attention",
                 {x, real_weights(op, 1, 4, 7), op.input(2), op.input_or(5, {}), op.input_or(8, {})});
}

Results quantized_embedding(Op& op) {
  // Three tables, the factors and the biases are inputs 2 to 6; their scales begin at 8, and their zero points at 13.
  std::vector<Value> inputs{op.input(0), op.input_or(1, {})};
  for (size_t index = 2; index <= 6; ++index)
    inputs.push_back(op.has(index) ? real_weights(op, index, index + 6, index + 11) : Value());
  inputs.push_back(op.input_or(7, {}));
  return forward(op, "com.microsoft.EmbedLayerNormalization", std::move(inputs));
}

/// x in 8 bits, with a scale for each block of its last axis, and back.
Value rounded_in_blocks(const Value& x, int64_t block) {
  constexpr double kLargestLevel = 127;
  const int64_t depth = x.dim(-1), rows = x.size() / depth, blocks = ceil_div(depth, block);
  const Value padded = pad(reshape(x, {rows, depth}), {0, 0}, {0, blocks * block - depth}, 0);
  const Value in_blocks = reshape(padded, {rows, blocks, block});
  const Value largest = reduce(Prim::ReduceMax, abs(in_blocks), 2);
  const Value levels = round(in_blocks * select(largest, kLargestLevel / largest, 0.0));
  return reshape(slice(reshape(levels * (largest / kLargestLevel), padded.shape()), 1, 0, depth), x.shape());
}

/// `levels` is [columns, depth], the scales and zero points are [columns, groups], and `groups` has each input's.
/// The inputs are sorted by group, since a crossbar's rows share a scale with their neighbours.
Value multiply_in_groups(const Value& x, const Value& levels, const Value& scales, const Value& zeros, Axes groups,
                         Quantised quantised) {
  if (std::ssize(groups) < x.dim(-1)) fail("'g_idx' has {} entries, but needs {}", groups.size(), x.dim(-1));
  groups.resize(x.dim(-1));
  Axes order = integer_range(0, x.dim(-1));
  std::ranges::stable_sort(order, {}, [&](int64_t input) { return groups[input]; });
  std::ranges::sort(groups);
  const Value steps = take(levels, 1, order) - take(broadcast(zeros, scales.shape()), 1, groups);
  const Value weights = transpose(steps * take(scales, 1, groups), {1, 0});
  bool fills_blocks = true;
  for (int64_t row = 0; row < std::ssize(groups); ++row)
    fills_blocks = fills_blocks && groups[row] == row / quantised.block;
  return matmul(take(x, -1, order), fills_blocks ? as_quantised(weights, quantised) : weights);
}

int64_t packed_bits(Op& op) {
  const int64_t bits = op.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("its weights have {} bits, but must have 2, 4 or 8", bits);
  return bits;
}

/// The zero point of unsigned levels, unless one is given.
float middle_level(int64_t bits) { return std::ldexp(1.0F, static_cast<int>(bits - 1)); }

bool is_all_middle(const Value& zeros, int64_t bits) {
  return !zeros.is_known() || std::ranges::count(zeros.tensor().floats, middle_level(bits)) == zeros.size();
}

Results matmul_n_bits(Op& op) {
  constexpr int64_t kEightBitInputs = 4;  // of the accuracy levels; at the others onnxruntime computes in float32
  const auto depth = op.required<int64_t>("K"), columns = op.required<int64_t>("N");
  const int64_t block = op.required<int64_t>("block_size"), bits = packed_bits(op);
  const int64_t accuracy = op.integer("accuracy_level", 0);
  const Value& x = op.input(0);
  if (depth != x.dim(-1) || depth < 1 || columns < 1 || block < 1 || block > limits::kTensorElements)
    fail("'K', 'N' and 'block_size' do not suit an input of {}", format_shape(x.shape()));
  const int64_t blocks = ceil_div(depth, block);
  const bool has_real_zeros = op.has(3) && is_float(op.input(3).dtype());
  Value zeros = floats({middle_level(bits)}, {1, 1});
  if (op.has(3))
    zeros = has_real_zeros ? reshape(op.input(3), {columns, blocks}) : unpack_rows(op.input(3), bits, columns, blocks);
  const Value scales = reshape(op.input(2), {columns, blocks});
  const Value levels = unpack_rows(op.input(1), bits, columns, blocks * block);
  const Quantised quantised{static_cast<int32_t>(bits), static_cast<int32_t>(std::min<int64_t>(block, INT32_MAX))};
  const Value bias = op.input_or(5, 0.0);
  if (op.has(4) && op.has(3) && !has_real_zeros && !is_all_middle(zeros, bits))
    fail("onnxruntime drops packed zero points beside 'g_idx', so the result is in doubt; give them as reals");
  if (op.has(4)) return multiply_in_groups(x, levels, scales, zeros, op.known_integers(4, "g_idx"), quantised) + bias;

  const Value steps = reshape(levels, {columns, blocks, block}) - unsqueeze(zeros, 2);
  const Value weights = slice(reshape(steps * unsqueeze(scales, 2), levels.shape()), 1, 0, depth);
  const bool rounds_inputs = accuracy == kEightBitInputs && bits > 2 && !has_real_zeros;
  return matmul(rounds_inputs ? rounded_in_blocks(x, block) : x, as_quantised(transpose(weights, {1, 0}), quantised)) +
         bias;
}

/// Bytes that hold several numbers along their last axis, as `count` numbers there.
Value unpack_last_axis(const Value& bytes, int64_t bits, int64_t count) {
  if (bytes.size() == 0) fail("its table is empty");
  Shape shape = bytes.shape();
  shape[bytes.axis(-1)] = count;
  return reshape(unpack_rows(bytes, bits, bytes.size() / bytes.dim(-1), count), shape);
}

/// Rows of a table in blocks. Unlike 4-bit integers, bytes are packed, and have their zero in the middle by default.
Results gather_block_quantized(Op& op) {
  const int64_t bits = packed_bits(op), block = op.integer("block_size", 128);
  const int64_t axis = op.integer("quantize_axis", 1);
  if (block < 1) fail("'block_size' is {}, but must be positive", block);
  Value levels = op.input(0);
  const Value& scales = op.input(2);
  Value zeros = op.input_or(3, 0.0);
  if (levels.dtype() == DType::U8) {
    if (op.has(3) && scales.dim(-1) % (8 / bits) != 0)
      fail("a row's zero points end within a byte, which onnxruntime reads across; take another 'block_size'");
    levels = unpack_last_axis(levels, bits, levels.dim(-1) * (8 / bits));
    zeros = op.has(3) ? unpack_last_axis(zeros, bits, scales.dim(-1)) : middle_level(bits);
  }
  Axes blocks = integer_range(0, levels.dim(axis));
  for (int64_t& index : blocks) index /= block;
  const Value steps = relabel(levels, DType::F32) - (op.has(3) ? take(zeros, axis, blocks) : zeros);
  const Value table = relabel(steps * take(scales, axis, blocks), scales.dtype());
  return standard("Gather", {table, op.if_taken(op.input(1))}, {{"axis", op.integer("gather_axis", 0)}});
}

constexpr auto kOnnxruntimeQuantizedOperators = std::to_array<Operator>({
    {"QuantizeLinear", 3, [](Op& op) { return forward(op, "QuantizeLinear", op.inputs); }},
    {"DequantizeLinear", 3, [](Op& op) { return forward(op, "DequantizeLinear", op.inputs); }},
    {"QLinearAdd", 8, quantized_binary<Prim::Add>},
    {"QLinearMul", 8, quantized_binary<Prim::Mul>},
    {"QLinearSigmoid", 5, [](Op& op) -> Results { return unary(op, "Sigmoid"); }},
    {"QLinearLeakyRelu", 5, [](Op& op) -> Results { return unary(op, "LeakyRelu"); }},
    {"QLinearSoftmax", 5, qlinear_softmax},
    {"QLinearReduceMean", 5, [](Op& op) -> Results { return unary(op, "ReduceMean"); }},
    {"QLinearAveragePool", 5, qlinear_average_pool},
    {"QLinearGlobalAveragePool", 5,
     [](Op& op) -> Results { return unary(op, "GlobalAveragePool", op.flag("channels_last")); }},
    {"QLinearConcat", kAnyNumber, qlinear_concat},
    {"QLinearWhere", 9, qlinear_where},
    {"QLinearConv", 9,
     [](Op& op) -> Results { return forward_image(op, "QLinearConv", op.inputs, op.flag("channels_last")); }},
    {"NhwcMaxPool", 1, [](Op& op) -> Results { return forward_image(op, "MaxPool", op.inputs, true); }},
    {"QGemm", 9, qgemm},
    {"DynamicQuantizeMatMul", 5, dynamic_quantize_matmul},
    {"MatMulIntegerToFloat", 7, matmul_integer_to_float},
    {"DynamicQuantizeLSTM", 12, dynamic_quantize_lstm},
    {"QAttention", 9, quantized_attention},
    {"QEmbedLayerNormalization", 18, quantized_embedding},
    {"MatMulNBits", 6, matmul_n_bits, "`accuracy_level` 4 rounds the inputs to 8 bits, as onnxruntime does"},
    {"GatherBlockQuantized", 4, gather_block_quantized},
});

}  // namespace

Value ops::unpack_rows(const Value& bytes, int64_t bits, int64_t rows, int64_t count) {
  const double base = std::ldexp(1.0, static_cast<int>(bits));
  std::vector<Value> digits;
  Value rest = relabel(reshape(bytes, {rows, bytes.size() / rows}), DType::F32);
  for (int64_t used = 0; used < 8; used += bits) {
    const Value higher = floor(rest / base);
    digits.push_back(rest - higher * base);
    rest = higher;
  }
  return slice(reshape(stack(digits, 2), {rows, rest.dim(1) * std::ssize(digits)}), 1, 0, count);
}

OperatorFamily onnxruntime_quantized_operators() {
  return {"From onnxruntime's quantisers", kOnnxruntimeQuantizedOperators, {"com.microsoft"}};
}

}  // namespace pimcc
