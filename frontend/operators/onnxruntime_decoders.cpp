// The attention and the rotation that onnxruntime-genai's builder writes, in terms of the standard's.
#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/operator.h"
#include "frontend/operators/composites.h"
#include "frontend/operators/standard.h"
#include "ir/support/arithmetic.h"

namespace pimcc {
namespace {

using namespace ops;

/// Of [B, S, heads * size] or [B, heads, S, size]. The tables' width says how many elements turn.
Value rotated(const Value& x, int64_t heads, const Value& cosines, const Value& sines, const Value& positions,
              int64_t interleaved) {
  OnnxAttributes attributes{
      {"num_heads", heads}, {"interleaved", interleaved}, {"rotary_embedding_dim", 2 * cosines.dim(1)}};
  return standard("RotaryEmbedding", {x, cosines, sines, positions}, std::move(attributes))[0];
}

Results rotary_embedding(Op& op) {
  const Value& x = op.input(0);
  if (op.real("scale", 1) != 1 || op.flag("is_packed_batching"))
    fail("'scale' and 'is_packed_batching' are not supported");
  op.ignore("rotary_embedding_dim");  // the tables have half of it
  int64_t heads = op.integer("num_heads", 0);
  if (heads == 0 && x.rank() == 3) heads = x.dim(2) / std::max<int64_t>(2 * op.input(2).dim(1), 1);
  // One number is the position of the first token.
  const Value& given = op.input(1);
  const Value positions =
      given.size() == 1 ? op.by_position(reshape(given, {1, 1}) + integers(integer_range(0, x.dim(-2)))) : given;
  return rotated(x, heads, op.input(2), op.input(3), positions, op.integer("interleaved", 0));
}

enum Input : size_t {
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
  kSinks
};

/// Each as [B, heads, S, size]. The three may come packed in the first input.
std::vector<Value> split_projections(const Op& op, int64_t heads, int64_t shared_heads) {
  const Shape counts{heads, shared_heads, shared_heads};
  const auto in_heads = [](const Value& x, int64_t count) {
    if (x.rank() != 3 || count < 1 || x.dim(2) % count != 0)
      fail("{} does not divide into {} heads", format_shape(x.shape()), count);
    return move_axis(reshape(x, {x.dim(0), x.dim(1), count, x.dim(2) / count}), 2, 1);
  };
  if (!op.has(kKeys))
    return split_by_sizes(in_heads(op.input(kQueries), checked_add(heads, checked_mul(2, shared_heads))), 1, counts);
  return {in_heads(op.input(kQueries), heads), in_heads(op.input(kKeys), shared_heads),
          in_heads(op.input(kValues), shared_heads)};
}

/// A cache of `length` entries, with the fresh ones from each sample's `start` on.
Value updated_cache(const Value& past, const Value& fresh, const Value& start, int64_t length) {
  const int64_t held = past ? past.dim(2) : 0;
  const bool appends = start.is_known() && std::ranges::count(start.tensor().ints, held) == start.size() &&
                       held + fresh.dim(2) == length;
  if (appends) return held == 0 ? fresh : concat({past, fresh}, 2);
  const Value room = broadcast(0.0, {fresh.dim(0), fresh.dim(1), length - held, fresh.dim(3)});
  return standard("TensorScatter", {held == 0 ? room : concat({past, room}, 2), fresh, start})[0];
}

Results group_query_attention(Op& op) {
  if (op.integer("smooth_softmax", 0) > 0 || op.has(kSinks)) fail("attention sinks are not supported");
  const auto heads = op.required<int64_t>("num_heads");
  std::vector<Value> parts = split_projections(op, heads, op.required<int64_t>("kv_num_heads"));
  const int64_t batch = parts[0].dim(0);
  const int64_t tokens = parts[0].dim(2);
  const int64_t total = op.known_integer(kTotal, "total length");
  const int64_t length = std::max(total, op.has(kPastKeys) ? op.input(kPastKeys).dim(2) : 0);
  // A first prompt may be padded at its end, so its last key does not tell where it starts.
  const Value last_keys = relabel(reshape(op.input(kLastKeys), {batch}), DType::I64);
  const Value start = total == tokens ? broadcast(whole(0), {batch}) : max(last_keys - whole(tokens - 1), whole(0));
  const Value own_keys = unsqueeze(start, 1) + integers(integer_range(0, tokens));

  const int64_t interleaved = op.integer("rotary_interleaved", 0);
  if (op.flag("do_rotary")) {
    const Value positions = op.has(kPositions) ? op.input(kPositions) : op.by_position(own_keys);
    for (const size_t part : {kQueries, kKeys})
      parts[part] = rotated(parts[part], 0, op.input(kCosines), op.input(kSines), positions, interleaved);
  }
  const Value keys = updated_cache(op.input_or(kPastKeys, {}), parts[kKeys], start, length);
  const Value values = updated_cache(op.input_or(kPastValues, {}), parts[kValues], start, length);

  const Value age = reshape(own_keys, {batch, 1, tokens, 1}) - integers(integer_range(0, length));
  Value mask = select(less(age, whole(0)), -INFINITY, op.input_or(kBias, 0.0));
  if (const int64_t window = op.integer("local_window_size", -1); window > 0)
    mask = select(less(age, whole(window)), mask, -INFINITY);
  OnnxAttributes attributes{{"softcap", op.real("softcap", 0)}};
  if (const float scale = op.real("scale", 0); scale != 0) attributes["scale"] = scale;
  const Value result = standard("Attention", {parts[kQueries], keys, values, mask}, std::move(attributes))[0];
  return {reshape(move_axis(result, 1, 2), {batch, tokens, heads * result.dim(3)}), keys, values};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"GroupQueryAttention", 12, group_query_attention, "without sinks or a quantised cache"},
    {"RotaryEmbedding", 4, rotary_embedding},
});

}  // namespace

OperatorFamily onnxruntime_decoder_operators() { return {"From onnxruntime-genai", kOperators, {"com.microsoft"}}; }

}  // namespace pimcc
