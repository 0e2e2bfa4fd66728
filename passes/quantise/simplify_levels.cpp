// Each value that comes from a rounding is also kept as a formula, from which its readers take only what they need.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "passes/graph/rewrite.h"
#include "passes/quantise/passes.h"

namespace pimcc {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Bounds {
  double lowest = -kInfinity, highest = kInfinity;
};

/// The value (steps + offset) * scale, where the steps are `rounded` within the bounds.
struct Levels {
  Value rounded;
  Bounds known;  // that `rounded` keeps anyway
  Bounds bounds;
  Value steps;
  double offset = 0, scale = 1;
  Value unrounded = {};  // as long as each step from there has had one reader

  Value value() const { return (steps + offset) * scale; }

  Levels within(double lowest, double highest) const {
    const auto limit = [&](double bound) { return std::min(std::max(bound, lowest - offset), highest - offset); };
    const Bounds tighter{limit(bounds.lowest), limit(bounds.highest)};
    if (tighter.lowest == bounds.lowest && tighter.highest == bounds.highest) return *this;
    return bounded(rounded, tighter);
  }

  Levels bounded(const Value& whole, Bounds wanted) const {
    Levels result{whole, known, wanted, whole, offset, scale, unrounded};
    if (wanted.lowest > known.lowest) result.steps = ops::max(result.steps, wanted.lowest);
    if (wanted.highest < known.highest) result.steps = ops::min(result.steps, wanted.highest);
    return result;
  }
};

/// Of a constant with one element.
std::optional<double> single_number(const Node& node) {
  if (node.prim != Prim::Constant || node.data->size() != 1) return std::nullopt;
  return node.data->at(0);
}

/// Small enough that sums of a few are exact, and that scaling one and back rounds to the same.
bool is_small_whole(double number) {
  constexpr double kLargest = 1 << 16;
  return number == std::trunc(number) && std::abs(number) <= kLargest;
}

class LevelSimplifier {
 public:
  explicit LevelSimplifier(const Graph& graph) : graph_(graph), uses_(count_uses(graph)), levels_(graph.nodes.size()) {}

  Value simplify(const Node& node, ValueId id, const std::vector<Value>& values) {
    const std::optional<Levels>& first = levels_[node.operands[0]];
    if (node.prim == Prim::Round) {
      levels_[id] = round(node.operands[0], values);
    } else if (!first || values[node.operands[0]].is_constant()) {
      return {};
    } else if (node.prim == Prim::Conv || node.prim == Prim::Dense) {
      if (first->offset != 0) return {};
      return rebuild(node, {first->steps, values[node.operands[1]]}) * first->scale;
    } else if (node.prim == Prim::MaxPool && first->unrounded) {
      // Rounding and bounding keep the order, so they can wait until there are fewer elements.
      const Value pooled = make_node(node.prim, {DType::F32, node.type.shape}, {first->unrounded}, node.attributes);
      levels_[id] = first->bounded(ops::round(pooled), first->bounds);
      levels_[id]->unrounded = pooled;
    } else if (node.prim == Prim::MaxPool || node.prim == Prim::Reshape || node.prim == Prim::Transpose) {
      const Value moved =
          make_node(node.prim, {first->steps.dtype(), node.type.shape}, {first->steps}, node.attributes);
      levels_[id] = Levels{moved, first->bounds, first->bounds, moved, first->offset, first->scale};
      // Arithmetic behind a mere view could not be fused into its producer.
      if (node.prim != Prim::MaxPool) return {};
    } else if (node.type.shape == graph_.shape(node.operands[0])) {
      levels_[id] = combine(node, *first);
    }
    std::optional<Levels>& result = levels_[id];
    if (result && uses_[id] != 1) result->unrounded = {};
    return result ? result->value() : Value();
  }

 private:
  Levels round(ValueId operand, const std::vector<Value>& values) const {
    const Node& quotient = graph_[operand];
    if (quotient.prim == Prim::Div && quotient.type.shape == graph_.shape(quotient.operands[0])) {
      std::optional<Levels> before = levels_[quotient.operands[0]];
      if (before && single_number(graph_[quotient.operands[1]]) == before->scale &&
          is_small_whole(before->bounds.lowest) && is_small_whole(before->bounds.highest)) {
        before->scale = 1;
        return *before;
      }
    }
    const Value unrounded = ops::relabel(values[operand], DType::F32), rounded = ops::round(unrounded);
    return {rounded, {}, {}, rounded, 0, 1, unrounded};
  }

  /// Nothing if the result is no longer of that form.
  std::optional<Levels> combine(const Node& node, Levels levels) const {
    if (node.prim == Prim::Relu) return levels.within(0, kInfinity);
    if (node.operands.size() != 2 || levels.scale != 1) return std::nullopt;
    const std::optional<double> number = single_number(graph_[node.operands[1]]);
    if (!number) return std::nullopt;
    if (node.prim == Prim::Mul && *number > 0 && std::isnormal(*number)) {
      levels.scale = *number;
      return levels;
    }
    if (!is_small_whole(*number)) return std::nullopt;
    if (node.prim == Prim::Max) return levels.within(*number, kInfinity);
    if (node.prim == Prim::Min) return levels.within(-kInfinity, *number);
    if (node.prim != Prim::Add && node.prim != Prim::Sub) return std::nullopt;
    levels.offset += node.prim == Prim::Add ? *number : -*number;
    return levels;
  }

  const Graph& graph_;
  std::vector<int32_t> uses_;
  std::vector<std::optional<Levels>> levels_;
};

}  // namespace

void simplify_levels(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.prim == Prim::Round; })) return;
  LevelSimplifier simplifier(graph);
  rewrite(graph, [&](const Node& node, ValueId id, const std::vector<Value>& values) {
    return simplifier.simplify(node, id, values);
  });
}

}  // namespace pimcc
