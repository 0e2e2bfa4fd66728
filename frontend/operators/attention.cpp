// Attention, and what language models put around it.
#include <algorithm>
#include <cmath>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

struct AttentionInput {
  enum : size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kLengths };
};

/// [B, S, heads * size] or [B, heads, S, size], as the latter.
Value split_heads(const Value& x, int64_t heads) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1 || x.dim(2) % heads != 0)
    fail("{} does not divide into {} heads", format_shape(x.shape()), heads);
  return move_axis(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 2, 1);
}

Value merge_heads(const Value& x, int64_t rank) {
  return rank == 4 ? x : reshape(move_axis(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

/// Several heads of the queries may share one of the keys and values.
Value multiply_heads(const Value& a, const Value& b) {
  if (b.dim(1) == 0 || a.dim(1) % b.dim(1) != 0) fail("{} heads cannot share {}", a.dim(1), b.dim(1));
  const Value product = matmul(reshape(a, {a.dim(0), b.dim(1), a.dim(1) / b.dim(1) * a.dim(2), a.dim(3)}), b);
  return reshape(product, {a.dim(0), a.dim(1), a.dim(2), b.dim(3)});
}

/// The mask as a term of the scores. From opset 24, keys beyond its end are hidden.
Value given_mask(const Op& op, int64_t key_count) {
  const Value& mask = op.input(AttentionInput::kMask);
  Value term = mask.dtype() == DType::Bool ? select(mask, 0.0, -INFINITY) : relabel(mask, DType::F32);
  if (op.opset < 24 || mask.rank() == 0 || mask.dim(-1) >= key_count) return term;
  Shape after(mask.rank(), 0);
  after.back() = key_count - mask.dim(-1);
  return pad(term, Shape(mask.rank(), 0), after, -INFINITY);
}

/// What is added to the scores: minus infinity where a query may not see a key.
Value whole_mask(Op& op, const Value& scores) {
  const Value key = positions(scores, 3);
  const Value lengths =
      op.has(AttentionInput::kLengths) ? along_axis(op.input(AttentionInput::kLengths), 0, 4) : Value();
  Value mask = op.has(AttentionInput::kMask) ? given_mask(op, scores.dim(3)) : Value(0.0);
  if (lengths) mask = mask + select(less(key, lengths), 0.0, -INFINITY);
  if (!op.flag("is_causal")) return mask;
  Value earlier_keys = whole(op.has(AttentionInput::kPastKeys) ? op.input(AttentionInput::kPastKeys).dim(2) : 0);
  if (lengths && !op.has(AttentionInput::kPastKeys)) earlier_keys = lengths - whole(scores.dim(2));
  return mask + select(less(positions(scores, 2) + earlier_keys, key), -INFINITY, 0.0);
}

/// By query: 1 if it sees any key, else 0. Nothing if all are known to.
Value find_seeing_queries(const Value& mask) {
  const Value sees = less(-INFINITY, mask.rank() == 0 ? mask : reduce(Prim::ReduceMax, mask, -1));
  return sees.is_known() && std::ranges::count(sees.tensor().ints, 0) == 0 ? Value() : sees;
}

Results attention(Op& op) {
  const int64_t shared_heads = op.integer("kv_num_heads", 0);
  const Value queries = split_heads(op.input(AttentionInput::kQueries), op.integer("q_num_heads", 0));
  const auto with_past = [&](size_t now, size_t past) {
    const Value heads = split_heads(op.input(now), shared_heads);
    return op.has(past) ? concat({op.input(past), heads}, 2) : heads;
  };
  const Value keys = with_past(AttentionInput::kKeys, AttentionInput::kPastKeys),
              values = with_past(AttentionInput::kValues, AttentionInput::kPastValues);
  op.ignore("softmax_precision");
  const float scale = op.real("scale", 1 / std::sqrt(static_cast<float>(queries.dim(3))));
  const float cap = op.real("softcap", 0);
  const Value scores = multiply_heads(queries * scale, move_axis(keys, 3, 2));
  const Value capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  const Value mask = whole_mask(op, scores);

  // A query that sees no key gives zeros, where the softmax would give NaN.
  const Value sees = find_seeing_queries(mask);
  const Value weights = softmax(capped + (sees ? select(sees, mask, 0.0) : mask));
  const Value kept = sees ? sees : Value(1.0);
  const Value result = merge_heads(multiply_heads(weights, values) * kept, op.input(AttentionInput::kQueries).rank());

  const std::array stages{scores, capped, capped + mask, weights * kept};
  const int64_t stage = op.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) fail("'qk_matmul_output_mode' is {}, but must be from 0 to 3", stage);
  return {result, keys, values, stages[stage]};
}

Results rotary_embedding(Op& op) {
  const Value x = split_heads(op.input(0), op.integer("num_heads", 0));
  const int64_t given = op.integer("rotary_embedding_dim", 0);
  const int64_t width = given == 0 ? x.dim(3) : given;
  if (width < 2 || width > x.dim(3) || width % 2 != 0) fail("it cannot rotate {} of {} elements", width, x.dim(3));
  const auto table = [&](size_t index) {
    const Value rows = op.has(3) ? gather(op.input(index), op.if_taken(op.input(3))) : op.input(index);
    return op.by_position(unsqueeze(slice(rows, -1, 0, width / 2), 1));
  };
  const Value cosine = table(1), sine = table(2);
  const bool interleaved = op.flag("interleaved");
  const int64_t step = interleaved ? 2 : 1;
  const Value a = slice(x, 3, 0, width / 2, step), b = slice(x, 3, interleaved ? 1 : width / 2, width / 2, step);
  const Value pairs = stack({a * cosine - b * sine, a * sine + b * cosine}, interleaved ? 4 : 3);
  const Value rotated = reshape(pairs, {x.dim(0), x.dim(1), x.dim(2), width});
  return merge_heads(concat({rotated, slice(x, 3, width, x.dim(3) - width)}, 3), op.input(0).rank());
}

/// By position in a cache: its row among the cache's own, followed by the `fresh` ones that are written from `start`.
Value rows_after_writing(const Value& start, int64_t length, int64_t fresh, bool is_circular) {
  const Value position = integers(integer_range(0, length));
  Value distance = position - start;
  if (is_circular) distance = distance - cast(floor(distance / whole(length)), DType::I64) * whole(length);
  const Value is_written = less(whole(-1), distance) * less(distance, whole(fresh));
  Value rows = select(is_written, distance + whole(length), position);
  if (is_circular) return rows;
  const Value is_outside = max(less(start, whole(0)), less(whole(length - fresh), start));
  if (start.is_known() && is_outside.tensor().at(0) != 0)
    fail("{} entries from position {} do not fit a cache of {}", fresh, start.tensor().at(0), length);
  // A row out of range makes the simulator report the write.
  return select(is_outside, whole(length + fresh), rows);
}

Results tensor_scatter(Op& op) {
  const Value &cache = op.input(0), &update = op.input(1);
  const int64_t axis = cache.axis(op.integer("axis", -2)), batch = cache.dim(0);
  const bool is_circular = op.choice("mode", {"linear", "circular"}) == "circular";
  if (axis == 0) fail("its axis is that of the batch");
  if (update.dim(axis) > cache.dim(axis)) fail("its update is longer than its cache");
  if (cache.size() == 0) return cache;
  const Value starts = reshape(op.if_taken(op.input_or(2, broadcast(whole(0), {batch}))), {batch});
  const Value both = concat({cache, update}, axis);
  std::vector<Value> samples;
  for (int64_t sample = 0; sample < batch; ++sample) {
    const Value rows = rows_after_writing(slice(starts, 0, sample, 1), cache.dim(axis), update.dim(axis), is_circular);
    samples.push_back(move_axis(gather(move_axis(slice(both, 0, sample, 1), axis, 0), rows), 0, axis));
  }
  return concat(samples, 0);
}

constexpr auto kAttentionOperators = std::to_array<Operator>({
    {"Attention", 7, attention, "a query that sees no key gives zeros"},
    {"RotaryEmbedding", 4, rotary_embedding},
    {"TensorScatter", 3, tensor_scatter, "the positions may be computed at run time"},
});

}  // namespace

OperatorFamily attention_operators() { return {"Attention", kAttentionOperators}; }

}  // namespace pimcc
