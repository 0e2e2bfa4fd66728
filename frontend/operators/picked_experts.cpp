#include "frontend/operators/picked_experts.h"

#include <algorithm>
#include <optional>
#include <set>

#include "frontend/operators/composites.h"

namespace pimcc {
namespace {

using namespace ops;

/// A larger stack stays a table in the global memory.
constexpr int64_t kMostExperts = 1024;

/// Whether a comparison of floats makes the index. One that comes from an input's ids may pick among thousands.
bool is_routed(const Graph& graph, ValueId index) {
  std::set<ValueId> seen;
  for (std::vector<ValueId> open{index}; !open.empty();) {
    const Node& node = graph[open.back()];
    open.pop_back();
    if (node.prim == Prim::Less && is_float(graph[node.operands[0]].type.dtype)) return true;
    if (node.has_weights()) continue;
    for (const ValueId operand : node.operands) {
      if (seen.insert(operand).second) open.push_back(operand);
    }
  }
  return false;
}

/// A factor of a tensor's size, and its stride where the elements came from. A reshape changes no list of these.
struct Digit {
  int64_t size = 1;
  int64_t stride = 1;
};
using Digits = std::vector<Digit>;

bool is_higher(const Digit& one, const Digit& other) { return one.stride > other.stride; }

/// Empty if an axis does not end where a digit can be cut.
std::optional<Digits> transposed_digits(Digits digits, const Shape& shape, const Axes& order) {
  std::vector<Digits> by_axis(shape.size());
  auto next = digits.begin();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t left = shape[axis]; left > 1;) {
      const int64_t taken = std::min(left, next->size);
      if (left % taken != 0 || next->size % taken != 0) return std::nullopt;
      left /= taken;
      next->size /= taken;
      if (taken > 1) by_axis[axis].push_back({taken, next->stride * next->size});
      if (next->size == 1) ++next;
    }
  }
  Digits moved;
  for (const int64_t axis : order) moved.insert(moved.end(), by_axis[axis].begin(), by_axis[axis].end());
  return moved;
}

/// An operand that holds one matrix of the stack for each element of the index, one after the other.
struct PickedMatrices {
  Value stack;
  Value index;
  Digits digits;  // of each matrix, in the operand's order
  Shape shape;    // of each matrix: outputs, inputs

  /// [inputs, outputs]
  Value weights_of(int64_t expert) const {
    Shape stored(digits.size());
    Axes order;
    for (const Digit& digit : digits) {
      order.push_back(std::ranges::count_if(digits, [&](const Digit& other) { return is_higher(other, digit); }));
      stored[order.back()] = digit.size;
    }
    const Value matrix = transpose(reshape(slice(stack, 0, expert, 1), stored), order);
    return transpose(reshape(matrix, shape), {1, 0});
  }
};

std::optional<PickedMatrices> as_picked(const Value& operand) {
  if (operand.is_constant()) return std::nullopt;
  Builder& builder = *operand.builder();
  const Graph& graph = builder.graph();
  std::vector<const Node*> transposes;
  const Node* source = &graph[operand.id()];
  for (; source->prim == Prim::Reshape || source->prim == Prim::Transpose; source = &graph[source->operands[0]]) {
    if (source->prim == Prim::Transpose) transposes.insert(transposes.begin(), source);
  }
  if (source->prim != Prim::Gather) return std::nullopt;
  PickedMatrices picked{builder.value(source->operands[0]), builder.value(source->operands[1])};
  const Value& stack = picked.stack;
  if (!stack.is_constant() || !is_float(stack.dtype()) || stack.dim(0) > kMostExperts) return std::nullopt;

  const int64_t picks = picked.index.size();
  const int64_t rows = operand.dim(0) * operand.dim(1);
  if (picks % operand.dim(0) != 0 || rows % picks != 0) return std::nullopt;
  picked.shape = {rows / picks, operand.dim(2)};
  if (std::ranges::count(picked.shape, 1) > 0) return std::nullopt;  // a vector is an embedding
  const int64_t matrix_size = element_count(picked.shape);
  std::optional<Digits> digits = Digits{{picks, matrix_size}, {matrix_size, 1}};
  for (const Node* node : transposes) {
    digits = transposed_digits(*digits, graph.shape(node->operands[0]), std::get<Permutation>(node->attributes).order);
    if (!digits) return std::nullopt;
  }
  const auto is_of_picks = [&](const Digit& digit) { return digit.stride >= matrix_size; };
  const auto within = std::ranges::find_if_not(*digits, is_of_picks);
  if (!std::is_sorted(digits->begin(), within, is_higher) || std::any_of(within, digits->end(), is_of_picks))
    return std::nullopt;
  picked.digits = {within, digits->end()};
  return is_routed(graph, source->operands[1]) ? std::optional(picked) : std::nullopt;
}

/// `x` is [batch, rows, inputs], and each of its matrices meets as many picks.
Value multiply_by_all(const Value& x, const PickedMatrices& picked) {
  const int64_t experts = picked.stack.dim(0);
  const int64_t picks = picked.index.size();
  const int64_t batch = x.dim(0), rows = x.dim(1), inputs = x.dim(2), outputs = picked.shape[0];
  const int64_t each = picks / batch;
  const Value by_pick = reshape(broadcast(unsqueeze(x, 1), {batch, each, rows, inputs}), {picks, rows, inputs});

  const Value index = from_start(reshape(picked.index, {picks, 1, 1}), experts);
  const Value gates = relabel(equal(index, integers(integer_range(0, experts))), DType::F32);
  std::vector<Value> parts;
  for (int64_t expert = 0; expert < experts; ++expert)
    parts.push_back(dense(by_pick, picked.weights_of(expert)) * slice(gates, 2, expert, 1));
  const Value sum = reshape(sum_in_pairs(std::move(parts)), {batch, each, rows, outputs});
  return reshape(move_axis(sum, 1, 2), {batch, rows, each * outputs});
}

}  // namespace

Value dot_or_experts(const Value& a, const Value& b) {
  if (const std::optional<PickedMatrices> picked = as_picked(b)) return multiply_by_all(a, *picked);
  if (const std::optional<PickedMatrices> picked = as_picked(a)) return move_axis(multiply_by_all(b, *picked), 1, 2);
  return dot(a, b);
}

}  // namespace pimcc
