// The attention and the rotation that onnxruntime-genai's builder writes, in terms of the standard's.
#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/onnx/operator.h"
#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"
#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

using namespace ops;

/// Tables of cosines and sines, with a row for each position.
struct Rotation {
  Value cosines;
  Value sines;
  int64_t interleaved = 0;

  /// Only the rows of these positions, by sample and token.
  Rotation at(const Op& op, const Value& positions) const {
    const Value rows = op.if_taken(positions);
    return {op.by_position(gather(cosines, rows)), op.by_position(gather(sines, rows)), interleaved};
  }

  /// After at(), of [B, S, heads * size] or [B, heads, S, size]. The rows' width says how many elements turn.
  Value turn(const Value& x, int64_t heads = 0) const {
    OnnxAttributes attributes{
        {"num_heads", heads}, {"interleaved", interleaved}, {"rotary_embedding_dim", 2 * cosines.dim(-1)}};
    return standard("RotaryEmbedding", {x, cosines, sines}, std::move(attributes))[0];
  }
};

/// [1, tokens], from the first of the given positions on.
Value counted_from_first(const Value& given, int64_t tokens) {
  return slice(reshape(given, {1, given.size()}), 1, 0, 1) + integers(integer_range(0, tokens));
}

/// onnxruntime steps through a table by the width that turns, even if the table is wider.
Value in_rows_of(const Value& table, int64_t width) {
  if (width < 1 || width > table.dim(1)) fail("a table of {} has no rows of {}", format_shape(table.shape()), width);
  return reshape(slice(reshape(table, {table.size()}), 0, 0, table.dim(0) * width), {table.dim(0), width});
}

Results rotary_by_position_ids(Op& op) {
  const Value& x = op.input(0);
  if (op.real("scale", 1) != 1 || op.flag("is_packed_batching"))
    fail("'scale' and 'is_packed_batching' are not supported");
  const int64_t turning = op.integer("rotary_embedding_dim", 0);
  Rotation rotation{op.input(2), op.input(3), op.integer("interleaved", 0)};
  if (turning != 0 && turning / 2 != rotation.cosines.dim(1)) {
    rotation.cosines = in_rows_of(rotation.cosines, turning / 2);
    rotation.sines = in_rows_of(rotation.sines, turning / 2);
  }
  int64_t heads = op.integer("num_heads", 0);
  if (heads == 0 && x.rank() == 3) heads = x.dim(2) / std::max<int64_t>(2 * op.input(2).dim(1), 1);
  const Value& given = op.input(1);
  return rotation.at(op, given.size() == 1 ? counted_from_first(given, x.dim(-2)) : given).turn(x, heads);
}

struct GroupedInput {
  enum : size_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastKeys,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale
  };
};

/// Each as [B, heads, S, size]. The three may come packed in the first input.
std::vector<Value> split_projections(const Op& op, int64_t heads, int64_t shared_heads) {
  const Shape counts{heads, shared_heads, shared_heads};
  const auto in_heads = [](const Value& x, int64_t count) {
    if (x.rank() != 3 || count < 1 || x.dim(2) % count != 0)
      fail("{} does not divide into {} heads", format_shape(x.shape()), count);
    return move_axis(reshape(x, {x.dim(0), x.dim(1), count, x.dim(2) / count}), 2, 1);
  };
  if (!op.has(GroupedInput::kKeys))
    return split_by_sizes(in_heads(op.input(GroupedInput::kQueries), checked_add(heads, checked_mul(2, shared_heads))),
                          1, counts);
  return {in_heads(op.input(GroupedInput::kQueries), heads), in_heads(op.input(GroupedInput::kKeys), shared_heads),
          in_heads(op.input(GroupedInput::kValues), shared_heads)};
}

/// Of [B, heads, entries, size]: zeros from each sample's `end` on.
Value cleared_from(const Value& cache, const Value& end) {
  if (end.is_known() && std::ranges::all_of(end.tensor().ints, [&](int64_t at) { return at >= cache.dim(2); }))
    return cache;
  return select(less(positions(cache, 2), along_axis(end, 0, 4)), cache, 0.0);
}

/// A cache of `length` entries, with the fresh ones from each sample's `start` on, and then zeros.
Value updated_cache(const Value& past, const Value& fresh, const Value& start, int64_t length) {
  const int64_t held = past ? past.dim(2) : 0;
  const bool appends = start.is_known() && std::ranges::count(start.tensor().ints, held) == start.size() &&
                       held + fresh.dim(2) == length;
  if (appends) return held == 0 ? fresh : concat({past, fresh}, 2);
  const Value room = broadcast(0.0, {fresh.dim(0), fresh.dim(1), length - held, fresh.dim(3)});
  const Value written = standard("TensorScatter", {held == 0 ? room : concat({past, room}, 2), fresh, start})[0];
  return cleared_from(written, start + whole(fresh.dim(2)));
}

void refuse_other_caches(Op& op) {
  if (op.integer("smooth_softmax", 0) > 0 || op.has(GroupedInput::kSinks)) fail("attention sinks are not supported");
  const bool is_quantised = op.find<std::string>("k_quant_type").value_or("NONE") != "NONE" ||
                            op.find<std::string>("v_quant_type").value_or("NONE") != "NONE";
  if (is_quantised || op.has(GroupedInput::kKeyScale) || op.has(GroupedInput::kValueScale))
    fail("a quantised cache is not supported; export the model with 'k_quant_type' and 'v_quant_type' NONE");
  op.ignore("kv_cache_bit_width");  // of a quantised one
}

/// By sample: where the step's keys go. A first prompt may be padded at its end, so its last key does not tell.
Value find_starts(const Value& ends, int64_t tokens, int64_t total, int64_t held) {
  if (total == tokens) return broadcast(whole(0), ends.shape());
  Value starts = ends - whole(tokens);
  for (const int64_t start : starts.is_known() ? starts.tensor().ints : std::vector{total - tokens}) {
    if (start < 0) fail("'seqlens_k' leaves no room for its {} tokens; only a first prompt may be padded", tokens);
    if (start > held)
      fail("its past holds {} of the {} earlier keys; a sliding cache is not supported, so give all", held, start);
  }
  return starts;
}

Results group_query_attention(Op& op) {
  refuse_other_caches(op);
  op.ignore("qk_output");  // says only what the fourth output is
  const auto heads = op.required<int64_t>("num_heads");
  std::vector<Value> parts = split_projections(op, heads, op.required<int64_t>("kv_num_heads"));
  const int64_t batch = parts[0].dim(0);
  const int64_t tokens = parts[0].dim(2);
  const int64_t total = op.known_integer(GroupedInput::kTotal, "total length");
  const bool is_first_prompt = total == tokens;
  const int64_t held = op.has(GroupedInput::kPastKeys) ? op.input(GroupedInput::kPastKeys).dim(2) : 0;
  const int64_t length = std::max(total, held);
  const Value ends = relabel(reshape(op.input(GroupedInput::kLastKeys), {batch}), DType::I64) + whole(1);
  const Value start = find_starts(ends, tokens, total, held);
  const Value own_keys = unsqueeze(start, 1) + integers(integer_range(0, tokens));

  const int64_t interleaved = op.integer("rotary_interleaved", 0);
  if (op.flag("do_rotary")) {
    Value places = op.input_or(GroupedInput::kPositions, own_keys);
    if (is_first_prompt) places = counted_from_first(places, tokens);  // onnxruntime reads no other
    const Rotation rotation =
        Rotation{op.input(GroupedInput::kCosines), op.input(GroupedInput::kSines), interleaved}.at(op, places);
    for (const size_t part : {GroupedInput::kQueries, GroupedInput::kKeys}) parts[part] = rotation.turn(parts[part]);
  }
  const Value keys = updated_cache(op.input_or(GroupedInput::kPastKeys, {}), parts[GroupedInput::kKeys], start, length);
  const Value values =
      updated_cache(op.input_or(GroupedInput::kPastValues, {}), parts[GroupedInput::kValues], start, length);

  const Value age = reshape(own_keys, {batch, 1, tokens, 1}) - integers(integer_range(0, length));
  Value mask = select(less(age, whole(0)), -INFINITY, op.input_or(GroupedInput::kBias, 0.0));
  if (const int64_t window = op.integer("local_window_size", -1); window >= 0)
    mask = select(less(age, whole(window)), mask, -INFINITY);
  OnnxAttributes attributes{{"softcap", op.real("softcap", 0)}};
  if (const float scale = op.real("scale", 0); scale != 0) attributes["scale"] = scale;
  // The tokens that pad a prompt see each other as zeros, as in onnxruntime while its scratch memory is fresh.
  const auto seen = [&](const Value& cache) { return is_first_prompt ? cleared_from(cache, ends) : cache; };
  const Value result =
      standard("Attention", {parts[GroupedInput::kQueries], seen(keys), seen(values), mask}, std::move(attributes))[0];
  return {reshape(move_axis(result, 1, 2), {batch, tokens, heads * result.dim(3)}), keys, values};
}

constexpr auto kOnnxruntimeDecoderOperators = std::to_array<Operator>({
    {"GroupQueryAttention", 14, group_query_attention, "without sinks, or a quantised or sliding cache"},
    {"RotaryEmbedding", 4, rotary_by_position_ids},
});

}  // namespace

OperatorFamily onnxruntime_decoder_operators() {
  return {"From onnxruntime-genai", kOnnxruntimeDecoderOperators, {"com.microsoft"}};
}

}  // namespace pimcc
